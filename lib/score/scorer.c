#include "score/scorer.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "method/criteria.h"
#include "method/kmeans.h"
#include "score/silhouette.h"

enum { TILE = 128 };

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
        .places = km_alloc(clusters->count, sizeof(uint32_t)),
        .weights = km_alloc(clusters->count, sizeof(double)),
        .variances = km_alloc(clusters->count, sizeof(double)),
        .pool = pool,
    };
    km_clusters_set(&scorer->means, clusters->centers, clusters->count);
    if (!km_fit_is_mixture(fit))
        scorer->assigner.step->begin(scorer->assigner.state);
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
    km_top_free(scorer->top);
    free(scorer->places);
    free(scorer->weights);
    free(scorer->variances);
    free(scorer);
}

void km_scorer_sum(km_scorer *scorer, size_t worker, const km_block *block, uint32_t *labels)
{
    if (!km_fit_is_mixture(scorer->fit)) {
        scorer->assigner.step->accumulate(scorer->assigner.state, worker, block, labels,
                                          &scorer->sums);
        return;
    }
    const km_rows *rows = &block->rows;
    km_statistics own = km_totals_part(&scorer->sums, block->index);
    km_assignment found = {labels, .log_densities = km_alloc_aligned(rows->count, sizeof(double))};
    km_assign(&scorer->assigner, worker, rows, found);
    for (size_t i = 0; i < rows->count; i++)
        *km_statistics_likelihood(&own) += km_rows_weight(rows, i) * found.log_densities[i];
    km_space centers = km_clusters_space(&scorer->fit->clusters);
    km_sums_add_rows(&centers, rows, found.labels, NULL, rows->count, own.sums);
    km_totals_fold(&scorer->sums, block->index);
    free(found.log_densities);
}

void km_scorer_find_means(km_scorer *scorer, uint64_t rows)
{
    km_clusters *means = &scorer->means;
    if (!km_fit_is_mixture(scorer->fit))
        scorer->assigner.step->end(scorer->assigner.state, &scorer->sums.statistics, false);
    km_clusters_move(means, &scorer->sums.statistics, scorer->pool);
    size_t dim = scorer->geometry.dim, count = 0;
    for (size_t c = 0; c < means->count; c++) {
        if (!(means->weights[c] > 0))
            continue;
        scorer->places[c] = (uint32_t)count;
        scorer->weight += scorer->weights[count] = means->weights[c];
        scorer->variances[count] = km_clusters_spread(means, c, scorer->geometry.precisions);
        memmove(means->centers + count++ * dim, means->centers + c * dim, dim * sizeof(double));
    }
    scorer->occupied = (km_space){count, dim, means->centers, scorer->geometry.precisions, 0};
    scorer->top = km_top_new(&scorer->occupied, scorer->variances, 1, scorer->pool);
    scorer->rows_per_weight = km_rows_per_weight(rows, scorer->weight);
}

/* A row's mean squared distance from a cluster's rows is that from their mean plus the variance. */
void km_scorer_silhouettes(const km_scorer *scorer, size_t worker, const km_rows *rows,
                           const uint32_t *labels, double *silhouettes, double *distances)
{
    double one_row = 1 / scorer->rows_per_weight;
    for (size_t first = 0; first < rows->count; first += TILE) {
        km_rows tile = km_rows_slice(rows, first, KM_MIN(TILE, rows->count - first));
        uint32_t places[TILE];
        double others[TILE], *own = distances + first;
        for (size_t i = 0; i < tile.count; i++)
            places[i] = scorer->places[labels[first + i]];
        km_top_other(scorer->top, worker, &tile, places, others);
        km_distances_own(&scorer->occupied, &tile, places, own);
        for (size_t i = 0; i < tile.count; i++) {
            double cluster = scorer->weights[places[i]];
            double peers = cluster - KM_MIN(km_rows_weight(&tile, i), one_row);
            double mean = (own[i] + scorer->variances[places[i]]) * (cluster / peers);
            silhouettes[first + i] = peers > 0 ? km_silhouette_of(mean, others[i]) : 0;
        }
    }
}

