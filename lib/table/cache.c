/*
 * The first scan notes where each block lies: in a mapped file if the reader found it there as it
 * is, else in the spool. Later scans are a bare loop over those notes.
 */
#include "table/cache.h"

#include <stdlib.h>

#include "base/memory.h"
#include "table/batch.h"
#include "table/bytes/mapping.h"
#include "table/spool.h"

enum {
    MOST_MAPPINGS = 8192, /* each takes three of a process's 65,530 regions */
    PROGRESS_BLOCKS = 64,
};

typedef struct {
    km_extent extent; /* values that have none are in the spool, after weights, scales and hashes */
    uint64_t place;
    uint64_t fingerprint; /* of values that have an extent */
    uint32_t count;
    uint8_t type;
    bool weighted, scaled, gaps;
    bool hashed;   /* its values are features, and so do not give the hashes of its rows */
    bool resident; /* its extent stays mapped; otherwise it is mapped anew on every scan */
    km_text span;  /* the extent and the bytes around it, so that spans make up the whole file */
} entry;

typedef struct {
    km_batch batch;
    km_buffer store, copy;
} workspace;

struct km_cache {
    km_table source;
    _Atomic size_t dim;
    size_t budget, spare;
    const km_scan *scan; /* the one under way */
    km_pool *pool;
    size_t workers;
    bool scanned, trusted, verified;
    km_row_counts counts;

    pthread_mutex_t lock;
    km_spool *spool;
    km_buffer entry_store, mapping_store;
    size_t mapped_bytes;
    workspace *workspaces;
    size_t workspace_count;
};

static entry *entries(const km_cache *cache)
{
    return (entry *)cache->entry_store.bytes;
}

static size_t entry_count(const km_cache *cache)
{
    return cache->entry_store.size / sizeof(entry);
}

static km_mapping **mappings(const km_cache *cache, size_t *count)
{
    *count = cache->mapping_store.size / sizeof(km_mapping *);
    return (km_mapping **)cache->mapping_store.bytes;
}

/* Of a row where it is kept. */
static size_t row_bytes(const km_cache *cache, const entry *block)
{
    km_narrow narrow = block->extent.narrow;
    return cache->dim * (narrow ? km_narrow_size(narrow) : km_type_size(block->type));
}

static size_t value_bytes(const km_cache *cache, const entry *block)
{
    return block->count * row_bytes(cache, block);
}

