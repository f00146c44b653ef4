/*
 * Lloyd's assignment step. With few centers a worker sums its block privately and then folds that
 * in. With many, private sums would outweigh the block, and rows go straight into the totals.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/nearest.h"
#include "method/kmeans.h"

/* The most doubles that are summed privately. */
enum { PRIVATE_LENGTH = 1 << 15 };

/* Rows are labeled and summed a chunk at a time, while the next chunk comes from memory. */
enum { CHUNK_BYTES = 1 << 16, FEWEST_CHUNK_ROWS = 64, MOST_CHUNK_ROWS = 1024 };

typedef struct {
    km_space space;
    km_finder *finder;
    km_ivf *ivf; /* in place of the finder */
    km_pool *pool;
} centers;

static void *prepare(const km_clusters *clusters, void *previous, km_pool *pool)
{
    centers *self = previous ? previous : km_alloc(1, sizeof *self);
    self->space = km_clusters_space(clusters);
    self->pool = pool;
    km_ivf_free(self->ivf);
    self->ivf = clusters->probes ? km_ivf_new(clusters->groups, km_pool_size(pool)) : NULL;
    if (self->ivf)
        km_ivf_place(self->ivf, clusters->centers, clusters->count, clusters->probes, pool);
    else if (self->finder)
        km_finder_move(self->finder, &self->space, NULL, pool);
    else
        self->finder = km_finder_new(&self->space, pool);
    return self;
}

static void release(void *state)
{
    km_finder_free(((centers *)state)->finder);
    km_ivf_free(((centers *)state)->ivf);
    free(state);
}

static void label(const centers *self, size_t worker, const km_rows *rows, uint64_t first_row,
                  uint32_t *labels)
{
    if (self->ivf)
        km_ivf_label(self->ivf, worker, rows, labels);
    else
        km_finder_label(self->finder, worker, rows, first_row, labels);
}

static void assign(void *state, size_t worker, const km_rows *rows, km_assignment result)
{
    label(state, worker, rows, 0, result.labels);
}

static void add_directly(const centers *self, size_t worker, const km_block *block,
                         uint32_t *labels, km_totals *totals)
{
    label(self, worker, &block->rows, block->first_row, labels);
    uint32_t ends[KM_SUMS_STRIPES], *order = km_alloc_aligned(block->rows.count, sizeof *order);
    size_t stripes = KM_MIN(totals->stripes, self->space.count);
    km_sums_sort(labels, block->rows.count, self->space.count, order, stripes, ends);
    for (size_t stripe = 0, first = 0; stripe < stripes; first = ends[stripe++]) {
        km_turnstile_wait(&totals->turnstiles[stripe], block->index);
        km_sums_add_rows(&self->space, &block->rows, labels, order + first, ends[stripe] - first,
                         totals->statistics.sums);
        km_turnstile_pass(&totals->turnstiles[stripe]);
    }
    free(order);
}

static void add_privately(const centers *self, size_t worker, const km_block *block,
                          uint32_t *labels, km_totals *totals)
{
    const km_rows *rows = &block->rows;
    double *sums = km_totals_private(totals, worker).sums;
    size_t row_bytes = rows->dim * km_type_size(rows->type);
    size_t step = km_rows_within(CHUNK_BYTES, row_bytes, FEWEST_CHUNK_ROWS, MOST_CHUNK_ROWS);
    for (size_t first = 0; first < rows->count; first += step) {
        size_t count = KM_MIN(step, rows->count - first), left = rows->count - first - count;
        km_rows chunk = km_rows_slice(rows, first, count);
        const char *next = left ? km_rows_slice(rows, first + count, 0).values : rows->upcoming;
        km_prefetch ahead = {next,
                             next ? next + KM_MIN(count, left ? left : count) * row_bytes : NULL};
        chunk.ahead = &ahead;
        label(self, worker, &chunk, block->first_row + first, labels + first);
        km_sums_add_rows(&self->space, &chunk, labels + first, NULL, count, sums);
    }
    km_totals_fold(totals, worker, block->index);
}

static void accumulate(void *state, size_t worker, const km_block *block, uint32_t *labels,
                       km_totals *totals)
{
    bool large = km_statistics_length(&totals->statistics) > PRIVATE_LENGTH;
    (large ? add_directly : add_privately)(state, worker, block, labels, totals);
}

static size_t cache_rows(void *state, uint64_t rows, size_t budget)
{
    centers *self = state;
    return km_finder_remember(self->finder, rows, budget, self->pool);
}

const km_assignment_step km_nearest_center = {prepare, release, assign, accumulate, cache_rows};
