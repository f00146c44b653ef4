#include "score/scorer.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/sums.h"
#include "method/criteria.h"
#include "score/silhouette.h"

/* The rows measured against every mean at a time. */
enum { TILE = 64 };

/* Weighted sums of the second scan. Per cluster, the plain distances from its mean follow. */
enum { SILHOUETTES, SQUARES, RADII };

typedef struct {
    uint32_t *labels;
    double *log_densities;
    double *sums; /* as in km_statistics */
    double *measures;
    double *distances; /* means × TILE */
} workspace;

struct km_scorer {
    const km_fit *fit;
    km_assigner assigner;
    size_t worker_count;
    workspace *workers;
    km_statistics statistics;
    double *measures;

    uint64_t rows;
    double weight, rows_per_weight;
    size_t occupied; /* clusters with a row */
    double *centroids;
    km_space means;
    double *weights;
    double *spreads; /* mean squared distance from the mean; infinite for an empty cluster */
};

km_scorer *km_scorer_new(const km_model *model, const km_fit *fit, km_pool *pool, size_t block_rows)
{
    size_t dim = model->geometry.dim;
    km_scorer *scorer = km_alloc(1, sizeof *scorer);
    *scorer = (km_scorer){

        .fit = fit,
        .assigner = km_assigner_make(&fit->clusters, pool),
        .worker_count = km_pool_size(pool),
        .workers = km_alloc(km_pool_size(pool), sizeof(workspace)),
        .statistics = km_statistics_make(fit->clusters.count, dim, 0),
        .measures = km_alloc(RADII + fit->clusters.count, sizeof(double)),
        .centroids = km_copy(fit->clusters.centers, fit->clusters.count * dim, sizeof(double)),
        .means = km_clusters_common_space(&fit->clusters),
        .weights = km_alloc(fit->clusters.count, sizeof(double)),
        .spreads = km_alloc(fit->clusters.count, sizeof(double)),
    };
    scorer->means.centers = scorer->centroids;
    size_t length = km_statistics_length(&scorer->statistics);
    for (size_t i = 0; i < scorer->worker_count; i++)
        scorer->workers[i] = (workspace){
            .labels = km_alloc_aligned(block_rows, sizeof(uint32_t)),
            .log_densities = km_alloc_aligned(block_rows, sizeof(double)),
            .sums = km_alloc(length, sizeof(double)),
            .measures = km_alloc(RADII + fit->clusters.count, sizeof(double)),
            .distances = km_alloc_aligned(fit->clusters.count * TILE, sizeof(double)),
        };
    return scorer;
}

void km_scorer_free(km_scorer *scorer)
{
    for (size_t i = 0; i < scorer->worker_count; i++) {
        workspace *work = &scorer->workers[i];
        free(work->labels);
        free(work->log_densities);
        free(work->sums);
        free(work->measures);
        free(work->distances);
    }
    km_assigner_release(&scorer->assigner);
    free(scorer->workers);
    free(scorer->statistics.sums);
    free(scorer->measures);
    free(scorer->centroids);
    free(scorer->weights);
    free(scorer->spreads);
    free(scorer);
}

const km_assigner *km_scorer_assigner(const km_scorer *scorer)
{
    return &scorer->assigner;
}

const double *km_scorer_weights(const km_scorer *scorer)
{
    return scorer->weights;
}

static size_t likelihood_index(const km_scorer *scorer)
{
    return km_statistics_length(&scorer->statistics) - 1;
}

void km_scorer_sum(km_scorer *scorer, size_t worker, const km_rows *rows)
{
    workspace *work = &scorer->workers[worker];
    if (km_fit_is_mixture(scorer->fit)) {
        km_assign(&scorer->assigner, worker, rows,
                  (km_assignment){work->labels, work->log_densities, NULL});
        double likelihood = 0;
        for (size_t i = 0; i < rows->count; i++)
            likelihood += km_rows_weight(rows, i) * work->log_densities[i];
        work->sums[likelihood_index(scorer)] = likelihood;
    } else {
        km_assign(&scorer->assigner, worker, rows, (km_assignment){.labels = work->labels});
    }
    km_space centers = km_clusters_space(&scorer->fit->clusters);
    km_sums_add_rows(&centers, rows, work->labels, NULL, rows->count, work->sums);
}