km_cache *km_cache_new(km_table source, size_t budget, size_t spare)
{
    km_cache *cache = km_alloc(1, sizeof *cache);
    cache->source = source;
    cache->budget = budget;
    cache->spare = spare;
    cache->spool = km_spool_new(budget);
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void km_cache_free(km_cache *cache)
{
    if (!cache)
        return;
    size_t count;
    km_mapping **held = mappings(cache, &count);
    for (size_t i = 0; i < count; i++) {
        km_mapping_evict(held[i], cache->pool);
        km_mapping_drop(held[i]);
    }
    for (size_t i = 0; i < cache->workspace_count; i++) {
        km_batch_release(&cache->workspaces[i].batch);
        free(cache->workspaces[i].store.bytes);
        free(cache->workspaces[i].copy.bytes);
    }
    km_spool_free(cache->spool);
    pthread_mutex_destroy(&cache->lock);
    free(cache->workspaces);
    free(cache->entry_store.bytes);
    free(cache->mapping_store.bytes);

    free(cache);
}

/* Whether the table holds the mapping, now or already. */
static bool hold(km_cache *cache, km_mapping *mapping)
{
    pthread_mutex_lock(&cache->lock);
    size_t count, size = km_mapping_text(mapping).size;
    km_mapping **held = mappings(cache, &count);
    bool holds = false;
    for (size_t i = count; !holds && i-- > 0;)
        holds = held[i] == mapping;
    if (!holds && count < MOST_MAPPINGS && cache->mapped_bytes + size <= km_mapping_allowance()) {
        km_buffer_append(&cache->mapping_store, &(km_mapping *){km_mapping_hold(mapping)},
                         sizeof(km_mapping *));
        cache->mapped_bytes += size;
        km_mapping_keep(mapping, km_spool_spare(cache->spool, size));
        holds = true;
    }
    pthread_mutex_unlock(&cache->lock);
    return holds;
}

static uint64_t sum_of(const uint64_t *hashes, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += hashes[i];
    return sum;
}

static void note_and_visit(void *context, size_t worker, const km_block *block)
{
    km_cache *cache = context;
    const km_rows *rows = &block->rows;
    cache->dim = rows->dim;
    entry noted = {.count = (uint32_t)rows->count,
                   .type = (uint8_t)rows->type,
                   .weighted = rows->weights != NULL,
                   .scaled = rows->scales != NULL,
                   .gaps = block->gaps,
                   .hashed = block->columns.values && block->columns.values != rows->values};
    bool in_file = block->extent.mapping && hold(cache, block->extent.mapping);
    if (in_file) {
        noted.extent = block->extent;
        noted.fingerprint = sum_of(block->hashes, rows->count);
    }
    noted.extent.narrow = block->extent.narrow;
    void *narrowed =
        noted.extent.narrow && !in_file ? km_resize(NULL, value_bytes(cache, &noted), 1) : NULL;
    if (narrowed)
        km_unwiden(noted.extent.narrow, rows->values, rows->count * rows->dim, narrowed);
    km_text parts[] = {
        {(const char *)rows->weights, noted.weighted * rows->count * sizeof(double)},
        {(const char *)rows->scales, noted.scaled * rows->count * sizeof(double)},
        {(const char *)block->hashes, noted.hashed * rows->count * sizeof(uint64_t)},
        {narrowed ? narrowed : rows->values, in_file ? 0 : value_bytes(cache, &noted)}};
    if (!in_file || noted.weighted || noted.scaled)
        noted.place = km_spool_put(cache->spool, parts, KM_LENGTH(parts));
    free(narrowed);

    pthread_mutex_lock(&cache->lock);
    km_buffer *store = &cache->entry_store;
    size_t size = KM_MAX(store->size, (block->index + 1) * sizeof noted);
    km_buffer_reserve(store, size - store->size);
    store->size = size;
    entries(cache)[block->index] = noted;
    pthread_mutex_unlock(&cache->lock);
    cache->scan->visit(cache->scan->context, worker, block);
}

static km_text bytes_of(const km_cache *cache, const entry *block)
{
    return km_extent_span(&block->extent, block->count, row_bytes(cache, block));
}

/* The spool has first call on the budget, and then the first of the mapped blocks. */
static void share_budget(km_cache *cache)
{
    size_t left = cache->budget - km_spool_shrink(cache->spool, cache->budget);
    left += KM_MIN(cache->spare, SIZE_MAX - left);
    entry *previous = NULL;
    size_t covered = 0; /* of that file */
    for (size_t i = 0; i < entry_count(cache); i++) {
        entry *block = &entries(cache)[i];
        km_mapping *mapping = block->extent.mapping;
        if (!mapping)
            continue;
        km_text file = km_mapping_text(mapping), last = bytes_of(cache, block);
        if (previous && mapping == previous->extent.mapping) {
            previous->span.size = (size_t)(file.bytes + covered - previous->span.bytes);
        } else {
            km_mapping_keep(mapping, left > 0 ? file.size : 0);
            covered = 0;
        }
        size_t end = (size_t)(last.bytes + last.size - file.bytes);
        block->span = (km_text){file.bytes + covered, file.size - covered};
        block->resident = end - covered < left;
        if (left > 0 && !block->resident)
            km_mapping_keep(mapping, covered);
        left = block->resident ? left - (end - covered) : 0;
        covered = end;
        previous = block;
    }
}

static void scan_first(km_cache *cache, km_pool *pool)
{
    km_scan noting = *cache->scan;
    noting.visit = note_and_visit;
    noting.hashes = true;
    noting.context = cache;
    cache->counts = km_table_scan(&cache->source, pool, &noting);
    cache->scanned = true;
    share_budget(cache);
}

static km_rows fetch(const km_cache *cache, const entry *block, workspace *own,
                     const uint64_t **hashes)
{
    km_rows rows = {.type = block->type, .count = block->count, .dim = cache->dim};
    if (block->extent.mapping)
        rows.values =
            km_extent_values(&block->extent, block->count, row_bytes(cache, block), &own->copy);
    size_t extras = (size_t)(block->weighted + block->scaled + block->hashed) * block->count;
    size_t size = extras * sizeof(double) + (rows.values ? 0 : value_bytes(cache, block));
    if (size == 0)
        return rows;
    const double *stored =
        (const double *)km_spool_get(cache->spool, block->place, size, &own->store);
    rows.weights = block->weighted ? stored : NULL;
    rows.scales = block->scaled ? stored + (size_t)block->weighted * block->count : NULL;
    *hashes = block->hashed ? (const uint64_t *)(stored + extras - block->count) : NULL;
    if (!rows.values)
        rows.values = stored + extras;
    return rows;
}

static const void *find_upcoming(const km_cache *cache, size_t index)
{
    if (index + cache->workers >= entry_count(cache))
        return NULL;
    const entry *block = &entries(cache)[index], *next = block + cache->workers;
    if (value_bytes(cache, next) < value_bytes(cache, block))
        return NULL;
    if (next->extent.mapping && !next->resident)
        km_mapping_touch(bytes_of(cache, next));
    if (next->extent.mapping)
        return next->extent.starts[0];
    return km_spool_find(cache->spool, next->place);
}

static void report_progress(km_cache *cache, const km_block *block)
{
    if (pthread_mutex_trylock(&cache->lock) != 0)
        return;
    cache->scan->progress(cache->scan->progress_context, block->first_row,
                          (double)block->index / (double)entry_count(cache));
    pthread_mutex_unlock(&cache->lock);
}

static void visit_again(void *context, size_t worker, size_t index)
{
    km_cache *cache = context;
    const km_scan *scan = cache->scan;
    const entry *noted = &entries(cache)[index];
    km_batch *batch = &cache->workspaces[worker].batch;
    km_block block = {index, .first_row = (uint64_t)index * scan->block_rows, .gaps = noted->gaps};
    block.rows = fetch(cache, noted, &cache->workspaces[worker], &block.hashes);
    if (noted->extent.narrow) {
        float *wide = km_store_reset(&batch->value_store, noted->count * cache->dim, sizeof *wide);
        km_widen(noted->extent.narrow, block.rows.values, noted->count * cache->dim, wide);
        block.rows.values = wide;
    }
    bool verifies = !cache->trusted && noted->extent.mapping;
    if ((scan->hashes && !block.hashes) || verifies) {
        uint64_t *hashes = km_store_reset(&batch->hash_store, noted->count, sizeof *hashes);
        km_rows_inspect(&block.rows, hashes);
        block.hashes = hashes;
        if (verifies && sum_of(hashes, noted->count) != noted->fingerprint)
            km_fail("%s: the file changed while it was being read",
                    km_mapping_path(noted->extent.mapping));
    }
    block.rows.upcoming = noted->extent.narrow ? NULL : find_upcoming(cache, index);
    scan->visit(scan->context, worker, &block);
    if (noted->extent.mapping)
        km_mapping_passed(noted->extent.mapping, noted->span);

    if (scan->progress && index % PROGRESS_BLOCKS == 0)
        report_progress(cache, &block);
}

static void scan_again(km_cache *cache, km_pool *pool)
{
    size_t had = cache->workspace_count;
    if (cache->workers > had) {
        cache->workspace_count = cache->workers;
        cache->workspaces = km_resize(cache->workspaces, cache->workers, sizeof(workspace));
        memset(cache->workspaces + had, 0, (cache->workers - had) * sizeof(workspace));
    }
    size_t count;
    km_mapping **held = mappings(cache, &count);
    for (size_t i = 0; i < count; i++)
        km_mapping_rewind(held[i]);
    km_pool_for(pool, entry_count(cache), visit_again, cache);
}

static km_row_counts scan_cache(const km_table *table, km_pool *pool, const km_scan *scan)
{
    km_cache *cache = table->state;
    cache->scan = scan;
    cache->pool = pool;
    cache->workers = km_pool_size(pool);
    cache->verified = !cache->scanned || !cache->trusted;
    if (cache->scanned)
        scan_again(cache, pool);
    else
        scan_first(cache, pool);
    size_t count;
    km_mapping **held = mappings(cache, &count);
    for (size_t i = 0; i < count; i++)
        km_mapping_check(held[i]);
    return cache->counts;
}

km_table km_cache_table(km_cache *cache)
{
    return (km_table){scan_cache, cache, NULL};
}

void km_cache_trust(km_cache *cache, bool trusted)
{
    cache->trusted = trusted;
}

static void pass_over(void *context, size_t worker, const km_block *block)
{
    (void)context, (void)worker, (void)block;
}

void km_cache_verify(km_cache *cache)
{
    static const km_scan idle = {.visit = pass_over};
    cache->trusted = false;
    if (cache->scanned && !cache->verified && cache->mapped_bytes > 0)
        scan_cache(&(km_table){.state = cache}, cache->pool, &idle);
}

size_t km_cache_lend(km_cache *cache, size_t bytes)
{
    bytes = KM_MIN(bytes, cache->budget);
    cache->budget -= bytes;
    share_budget(cache);
    return bytes;
}
