#include "fit/seed/sparse_seeding.h"

#include <math.h>
#include <stdlib.h>

#include "fit/seed/breathing.h"
#include "fit/seed/sparse_hartigan.h"
#include "kernel/mixture.h"
#include "method/kmeans.h"
#include "method/sparse_kmeans.h"
#include "model/sparse.h"

enum {
    USUAL_ROWS = 32768,
    ROWS_PER_CLUSTER = 256,
    MOST_VALUES = 6 << 20,
    FEW_TERMS = 64,  /* so many are seeded as dense rows are */
    DENSE_SHARE = 8, /* and so are rows that have one in so many */
    POLISH_ITERATIONS = 30,
};

static size_t most_rows(size_t k)
{
    return KM_MAX(USUAL_ROWS, ROWS_PER_CLUSTER * k);
}

km_sparse_sample *km_sparse_seeding_sample(size_t k)
{
    return km_sparse_sample_new(2 * k, most_rows(k), MOST_VALUES);
}

double km_sparse_priority(const km_geometry *geometry, double weight, double length)
{
    double mean = geometry->table.means[0], square = mean * mean + geometry->table.variances[0];
    return geometry->metric->unit_length || !(square > 0) ? weight
                                                          : weight * (1 + length * length / square);
}

km_sparse_points km_sparse_points_of(const km_fit *fit, const km_sampled_row *rows, size_t count,
                                     double threshold)
{
    km_sparse_points points = {0, km_alloc(count, sizeof(km_sparse)),
                               .weights = km_alloc(count, sizeof(double))};
    for (size_t values = 0; points.count < count; points.count++) {
        values += rows[points.count].row.count;
        if (points.count >= 2 * fit->k &&
            (points.count == most_rows(fit->k) || values > MOST_VALUES))
            break;
    }
    threshold = points.count < count ? rows[points.count].entry.key : threshold;
    points.whole = threshold == INFINITY;
    /* In priority sampling, a row that came in by chance stands for the others that did not. */
    for (size_t i = 0; i < points.count; i++) {
        const km_sample_entry *entry = &rows[i].entry;
        double chance = threshold * km_sparse_priority(fit->clusters.geometry, entry->weight,
                                                       km_sparse_length(&rows[i].row));
        points.rows[i] = rows[i].row;
        points.weights[i] = (double)entry->copies * entry->weight / fmin(fmax(chance, 1e-30), 1);
    }
    return points;
}

typedef struct {
    const km_sparse_points *points;
    km_sparse_pairs pairs;
    uint32_t *labels;
    double *nearest, *trials; /* each row's distance from the centers; and from each trial */
    size_t *drawn;
} spreading;

static void try_row(void *context, size_t worker, size_t trial)
{
    const spreading *job = context;
    (void)worker;
    km_sparse_pairs_from(&job->pairs, job->drawn[trial], job->trials + trial * job->points->count);
}

static size_t draw_row(const spreading *job, bool by_distance, double target)
{
    size_t drawn = 0;
    for (size_t i = 0; i < job->points->count && target >= 0; i++) {
        double share =
            job->points->weights[i] * (by_distance ? job->nearest[i] : job->nearest[i] > 0);
        target -= share;
        drawn = share > 0 ? i : drawn;
    }
    return drawn;
}

/* Greedy k-means++, or with no trials, distinct rows by weight. Returns how many it has labeled. */
static size_t spread(spreading *job, const km_fit *fit, size_t trials, km_pool *pool)
{
    size_t rows = job->points->count, count = 0;
    const double *weights = job->points->weights;
    job->nearest = km_alloc(rows * (trials + 2), sizeof(double));
    job->trials = job->nearest + rows;
    job->drawn = km_alloc(trials + 1, sizeof *job->drawn);
    for (size_t i = 0; i < rows; i++)
        job->nearest[i] = INFINITY;
    for (; count < fit->k; count++) {
        bool by_distance = trials > 0 && count > 0;
        size_t tries = by_distance ? trials : 1, best = 0;
        double total = 0, least = INFINITY;
        for (size_t i = 0; i < rows; i++)
            total += weights[i] * (by_distance ? job->nearest[i] : job->nearest[i] > 0);
        if (!(total > 0))
            break;
        for (size_t t = 0; t < tries; t++)
            job->drawn[t] =
                draw_row(job, by_distance, total * km_draw(km_salt(fit->seed, count), t));
        km_pool_for(rows > 1000 ? pool : NULL, tries, try_row, job);
        for (size_t t = 0; t < tries; t++) {
            double error = 0;
            for (size_t i = 0; i < rows; i++)
                error += weights[i] * KM_MIN(job->nearest[i], job->trials[t * rows + i]);
            best = error < least ? t : best;
            least = fmin(least, error);
        }
        for (size_t i = 0; i < rows; i++) {
            double distance = KM_MIN(job->nearest[i], job->trials[best * rows + i]);
            job->nearest[i] = distance > fit->clusters.geometry->metric->resolution ? distance : 0;
        }
        job->labels[job->drawn[best]] = (uint32_t)count;
    }
    free(job->nearest);
    free(job->drawn);
    return count;
}

