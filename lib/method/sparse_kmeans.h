/*
 * k-means on sparse rows. Its clusters have one dense feature, as such rows have one column: their
 * `centers` are 0, and their `variances` are the sum of those of all the features.
 */
#ifndef KM_METHOD_SPARSE_KMEANS_H
#define KM_METHOD_SPARSE_KMEANS_H

#include "method/method.h"

/* The second is for the pass that only draws a sample. */
extern const km_method km_sparse_kmeans, km_sparse_sampling;

/* Makes `sums` the weights and counts of `sparse`, for code that knows no method. */
void km_sparse_statistics_round(km_statistics *statistics);

/* Takes over a vector of its own, and gives it the length that the metric needs, if it can. */
bool km_sparse_project(const km_geometry *geometry, km_sparse *center);

#endif
