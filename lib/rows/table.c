/*
 * The first scan notes where each block lies: in a mapped file if the reader found it there as it
 * is, else in the spool. Later scans are a bare loop over those notes.
 */
#include "rows/table.h"

#include <stdlib.h>

#include "base/memory.h"
#include "rows/batch.h"
#include "rows/bytes/mapping.h"
#include "rows/spool.h"

enum {
    MOST_MAPPINGS = 8192,   /* each takes three of a process's 65,530 regions */
    SPARE_BYTES = 32 << 20, /* of the memory that km-fit may use beyond its budget */
    PROGRESS_BLOCKS = 64,
};

typedef struct {
    const char *values; /* NULL if they are in the spool, after the weights and scales */
    km_mapping *mapping;
    uint64_t place;
    uint32_t count;
    uint8_t type;
    bool weighted, scaled, gaps;
    bool resident; /* mapped values are used in place, and not read again */
} entry;

typedef struct {
    km_batch batch;
    km_buffer store, copy;
} workspace;

struct km_table {
    km_reader *reader;
    size_t dim, budget;
    const km_scan *scan; /* the one under way */
    km_pool *pool;
    size_t workers;
    bool scanned;
    km_tally tally;
    double *fill;

    pthread_mutex_t lock;
    km_spool *spool;
    km_buffer entry_store, mapping_store;
    size_t mapped_bytes;
    workspace *workspaces;
    size_t workspace_count;
};

static entry *entries(const km_table *table)
{
    return (entry *)table->entry_store.bytes;
}

static size_t entry_count(const km_table *table)
{
    return table->entry_store.size / sizeof(entry);
}

static km_mapping **mappings(const km_table *table, size_t *count)
{
    *count = table->mapping_store.size / sizeof(km_mapping *);
    return (km_mapping **)table->mapping_store.bytes;
}

static size_t value_bytes(const km_table *table, const entry *block)
{
    return block->count * table->dim * km_type_size(block->type);
}

km_table *km_table_new(km_reader *reader, size_t budget)
{
    km_table *table = km_alloc(1, sizeof *table);
    table->reader = reader;
    table->dim = km_reader_schema(reader)->dim;
    table->budget = budget;
    table->spool = km_spool_new(budget);
    pthread_mutex_init(&table->lock, NULL);
    return table;
}

void km_table_free(km_table *table)
{
    if (!table)
        return;
    size_t count;
    km_mapping **held = mappings(table, &count);
    for (size_t i = 0; i < count; i++) {
        km_mapping_evict(held[i], table->pool);
        km_mapping_drop(held[i]);
    }
    for (size_t i = 0; i < table->workspace_count; i++) {
        km_batch_release(&table->workspaces[i].batch);
        free(table->workspaces[i].store.bytes);
        free(table->workspaces[i].copy.bytes);
    }
    km_spool_free(table->spool);
    pthread_mutex_destroy(&table->lock);
    free(table->workspaces);
    free(table->entry_store.bytes);
    free(table->mapping_store.bytes);
    free(table->fill);
    free(table);
}

/* Whether the table holds the mapping, now or already. */
static bool hold(km_table *table, km_mapping *mapping)
{
    pthread_mutex_lock(&table->lock);
    size_t count, size = km_mapping_text(mapping).size;
    km_mapping **held = mappings(table, &count);
    bool holds = false;
    for (size_t i = count; !holds && i-- > 0;)
        holds = held[i] == mapping;
    if (!holds && count < MOST_MAPPINGS && table->mapped_bytes + size <= km_mapping_allowance()) {
        km_buffer_append(&table->mapping_store, &(km_mapping *){km_mapping_hold(mapping)},
                         sizeof(km_mapping *));
        table->mapped_bytes += size;
        km_mapping_keep(mapping, km_spool_spare(table->spool, size));
        holds = true;
    }
    pthread_mutex_unlock(&table->lock);
    return holds;
}

static void note_and_visit(void *context, size_t worker, const km_block *block)
{
    km_table *table = context;
    const km_rows *rows = &block->rows;
    entry noted = {.count = (uint32_t)rows->count,
                   .type = (uint8_t)rows->type,
                   .weighted = rows->weights != NULL,
                   .scaled = rows->scales != NULL,
                   .gaps = km_reader_schema(table->reader)->missing == KM_MISSING_MEAN &&
                           !km_rows_inspect(rows, NULL)};
    if (block->mapping && hold(table, block->mapping)) {
        noted.values = rows->values;
        noted.mapping = block->mapping;
    }
    km_text parts[] = {{(const char *)rows->weights, noted.weighted * rows->count * sizeof(double)},
                       {(const char *)rows->scales, noted.scaled * rows->count * sizeof(double)},
                       {rows->values, noted.values ? 0 : value_bytes(table, &noted)}};
    if (!noted.values || noted.weighted || noted.scaled)
        noted.place = km_spool_put(table->spool, parts, KM_LENGTH(parts));

    pthread_mutex_lock(&table->lock);
    km_buffer *store = &table->entry_store;
    size_t size = KM_MAX(store->size, (block->index + 1) * sizeof noted);
    km_buffer_reserve(store, size - store->size);
    store->size = size;
    entries(table)[block->index] = noted;
    pthread_mutex_unlock(&table->lock);
    table->scan->visit(table->scan->context, worker, block);
}

