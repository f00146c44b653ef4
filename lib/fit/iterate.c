#include "fit/iterate.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "fit/sizes/sizes.h"
#include "method/sparse_kmeans.h"

#define LEAST_TOLERANCE 1e-24

/* A method that only starts another is seeding: it has its own, looser, limits. */
#define START_TOLERANCE 1e-4
enum { START_ITERATIONS = 100 };

static void record(km_fit *fit)
{
    const km_clusters *clusters = &fit->clusters;
    const km_geometry *geometry = clusters->geometry;
    size_t dim = geometry->indexing ? km_indexing_width(geometry->indexing) : geometry->dim;
    double mean_variance = 0;
    for (size_t c = 0; c < clusters->count; c++)
        mean_variance += clusters->priors[c] * km_clusters_spread(clusters, c, NULL) / (double)dim;
    fit->history = km_resize(fit->history, fit->iterations + 1, sizeof *fit->history);
    fit->history[fit->iterations++] = (km_iteration){clusters->objective, mean_variance};
}

static void decide_stage(km_fit *fit, const km_settings *settings, bool converged)
{
    fit->converged = converged;
    bool over = converged || fit->iterations >= settings->max_iterations;
    km_fit_enter(fit, settings, over ? KM_MEASURING : KM_ITERATING);
}

void km_fit_begin(km_fit *fit, const km_settings *settings)
{
    fit->round = 0;
    if (settings->method->start)
        km_fit_enter(fit, settings, KM_STARTING);
    else
        decide_stage(fit, settings, false);
}

void km_fit_begin_shaped(km_fit *fit, const km_settings *settings)
{
    decide_stage(fit, settings, false);
    fit->clusters.method->reshape(&fit->clusters);
    fit->wants_far &= !settings->method->split;
}

static bool has_empty_cluster(const km_statistics *statistics)
{
    for (size_t c = 0; c < statistics->count; c++)
        if (km_statistics_empty(statistics, c))
            return true;
    return false;
}

static void restart_sparse(km_clusters *clusters, const km_part *part)
{
    size_t count = 0, rank = 0;
    const km_sampled_row *far = part->rows ? km_sparse_sample_rows(part->rows, &count) : NULL;
    for (size_t c = 0; c < clusters->count && rank < count; c++) {
        if (!km_statistics_empty(&part->statistics, c))
            continue;
        km_sparse *center = &clusters->sparse[c];
        km_sparse_release(center);
        *center = km_sparse_scaled(&far[rank].row, 1);
        while (rank < count && km_sparse_gap(center, &far[rank].row) == 0)
            rank++;
        km_sparse_project(clusters->geometry, center);
    }
}

void km_fit_restart_empty(km_fit *fit, const km_part *part)
{
    if (fit->clusters.sparse) {
        restart_sparse(&fit->clusters, part);
        return;
    }
    const km_geometry *geometry = fit->clusters.geometry;
    size_t bytes = geometry->dim * sizeof(double), rank = 0;
    km_sample_sort(part->far);
    for (size_t c = 0; c < fit->clusters.count && rank < km_sample_size(part->far); c++) {
        if (!km_statistics_empty(&part->statistics, c))
            continue;
        double *center = fit->clusters.centers + c * geometry->dim;
        memcpy(center, km_sample_row_at(part->far, rank), bytes);
        /* The same values may follow under other weights. */
        while (rank < km_sample_size(part->far) &&
               memcmp(center, km_sample_row_at(part->far, rank), bytes) == 0)
            rank++;
        km_geometry_project(geometry, center);
    }
}

/* Every row lies on a center, so there are fewer distinct rows than centers. */
static void drop_empty_clusters(km_fit *fit, const km_settings *settings,
                                const km_statistics *statistics)
{
    size_t dim = statistics->dim, kept = 0;
    double *centers = fit->clusters.centers;
    for (size_t c = 0; c < statistics->count; c++)
        if (!km_statistics_empty(statistics, c))
            memmove(centers + kept++ * dim, centers + c * dim, dim * sizeof(double));
    if (settings->keeps_clusters || kept == 0)
        km_fail("the input has only %zu distinct row%s, too few for the model's %zu clusters", kept,
                km_plural(kept), statistics->count);
    km_sparse *sparse = fit->clusters.sparse ? km_alloc(kept, sizeof *sparse) : NULL;
    for (size_t c = 0, next = 0; sparse && c < statistics->count; c++)
        if (!km_statistics_empty(statistics, c))
            sparse[next++] = km_sparse_scaled(&fit->clusters.sparse[c], 1);
    km_fit_set_centers(fit, centers, kept);
    fit->clusters.sparse = sparse;
}

