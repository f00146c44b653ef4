#include "method/kmeans.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kernel/mixture.h"

/* A cluster's variance is at least this share of the feature's pooled within-cluster variance. */
#define VARIANCE_FLOOR 0.1

const km_metric km_kmeans_metrics[] = {
    {"euclidean", "sum of squares", .factor = 1},
    {"cosine", "sum of cosine distances", .unit_length = true, .factor = 0.5, .resolution = 1e-29},
    {"standardized", "standardized sum of squares", .standardizes = true, .factor = 1},
    {"mahalanobis", "sum of squared Mahalanobis distances", .standardizes = true,
     .own_variances = true, .factor = 1},
    {0},
};

double km_kmeans_objective(const km_clusters *clusters, const km_statistics *statistics)
{
    km_space space = km_clusters_space(clusters);
    double total = 0;
    for (size_t c = 0; c < space.count; c++) {
        const double *squares = km_statistics_of(statistics, c).squares;
        double parts[KM_PARTS] = {0};
        for (size_t j = 0; j < space.dim; j++)
            parts[j % KM_PARTS] += squares[j] * km_space_precision(&space, c, j);
        total += KM_ADD_PARTS(parts);
    }
    return total * clusters->geometry->metric->factor;
}

/*
 * Every cluster's variances get the geometric mean of the table's own, so that no cluster can gain
 * rows by growing wide, and the objective keeps one unit-free scale.
 */
double km_kmeans_reshape(km_clusters *clusters)
{
    const km_geometry *geometry = clusters->geometry;
    if (!geometry->metric->own_variances)
        return 0;
    size_t dim = geometry->dim;
    const double *shared = geometry->precisions;
    km_space old = km_clusters_space(clusters);
    double *pooled = km_clusters_pooled_variances(clusters), gain = 0;
    double *precisions = km_alloc(clusters->count * dim, sizeof *precisions);
    for (size_t c = 0; c < clusters->count; c++) {
        const double *variances = clusters->variances + c * dim;
        double *own = precisions + c * dim, logs = 0, varying = 0;
        for (size_t j = 0; j < dim; j++) {
            own[j] = km_floor_variance(geometry, j, variances[j], VARIANCE_FLOOR * pooled[j]);
            logs += shared[j] > 0 ? km_log(own[j] * shared[j]) : 0;
            varying += shared[j] > 0;
        }
        double volume = varying > 0 ? km_exp(logs / varying) : 1;
        for (size_t j = 0; j < dim; j++) {
            own[j] = shared[j] > 0 ? volume / own[j] : 0;
            gain += clusters->weights[c] * variances[j] * (km_space_precision(&old, c, j) - own[j]);
        }
    }
    free(pooled);
    free(clusters->parameters);
    clusters->parameters = precisions;
    return gain;
}

bool km_kmeans_converged(const km_clusters *clusters, double gain, double previous_objective,
                         double tolerance)
{
    const km_geometry *geometry = clusters->geometry;
    (void)previous_objective;
    return gain <=
           tolerance * clusters->objective + geometry->metric->resolution * geometry->table.weight;
}

const km_method km_kmeans = {
    .name = "kmeans",
    .metrics = km_kmeans_metrics,
    .assignment = &km_nearest_center,
    .layout = &km_precision_layout,
    .objective = km_kmeans_objective,
    .measure = km_clusters_measure,
    .update = km_clusters_move,
    .reshape = km_kmeans_reshape,
    .converged = km_kmeans_converged,
};
