/*
 * A uniform sample misses small, distant groups. Passes find them, as in k-means|| (Bahmani et
 * al.): one draws rows by their distance from the centers and keeps the farthest, the next weighs
 * these candidates by the rows nearest to each, and the weighted candidates are then clustered.
 */
#include "fit/seed/seeding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/iterate.h"
#include "fit/points.h"
#include "fit/seed/breathing.h"
#include "fit/seed/genetic.h"
#include "fit/seed/kmeanspp.h"
#include "fit/seed/lone.h"
#include "fit/seed/univariate.h"
#include "fit/seed/ward.h"
#include "fit/tree/stages.h"
#include "kernel/sums.h"
#include "method/kmeans.h"

enum {
    POLISH_ITERATIONS = 30,
    PARALLEL_ROUNDS = 2,
    MOST_ROUNDS = 4,
    WELL_SAMPLED = 20, /* a group that expects this many rows in the sample cannot be missed */
};

#define POLISH_TOLERANCE 1e-5

typedef struct {
    const char *name;
    /* NULL: breathing k-means on the sample, and then passes that look for groups it missed. */
    void (*on_sample)(km_seeder *seeder, km_clusters *clusters, size_t k);
    bool in_passes; /* the centers come from passes, where the table allows them */
} seeding;

static const seeding seedings[] = {
    {.name = "auto"},
    {"kmeans++", .on_sample = km_kmeanspp},
    {"kmeans-parallel", km_kmeanspp, .in_passes = true},
    {"random", .on_sample = km_random_centers},
    {"partition", .on_sample = km_random_partition},
};

static const seeding *find(const char *name)
{
    km_buffer names = {0};
    for (size_t i = 0; i < KM_LENGTH(seedings); i++)
        if (!name || strcmp(name, seedings[i].name) == 0)
            return &seedings[i];
    for (size_t i = 0; i < KM_LENGTH(seedings); i++)
        km_buffer_printf(&names, "%s%s", i ? ", " : "", seedings[i].name);
    km_fail("--init: \"%s\" is not one of %s", name, km_buffer_string(&names));
}

const char *km_seeding_find(const char *name)
{
    return find(name)->name;
}

bool km_seeding_by_tree(const km_settings *settings, size_t k, size_t dim)
{
    return settings->init && find(settings->init) == seedings &&
           (dim > 1 || settings->effort == KM_FAST) &&
           km_tree_pays(k, dim, settings->effort == KM_FAST);
}

/* Sharding stirs the last bits of a variance. Without those, it cannot change a choice. */
static double *coarse_precisions(const km_model *model)
{
    double *precisions =
        km_copy(model->geometry.precisions, model->geometry.dim, sizeof *precisions);
    for (size_t j = 0; precisions && j < model->geometry.dim; j++) {
        int exponent;
        double fraction = frexp(precisions[j], &exponent);
        precisions[j] = ldexp(round(fraction * 0x1p16) * 0x1p-16, exponent);
    }
    return precisions;
}

static km_seeder seeder_for(const km_model *model, const km_fit *fit, km_rows rows, km_pool *pool)
{
    return (km_seeder){rows,
                       {km_kmeans_metrics, rows.dim, .precisions = coarse_precisions(model)},
                       model->geometry.metric->resolution,
                       pool,
                       .seed = km_salt(fit->seed, UINT32_MAX + fit->round)};
}

static void take_centers(const km_model *model, km_fit *fit, const double *centers, size_t count)
{
    size_t dim = model->geometry.dim;
    km_fit_set_centers(fit, centers, count);
    for (double *center = fit->clusters.centers; center < fit->clusters.centers + count * dim;
         center += dim)
        if (!km_geometry_project(&model->geometry, center))
            center[0] = 1; /* Its rows point opposite ways, so any direction is as good. */
}

typedef struct {
    km_model *model;
    km_rows rows; /* the sample, in random order */
    bool whole;
    km_pool *pool; /* for the work within one fit */
} start;

