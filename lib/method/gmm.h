/*
 * Gaussian mixtures, by EM. Every kind of covariance has `parameters` that start with a precision
 * per component and feature, and shares the operations here.
 */
#ifndef KM_METHOD_GMM_H
#define KM_METHOD_GMM_H

#include "method/kmeans.h"

extern const km_method km_gmm, km_gmm_spherical, km_gmm_tied, km_gmm_full, km_gmm_auto;

extern const km_metric km_unit_free_metrics[];
extern const km_assignment_step km_expectation;
double km_gmm_objective(const km_clusters *clusters, const km_statistics *statistics);
bool km_gmm_converged(const km_clusters *clusters, double gain, double previous_objective,
                      double tolerance);
void km_gmm_split(km_clusters *clusters, size_t empty);
double km_gmm_penalty(const km_clusters *clusters, size_t component);

/* In `measure`, variances and priors are parameters, and stay as they were used. */
#define KM_GMM_OPERATIONS                                                                       \
    .name = "gmm", .start = &km_kmeans, .assignment = &km_expectation,                          \
    .objective = km_gmm_objective, .measure = km_clusters_count, .converged = km_gmm_converged, \
    .split = km_gmm_split, .penalty = km_gmm_penalty

/*
 * Lifts the variances to their floors, and returns the floors, count × dim, which the caller frees.
 * `parameters` holds the last precisions, or zeros.
 */
double *km_gmm_floor_variances(km_clusters *clusters);

/* Gives every component the pooled variances. */
void km_gmm_pool_variances(km_clusters *clusters);

/* Adds to `statistics` the spread of `weight` rows that lie as a cluster's own do. */
void km_add_spread(const km_clusters *clusters, size_t cluster, double weight,
                   const km_statistics *statistics);

#endif
