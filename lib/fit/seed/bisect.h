/* How each cluster would best be cut in two. */
#ifndef KM_FIT_SEED_BISECT_H
#define KM_FIT_SEED_BISECT_H

#include "fit/seed/seeder.h"

typedef struct {
    double *gains;  /* per cluster: the fall in the sum of squares; 0 if it cannot be cut */
    double *halves; /* per cluster: the two new centers */
} km_splits;

/*
 * A cut starts across the line from the center to one row: the farthest, or `at_random` one drawn
 * by distance. The caller frees both arrays.
 */
km_splits km_bisect(km_seeder *seeder, const km_clusters *clusters, bool at_random);

#endif
