/* Lloyd's assignment step: labels by kernel/nearest.h, and sums by kernel/label_sums.h. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/label_sums.h"
#include "kernel/nearest.h"
#include "method/kmeans.h"

/* The largest block that is worth fetching while the one before is labeled. */
enum { FETCHED_BYTES = 4 << 20 };

typedef struct {
    const km_clusters *clusters;
    km_pool *pool;
    km_finder *finder;
    km_ivf *ivf;         /* in place of the finder */
    km_label_sums *sums; /* NULL until a pass needs them */
    bool again;          /* the rows are coming a second time */
} centers;

double *km_prices_of(const km_clusters *clusters)
{
    if (!clusters->method->penalty)
        return NULL;
    double *prices = km_alloc(clusters->count, sizeof *prices), least = INFINITY;
    for (size_t c = 0; c < clusters->count; c++) {
        prices[c] = 2 * clusters->method->penalty(clusters, c);
        least = fmin(least, prices[c]);
    }
    for (size_t c = 0; c < clusters->count; c++)
        prices[c] -= least;
    return prices;
}

static void *prepare(const km_clusters *clusters, void *previous, km_pool *pool)
{
    centers *self = previous ? previous : km_alloc(1, sizeof *self);
    km_space space = km_clusters_space(clusters);
    self->clusters = clusters;
    self->pool = pool;
    km_ivf_free(self->ivf);
    self->ivf = clusters->probes
                    ? km_ivf_new(clusters->groups, clusters->probes, km_pool_size(pool))
                    : NULL;
    if (self->ivf) {
        km_ivf_place(self->ivf, clusters->centers, clusters->count, pool);
        return self;
    }
    double *prices = km_prices_of(clusters);
    bool moves = self->finder || prices;
    if (!self->finder)
        self->finder = km_finder_new(&space, pool);
    if (moves)
        km_finder_move(self->finder, &space, prices, pool);
    free(prices);
    return self;
}

static void release(void *state)
{
    km_finder_free(((centers *)state)->finder);
    km_ivf_free(((centers *)state)->ivf);
    km_label_sums_free(((centers *)state)->sums);
    free(state);
}

static void label(const centers *self, size_t worker, km_rows rows, uint64_t first_row,
                  uint32_t *labels)
{
    size_t bytes = rows.count * rows.dim * km_type_size(rows.type);
    km_prefetch ahead = {rows.upcoming, rows.upcoming ? (const char *)rows.upcoming + bytes : NULL,
                         NULL};
    rows.ahead = rows.upcoming && bytes <= FETCHED_BYTES ? &ahead : NULL;
    if (self->ivf)
        km_ivf_label(self->ivf, worker, &rows, labels);
    else
        km_finder_label(self->finder, worker, &rows, first_row, labels);
}

static void assign(void *state, size_t worker, const km_rows *rows, km_assignment result)
{
    label(state, worker, *rows, 0, result.labels);
}

static km_label_sums *sums_of(centers *self)
{
    const km_clusters *clusters = self->clusters;
    if (!self->sums)
        self->sums = km_label_sums_new(clusters->count, clusters->geometry->dim, self->pool);
    return self->sums;
}

static void cache_rows(void *state, km_allowance *allowance)
{
    centers *self = state;
    km_label_sums_remember(sums_of(self), allowance);
    if (!self->ivf && !self->clusters->geometry->metric->own_variances)
        km_finder_remember(self->finder, allowance, self->pool);
}

static void begin(void *state)
{
    centers *self = state;
    km_label_sums_begin(sums_of(self), self->clusters->centers, self->clusters->variances);
}

static void accumulate(void *state, size_t worker, const km_block *block, uint32_t *labels,
                       km_totals *totals)
{
    const centers *self = state;
    (void)totals;
    if (!self->again)
        label(self, worker, block->rows, block->first_row, labels);
    km_label_sums_add(self->sums, worker, &block->rows, block->first_row,
                      self->again ? NULL : labels);
}

static bool end(void *state, km_statistics *statistics, bool shard)
{
    centers *self = state;
    if (shard) {
        statistics->exact = km_label_sums_take(self->sums);
        return true;
    }
    km_statistics_reserve(statistics);
    self->again = !km_label_sums_end(self->sums, statistics->sums);
    return !self->again;
}

const km_assignment_step km_nearest_center = {prepare,    release, assign, accumulate,
                                              cache_rows, begin,   end};
