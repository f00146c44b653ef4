/* How well one fit's clusters stand apart, as the model's validation sample shows it. */
#ifndef KM_FIT_SEPARATION_H
#define KM_FIT_SEPARATION_H

#include "model/model.h"

typedef struct {
    /* Shares of the sum of squares: what the cheapest merge adds, and the best split takes off. */
    double merge_cost, split_gain;
    /*
     * For each cluster, how much thinner the rows lie halfway to its nearest neighbor than at the
     * two centers, in standard errors. A cut through one cloud gives about 0 or less. Free it.
     */
    double *valleys;
} km_separation;

/* Of two finished clusters or more. `smoothing` is what km_smooth_validation returned. */
km_separation km_separation_of(const km_clusters *clusters, const km_points *validation,
                               const double *smoothing, km_pool *pool);

#endif
