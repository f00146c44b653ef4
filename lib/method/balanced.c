#include "method/balanced.h"

#include "method/kmeans.h"

static double penalty(const km_clusters *clusters, size_t cluster)
{
    double price = clusters->parameters ? clusters->parameters[cluster] : 0;
    return price / (2 * clusters->geometry->metric->factor);
}

static size_t describe(const km_clusters *clusters, km_parameter list[KM_MOST_PARAMETERS])
{
    list[0] = (km_parameter){"prices", clusters->parameters, 0};
    return clusters->parameters != NULL;
}

static void wire(km_wire *wire, km_clusters *clusters)
{
    if (km_wire_present(wire, clusters->parameters))
        clusters->parameters = km_wire_finite(wire, clusters->parameters, 2 * clusters->count);
}

static const km_parameter_layout layout = {km_clusters_common_space, describe, wire};

const km_method km_balanced = {
    .name = "balanced",
    .metrics = km_kmeans_metrics,
    .assignment = &km_nearest_center,
    .layout = &layout,
    .objective = km_kmeans_objective,
    .measure = km_clusters_measure,
    .update = km_clusters_move,
    .reshape = km_kmeans_reshape,
    .converged = km_kmeans_converged,
    .penalty = penalty,
};
