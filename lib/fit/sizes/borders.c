#include "fit/sizes/borders.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "fit/points.h"
#include "kernel/top.h"
#include "method/balanced.h"
#include "method/kmeans.h"

enum { SLICE = 256 };

struct km_borders {
    const km_clusters *clusters;
    double *prices, *spreads, *row;
    km_top *top;
    km_sample *sample; /* too large to have one per worker */
    pthread_mutex_t lock;
};

/* From 0 on a border to 1, for a row with these two cheapest clusters. */
static double remoteness(const km_clusters *clusters, const double *prices, const double *spreads,
                         const uint32_t *two, const double *distances)
{
    double gap = (distances[1] + prices[two[1]]) - (distances[0] + prices[two[0]]);
    double width =
        km_border_width(clusters, two[0]) * km_border_scale(distances[0], spreads[two[0]]);
    return gap < width ? gap / width : 1;
}

static double *spreads_of(const km_clusters *clusters)
{
    double *spreads = km_alloc(clusters->count, sizeof *spreads);
    for (size_t c = 0; c < clusters->count; c++)
        spreads[c] = km_clusters_spread(clusters, c, clusters->geometry->precisions);
    return spreads;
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
    *borders = (km_borders){clusters,
                            km_prices_of(clusters),
                            spreads_of(clusters),
                            km_alloc(clusters->geometry->dim, sizeof(double)),
                            top_of(clusters, 2, pool),
                            .sample = sample};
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
            /* These are the same in any shard and new in each pass, and serve as the row's hash. */
            uint64_t bits[3];
            memcpy(bits, distances + 2 * i, 2 * sizeof *bits);
            memcpy(bits + 2, borders->prices + two[2 * i], sizeof *bits);
            uint64_t hash = km_salt(km_salt(bits[0], bits[1]), bits[2] + two[2 * i]);
            double key =
                km_draw(hash, 0) * remoteness(borders->clusters, borders->prices, borders->spreads,
                                              two + 2 * i, distances + 2 * i);
            double weight = km_rows_weight(&slice, i);
            entries[i] =
                (km_sample_entry){key / KM_MAX(weight, KM_BORDER_LIGHTEST), hash, weight, 1};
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
    free(borders->spreads);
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

void km_cheapest_release(km_cheapest *cheapest)
{
    free(cheapest->clusters);
    free(cheapest->distances);
}

typedef struct {
    uint64_t hash; /* of the values alone */
    const km_sample_entry *entry;
    const double *values;
} sampled;

static int compare_sampled(const void *left, const void *right)
{
    const sampled *a = left, *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return (a->entry->weight > b->entry->weight) - (a->entry->weight < b->entry->weight);
}

/* In an order that depends on the values alone. `singles` gets the heaviest copy of each. */
static km_points distinct_rows(const km_sample *sample, size_t dim, double *singles)
{
    size_t size = km_sample_size(sample), bytes = dim * sizeof(double);
    sampled *order = km_alloc(size, sizeof *order);
    for (size_t i = 0; i < size; i++) {
        order[i] = (sampled){0, km_sample_entry_at(sample, i), km_sample_row_at(sample, i)};
        km_rows_inspect(&(km_rows){order[i].values, KM_F64, 1, .dim = dim}, &order[i].hash);
    }
    qsort(order, size, sizeof *order, compare_sampled);
    km_points points = {0, km_alloc_aligned(size, bytes), km_alloc(size, sizeof(double))};
    for (const sampled *row = order; row < order + size; row++) {
        if (row == order || memcmp(row->values, row[-1].values, bytes) != 0)
            memcpy(points.values + points.count++ * dim, row->values, bytes);
        points.weights[points.count - 1] += row->entry->weight * (double)row->entry->copies;
        singles[points.count - 1] = row->entry->weight;
    }
    free(order);
    return points;
}

km_border_rows km_border_rows_of(const km_clusters *clusters, const km_part *part, km_pool *pool)
{
    size_t size = km_sample_size(part->far), dim = clusters->geometry->dim, k = clusters->count;
    double *singles = km_alloc(size, sizeof *singles), threshold = km_sample_threshold(part->far);
    km_points points = distinct_rows(part->far, dim, singles);
    km_rows rows = km_points_compact(&points, dim);
    km_cheapest two = km_cheapest_clusters(clusters, &rows, 2, pool);
    km_border_rows border = {.labels = km_alloc(size, sizeof(uint32_t)),
                             .estimated = km_alloc(size, sizeof(bool)),
                             .whole = threshold == INFINITY,
                             .lightest = INFINITY};

    /* The weight that a cluster's rows in the sample lack is shared by their odds of being left
     * out. */
    double *prices = km_prices_of(clusters), *spreads = spreads_of(clusters),
           *odds = km_alloc(size, sizeof *odds);
    double *known = km_alloc(2 * k, sizeof *known), *all_odds = known + k;
    for (size_t i = 0; i < rows.count; i++) {
        uint32_t c = border.labels[i] = two.clusters[2 * i];
        double own =
            remoteness(clusters, prices, spreads, two.clusters + 2 * i, two.distances + 2 * i);
        all_odds[c] += odds[i] =
            KM_MAX(own - threshold * KM_MAX(singles[i], KM_BORDER_LIGHTEST), 0);
        known[c] += points.weights[i];
        border.heaviest = KM_MAX(border.heaviest, singles[i]);
        border.lightest = KM_MIN(border.lightest, singles[i]);
        border.largest = KM_MAX(border.largest, points.weights[i]);
    }
    km_groups groups = km_group_by_label(border.labels, rows.count, k);
    size_t bytes = dim * km_type_size(rows.type);
    char *values = km_alloc_aligned(rows.count, bytes);
    double *weights = km_alloc(rows.count, sizeof *weights);
    for (size_t at = 0; at < rows.count; at++) {
        size_t i = groups.members[at], c = border.labels[at] = two.clusters[2 * i];
        double unseen = KM_MAX(km_statistics_of(&part->statistics, c).weight - known[c], 0);
        memcpy(values + at * bytes, (const char *)rows.values + i * bytes, bytes);
        border.estimated[at] = odds[i] > 0 && unseen > 0;
        weights[at] = points.weights[i] + (odds[i] > 0 ? odds[i] / all_odds[c] * unseen : 0);
    }
    border.rows = (km_rows){values, rows.type, rows.count, dim, .weights = weights};
    km_groups_release(&groups);
    km_points_release(&points);
    free(singles);
    free(prices);
    free(spreads);
    free(odds);
    free(known);
    km_cheapest_release(&two);
    return border;
}

void km_border_rows_release(km_border_rows *border)
{
    free((void *)border->rows.values);
    free((void *)border->rows.weights);
    free(border->labels);
    free(border->estimated);
}
