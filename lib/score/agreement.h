/* How well clusters agree with classes that the rows are known to have. */
#ifndef KM_SCORE_AGREEMENT_H
#define KM_SCORE_AGREEMENT_H

#include <stdint.h>

#include "base/text.h"

/* The weight in each pair of a class and a cluster. The clusters of several fits lie end to end. */
typedef struct km_crosstab km_crosstab;

km_crosstab *km_crosstab_new(size_t clusters);
void km_crosstab_free(km_crosstab *crosstab);

/*
 * The weights of the class with this name, one per cluster, to be added to until the next call.
 * Fails where there are too many classes.
 */
double *km_crosstab_class(km_crosstab *crosstab, km_text name);

size_t km_crosstab_classes(const km_crosstab *crosstab);

typedef struct {
    double adjusted_rand, nmi;
} km_agreement;

/* For `count` clusters from `first` on. A weight times `scale` is a number of rows. */
km_agreement km_crosstab_agreement(const km_crosstab *crosstab, size_t first, size_t count,
                                   double scale);

#endif
