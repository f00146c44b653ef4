#include "method/clusters.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "method/method.h"
#include "prepare/place.h"

enum { VALUES_PER_TASK = 16384 };

void km_clusters_release(km_clusters *clusters)
{
    free(clusters->centers);
    free(clusters->variances);
    free(clusters->weights);
    free(clusters->priors);
    free(clusters->sizes);
    free(clusters->parameters);
    km_sparse_free_all(clusters->sparse, clusters->count);
    *clusters =
        (km_clusters){clusters->method, clusters->geometry, .objective = clusters->objective,
                      .groups = clusters->groups, .probes = clusters->probes};
}

void km_clusters_set(km_clusters *clusters, const double *centers, size_t count)
{
    km_clusters_take(clusters, km_copy(centers, count * clusters->geometry->dim, sizeof *centers),
                     count);
}

void km_clusters_take(km_clusters *clusters, double *centers, size_t count)
{
    size_t values = count * clusters->geometry->dim;
    km_clusters_release(clusters);
    clusters->count = count;
    clusters->centers = centers;
    clusters->variances = km_alloc(values, sizeof(double));
    clusters->weights = km_alloc(count, sizeof(double));
    clusters->priors = km_alloc(count, sizeof(double));
    clusters->sizes = km_alloc(count, sizeof(uint64_t));
}

km_space km_clusters_common_space(const km_clusters *clusters)
{
    const km_geometry *geometry = clusters->geometry;
    return (km_space){clusters->count, geometry->dim, clusters->centers, geometry->precisions, 0};
}

bool km_geometry_project(const km_geometry *geometry, double *center)
{
    if (geometry->features && !geometry->metric->unit_length && !geometry->metric->own_variances)
        km_place_project(geometry->features, geometry->dim, center);
    if (!geometry->metric->unit_length)
        return true;
    double scale;
    km_rows_unit_scales(&(km_rows){.values = center, .count = 1, .dim = geometry->dim}, &scale);
    for (size_t j = 0; j < geometry->dim; j++)
        center[j] *= scale;
    return scale > 0;
}

typedef struct {
    km_clusters *clusters;
    const km_statistics *statistics;
    km_space space;
    bool moves;
    size_t clusters_per_task;
    double *gains; /* per task */
} update;

static double move_center(const update *job, size_t c, km_cluster_sums sums, double *target)
{
    double *center = job->clusters->centers + c * job->space.dim, gain = 0;
    for (size_t j = 0; j < job->space.dim; j++) {
        /* Where all the rows are 0, the rounding of the step would leave a trace. */
        double mean = center[j] + km_sums_shift(sums, j);
        target[j] = fabs(mean) > fabs(center[j]) * 0x1p-51 ? mean : 0;
    }
    if (!km_geometry_project(job->clusters->geometry, target))
        return 0;
    /* From the step really taken, so that a center which rounding holds in place gains nothing. */
    for (size_t j = 0; j < job->space.dim; j++) {
        double step = target[j] - center[j];
        gain += step * (2 * sums.offsets[j] - sums.weight * step) *
                km_space_precision(&job->space, c, j);
        center[j] = target[j];
    }
    return gain;
}

static void update_some(void *context, size_t worker, size_t task)
{
    const update *job = context;
    size_t dim = job->space.dim, first = task * job->clusters_per_task;
    double *target = km_alloc(dim, sizeof *target), gain = 0;
    (void)worker;
    for (size_t c = first; c < KM_MIN(first + job->clusters_per_task, job->space.count); c++) {
        if (km_statistics_empty(job->statistics, c))
            continue;
        km_cluster_sums sums = km_statistics_of(job->statistics, c);
        for (size_t j = 0; j < dim; j++)
            job->clusters->variances[c * dim + j] = km_sums_variance(sums, j);
        if (job->moves)
            gain += move_center(job, c, sums, target);
    }
    job->gains[task] = gain;
    free(target);
}

void km_clusters_count(km_clusters *clusters, const km_statistics *statistics, km_pool *pool)
{
    (void)pool;
    for (size_t c = 0; c < clusters->count; c++) {
        km_cluster_sums sums = km_statistics_of(statistics, c);
        clusters->weights[c] = sums.weight;
        clusters->sizes[c] = (uint64_t)fmin(fmax(sums.rows, 0), 0x1p63);
    }
}

static double update_all(km_clusters *clusters, const km_statistics *statistics, bool moves,
                         km_pool *pool)
{
    km_clusters_count(clusters, statistics, pool);
    double weight = 0, gain = 0;
    for (size_t c = 0; c < clusters->count; c++)
        weight += clusters->weights[c];
    for (size_t c = 0; c < clusters->count; c++)
        clusters->priors[c] = weight > 0 ? clusters->weights[c] / weight : 0;

    size_t per_task = VALUES_PER_TASK / statistics->dim + 1;
    size_t tasks = (clusters->count - 1) / per_task + 1;
    update job = {clusters,
                  statistics,
                  km_clusters_space(clusters),
                  moves,
                  .clusters_per_task = per_task,
                  .gains = km_alloc(tasks, sizeof(double))};
    km_pool_for(pool, tasks, update_some, &job);
    for (size_t task = 0; task < tasks; task++)
        gain += job.gains[task];
    free(job.gains);
    return gain * clusters->geometry->metric->factor;
}

void km_clusters_measure(km_clusters *clusters, const km_statistics *statistics, km_pool *pool)
{
    update_all(clusters, statistics, false, pool);
}

double km_clusters_move(km_clusters *clusters, const km_statistics *statistics, km_pool *pool)
{
    return update_all(clusters, statistics, true, pool);
}

double km_clusters_spread(const km_clusters *clusters, size_t cluster, const double *precisions)
{
    size_t dim = clusters->geometry->dim;
    double spread = 0;
    for (size_t j = 0; j < dim; j++)
        spread += clusters->variances[cluster * dim + j] * (precisions ? precisions[j] : 1);
    return spread;
}

double *km_clusters_pooled_variances(const km_clusters *clusters)
{
    size_t dim = clusters->geometry->dim;
    double *pooled = km_alloc(dim, sizeof *pooled);
    for (size_t c = 0; c < clusters->count; c++)
        for (size_t j = 0; j < dim; j++)
            pooled[j] += clusters->priors[c] * clusters->variances[c * dim + j];
    return pooled;
}
