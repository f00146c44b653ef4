#include "table/sparse/cache.h"

#include <stdlib.h>

#include "base/memory.h"
#include "table/batch.h"
#include "table/sparse/packed.h"
#include "table/spool.h"

enum { PROGRESS_BLOCKS = 16 };

/* In the spool: the lengths, any weights, any scales, and the packed rows. */
typedef struct {
    uint64_t place, first_row;
    size_t size, count;
    bool weighted, scaled, wide;
} entry;

typedef struct {
    km_table source;
    km_spool *spool;
    pthread_mutex_t lock;
    km_buffer entries;
    bool scanned;
    km_row_counts counts;
    const km_scan *scan;
    km_buffer *stores; /* two for each worker */
} cache;

static void keep(void *context, size_t worker, const km_block *block)
{
    cache *self = context;
    const km_rows *rows = &block->rows;
    km_buffer *parts = &self->stores[2 * worker];
    const void *numbers[] = {rows->values, rows->weights, rows->scales};
    parts->size = 0;
    for (size_t i = 0; i < KM_LENGTH(numbers); i++)
        if (numbers[i])
            km_buffer_append(parts, &(km_text){numbers[i], rows->count * sizeof(double)},
                             sizeof(km_text));
    km_packed_parts(rows, parts + 1, parts);
    const km_text *list = (const km_text *)parts->bytes;
    size_t count = parts->size / sizeof *list;
    entry kept = {km_spool_put(self->spool, list, count),
                  block->first_row,
                  .count = rows->count,
                  .weighted = rows->weights != NULL,
                  .scaled = rows->scales != NULL,
                  .wide = rows->sparse->wide};
    for (size_t i = 0; i < count; i++)
        kept.size += list[i].size;
    pthread_mutex_lock(&self->lock);
    size_t size = KM_MAX(self->entries.size, (block->index + 1) * sizeof kept);
    km_buffer_reserve(&self->entries, size - self->entries.size);
    self->entries.size = size;
    ((entry *)self->entries.bytes)[block->index] = kept;
    pthread_mutex_unlock(&self->lock);
    self->scan->visit(self->scan->context, worker, block);
}

static void visit_again(void *context, size_t worker, size_t index)
{
    cache *self = context;
    const entry *kept = (const entry *)self->entries.bytes + index;
    km_buffer *stores = &self->stores[2 * worker];
    km_text bytes = {km_spool_get(self->spool, kept->place, kept->size, stores), kept->size};
    const double *numbers = (const double *)bytes.bytes;
    size_t count = kept->count;
    km_packed_rows packed;
    bytes = km_text_after(bytes, (1U + kept->weighted + kept->scaled) * count * sizeof *numbers);
    if (!km_packed_read(&bytes, count, kept->wide, &packed))
        km_fail("a temporary file is damaged");
    km_block block = {index,
                      {numbers, KM_F64, count, 1, kept->weighted ? numbers + count : NULL,
                       kept->scaled ? numbers + (1U + kept->weighted) * count : NULL,
                       .sparse = km_packed_list(&packed, stores + 1)},
                      .first_row = kept->first_row,
                      .lasting = km_spool_find(self->spool, kept->place) != NULL};
    self->scan->visit(self->scan->context, worker, &block);
    if (self->scan->progress && index % PROGRESS_BLOCKS == 0 &&
        pthread_mutex_trylock(&self->lock) == 0) {
        self->scan->progress(self->scan->progress_context, block.first_row,
                             (double)block.first_row / (double)self->counts.rows);
        pthread_mutex_unlock(&self->lock);
    }
}

static km_row_counts scan_cache(const km_table *table, km_pool *pool, const km_scan *scan)
{
    cache *self = table->state;
    self->scan = scan;
    self->stores = km_alloc(2 * km_pool_size(pool), sizeof *self->stores);
    km_scan keeping = *scan;
    keeping.visit = keep;
    keeping.context = self;
    if (self->scanned)
        km_pool_for(pool, self->entries.size / sizeof(entry), visit_again, self);
    else
        self->counts = km_table_scan(&self->source, pool, &keeping);
    self->scanned = true;
    for (size_t i = 0; i < 2 * km_pool_size(pool); i++)
        free(self->stores[i].bytes);
    free(self->stores);
    return self->counts;
}

km_table km_sparse_cache_new(km_table source, size_t budget)
{
    cache self = {source, km_spool_new(budget), .lock = PTHREAD_MUTEX_INITIALIZER};
    return (km_table){scan_cache, km_copy(&self, 1, sizeof self), NULL};
}

void km_sparse_cache_free(km_table table)
{
    cache *self = table.state;
    if (!self)
        return;
    km_spool_free(self->spool);
    free(self->entries.bytes);
    free(self);
}