void km_scorer_fold_sums(km_scorer *scorer, size_t worker)
{
    double *sums = scorer->workers[worker].sums, *totals = scorer->statistics.sums;
    size_t dim = scorer->means.dim, stride = km_sums_stride(dim), last = likelihood_index(scorer);
    for (size_t c = 0; c < scorer->fit->clusters.count; c++)
        if (km_sums_of(sums, dim, c).rows > 0)
            km_sums_fold(totals + c * stride, sums + c * stride, stride);
    totals[last] += sums[last];
}

double km_scorer_find_means(km_scorer *scorer, uint64_t rows)
{
    size_t dim = scorer->means.dim;
    const double *precisions = scorer->means.precisions;
    for (size_t c = 0; c < scorer->fit->clusters.count; c++) {
        km_cluster_sums sums = km_sums_of(scorer->statistics.sums, dim, c);
        scorer->spreads[c] = sums.weight > 0 ? 0 : INFINITY;
        if (sums.weight <= 0)
            continue;
        for (size_t j = 0; j < dim; j++) {
            double variance = km_sums_variance(sums, j);
            scorer->centroids[c * dim + j] += km_sums_shift(sums, j);
            scorer->spreads[c] += precisions ? variance * precisions[j] : variance;
        }
        scorer->weights[c] = sums.weight;
        scorer->weight += sums.weight;
        scorer->occupied++;
    }
    scorer->rows = rows;
    scorer->rows_per_weight = km_rows_per_weight(rows, scorer->weight);
    return scorer->rows_per_weight;
}

/* A row's mean squared distance from a cluster's rows is that from their mean plus their spread. */
static void find_nearest_others(const km_scorer *scorer, const double *distances, size_t count,
                                double *others)
{
    for (size_t i = 0; i < count; i++)
        others[i] = INFINITY;
    for (size_t c = 0; c < scorer->means.count; c++) {
        double spread = scorer->spreads[c];
        for (size_t i = 0; i < count; i++)
            others[i] = KM_MIN(distances[c * count + i] + spread, others[i]);
    }
}

static void measure_tile(const km_scorer *scorer, workspace *work, const km_rows *tile,
                         const uint32_t *labels)
{
    double own[TILE], others[TILE], silhouettes = 0, squares = 0;
    km_distances_all(&scorer->means, tile, work->distances);
    for (size_t i = 0; i < tile->count; i++) {
        double *distance = &work->distances[labels[i] * tile->count + i];
        own[i] = *distance;
        *distance = INFINITY;
    }
    find_nearest_others(scorer, work->distances, tile->count, others);

    double one_row = 1 / scorer->rows_per_weight;
    for (size_t i = 0; i < tile->count; i++) {
        double weight = km_rows_weight(tile, i), cluster = scorer->weights[labels[i]];
        double company = cluster - KM_MIN(weight, one_row);
        if (company > 0) {
            double mean = (own[i] + scorer->spreads[labels[i]]) * (cluster / company);
            silhouettes += weight * km_silhouette_of(mean, others[i]);
        }
        squares += weight * own[i];
        work->measures[RADII + labels[i]] += weight * sqrt(own[i]);
    }
    work->measures[SILHOUETTES] += silhouettes;
    work->measures[SQUARES] += squares;
}

void km_scorer_measure(km_scorer *scorer, size_t worker, const km_rows *rows)
{
    workspace *work = &scorer->workers[worker];
    km_assign(&scorer->assigner, worker, rows, (km_assignment){.labels = work->labels});
    for (size_t first = 0; first < rows->count; first += TILE) {
        km_rows tile = km_rows_slice(rows, first, KM_MIN(TILE, rows->count - first));
        measure_tile(scorer, work, &tile, work->labels + first);
    }
}

