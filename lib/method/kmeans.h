/* k-means by Lloyd's algorithm: the operations that a variant of it can share. */
#ifndef KM_METHOD_KMEANS_H
#define KM_METHOD_KMEANS_H

#include "method/method.h"

extern const km_method km_kmeans;
extern const km_metric km_kmeans_metrics[];
extern const km_assignment_step km_nearest_center;

/* What the penalties add to km_distance, the least being 0; or NULL. The caller frees them. */
double *km_prices_of(const km_clusters *clusters);

double km_kmeans_objective(const km_clusters *clusters, const km_statistics *statistics);
double km_kmeans_reshape(km_clusters *clusters);
bool km_kmeans_converged(const km_clusters *clusters, double gain, double previous_objective,
                         double tolerance);

#endif
