#include "fit/sizes/borders.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/points.h"
#include "kernel/top.h"
#include "method/balanced.h"
#include "method/kmeans.h"

enum { SLICE = 256 };

struct km_borders {
    const km_clusters *clusters;
    double *prices, *row;
    km_top *top;
    km_sample *sample; /* too large to have one per worker */
    pthread_mutex_t lock;
};

/* From 0 on a border to 1, for a row with these two cheapest clusters. */
static double remoteness(const km_clusters *clusters, const double *prices, const uint32_t *two,
                         const double *distances)
{
    double gap = (distances[1] + prices[two[1]]) - (distances[0] + prices[two[0]]);
    double width = km_border_width(clusters, two[0]);
    return gap < width ? gap / width : 1;
}

static km_top *top_of(const km_clusters *clusters, size_t depth, km_pool *pool)
{
    km_space space = km_clusters_space(clusters);
    double *prices = km_prices_of(clusters);
    km_top *top = km_top_new(&space, prices, depth, pool);
    free(prices);
    return top;
}

km_borders *km_borders_new(const km_clusters *clusters, km_sample *sample, km_pool *pool)
{
    km_borders *borders = km_alloc(1, sizeof *borders);
    *borders = (km_borders){clusters, km_prices_of(clusters),
                            km_alloc(clusters->geometry->dim, sizeof(double)),
                            top_of(clusters, 2, pool), .sample = sample};
    pthread_mutex_init(&borders->lock, NULL);
    return borders;
}

void km_borders_offer(km_borders *borders, size_t worker, const km_rows *rows)
{
    for (size_t first = 0; first < rows->count; first += SLICE) {
        km_rows slice = km_rows_slice(rows, first, KM_MIN(SLICE, rows->count - first));
        uint32_t two[2 * SLICE];
        double distances[2 * SLICE];
        km_sample_entry entries[SLICE];
        km_top_find(borders->top, worker, &slice, two, distances);
        for (size_t i = 0; i < slice.count; i++) {
            /* Distances are the same in any shard, and serve in place of a hash of the row. */
            uint64_t bits[2];
            memcpy(bits, distances + 2 * i, sizeof bits);
            uint64_t hash = km_salt(km_salt(bits[0], bits[1]), two[2 * i]);
            double key = km_draw(hash, 0) * remoteness(borders->clusters, borders->prices,
                                                       two + 2 * i, distances + 2 * i);
            entries[i] = (km_sample_entry){key, hash, km_rows_weight(&slice, i), 1};
        }
        pthread_mutex_lock(&borders->lock);
        for (size_t i = 0; i < slice.count; i++)
            if (entries[i].key <= km_sample_threshold(borders->sample)) {
                km_rows_get(&slice, i, borders->row);
                km_sample_offer(borders->sample, entries[i], borders->row);
            }
        pthread_mutex_unlock(&borders->lock);
    }
}

void km_borders_free(km_borders *borders)
{
    if (!borders)
        return;
    pthread_mutex_destroy(&borders->lock);
    km_top_free(borders->top);
    free(borders->prices);
    free(borders->row);
    free(borders);
}

typedef struct {
    km_top *top;
    const km_rows *rows;
    size_t depth;
    km_cheapest found;
} ranking;

static void rank_slice(void *context, size_t worker, size_t index)
{
    const ranking *job = context;
    size_t first = index * SLICE;
    km_rows slice = km_rows_slice(job->rows, first, KM_MIN(SLICE, job->rows->count - first));
    km_top_find(job->top, worker, &slice, job->found.clusters + first * job->depth,
                job->found.distances + first * job->depth);
}

km_cheapest km_cheapest_clusters(const km_clusters *clusters, const km_rows *rows, size_t depth,
                                 km_pool *pool)
{
    ranking job = {top_of(clusters, depth, pool),
                   rows,
                   depth,
                   {km_alloc(rows->count * depth, sizeof(uint32_t)),
                    km_alloc(rows->count * depth, sizeof(double))}};
    km_pool_for(pool, (rows->count + SLICE - 1) / SLICE, rank_slice, &job);
    km_top_free(job.top);
    return job.found;
}

/* Scales the weights of estimated rows, so that each cluster's add up to what the pass found. */
static void estimate_weights(km_border_rows *border, const km_clusters *clusters,
                             const km_part *part, km_pool *pool)
{
    size_t k = clusters->count, count = border->rows.count;
    double *weights = (double *)border->rows.weights, threshold = km_sample_threshold(part->far);
    double *prices = km_prices_of(clusters), *known = km_alloc(2 * k, sizeof *known),
           *estimates = known + k;
    km_cheapest two = km_cheapest_clusters(clusters, &border->rows, 2, pool);
    for (size_t i = 0; i < count; i++) {
        double own = remoteness(clusters, prices, two.clusters + 2 * i, two.distances + 2 * i);
        border->labels[i] = two.clusters[2 * i];
        border->estimated[i] = !border->whole && own > threshold;
        weights[i] *= border->estimated[i] ? own : 1;
        (border->estimated[i] ? estimates : known)[border->labels[i]] += weights[i];
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t c = border->labels[i];
        double weight = km_statistics_of(&part->statistics, c).weight;
        if (border->estimated[i])
            weights[i] = weights[i] / estimates[c] * fmax(weight - known[c], border->heaviest);
    }
    free(prices);
    free(known);
    free(two.clusters);
    free(two.distances);
}

km_border_rows km_border_rows_of(const km_clusters *clusters, const km_part *part, km_pool *pool)
{
    size_t size = km_sample_size(part->far), dim = clusters->geometry->dim,
           bytes = dim * sizeof(double);
    km_border_rows border = {.labels = km_alloc(size, sizeof(uint32_t)),
                             .estimated = km_alloc(size, sizeof(bool)),
                             .whole = size < km_sample_capacity(part->far)};
    km_sample_sort(part->far);
    km_points points = {0, km_alloc_aligned(size, bytes), km_alloc(size, sizeof(double))};
    for (size_t rank = 0; rank < size; rank++) {
        /* Equal values under different weights have the same key, and so follow each other. */
        const km_sample_entry *entry = km_sample_entry_at(part->far, rank);
        const double *row = km_sample_row_at(part->far, rank);
        if (rank == 0 || memcmp(row, points.values + (points.count - 1) * dim, bytes) != 0)
            memcpy(points.values + points.count++ * dim, row, bytes);
        points.weights[points.count - 1] += entry->weight * (double)entry->copies;
        border.heaviest = fmax(border.heaviest, entry->weight);
        border.largest = fmax(border.largest, points.weights[points.count - 1]);
    }
    border.rows = km_points_compact(&points, dim);
    border.rows.weights = points.weights;
    estimate_weights(&border, clusters, part, pool);
    return border;
}

void km_border_rows_release(km_border_rows *border)
{
    free((void *)border->rows.values);
    free((void *)border->rows.weights);
    free(border->labels);
    free(border->estimated);
}