void km_scorer_fold_measures(km_scorer *scorer, size_t worker)
{
    km_sums_fold(scorer->measures, scorer->workers[worker].measures,
                 RADII + scorer->fit->clusters.count);
}

static double between_ss(const km_scorer *scorer)
{
    const km_space *means = &scorer->means;
    double *overall = km_alloc(means->dim, sizeof *overall);
    size_t anchor = 0; /* sums about one of the means survive a large offset */
    while (scorer->weights[anchor] <= 0)
        anchor++;
    for (size_t j = 0; j < means->dim; j++) {
        double origin = means->centers[anchor * means->dim + j], offset = 0;
        for (size_t c = 0; c < means->count; c++)
            offset += scorer->weights[c] * (means->centers[c * means->dim + j] - origin);
        overall[j] = origin + offset / scorer->weight;
    }
    double total = 0;
    for (size_t c = 0; c < means->count; c++)
        if (scorer->weights[c] > 0)
            total += scorer->weights[c] * km_distance(means, c, overall);
    free(overall);
    return total;
}

static double radius(const km_scorer *scorer, size_t cluster)
{
    return scorer->measures[RADII + cluster] / scorer->weights[cluster];
}

/* The highest ratio of two clusters' radii to the distance between them, from `cluster`. */
static double worst_overlap(const km_scorer *scorer, size_t cluster, const double *distances,
                            size_t stride)
{
    double worst = 0;
    for (size_t c = 0; c < scorer->means.count; c++) {
        double squared = distances[c * stride];
        if (scorer->weights[c] > 0 && squared > 0)
            worst = KM_MAX(worst, (radius(scorer, cluster) + radius(scorer, c)) / sqrt(squared));
    }
    return worst;
}

static double davies_bouldin(const km_scorer *scorer)
{
    const km_space *means = &scorer->means;
    km_rows all = {means->centers, KM_F64, .count = means->count, .dim = means->dim};
    double *distances = scorer->workers[0].distances, total = 0;
    for (size_t first = 0; first < all.count; first += TILE) {
        km_rows tile = km_rows_slice(&all, first, KM_MIN(TILE, all.count - first));
        km_distances_all(means, &tile, distances);
        for (size_t i = 0; i < tile.count; i++)
            if (scorer->weights[first + i] > 0)
                total += worst_overlap(scorer, first + i, distances + i, tile.count);
    }
    return total / (double)scorer->occupied;
}

km_score km_scorer_result(const km_scorer *scorer)
{
    const km_fit *fit = scorer->fit;
    km_score score = {
        .k = fit->k,
        .objective = fit->clusters.method->objective(&fit->clusters, &scorer->statistics),
        .within_ss = scorer->measures[SQUARES],
        .between_ss = between_ss(scorer),
    };
    score.silhouette = score.silhouette_squared = score.calinski_harabasz = NAN;
    score.davies_bouldin = score.adjusted_rand = score.nmi = NAN;
    score.log_likelihood = score.bic = score.aic = NAN;

    double clusters = (double)scorer->occupied, rows = scorer->weight * scorer->rows_per_weight;
    if (scorer->occupied > 1) {
        score.silhouette_squared = scorer->measures[SILHOUETTES] / scorer->weight;
        score.davies_bouldin = davies_bouldin(scorer);
    }
    if (scorer->occupied > 1 && score.within_ss > 0)
        score.calinski_harabasz =
            score.between_ss / score.within_ss * ((rows - clusters) / (clusters - 1));
    if (km_fit_is_mixture(fit)) {
        score.log_likelihood = scorer->statistics.sums[likelihood_index(scorer)];
        km_criteria criteria = km_criteria_of(
            score.log_likelihood,
            fit->clusters.method->count_parameters(fit->clusters.count, scorer->means.dim),
            scorer->rows, scorer->weight);
        score.bic = criteria.bic;
        score.aic = criteria.aic;
    }
    return score;
}
