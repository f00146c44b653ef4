/* How well clusters agree with classes that the rows are known to have. */
#ifndef KM_SCORE_AGREEMENT_H
#define KM_SCORE_AGREEMENT_H

#include "score/scores.h"

/* The weight in each pair of a class and a cluster. The clusters of several fits lie end to end. */
typedef struct km_crosstab km_crosstab;

km_crosstab *km_crosstab_new(size_t clusters);
void km_crosstab_free(km_crosstab *crosstab);

/*
 * The weights of the class with this name, one per cluster, to be added to until the next call.
 * Fails where there are too many classes.
 */
double *km_crosstab_class(km_crosstab *crosstab, km_text name);

/*
 * Sets the adjusted Rand index and the NMI of `count` clusters from `first` on. A weight times
 * `scale` is a number of rows. Fails if there is no class.
 */
void km_crosstab_agreement(const km_crosstab *crosstab, size_t first, size_t count, double scale,
                           km_score *score);

#endif