static void begin_fit(void *context, size_t worker, size_t index)
{
    const start *job = context;
    const km_model *model = job->model;
    /* Largest first, so that no worker is left with it at the end. */
    km_fit *fit = &model->fits[model->fit_count - 1 - index];
    const seeding *kind = find(model->settings.init);
    size_t dim = job->rows.dim;
    if (model->fingerprinted && km_seeding_by_tree(&model->settings, fit->k, dim)) {
        double *precisions = coarse_precisions(model);
        km_tree_begin(model, fit, &job->rows, precisions);
        free(precisions);
        return;
    }
    size_t sampled = KM_MIN(job->rows.count, km_survey_sample_rows(dim, fit->k));
    bool whole = job->whole && sampled == job->rows.count;
    /* SQL cannot draw, since it does not share km's hash. */
    bool draws =
        model->fingerprinted && fit->k > 1 && (kind->in_passes || (!kind->on_sample && !whole));
    (void)worker;

    km_seeder seeder = seeder_for(model, fit, km_rows_slice(&job->rows, 0, sampled), job->pool);
    km_clusters found = km_seeder_clusters(&seeder);
    bool best = model->settings.effort == KM_BEST;
    if (best && whole && fit->restart > KM_SEARCHED_RESTART) {
        km_kmeanspp(&seeder, &found, fit->k); /* Breathing would give the same centers again. */
    } else if (kind->on_sample) {
        kind->on_sample(&seeder, &found, draws ? 1 : fit->k);
    } else if (!(draws && model->schema->weight_name && km_univariate_levels(&seeder, &found))) {
        km_breathing_kmeans(&seeder, &found, fit->k, whole);
        if (best && fit->restart == KM_SEARCHED_RESTART)
            km_evolve(&seeder, &found, model->geometry.metric, whole);
        km_seeder_lloyd(&seeder, &found, POLISH_ITERATIONS, POLISH_TOLERANCE);
        km_avoid_lone_rows(model, &seeder, &found, whole);
    }
    take_centers(model, fit, found.centers, found.count);
    if (draws)
        km_fit_enter(fit, &model->settings, KM_DRAWING);
    else
        km_fit_begin(fit, &model->settings);
    fit->wants_far = model->fingerprinted;
    km_clusters_release(&found);
    free(seeder.geometry.precisions);
}

void km_seeding_begin(km_model *model, km_sample *sample, km_pool *pool)
{
    size_t dim = model->geometry.dim, largest = model->fits[model->fit_count - 1].k;
    km_points points = km_points_of_sample(model, sample, km_survey_sample_rows(dim, largest));
    bool across_fits =
        model->fit_count >= 2 * km_pool_size(pool) && model->settings.effort != KM_BEST;
    start job = {model, km_points_compact(&points, dim), .pool = across_fits ? NULL : pool};
    job.whole = job.rows.count == km_sample_size(sample) && km_sample_is_whole(model, sample);
    km_pool_for(across_fits ? pool : NULL, model->fit_count, begin_fit, &job);
    km_points_release(&points);
}

static void add_candidates(km_fit *fit, const km_part *part)
{
    size_t bytes = part->statistics.dim * sizeof(double);
    km_buffer centers = {0};
    km_buffer_append(&centers, fit->clusters.centers, fit->clusters.count * bytes);
    for (size_t rank = 0; rank < km_sample_size(part->draws); rank++)
        km_buffer_append(&centers, km_sample_row_at(part->draws, rank), bytes);
    for (size_t rank = 0; rank < km_sample_size(part->far); rank++)
        km_buffer_append(&centers, km_sample_row_at(part->far, rank), bytes);
    km_fit_set_centers(fit, (double *)centers.bytes, centers.size / bytes);
    free(centers.bytes);
}

/* Whether a group too small for the sample could gain more than the cheapest merger would lose. */
static bool may_hide_group(const km_model *model, const km_fit *fit, const km_part *part,
                           km_pool *pool)
{
    km_space space = km_clusters_space(&fit->clusters);
    km_merge *merges = km_ward_merges(&space, fit->clusters.weights, pool);
    double cheapest = fit->clusters.count < fit->k ? 0 : merges[0].cost;
    free(merges);
    /* A far row stands for its copies, or for as much weight as the sample could have missed. */
    double unseen = WELL_SAMPLED * model->geometry.table.weight /
                    (double)km_survey_sample_rows(space.dim, fit->k);
    for (size_t rank = 0; rank < km_sample_size(part->far); rank++) {
        const km_sample_entry *far = km_sample_entry_at(part->far, rank);
        if (-far->key * fmax((double)far->copies * far->weight, unseen) > cheapest)
            return true;
    }
    return false;
}

