/*
 * Covariance matrices, for the mixtures that have them. Each is kept with its factors: a feature's
 * regression on the features before it, and the precision of what that leaves. So a row's distance
 * is a sum of squared residuals times precisions, and the determinant is that of a diagonal.
 */
#ifndef KM_METHOD_COVARIANCE_H
#define KM_METHOD_COVARIANCE_H

#include "kernel/mixture.h"
#include "method/method.h"

/* A component's dim × dim matrix; NULL if the method has none. */
double *km_covariance_of(const km_clusters *clusters, size_t component);

/* As km_mixture_new takes them; NULL likewise. */
double *km_regressions_of(const km_clusters *clusters, size_t component);

/* Where Σ w·t[i]·t[j] goes, for each pair of features. Tied components share the place. */
double *km_products_of(const km_statistics *statistics, size_t component);

/* Gives the clusters the matrices of `given`, whose feature places[j] is their feature j. */
void km_covariance_inherit(km_clusters *clusters, const km_clusters *given, const size_t *places);

/* As km_rank_rows, by membership, with squared Mahalanobis distances. */
void km_covariance_rank(const km_clusters *clusters, const km_rows *rows, size_t depth,
                        uint32_t *ranked, double *distances);

/* The variance that a feature is given if it is a linear function of those before it. */
double km_collinear_variance(const km_geometry *geometry, size_t feature);

/* Whether the feature is such in every component, or is constant. */
bool km_is_collinear(const km_clusters *clusters, size_t feature);

/* How many distinct rows show which features those are. */
static inline size_t km_collinearity_rows(size_t dim)
{
    return 2 * dim + 64;
}

/* Sets their precisions to 0, so that they do not count twice in the k-means that starts EM. */
void km_drop_collinear(km_geometry *geometry, const double *rows, size_t count);

#endif
