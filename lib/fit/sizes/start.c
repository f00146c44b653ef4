#include "fit/sizes/start.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/seed/kmeanspp.h"
#include "fit/sizes/cuts.h"
#include "fit/sizes/newton.h"
#include "fit/sizes/steps.h"
#include "method/kmeans.h"

enum {
    TRIAL_ROWS = 1024,
    TRIAL_ROWS_PER_CLUSTER = 16,
    TRIAL_STEPS = 12,
    TRIAL_WORK = 1 << 29,
    MOST_TRIALS = 8,
    MOST_CHEAP_TRIALS = 32, /* on a small table, or in a projection */
    SPARE_AXES = 12,
    AXES_ITERATIONS = 3,
};

#define TRIAL_TOLERANCE 3e-4

/* The share of the weight that Newton's method may leave out of place in a start that is kept. */
#define NEAR_ENOUGH 0.01

/* Every `stride`th row, with the weight of those between. */
static km_border_rows thin(const km_pricing *job, size_t stride)
{
    const km_rows *rows = &job->border.rows;
    size_t count = (rows->count - 1) / stride + 1, bytes = rows->dim * km_type_size(rows->type);
    char *values = km_alloc_aligned(count, bytes);
    double *weights = km_alloc(count, sizeof *weights);
    km_border_rows few = job->border;
    few.rows = (km_rows){values, rows->type, count, rows->dim, .weights = weights};
    few.labels = km_alloc(count, sizeof *few.labels);
    few.estimated = NULL;
    for (size_t i = 0; i < count; i++) {
        memcpy(values + i * bytes, (const char *)rows->values + i * stride * bytes, bytes);
        few.labels[i] = job->border.labels[i * stride];
    }
    for (size_t i = 0; i < rows->count; i++)
        weights[i / stride] += job->problem.weights[i];
    return few;
}

static km_seeder seeder_of(const km_pricing *job)
{
    const km_geometry *geometry = job->clusters->geometry;
    return (km_seeder){job->border.rows,
                       {km_kmeans_metrics, geometry->dim, .precisions = geometry->precisions},
                       geometry->metric->resolution,
                       job->pool,
                       .seed = job->seed};
}

/* On other rows, with the same bounds. */
static km_pricing job_like(const km_pricing *job, km_clusters *clusters, const km_border_rows *rows)
{
    km_size_bounds sizes = {job->problem.least, job->problem.most, INFINITY};
    return km_pricing_make(clusters, rows, NULL, sizes, job->seed, job->pool);
}

/* Takes each start some way on a few rows and then on all, and leaves the best one's choices. */
static void try_starts(km_pricing *job, size_t starts, size_t steps)
{
    km_clusters *clusters = job->clusters;
    km_transport *problem = &job->problem;
    size_t k = clusters->count;
    km_border_rows rows =
        thin(job, KM_MAX(problem->rows / KM_MAX(TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER * k), 1));
    km_pricing few = job_like(job, clusters, &rows);
    km_seeder seeder = seeder_of(&few);
    km_clusters drawn = km_seeder_clusters(&seeder);
    uint32_t *best = km_copy(job->choices, problem->rows, sizeof *best);
    double least = INFINITY;
    for (size_t start = 0; start < starts; start++) {
        if (start % 2) {
            km_start_by_cuts(&few);
        } else if (start > 0) {
            /* Random rows share the centers among groups by their weight, as equal sizes do. */
            (start % 4 ? km_kmeanspp : km_random_centers)(&seeder, &drawn, k);
            memcpy(clusters->centers, drawn.centers, drawn.count * rows.rows.dim * sizeof(double));
            km_pricing_forget(&few);
        }
        km_pricing_iterate(&few, TRIAL_STEPS, TRIAL_TOLERANCE);
        memcpy(problem->prices, few.problem.prices, k * sizeof(double));
        problem->depth = 0;
        km_pricing_iterate(job, steps, TRIAL_TOLERANCE);
        if (clusters->objective < least) {
            least = clusters->objective;
            memcpy(best, job->choices, problem->rows * sizeof *best);
        }
    }
    free(job->choices);
    job->choices = best;
    km_clusters_release(&drawn);
    km_pricing_release(&few);
    km_border_rows_release(&rows);
}