static size_t count_terms(const km_sparse_pairs *pairs)
{
    size_t terms = 0;
    for (size_t term = 0; term < pairs->end; term++)
        terms += pairs->starts[term + 1] > pairs->starts[term];
    return terms;
}

/* Breathing k-means, on a dense copy of the terms that occur. */
static void seed_densely(const spreading *job, const km_fit *fit, size_t dim, km_pool *pool)
{
    const km_sparse_pairs *pairs = &job->pairs;
    size_t rows = KM_MIN(pairs->count, km_survey_sample_rows(dim, fit->k));
    double *values = km_alloc(rows * dim, sizeof *values);
    for (size_t term = 0, column = 0; term < pairs->end; term++) {
        for (size_t at = pairs->starts[term];
             at < pairs->starts[term + 1] && pairs->holders[at] < rows; at++)
            values[pairs->holders[at] * dim + column] = pairs->values[at];
        column += pairs->starts[term + 1] > pairs->starts[term];
    }
    km_seeder seeder = {{values, KM_F64, rows, dim, .weights = job->points->weights},
                        {km_kmeans_metrics, .dim = dim},
                        fit->clusters.geometry->metric->resolution,
                        pool,
                        .seed = fit->seed};
    km_clusters found = km_seeder_clusters(&seeder);
    km_breathing_kmeans(&seeder, &found, fit->k, job->points->whole && rows == pairs->count);
    km_seeder_lloyd(&seeder, &found, POLISH_ITERATIONS, 1e-5);
    km_space space = km_clusters_space(&found);
    km_labeling nearest = km_seeder_nearest(&seeder, &space);
    memcpy(job->labels, nearest.labels, rows * sizeof *job->labels);
    free(nearest.labels);
    free(nearest.distances);
    km_clusters_release(&found);
    free(values);
}

static void take_means(km_fit *fit, const km_sparse_points *points, const uint32_t *labels,
                       km_pool *pool)
{
    km_sparse_sums *sums = km_sparse_sums_new(fit->k, 1);
    for (size_t i = 0; i < points->count; i++) {
        if (labels[i] != KM_NO_LABEL)
            km_sparse_sums_move(
                sums, 0, SIZE_MAX, labels[i], true,
                &(km_rows){.weights = &points->weights[i], .sparse = &points->rows[i]}, 0);
    }
    km_sparse_sums_settle(sums, pool);
    km_sparse *centers = km_alloc(fit->k, sizeof *centers);
    size_t count = 0;
    for (size_t c = 0; c < fit->k; c++) {
        if (km_sparse_sums_totals(sums, c).rows == 0)
            continue;
        centers[count] = km_sparse_sums_mean(sums, c);
        if (!km_sparse_project(fit->clusters.geometry, &centers[count++])) {
            /* Its rows point opposite ways, so any direction is as good. */
            km_sparse_release(&centers[count - 1]);
            centers[count - 1] = km_sparse_scaled(points->rows, 1);
        }
    }
    km_fit_take_sparse(fit, centers, count);
    km_sparse_sums_drop(sums);
}

void km_sparse_seed(km_fit *fit, const km_settings *settings, const km_sparse_points *points,
                    km_pool *pool)
{
    const char *init = settings->init ? settings->init : "auto";
    bool automatic = strcmp(init, "auto") == 0, partition = strcmp(init, "partition") == 0;
    spreading job = {points, km_sparse_pairs_make(points->rows, points->count),
                     .labels = km_alloc(points->count, sizeof(uint32_t))};
    for (size_t i = 0; i < points->count; i++)
        job.labels[i] = !partition && fit->k > 1 ? KM_NO_LABEL
                        : i < fit->k             ? (uint32_t)i
                                     : (uint32_t)(km_salt(fit->seed, i) % KM_MAX(fit->k, 1));
    size_t terms = count_terms(&job.pairs), values = job.pairs.starts[job.pairs.end];
    size_t trials = strcmp(init, "random") == 0 ? 0 : 2 + (size_t)km_log((double)fit->k);
    if (automatic && fit->k > 1 && terms <= KM_MAX_FEATURES &&
        (terms <= FEW_TERMS || terms * points->count <= DENSE_SHARE * values)) {
        seed_densely(&job, fit, KM_MAX(terms, 1), pool);
    } else if (!partition && fit->k > 1) {
        size_t count = spread(&job, fit, trials, pool);
        double effort = settings->effort == KM_FAST ? 0.25 : settings->effort == KM_BEST ? 4 : 1;
        if (automatic)
            km_sparse_hartigan(points, &job.pairs, count,
                               fit->clusters.geometry->metric->unit_length, effort, fit->seed,
                               job.labels);
    }
    km_sparse_pairs_release(&job.pairs);
    take_means(fit, points, job.labels, pool);
    free(job.labels);
}
