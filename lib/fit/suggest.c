#include "fit/suggest.h"

#include <stdlib.h>

#include "base/memory.h"

enum { MOST_ROWS = 1000, MOST_PRODUCTS = 1 << 27, ROWS_PER_TASK = 50 };

typedef struct {
    const km_model *model;
    km_rows rows;
    double *distances; /* rows × rows */
} pairing;

static void measure_rows(void *context, size_t worker, size_t task)
{
    const pairing *job = context;
    const km_geometry *geometry = &job->model->geometry;
    size_t count = job->rows.count, first = task * ROWS_PER_TASK;
    km_space some = {KM_MIN(ROWS_PER_TASK, count - first), geometry->dim,
                     job->model->validation.values + first * geometry->dim, geometry->precisions,
                     0};
    double *distances = job->distances + first * count;
    (void)worker;
    km_distances_all(&some, &job->rows, distances);
    for (size_t i = 0; !geometry->metric->unit_length && i < some.count * count; i++)
        distances[i] = sqrt(distances[i]);
}

static void measure_fit(void *context, size_t worker, size_t index)
{
    const pairing *job = context;
    km_fit *fit = &job->model->fits[index];
    size_t count = job->rows.count, k = fit->clusters.count;
    const double *weights = job->model->validation.weights;
    uint32_t *labels = km_alloc(count, sizeof *labels);
    double *sizes = km_alloc(2 * k, sizeof *sizes), *sums = sizes + k, total = 0, weight = 0;
    km_assigner assigner = km_assigner_make(&fit->clusters, NULL);
    km_assign(&assigner, 0, &job->rows, (km_assignment){.labels = labels});
    km_assigner_release(&assigner);
    (void)worker;
    for (size_t i = 0; i < count; i++)
        sizes[labels[i]] += weights[i];
    for (size_t i = 0; i < count; i++) {
        weight += weights[i];
        memset(sums, 0, k * sizeof *sums);
        for (size_t j = 0; j < count; j++)
            sums[labels[j]] += weights[j] * job->distances[i * count + j];
        double others = sizes[labels[i]] - weights[i], nearest = NAN;
        for (size_t c = 0; c < k; c++)
            if (c != labels[i] && sizes[c] > 0)
                nearest = fmin(nearest, sums[c] / sizes[c]);
        total += others > 0 ? weights[i] * km_silhouette_of(sums[labels[i]] / others, nearest) : 0;
    }
    fit->silhouette = k > 1 ? total / weight : NAN;
    free(sizes);
    free(labels);
}

void km_measure_silhouettes(km_model *model, km_pool *pool)
{
    size_t dim = model->geometry.dim, count = KM_MIN(model->validation.count, MOST_ROWS);
    count = KM_MIN(count, (size_t)sqrt((double)MOST_PRODUCTS / (double)dim));
    if (count == 0)
        return;
    pairing job = {model,
                   {model->validation.values, KM_F64, count, .dim = dim},
                   .distances = km_alloc_aligned(count * count, sizeof(double))};
    km_pool_for(pool, (count + ROWS_PER_TASK - 1) / ROWS_PER_TASK, measure_rows, &job);
    km_pool_for(pool, model->fit_count, measure_fit, &job);
    free(job.distances);
}