static bool has_far_row(const km_fit *fit, const km_part *part)
{
    size_t count;
    if (part->rows)
        return km_sparse_sample_rows(part->rows, &count) && count > 0;
    km_sample_sort(part->far);
    return km_sample_size(part->far) > 0 &&
           -km_sample_entry_at(part->far, 0)->key > fit->clusters.geometry->metric->resolution;
}

/* Where no iteration is allowed, the start gives only variances, about the centers as they are. */
static void shape_in_place(km_clusters *clusters, const km_statistics *statistics, km_pool *pool)
{
    km_clusters_measure(clusters, statistics, pool);
    for (size_t c = 0; c < clusters->count; c++) {
        km_cluster_sums sums = km_statistics_of(statistics, c);
        for (size_t j = 0; j < statistics->dim; j++)
            clusters->variances[c * statistics->dim + j] =
                sums.weight > 0 ? sums.squares[j] / sums.weight
                                : clusters->geometry->table.variances[j];
    }
}

static bool converged(const km_fit *fit, const km_settings *settings, double gain)
{
    double before = fit->iterations ? fit->history[fit->iterations - 1].objective : -INFINITY;
    return settings->method->converged(&fit->clusters, gain, before,
                                       KM_MAX(settings->tolerance, LEAST_TOLERANCE));
}

static void update(km_fit *fit, const km_settings *settings, const km_part *part, bool empty,
                   km_pool *pool)
{
    km_clusters *clusters = &fit->clusters;
    bool has_far = fit->wants_far;
    fit->wants_far = empty;
    /* Far rows slow a pass, so only some collect them. If this one did not, it is run again. */
    if (empty && !has_far)
        return;
    if (empty && !has_far_row(fit, part)) {
        drop_empty_clusters(fit, settings, &part->statistics);
        return;
    }
    double gain = clusters->method->update(clusters, &part->statistics, pool);
    if (empty)
        km_fit_restart_empty(fit, part);

    if (fit->stage == KM_STARTING) {
        bool settled = settings->given_start || gain <= START_TOLERANCE * clusters->objective;
        if ((settled && !empty) || ++fit->round >= START_ITERATIONS)
            km_fit_begin_shaped(fit, settings);
        return;
    }
    gain += fabs(clusters->method->reshape(clusters));
    bool done = !empty && converged(fit, settings, gain);
    record(fit);
    decide_stage(fit, settings, done);
}

void km_fit_iterate(km_fit *fit, const km_settings *settings, const km_part *part, km_pool *pool)
{
    km_clusters *clusters = &fit->clusters;
    if (clusters->method->objective)
        clusters->objective = clusters->method->objective(clusters, &part->statistics);
    bool empty = !clusters->method->split && has_empty_cluster(&part->statistics);
    /* The last update may have emptied a cluster. That is no place to stop if more may follow. */
    if (fit->stage == KM_MEASURING && empty)
        decide_stage(fit, settings, false);

    if (fit->stage == KM_STARTING && settings->given_start && settings->max_iterations == 0) {
        shape_in_place(clusters, &part->statistics, pool);
        km_fit_begin_shaped(fit, settings);
    } else if (fit->stage != KM_MEASURING) {
        update(fit, settings, part, empty, pool);
    } else {
        fit->converged |= converged(fit, settings, INFINITY);
        clusters->method->measure(clusters, &part->statistics, pool);
        fit->wants_far = false;
        fit->stage = KM_FINISHED;
    }
}

void km_fit_iterate_balanced(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    fit->clusters.objective = fit->clusters.method->objective(&fit->clusters, &part->statistics);
    fit->wants_far = false;
    bool done = km_sizes_update(model, fit, part, pool);
    if (fit->stage == KM_ITERATING) {
        record(fit);
        decide_stage(fit, &model->settings, done);
    } else if (done) {
        fit->stage = KM_FINISHED;
    }
}
