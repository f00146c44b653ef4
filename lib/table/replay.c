#include "table/replay.h"

#include <stdlib.h>

#include "base/memory.h"
#include "table/batch.h"
#include "table/spool.h"

/* In the spool, a block's hashes come first, then any weights, then its values. */
typedef struct {
    uint64_t place;
    km_rows shape; /* its `weights` only say whether it has any */
    bool gaps;
} stored_block;

typedef struct {
    km_batch batch;
    km_buffer stores[3];
} workspace;

struct km_replay {
    km_table source;
    km_spool *spool;
    pthread_mutex_t lock;
    km_buffer blocks;
    size_t block_rows; /* of the first scan; 0 before it */
    size_t last_budget;
    km_row_counts counts;
    const km_scan *scan;
    workspace *workspaces;
};

km_replay *km_replay_new(km_table source, size_t budget)
{
    km_replay *replay = km_alloc(1, sizeof *replay);
    *replay = (km_replay){source, km_spool_new(budget), .lock = PTHREAD_MUTEX_INITIALIZER};
    return replay;
}

void km_replay_free(km_replay *replay)
{
    if (!replay)
        return;
    if (replay->spool)
        km_spool_free(replay->spool);
    free(replay->blocks.bytes);
    free(replay);
}

static void keep(void *context, size_t worker, const km_block *block)
{
    km_replay *self = context;
    const km_rows *rows = &block->rows;
    km_text parts[] = {
        {(const char *)block->hashes, rows->count * sizeof(uint64_t)},
        {(const char *)rows->weights, rows->weights ? rows->count * sizeof(double) : 0},
        {rows->values, rows->count * km_row_size(rows)}};
    stored_block kept = {km_spool_put(self->spool, parts, KM_LENGTH(parts)), *rows, block->gaps};
    pthread_mutex_lock(&self->lock);
    size_t size = KM_MAX(self->blocks.size, (block->index + 1) * sizeof kept);
    km_buffer_reserve(&self->blocks, size - self->blocks.size);
    self->blocks.size = size;
    ((stored_block *)self->blocks.bytes)[block->index] = kept;
    pthread_mutex_unlock(&self->lock);
    self->scan->visit(self->scan->context, worker, block);
}

/* Takes `count` rows from `first` on, of those in one stored block. */
static km_rows fetch(const km_replay *self, const stored_block *from, size_t first, size_t count,
                     workspace *own, const uint64_t **hashes)
{
    km_rows rows = {.type = from->shape.type, .count = count, .dim = from->shape.dim};
    size_t sizes[] = {sizeof(uint64_t), from->shape.weights ? sizeof(double) : 0,
                      km_row_size(&rows)};
    const void *parts[3] = {0};
    uint64_t place = from->place;
    for (size_t i = 0; i < 3; place += from->shape.count * sizes[i++])
        if (sizes[i] > 0)
            parts[i] = km_spool_get(self->spool, place + first * sizes[i], count * sizes[i],
                                    &own->stores[i]);
    *hashes = parts[0];
    rows.weights = parts[1];
    rows.values = parts[2];
    return rows;
}

static void visit_again(void *context, size_t worker, size_t index)
{
    km_replay *self = context;
    workspace *own = &self->workspaces[worker];
    km_block block = {index, .first_row = (uint64_t)index * self->scan->block_rows};
    uint64_t end = KM_MIN(block.first_row + self->scan->block_rows, self->counts.rows);
    km_batch_clear(&own->batch);
    for (uint64_t row = block.first_row; row < end; row += block.rows.count) {
        const stored_block *from =
            (const stored_block *)self->blocks.bytes + row / self->block_rows;
        size_t first = row % self->block_rows;
        block.rows = fetch(self, from, first, KM_MIN(end - row, from->shape.count - first), own,
                           &block.hashes);
        block.gaps |= from->gaps;
        if (block.rows.count < end - block.first_row)
            km_batch_append(&own->batch, &block.rows, block.hashes);
    }
    if (own->batch.rows.count > 0) {
        block.rows = own->batch.rows;
        block.hashes = own->batch.hashes;
    }
    self->scan->visit(self->scan->context, worker, &block);
}

static km_row_counts scan_replay(const km_table *table, km_pool *pool, const km_scan *scan)
{
    km_replay *self = table->state;
    self->scan = scan;
    if (!self->block_rows) {
        km_scan keeping = *scan;
        keeping.visit = keep;
        keeping.context = self;
        self->block_rows = scan->block_rows;
        return self->counts = km_table_scan(&self->source, pool, &keeping);
    }
    self->workspaces = km_alloc(km_pool_size(pool), sizeof *self->workspaces);
    km_pool_for(pool, (self->counts.rows + scan->block_rows - 1) / scan->block_rows, visit_again,
                self);
    for (workspace *own = self->workspaces; own < self->workspaces + km_pool_size(pool); own++) {
        km_batch_release(&own->batch);
        for (size_t i = 0; i < KM_LENGTH(own->stores); i++)
            free(own->stores[i].bytes);
    }
    free(self->workspaces);
    return self->counts;
}

km_table km_replay_table(km_replay *replay)
{
    return (km_table){scan_replay, replay, NULL};
}

static km_row_counts scan_last(const km_table *table, km_pool *pool, const km_scan *scan)
{
    km_replay *self = table->state;
    km_spool_shrink(self->spool, self->last_budget);
    km_row_counts counts = scan_replay(table, pool, scan);
    km_spool_free(self->spool);
    self->spool = NULL;
    return counts;
}

km_table km_replay_last_table(km_replay *replay, size_t budget)
{
    replay->last_budget = budget;
    return (km_table){scan_last, replay, NULL};
}