/* The spool has first call on the budget, and then the first of the mapped blocks. */
static void share_budget(km_table *table)
{
    size_t left = table->budget - km_spool_shrink(table->spool, table->budget);
    left += KM_MIN(SPARE_BYTES, SIZE_MAX - left);
    const km_mapping *previous = NULL;
    for (size_t i = 0; i < entry_count(table); i++) {
        entry *block = &entries(table)[i];
        if (!block->mapping)
            continue;
        km_text file = km_mapping_text(block->mapping);
        bool was_room = left > 0, first = block->mapping != previous;
        block->resident = value_bytes(table, block) < left;
        left = block->resident ? left - value_bytes(table, block) : 0;
        if (first)
            km_mapping_keep(block->mapping, was_room ? file.size : 0);
        if (was_room && !block->resident)
            km_mapping_keep(block->mapping, (size_t)(block->values - file.bytes));
        previous = block->mapping;
    }
}

static void scan_first(km_table *table, km_pool *pool)
{
    km_scan noting = *table->scan;
    noting.visit = note_and_visit;
    noting.context = table;
    table->tally = km_reader_scan(table->reader, pool, &noting);
    table->scanned = true;
    share_budget(table);
}

static km_rows fetch(const km_table *table, const entry *block, workspace *own)
{
    km_rows rows = {
        .values = block->values, .type = block->type, .count = block->count, .dim = table->dim};
    if (block->mapping && !block->resident) {
        km_text bytes = {block->values, value_bytes(table, block)};
        km_mapping_copy(block->mapping, bytes, km_store_reset(&own->copy, bytes.size, 1));
        rows.values = own->copy.bytes;
    }
    size_t extras = (size_t)(block->weighted + block->scaled) * block->count;
    size_t size = extras * sizeof(double) + (block->values ? 0 : value_bytes(table, block));
    if (size == 0)
        return rows;
    const double *stored =
        (const double *)km_spool_get(table->spool, block->place, size, &own->store);
    rows.weights = block->weighted ? stored : NULL;
    rows.scales = block->scaled ? stored + extras - block->count : NULL;
    if (!block->values)
        rows.values = stored + extras;
    return rows;
}

static const void *find_upcoming(const km_table *table, size_t index)
{
    if (index + table->workers >= entry_count(table))
        return NULL;
    const entry *block = &entries(table)[index], *next = block + table->workers;
    if (value_bytes(table, next) < value_bytes(table, block))
        return NULL;
    if (next->mapping)
        return next->resident ? next->values : NULL;
    return km_spool_find(table->spool, next->place);
}

static void report_progress(km_table *table, const km_block *block)
{
    if (pthread_mutex_trylock(&table->lock) != 0)
        return;
    table->scan->progress(table->scan->progress_context, block->first_row,
                          (double)block->index / (double)entry_count(table));
    pthread_mutex_unlock(&table->lock);
}

static void visit_again(void *context, size_t worker, size_t index)
{
    km_table *table = context;
    const km_scan *scan = table->scan;
    const entry *noted = &entries(table)[index];
    km_batch *batch = &table->workspaces[worker].batch;
    km_block block = {.index = index,
                      .rows = fetch(table, noted, &table->workspaces[worker]),
                      .first_row = (uint64_t)index * scan->block_rows};
    if (scan->hashes) {
        uint64_t *hashes = km_store_reset(&batch->hash_store, noted->count, sizeof *hashes);
        km_rows_inspect(&block.rows, hashes);
        block.hashes = hashes;
    }
    if (noted->gaps && table->fill) {
        batch->rows = block.rows;
        km_batch_fill(batch, table->fill);
        block.rows = batch->rows;
    }
    block.rows.upcoming = find_upcoming(table, index);
    scan->visit(scan->context, worker, &block);

    if (scan->progress && index % PROGRESS_BLOCKS == 0)
        report_progress(table, &block);
}

static void scan_again(km_table *table, km_pool *pool)
{
    size_t had = table->workspace_count;
    if (table->workers > had) {
        table->workspace_count = table->workers;
        table->workspaces = km_resize(table->workspaces, table->workers, sizeof(workspace));
        memset(table->workspaces + had, 0, (table->workers - had) * sizeof(workspace));
    }
    km_pool_for(pool, entry_count(table), visit_again, table);
}

km_tally km_table_scan(km_table *table, km_pool *pool, const km_scan *scan)
{
    table->scan = scan;
    table->pool = pool;
    table->workers = km_pool_size(pool);
    if (table->scanned)
        scan_again(table, pool);
    else
        scan_first(table, pool);
    size_t count;
    km_mapping **held = mappings(table, &count);
    for (size_t i = 0; i < count; i++)
        km_mapping_check(held[i]);
    return table->tally;
}

void km_table_fill(km_table *table, const double *fill)
{
    free(table->fill);
    table->fill = km_copy(fill, table->dim, sizeof *fill);
}

size_t km_table_lend(km_table *table, size_t bytes)
{
    bytes = KM_MIN(bytes, table->budget);
    table->budget -= bytes;
    share_budget(table);
    return bytes;
}
