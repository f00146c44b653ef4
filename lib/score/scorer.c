#include "score/scorer.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "method/criteria.h"
#include "method/kmeans.h"
#include "score/silhouette.h"

/* With up to FEW means, measuring all is quicker than screening them. */
enum { TILE = 64, FEW = 64 };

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
    km_statistics own = km_totals_private(&scorer->sums, worker);
    km_assignment found = {labels, .log_densities = km_alloc_aligned(rows->count, sizeof(double))};
    km_assign(&scorer->assigner, worker, rows, found);
    for (size_t i = 0; i < rows->count; i++)
        *km_statistics_likelihood(&own) += km_rows_weight(rows, i) * found.log_densities[i];
    km_space centers = km_clusters_space(&scorer->fit->clusters);
    km_sums_add_rows(&centers, rows, found.labels, NULL, rows->count, own.sums);
    km_totals_fold(&scorer->sums, worker, block->index);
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
    if (count > FEW)
        scorer->top = km_top_new(&scorer->occupied, scorer->variances, 2, scorer->pool);
    scorer->rows_per_weight = km_rows_per_weight(rows, scorer->weight);
}

/* A row's mean squared distance from a cluster's rows is that from their mean plus the variance. */
static void find_nearest_others(const km_scorer *scorer, size_t worker, const km_rows *tile,
                                const uint32_t *places, double *own, double *others)
{
    double distances[FEW * TILE];
    size_t count = tile->count;
    if (scorer->top) {
        uint32_t nearest[2 * TILE];
        km_distances_own(&scorer->occupied, tile, places, own);
        km_top_find(scorer->top, worker, tile, nearest, distances);
        for (size_t i = 0; i < count; i++) {
            size_t other = 2 * i + (nearest[2 * i] == places[i]);
            others[i] = distances[other] + scorer->variances[nearest[other]];
        }
        return;
    }
    km_distances_all(&scorer->occupied, tile, distances);
    for (size_t i = 0; i < count; i++) {
        own[i] = distances[places[i] * count + i];
        others[i] = distances[places[i] * count + i] = INFINITY;
    }
    for (size_t c = 0; c < scorer->occupied.count; c++)
        for (size_t i = 0; i < count; i++)
            others[i] = KM_MIN(distances[c * count + i] + scorer->variances[c], others[i]);
}

static void measure_tile(const km_scorer *scorer, size_t worker, const km_rows *tile,
                         const uint32_t *labels, double *measures)
{
    double own[TILE], others[TILE], silhouettes = 0, squares = 0;
    uint32_t places[TILE] = {0};
    for (size_t i = 0; i < tile->count; i++)
        places[i] = scorer->places[labels[i]];
    find_nearest_others(scorer, worker, tile, places, own, others);
    double one_row = 1 / scorer->rows_per_weight;
    for (size_t i = 0; i < tile->count; i++) {
        double weight = km_rows_weight(tile, i), cluster = scorer->weights[places[i]];
        double peers = cluster - KM_MIN(weight, one_row);
        if (peers > 0) {
            double mean = (own[i] + scorer->variances[places[i]]) * (cluster / peers);
            silhouettes += weight * km_silhouette_of(mean, others[i]);
        }
        squares += weight * own[i];
        measures[RADII + places[i]] += weight * sqrt(own[i]);
    }
    measures[SILHOUETTES] += silhouettes;
    measures[SQUARES] += squares;
}

void km_scorer_measure(km_scorer *scorer, size_t worker, const km_block *block,
                       const uint32_t *labels)
{
    const km_rows *rows = &block->rows;
    double *measures = km_totals_private(&scorer->measures, worker).sums;
    for (size_t first = 0; first < rows->count; first += TILE) {
        km_rows tile = km_rows_slice(rows, first, KM_MIN(TILE, rows->count - first));
        measure_tile(scorer, worker, &tile, labels + first, measures);
    }
    km_totals_fold(&scorer->measures, worker, block->index);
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

typedef struct {
    const km_space *means;
    km_top *top;
    double *radii, *worst; /* per cluster */
} overlaps;

/* A cluster's highest ratio of two radii to the distance between them. Bounds spare most pairs. */
static void find_worst_overlaps(void *context, size_t worker, size_t task)
{
    const overlaps *job = context;
    const km_space *means = job->means;
    size_t end = KM_MIN((task + 1) * TILE, means->count);
    for (size_t first = task * TILE; first < end;) {
        km_rows rows = {means->centers + first * means->dim, KM_F64, end - first,
                        .dim = means->dim};
        km_lower_bounds bounds = km_top_bounds(job->top, worker, &rows);
        for (uint32_t other = 0; other < means->count; other++) {
            for (uint32_t i = 0; i < bounds.rows; i++) {
                double reach = job->radii[first + i] + job->radii[other],
                       *worst = &job->worst[first + i];
                double squared = bounds.values[other * bounds.stride + i] * bounds.unit;
                if (reach * reach <= *worst * *worst * squared)
                    continue;
                km_distances_pairs(means, &rows, &i, &other, 1, &squared);
                if (squared > 0)
                    *worst = KM_MAX(*worst, reach / sqrt(squared));
            }
        }
        first += bounds.rows;
    }
}

static double davies_bouldin(const km_scorer *scorer)
{
    size_t count = scorer->occupied.count;
    overlaps job = {&scorer->occupied, km_top_new(&scorer->occupied, NULL, 1, scorer->pool),
                    km_alloc(count, sizeof(double)), km_alloc(count, sizeof(double))};
    for (size_t c = 0; c < count; c++)
        job.radii[c] = scorer->measures.statistics.sums[RADII + c] / scorer->weights[c];
    km_pool_for(scorer->pool, (count + TILE - 1) / TILE, find_worst_overlaps, &job);
    double total = 0;
    for (size_t c = 0; c < count; c++)
        total += job.worst[c];
    km_top_free(job.top);
    free(job.radii);
    free(job.worst);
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
