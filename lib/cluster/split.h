/* How each cluster would best be cut in two. */
#ifndef KM_CLUSTER_SPLIT_H
#define KM_CLUSTER_SPLIT_H

#include "cluster/cloud.h"

typedef struct {
    double *gains;  /* per cluster: the fall in the sum of squares; 0 if it cannot be cut */
    double *halves; /* per cluster: the two new centres */
} km_splits;

/*
 * A cut starts across the line from the centre to one row: the farthest, or `at_random` one drawn
 * by distance. The caller frees both arrays.
 */
km_splits km_splits_of(km_cloud *cloud, const km_fit *fit, bool at_random);

#endif