static void after_draw(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    bool refining = !find(model->settings.init)->on_sample;
    km_sample_sort(part->far);
    km_sample_sort(part->draws);
    fit->clusters.objective = km_kmeans_objective(&fit->clusters, &part->statistics);
    if (refining) {
        fit->clusters.objective -= km_clusters_move(&fit->clusters, &part->statistics, pool);
        if (fit->clusters.count == fit->k && !may_hide_group(model, fit, part, pool)) {
            fit->wants_far = false;
            km_fit_begin(fit, &model->settings);
            return;
        }
    }
    if (refining && fit->clusters.count > fit->k)
        fit->clusters.objective = INFINITY; /* These are levels, and no solution to be beaten. */
    add_candidates(fit, part);
    if (++fit->round >= PARALLEL_ROUNDS || refining) {
        fit->stage = KM_WEIGHING;
        fit->wants_far = false;
    }
}

/* Each candidate's rows as one point at their mean. Returns the error that this leaves out. */
static double condense(const km_fit *fit, const km_part *part, km_points *cells)
{
    km_space space = km_clusters_space(&fit->clusters);
    size_t dim = space.dim;
    double within = 0;
    *cells = (km_points){0, km_alloc(fit->clusters.count * dim, sizeof(double)),
                         km_alloc(fit->clusters.count, sizeof(double))};
    for (size_t c = 0; c < fit->clusters.count; c++) {
        km_cluster_sums sums = km_statistics_of(&part->statistics, c);
        if (!(sums.weight > 0))
            continue;
        for (size_t j = 0; j < dim; j++) {
            double shift = km_sums_shift(sums, j);
            cells->values[cells->count * dim + j] = km_coarse(
                fit->clusters.centers[c * dim + j] + shift, sqrt(sums.squares[j] / sums.weight));
            within +=
                (sums.squares[j] - shift * sums.offsets[j]) * km_space_precision(&space, c, j);
        }
        cells->weights[cells->count++] = km_coarse(sums.weight, sums.weight);
    }
    return within;
}

static void after_weigh(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    size_t dim = model->geometry.dim;
    bool refining = !find(model->settings.init)->on_sample;
    km_points cells;
    double within = condense(fit, part, &cells);
    km_rows rows = {cells.values, KM_F64, cells.count, dim, .weights = cells.weights};
    km_seeder seeder = seeder_for(model, fit, rows, pool);
    km_clusters found = km_seeder_clusters(&seeder);
    /* When refining, the first candidates are the centers found so far. */
    size_t before = KM_MIN(fit->k, fit->clusters.count);
    if (refining && cells.count > before) {
        km_clusters_set(&found, fit->clusters.centers, before);
        km_breathe(&seeder, &found);
    } else if (cells.count > 0) {
        km_breathing_kmeans(&seeder, &found, fit->k, false);
    }
    /* No row is worse off than with its whole cell, so the new objective is at most this. */
    double bound = (within + found.objective) * model->geometry.metric->factor;
    bool better = found.count > 0 && (!refining || bound < fit->clusters.objective * (1 - 1e-3));
    take_centers(model, fit, better ? found.centers : fit->clusters.centers,
                 better ? found.count : before);
    if (refining && better && fit->round < MOST_ROUNDS) {
        km_fit_enter(fit, &model->settings, KM_DRAWING);
        fit->wants_far = true;
    } else {
        km_fit_begin(fit, &model->settings);
    }
    km_clusters_release(&found);
    km_points_release(&cells);
    free(seeder.geometry.precisions);
}

void km_seeding_advance(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    (fit->stage == KM_DRAWING ? after_draw : after_weigh)(model, fit, part, pool);
}