void km_scorer_measure(km_scorer *scorer, size_t worker, const km_block *block,
                       const uint32_t *labels)
{
    double *measures = km_totals_part(&scorer->measures, block->index).sums;
    for (size_t first = 0; first < block->rows.count; first += TILE) {
        km_rows tile = km_rows_slice(&block->rows, first, KM_MIN(TILE, block->rows.count - first));
        double silhouettes[TILE] = {0}, own[TILE] = {0}, total = 0, squares = 0;
        km_scorer_silhouettes(scorer, worker, &tile, labels + first, silhouettes, own);
        for (size_t i = 0; i < tile.count; i++) {
            double weight = km_rows_weight(&tile, i);
            total += weight * silhouettes[i];
            squares += weight * own[i];
            measures[RADII + scorer->places[labels[first + i]]] += weight * sqrt(own[i]);
        }
        measures[SILHOUETTES] += total;
        measures[SQUARES] += squares;
    }
    km_totals_fold(&scorer->measures, block->index);
}

/* Sums about one of the means survive a large offset. */
static double between_ss(const km_scorer *scorer)
{
    const km_space *means = &scorer->occupied;
    double *overall = km_alloc(means->dim, sizeof *overall), total = 0;
    for (size_t c = 0; c < means->count; c++)
        for (size_t j = 0; j < means->dim; j++)
            overall[j] +=
                scorer->weights[c] * (means->centers[c * means->dim + j] - means->centers[j]);
    for (size_t j = 0; j < means->dim; j++)
        overall[j] = means->centers[j] + overall[j] / scorer->weight;
    for (size_t c = 0; c < means->count; c++)
        total += scorer->weights[c] * km_distance(means, c, overall);
    free(overall);
    return total;
}

static double davies_bouldin(const km_scorer *scorer)
{
    size_t count = scorer->occupied.count;
    double *radii = km_alloc(2 * count, sizeof *radii), *overlaps = radii + count, total = 0;
    for (size_t c = 0; c < count; c++)
        radii[c] = scorer->measures.statistics.sums[RADII + c] / scorer->weights[c];
    km_top *top = km_top_new(&scorer->occupied, NULL, 1, scorer->pool);
    km_top_overlaps(top, radii, overlaps, scorer->pool);
    for (size_t c = 0; c < count; c++)
        total += overlaps[c];
    km_top_free(top);
    free(radii);
    return total / (double)count;
}

km_score km_scorer_result(const km_scorer *scorer, uint64_t row_count)
{
    const km_fit *fit = scorer->fit;
    km_score score = {
        .k = fit->k,
        .adjusted_bic = fit->adjusted_bic,
        .objective = fit->clusters.method->objective(&fit->clusters, &scorer->sums.statistics),
        .within_ss = scorer->measures.statistics.sums[SQUARES],
        .between_ss = between_ss(scorer),
    };
    score.silhouette = score.silhouette_squared = score.calinski_harabasz = NAN;
    score.davies_bouldin = score.adjusted_rand = score.nmi = NAN;
    score.log_likelihood = score.bic = score.aic = NAN;

    double clusters = (double)scorer->occupied.count,
           rows = scorer->weight * scorer->rows_per_weight;
    if (clusters > 1) {
        score.silhouette = score.silhouette_squared =
            scorer->measures.statistics.sums[SILHOUETTES] / scorer->weight;
        score.davies_bouldin = davies_bouldin(scorer);
    }
    if (clusters > 1 && score.within_ss > 0)
        score.calinski_harabasz =
            score.between_ss / score.within_ss * ((rows - clusters) / (clusters - 1));
    if (km_fit_is_mixture(fit)) {
        score.log_likelihood = *km_statistics_likelihood(&scorer->sums.statistics);
        km_criteria criteria = km_criteria_of(
            score.log_likelihood,
            fit->clusters.method->count_parameters(fit->clusters.count, scorer->geometry.dim),
            row_count, scorer->weight);
        score.bic = criteria.bic;
        score.aic = criteria.aic;
    }
    return score;
}
