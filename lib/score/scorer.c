#include "score/scorer.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "method/criteria.h"
#include "method/kmeans.h"
#include "score/silhouette.h"

/* The rows measured against every mean at a time. */
enum { TILE = 64 };

/* Weighted sums of the second scan. Per cluster, the plain distances from its mean follow. */
enum { SILHOUETTES, SQUARES, RADII };

km_scorer *km_scorer_new(const km_fit *fit, km_pool *pool)
{
    const km_clusters *clusters = &fit->clusters;
    size_t dim = clusters->geometry->dim, workers = km_pool_size(pool);
    km_scorer *scorer = km_alloc(1, sizeof *scorer);
    *scorer = (km_scorer){
        .fit = fit,
        .assigner = km_assigner_make(clusters, pool),
        .sums = km_totals_make(km_statistics_make(clusters->count, dim, 0), workers),
        .measures = km_totals_make(km_statistics_make(0, dim, RADII + clusters->count), workers),
        .geometry = {km_kmeans_metrics, dim, .precisions = clusters->geometry->precisions},
        .means = {&km_kmeans, .geometry = &scorer->geometry},
        .variances = km_alloc(clusters->count, sizeof(double)),
    };
    km_clusters_set(&scorer->means, clusters->centers, clusters->count);
    return scorer;
}

void km_scorer_free(km_scorer *scorer)
{
    km_assigner_release(&scorer->assigner);
    free(scorer->sums.statistics.sums);
    free(scorer->measures.statistics.sums);
    km_totals_release(&scorer->sums);
    km_totals_release(&scorer->measures);
    km_clusters_release(&scorer->means);
    free(scorer->variances);
    free(scorer);
}

void km_scorer_sum(km_scorer *scorer, size_t worker, const km_block *block)
{
    const km_rows *rows = &block->rows;
    km_statistics own = km_totals_private(&scorer->sums, worker);
    km_assignment found = {.labels = km_alloc_aligned(rows->count, sizeof(uint32_t))};
    if (km_fit_is_mixture(scorer->fit))
        found.log_densities = km_alloc_aligned(rows->count, sizeof(double));
    km_assign(&scorer->assigner, worker, rows, found);
    for (size_t i = 0; found.log_densities && i < rows->count; i++)
        *km_statistics_likelihood(&own) += km_rows_weight(rows, i) * found.log_densities[i];
    km_space centers = km_clusters_space(&scorer->fit->clusters);
    km_sums_add_rows(&centers, rows, found.labels, NULL, rows->count, own.sums);
    km_totals_fold(&scorer->sums, worker, block->index);
    free(found.labels);
    free(found.log_densities);
}

void km_scorer_find_means(km_scorer *scorer, uint64_t rows)
{
    km_clusters *means = &scorer->means;
    km_clusters_move(means, &scorer->sums.statistics, NULL);
    for (size_t c = 0; c < means->count; c++) {
        bool occupied = means->weights[c] > 0;
        scorer->variances[c] =
            occupied ? km_clusters_spread(means, c, scorer->geometry.precisions) : INFINITY;
        scorer->weight += means->weights[c];
        scorer->occupied += occupied;
    }
    scorer->rows_per_weight = km_rows_per_weight(rows, scorer->weight);
}

/* A row's mean squared distance from a cluster's rows is that from their mean plus the variance. */
static void find_nearest_others(const km_scorer *scorer, const double *distances, size_t count,
                                double *others)
{
    for (size_t i = 0; i < count; i++)
        others[i] = INFINITY;
    for (size_t c = 0; c < scorer->means.count; c++) {
        double variance = scorer->variances[c];
        for (size_t i = 0; i < count; i++)
            others[i] = KM_MIN(distances[c * count + i] + variance, others[i]);
    }
}

static void measure_tile(const km_scorer *scorer, const km_rows *tile, const uint32_t *labels,
                         double *distances, double *measures)
{
    double own[TILE], others[TILE], silhouettes = 0, squares = 0;
    km_space means = km_clusters_space(&scorer->means);
    km_distances_all(&means, tile, distances);
    for (size_t i = 0; i < tile->count; i++) {
        double *distance = &distances[labels[i] * tile->count + i];
        own[i] = *distance;
        *distance = INFINITY;
    }
    find_nearest_others(scorer, distances, tile->count, others);

    double one_row = 1 / scorer->rows_per_weight;
    for (size_t i = 0; i < tile->count; i++) {
        double weight = km_rows_weight(tile, i), cluster = scorer->means.weights[labels[i]];
        double peers = cluster - KM_MIN(weight, one_row);
        if (peers > 0) {
            double mean = (own[i] + scorer->variances[labels[i]]) * (cluster / peers);
            silhouettes += weight * km_silhouette_of(mean, others[i]);
        }
        squares += weight * own[i];
        measures[RADII + labels[i]] += weight * sqrt(own[i]);
    }
    measures[SILHOUETTES] += silhouettes;
    measures[SQUARES] += squares;
}

