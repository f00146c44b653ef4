/* The lie of the land around one fit's clusters, as the model's witnesses show it. */
#ifndef KM_FIT_SEPARATION_H
#define KM_FIT_SEPARATION_H

#include "base/threads.h"
#include "fit/smooth.h"

typedef struct km_separation km_separation;

/* The fit is finished, and has two clusters or more. */
km_separation *km_separation_new(const km_fit *fit, const km_smoothed *smoothed, km_pool *pool);
void km_separation_free(km_separation *separation);

/* As shares of the sum of squares: what the cheapest merge adds, and the best split takes off. */
double km_separation_merge_cost(const km_separation *separation);
double km_separation_split_gain(km_separation *separation);

/*
 * For each cluster, how much thinner the rows lie halfway to its nearest neighbor than at the
 * two centers, in standard errors. A cut through one cloud gives about 0 or less.
 * The caller frees the result.
 */
double *km_separation_valleys(km_separation *separation);

#endif
