/* The parameters of k clusters, and the steps on them that every method shares. */
#ifndef KM_METHOD_CLUSTERS_H
#define KM_METHOD_CLUSTERS_H

#include "base/threads.h"
#include "kernel/ivf.h"
#include "method/statistics.h"
#include "prepare/preparation.h"

/* Every metric is a sum of squared differences times precisions. */
typedef struct {
    const char *name;
    const char *objective_name; /* for reports */
    bool unit_length;           /* rows and centers have length 1 */
    bool standardizes;          /* shared precisions come from the table's variances */
    bool own_variances;         /* each cluster measures by variances of its own */
    double factor;              /* the metric's distance over km_distance */
    double resolution;          /* a km_distance up to this is rounding, not a difference */
} km_metric;

/* The space of features, which all the clusters of a model share. */
typedef struct {
    const km_metric *metric;
    size_t dim;
    double *precisions;          /* per feature, or NULL for all 1 */
    km_moments table;            /* of all rows */
    const km_feature *features;  /* what each stands for, or NULL */
    const km_indexing *indexing; /* of sparse features; else NULL */
    uint64_t seed;               /* of a sample of sparse rows */
} km_geometry;

/* In stored order. Until a pass has measured them, all but the centers are 0. */
typedef struct {
    const struct km_method *method;
    const km_geometry *geometry;
    size_t count;
    double objective;
    double *centers, *variances; /* count × dim */
    double *weights, *priors;    /* the total weight of each, and its share */
    uint64_t *sizes;             /* rows */
    double *parameters;          /* what else the method needs, in its own layout; or NULL */
    km_sparse *sparse;           /* the centers, where the features are sparse; else NULL */

    /* Both outlast km_clusters_release. Unless `probes` is 0, rows are labeled through the groups.
     */
    km_ivf_groups *groups; /* or NULL */
    size_t probes;
} km_clusters;

/* Gives new centers, which may be the present ones, and forgets what was measured about the old. */
void km_clusters_set(km_clusters *clusters, const double *centers, size_t count);

/* The same, and takes over the array. */
void km_clusters_take(km_clusters *clusters, double *centers, size_t count);

/* Leaves no clusters, of the same method and geometry. */
void km_clusters_release(km_clusters *clusters);

/* The centers with the shared precisions: one geometry for comparing rows with each other. */
km_space km_clusters_common_space(const km_clusters *clusters);

/* Sets the sizes and weights. */
void km_clusters_count(km_clusters *clusters, const km_statistics *statistics, km_pool *pool);

/* Sets the priors and variances too. */
void km_clusters_measure(km_clusters *clusters, const km_statistics *statistics, km_pool *pool);

/* Also moves each center that has rows to their mean. Returns what that takes off the objective. */
double km_clusters_move(km_clusters *clusters, const km_statistics *statistics, km_pool *pool);

/* The mean squared distance of a cluster's rows from their mean. `precisions` may be NULL. */
double km_clusters_spread(const km_clusters *clusters, size_t cluster, const double *precisions);

/* Each feature's pooled within-cluster variance. The caller frees the result. */
double *km_clusters_pooled_variances(const km_clusters *clusters);

/* Puts a center where the metric allows it to be. Returns false if there is no such place. */
bool km_geometry_project(const km_geometry *geometry, double *center);

#endif