void km_scorer_measure(km_scorer *scorer, size_t worker, const km_block *block)
{
    const km_rows *rows = &block->rows;
    uint32_t *labels = km_alloc_aligned(rows->count, sizeof *labels);
    double *distances = km_alloc_aligned(scorer->means.count * TILE, sizeof *distances);
    double *measures = km_totals_private(&scorer->measures, worker).sums;
    km_assign(&scorer->assigner, worker, rows, (km_assignment){.labels = labels});
    for (size_t first = 0; first < rows->count; first += TILE) {
        km_rows tile = km_rows_slice(rows, first, KM_MIN(TILE, rows->count - first));
        measure_tile(scorer, &tile, labels + first, distances, measures);
    }
    km_totals_fold(&scorer->measures, worker, block->index);
    free(labels);
    free(distances);
}

static double between_ss(const km_scorer *scorer, const km_space *means)
{
    double *overall = km_alloc(means->dim, sizeof *overall);
    size_t anchor = 0; /* sums about one of the means survive a large offset */
    while (scorer->means.weights[anchor] <= 0)
        anchor++;
    for (size_t j = 0; j < means->dim; j++) {
        double origin = means->centers[anchor * means->dim + j], offset = 0;
        for (size_t c = 0; c < means->count; c++)
            offset += scorer->means.weights[c] * (means->centers[c * means->dim + j] - origin);
        overall[j] = origin + offset / scorer->weight;
    }
    double total = 0;
    for (size_t c = 0; c < means->count; c++)
        if (scorer->means.weights[c] > 0)
            total += scorer->means.weights[c] * km_distance(means, c, overall);
    free(overall);
    return total;
}

static double radius(const km_scorer *scorer, size_t cluster)
{
    return scorer->measures.statistics.sums[RADII + cluster] / scorer->means.weights[cluster];
}

/* The highest ratio of two clusters' radii to the distance between them, from `cluster`. */
static double worst_overlap(const km_scorer *scorer, size_t cluster, const double *distances,
                            size_t stride)
{
    double worst = 0;
    for (size_t c = 0; c < scorer->means.count; c++) {
        double squared = distances[c * stride];
        if (scorer->means.weights[c] > 0 && squared > 0)
            worst = KM_MAX(worst, (radius(scorer, cluster) + radius(scorer, c)) / sqrt(squared));
    }
    return worst;
}

static double davies_bouldin(const km_scorer *scorer, const km_space *means)
{
    km_rows all = {means->centers, KM_F64, .count = means->count, .dim = means->dim};
    double *distances = km_alloc_aligned(all.count * TILE, sizeof *distances), total = 0;
    for (size_t first = 0; first < all.count; first += TILE) {
        km_rows tile = km_rows_slice(&all, first, KM_MIN(TILE, all.count - first));
        km_distances_all(means, &tile, distances);
        for (size_t i = 0; i < tile.count; i++)
            if (scorer->means.weights[first + i] > 0)
                total += worst_overlap(scorer, first + i, distances + i, tile.count);
    }
    free(distances);
    return total / (double)scorer->occupied;
}

km_score km_scorer_result(const km_scorer *scorer, uint64_t row_count)
{
    const km_fit *fit = scorer->fit;
    km_space means = km_clusters_space(&scorer->means);
    km_score score = {
        .k = fit->k,
        .objective = fit->clusters.method->objective(&fit->clusters, &scorer->sums.statistics),
        .within_ss = scorer->measures.statistics.sums[SQUARES],
        .between_ss = between_ss(scorer, &means),
    };
    score.silhouette = score.silhouette_squared = score.calinski_harabasz = NAN;
    score.davies_bouldin = score.adjusted_rand = score.nmi = NAN;
    score.log_likelihood = score.bic = score.aic = NAN;

    double clusters = (double)scorer->occupied, rows = scorer->weight * scorer->rows_per_weight;
    if (scorer->occupied > 1) {
        score.silhouette = score.silhouette_squared =
            scorer->measures.statistics.sums[SILHOUETTES] / scorer->weight;
        score.davies_bouldin = davies_bouldin(scorer, &means);
    }
    if (scorer->occupied > 1 && score.within_ss > 0)
        score.calinski_harabasz =
            score.between_ss / score.within_ss * ((rows - clusters) / (clusters - 1));
    if (km_fit_is_mixture(fit)) {
        score.log_likelihood = *km_statistics_likelihood(&scorer->sums.statistics);
        km_criteria criteria =
            km_criteria_of(score.log_likelihood,
                           fit->clusters.method->count_parameters(fit->clusters.count, means.dim),
                           row_count, scorer->weight);
        score.bic = criteria.bic;
        score.aic = criteria.aic;
    }
    return score;
}