/*
 * The rows' coordinates in the span of a finer clustering's centers, where most of what parts their
 * clusters lies. Differences of distances are inner products, which Gram and Schmidt's process
 * turns into coordinates. The centers go through it as further rows.
 */
static km_rows project(const km_pricing *job, size_t axes)
{
    km_seeder seeder = seeder_of(job);
    km_clusters fine = km_seeder_clusters(&seeder);
    km_kmeanspp(&seeder, &fine, axes + 1);
    km_seeder_lloyd(&seeder, &fine, AXES_ITERATIONS, 0);
    km_space space = km_clusters_space(&fine);
    size_t rows = seeder.rows.count, count = space.count;
    double *distances = km_alloc(count * (rows + count), sizeof *distances);
    double *between = distances + count * rows,
           *values = km_alloc((rows + count) * axes, sizeof *values);
    km_distances_all(&space, &seeder.rows, distances);
    km_distances_all(&space, &(km_rows){space.centers, KM_F64, count, .dim = space.dim}, between);
    for (size_t step = 0; step < count + rows; step++) {
        size_t i = (rows + step) % (rows + count), stride = i < rows ? rows : count;
        const double *own = i < rows ? distances + i : between + i - rows;
        for (size_t j = 0; j + 1 < KM_MIN(count, step + 1); j++) {
            double *row = values + i * axes, *axis = values + (rows + j + 1) * axes;
            double product = (own[0] + between[j + 1] - own[(j + 1) * stride]) / 2;
            for (size_t earlier = 0; earlier < j; earlier++)
                product -= row[earlier] * axis[earlier];
            if (row == axis)
                row[j] = product > 1e-9 * between[j + 1] ? sqrt(product) : 0;
            else
                row[j] = axis[j] > 0 ? product / axis[j] : 0;
        }
    }
    free(distances);
    km_clusters_release(&fine);
    return (km_rows){values, KM_F64, rows, axes, .weights = job->problem.weights};
}

static void try_projected_starts(km_pricing *job, size_t starts, size_t axes)
{
    size_t k = job->problem.clusters;
    km_border_rows rows = job->border;
    rows.rows = project(job, axes);
    km_geometry geometry = {km_kmeans_metrics, .dim = axes};
    km_clusters clusters = {job->clusters->method, .geometry = &geometry};
    km_clusters_take(&clusters, km_alloc(k * axes, sizeof(double)), k);
    clusters.parameters = km_alloc(2 * k, sizeof(double));
    km_pricing flat = job_like(job, &clusters, &rows);
    km_pricing_center_on_choices(&flat);
    try_starts(&flat, starts, TRIAL_STEPS);
    memcpy(job->choices, flat.choices, rows.rows.count * sizeof *job->choices);
    km_pricing_release(&flat);
    km_clusters_release(&clusters);
    free((void *)rows.rows.values);
}

void km_sizes_start(km_pricing *job)
{
    size_t k = job->problem.clusters, dim = job->origin.dim, axes = 2 * k + SPARE_AXES;
    bool projects = dim > 4 * axes && job->problem.rows > TRIAL_ROWS;
    size_t starts = TRIAL_WORK / (job->problem.rows * k * ((projects ? axes : dim) + 256)) + 1;
    if (starts == 1) {
        km_pricing_list(job);
        if (km_newton_prices(&job->problem, NEAR_ENOUGH) > NEAR_ENOUGH)
            km_start_by_cuts(job);
        km_pricing_store(job);
        return;
    }
    if (projects)
        try_projected_starts(job, KM_MIN(starts, MOST_CHEAP_TRIALS), axes);
    else
        try_starts(job,
                   KM_MIN(starts, job->problem.rows > TRIAL_ROWS ? MOST_TRIALS : MOST_CHEAP_TRIALS),
                   2);
    km_pricing_center_on_choices(job);
    km_pricing_forget(job);
}
