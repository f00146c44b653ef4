/*
 * The scan. Chunks are cut one at a time and decoded on all workers. They then pass in order
 * through a short step under the lock, which numbers their lines and queues their rows. An idle
 * worker takes the next block from that queue before it would cut another chunk.
 */
#include "table/scan.h"

#include <stdlib.h>

#include "base/memory.h"
#include "table/feed.h"
#include "table/validate.h"

enum {
    LISTED_VALUES = 1 << 16, /* in a chunk of a listing, where the format leaves a choice */
    SMALL_CHUNK = 16 << 10,  /* bytes of values */
    PROGRESS_CHUNKS = 8,
};

typedef struct job {
    km_chunk chunk;
    struct job *next;
    bool decoded;
    double fraction;
    const char *file;
    uint64_t first_input, first_in_file;
    size_t taken, visited; /* used rows */
} job;

typedef struct {
    job *first, *last;
} queue;

typedef struct {
    job *owner;
    size_t first, count;
} piece;

typedef struct {
    km_reader *reader;
    const km_scan *scan;
    size_t dim, workers;

    pthread_mutex_t lock;   /* guards all below */
    pthread_cond_t changed; /* signalled whenever a waiting worker might find something to do */
    bool cutting, all_cut, streaming;
    uint64_t records_cut, chunks_ordered;
    queue decoding, ready;
    size_t decoding_count;
    job *waiting; /* the first in `decoding` that no worker has taken */
    job *spare;
    km_buffer unfinished, joined; /* a record that a chunk's end split */
    uint64_t inputs, inputs_in_file, rows_ready, rows_taken, blocks_taken;
    km_row_counts counts;
    km_findings findings;
} engine;

static void push(queue *list, job *added)
{
    added->next = NULL;
    *(list->first ? &list->last->next : &list->first) = added;
    list->last = added;
}

static job *pop(queue *list)
{
    job *taken = list->first;
    list->first = taken->next;
    return taken;
}

static void recycle(engine *self, job *done)
{
    km_chunk_drop_bytes(&done->chunk);
    done->next = self->spare;
    self->spare = done;
}

static void decode(const engine *self, km_chunk *chunk)
{
    if (!*chunk->source->error.text && (chunk->records > 0 || !chunk->failed)) {
        chunk->source->format->decode(chunk->source, chunk);
        km_validate(chunk, self->scan);
    }
}

/* The cut fell within a quoted field, so this chunk was decoded from a false start. */
static void decode_again(engine *self, km_chunk *chunk)
{
    km_text start = {self->unfinished.bytes, self->unfinished.size};
    km_text whole = km_text_join(&self->joined, start, chunk->bytes);
    km_chunk_drop_bytes(chunk);
    km_buffer store = chunk->store;
    chunk->store = self->joined;
    self->joined = store;
    chunk->bytes = whole;
    km_chunk_clear(chunk);
    decode(self, chunk);
}

static _Noreturn void report(const km_chunk *chunk)
{
    const km_source *source = chunk->source;
    if (*source->error.text)
        km_fail("%s", source->error.text);
    if (chunk->failed_place == SIZE_MAX)
        km_fail("%s: %s", source->name, chunk->error.text);
    km_fail(source->format->text ? "%s:%llu: %s" : "%s: row %llu: %s", source->name,
            (unsigned long long)source->place + chunk->failed_place + 1, chunk->error.text);
}

/* A block of very many small chunks would hold on to all their buffers and files. */
static bool merge_small(engine *self, job *added)
{
    km_batch *batch = &added->chunk.batch;
    if (batch->rows.count * km_row_size(&batch->rows) >= SMALL_CHUNK)
        return false;
    job *last = self->ready.first ? self->ready.last : NULL;
    if (!last || last->taken > 0 || km_chunk_borrows(&last->chunk) ||
        last->chunk.batch.rows.count >= self->scan->block_rows) {
        km_batch_own(batch, batch->rows.type);
        return false;
    }
    km_batch_append(&last->chunk.batch, &batch->rows, batch->hashes);
    last->chunk.in_place = NULL;
    return true;
}

static void count(engine *self, job *next)
{
    const km_chunk *chunk = &next->chunk;
    next->first_input = self->inputs;
    next->first_in_file = self->inputs_in_file;
    self->inputs += chunk->input_count;
    self->inputs_in_file = chunk->last ? 0 : self->inputs_in_file + chunk->input_count;
    self->rows_ready += chunk->batch.rows.count;
    self->counts.rows += chunk->input_count - chunk->skipped_count - chunk->weightless_count;
    self->counts.skipped += chunk->skipped_count;
    self->counts.weightless += chunk->weightless_count;
    self->counts.fingerprint += chunk->fingerprint;
    km_skips_add(&self->findings.skips, &chunk->skips);
    if (self->scan->progress && self->chunks_ordered++ % PROGRESS_CHUNKS == 0)
        self->scan->progress(self->scan->progress_context, self->inputs, next->fraction);
}

static void end_input(engine *self, km_source *source, uint64_t rows)
{
    source->findings.declared_rows = source->declared_rows;
    source->findings.undeclared_rows = source->declared_rows ? 0 : rows;
    km_findings_merge(&self->findings, &source->findings);
    km_source_close(source);
}

static void put_in_order(engine *self, job *next)
{
    km_chunk *chunk = &next->chunk;
    if (self->unfinished.size > 0 && !(chunk->failed && chunk->failed_place == SIZE_MAX))
        decode_again(self, chunk);
    const km_row_format *format = chunk->source->format;
    if (!chunk->failed && format->settle && format->settle(chunk->source, chunk)) {
        km_chunk_clear(chunk);
        decode(self, chunk);
    }
    if (chunk->failed)
        report(chunk);
    self->unfinished.size = 0;
    km_buffer_append(&self->unfinished, chunk->unfinished.bytes, chunk->unfinished.size);
    chunk->source->place += chunk->places;
    next->file = chunk->source->name;
    if (chunk->last)
        end_input(self, chunk->source, self->inputs_in_file + chunk->input_count);
    count(self, next);
    if (self->scan->block_rows == 0 ? chunk->input_count == 0
                                    : chunk->batch.rows.count == 0 || merge_small(self, next))
        recycle(self, next);
    else
        push(&self->ready, next);
}

/* Binary chunks end where blocks do, as long as no row is left out. */
static size_t rows_to_cut(const engine *self)
{
    size_t block_rows = self->scan->block_rows;
    if (block_rows == 0)
        return KM_MAX(LISTED_VALUES / KM_MAX(self->dim, 8), 64);
    return block_rows - (size_t)(self->records_cut % block_rows);
}

/* Called and left with the lock held, as are decode_next and visit_next. */
static void cut_next(engine *self)
{
    job *next = self->spare ? self->spare : km_alloc(1, sizeof *next);
    self->spare = next->next;
    self->cutting = true;
    size_t rows = rows_to_cut(self);
    pthread_mutex_unlock(&self->lock);

    next->decoded = false;
    next->taken = next->visited = 0;
    km_chunk_clear(&next->chunk);
    bool got = km_feed_cut(self->reader, &next->chunk, rows);
    next->fraction = km_feed_fraction(self->reader);

    pthread_mutex_lock(&self->lock);
    self->cutting = false;
    self->all_cut = !got;
    pthread_cond_broadcast(&self->changed);
    if (!got) {
        recycle(self, next);
        return;
    }
    self->records_cut += next->chunk.records;
    push(&self->decoding, next);
    self->decoding_count++;
    self->streaming = !next->chunk.mapping;
    if (!self->waiting)
        self->waiting = next;
}

static void decode_next(engine *self)
{
    job *next = self->waiting;
    self->waiting = next->next;
    pthread_mutex_unlock(&self->lock);

    decode(self, &next->chunk);

    pthread_mutex_lock(&self->lock);
    next->decoded = true;
    for (; self->decoding.first && self->decoding.first->decoded; self->decoding_count--)
        put_in_order(self, pop(&self->decoding));
    pthread_cond_broadcast(&self->changed);
}

static bool block_is_ready(const engine *self)
{
    return self->ready.first && (self->rows_ready - self->rows_taken >= self->scan->block_rows ||
                                 (self->all_cut && !self->decoding.first));
}

static bool blocks_pile_up(const engine *self)
{
    return self->ready.first && self->rows_ready - self->rows_taken >= 2 * self->scan->block_rows;
}

/* Takes the next block's rows off the queue, as pieces. A listing's block is one whole chunk. */
static size_t take_block(engine *self, km_buffer *pieces)
{
    size_t block_rows = self->scan->block_rows, rows = 0;
    pieces->size = 0;
    do {
        job *owner = self->ready.first;
        size_t left = owner->chunk.batch.rows.count - owner->taken;
        piece part = {owner, owner->taken, block_rows ? KM_MIN(left, block_rows - rows) : left};
        km_buffer_append(pieces, &part, sizeof part);
        owner->taken += part.count;
        rows += part.count;
        if (part.count == left)
            pop(&self->ready);
    } while (rows < block_rows && self->ready.first);
    self->rows_taken += rows;
    return pieces->size / sizeof(piece);
}

static km_extent find_extent(const piece *pieces, size_t count)
{
    const km_chunk *first = &pieces->owner->chunk;
    km_extent extent = {first->mapping, {NULL}, (uint32_t)pieces->count, (uint32_t)first->stride};
    for (size_t i = 0; i < count; i++) {
        const km_chunk *chunk = &pieces[i].owner->chunk;
        if (i == KM_LENGTH(extent.starts) || !chunk->in_place || chunk->mapping != extent.mapping ||
            chunk->stride != extent.stride)
            return (km_extent){0};
        extent.starts[i] = chunk->in_place + pieces[i].first * chunk->stride;
    }
    if (count == 2 && extent.starts[1] == extent.starts[0] + pieces->count * first->stride) {
        extent.first_count += (uint32_t)pieces[1].count;
        extent.starts[1] = NULL;
    }
    return extent;
}

static void gather(const engine *self, const piece *pieces, size_t count, km_batch *batch,
                   km_block *block)
{
    for (size_t i = 0; i < count; i++) {
        const km_batch *from = &pieces[i].owner->chunk.batch;
        km_rows rows = km_rows_slice(&from->rows, pieces[i].first, pieces[i].count);
        const uint64_t *hashes = self->scan->hashes ? from->hashes + pieces[i].first : NULL;
        if (i > 0) {
            km_batch_append(batch, &rows, hashes);
        } else {
            batch->rows = rows;
            batch->hashes = hashes;
        }
    }
    block->rows = batch->rows;
    block->rows.upcoming = NULL;
    block->hashes = batch->hashes;
    block->gaps = km_reader_schema(self->reader)->missing == KM_MISSING_MEAN &&
                  !km_rows_inspect(&block->rows, NULL);
    block->extent = find_extent(pieces, count);
    if (block->extent.mapping) {
        km_text file = km_mapping_text(block->extent.mapping);
        const char *start = block->extent.starts[0];
        size_t size = block->rows.count * block->extent.stride;
        if ((size_t)(file.bytes + file.size - start) > (self->workers + 1) * size)
            block->rows.upcoming = start + self->workers * size;
    }
}

static void add_listing(job *owner, km_block *block)
{
    km_chunk *chunk = &owner->chunk;
    block->input_count = chunk->input_count;
    block->first_input = owner->first_input;
    block->first_in_file = owner->first_in_file;
    block->file = owner->file;
    block->skipped = chunk->skipped.size ? (const bool *)chunk->skipped.bytes : NULL;
    block->ids = km_cells_finish(&chunk->ids);
    block->records = km_cells_finish(&chunk->listed);
    block->truths = km_cells_finish(&chunk->truths);
}

static void visit_next(engine *self, size_t worker, km_buffer *piece_store, km_batch *batch)
{
    km_block block = {.index = self->blocks_taken++, .first_row = self->rows_taken};
    size_t count = take_block(self, piece_store);
    const piece *pieces = (const piece *)piece_store->bytes;
    pthread_mutex_unlock(&self->lock);

    gather(self, pieces, count, batch, &block);
    if (self->scan->block_rows == 0)
        add_listing(pieces->owner, &block);
    self->scan->visit(self->scan->context, worker, &block);

    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < count; i++) {
        job *owner = pieces[i].owner;
        owner->visited += pieces[i].count;
        if (owner->visited < owner->chunk.batch.rows.count)
            continue;
        /* Giving pages back is slow, and needs no lock. */
        pthread_mutex_unlock(&self->lock);
        km_chunk_drop_bytes(&owner->chunk);
        pthread_mutex_lock(&self->lock);
        recycle(self, owner);
    }
}

static void work(void *context, size_t worker, size_t index)
{
    engine *self = context;
    km_buffer pieces = {0};
    km_batch batch = {0};
    pthread_mutex_lock(&self->lock);
    while (!self->all_cut || self->decoding.first || self->ready.first) {
        /* A pipe flows fastest into one thread, which stays near the writer's CPU and caches. */
        bool reads = index == 0 && self->streaming && self->workers > 1;
        bool may_cut = !self->all_cut && !self->cutting && self->decoding_count < 2 * self->workers;
        bool idle = !block_is_ready(self) && !self->waiting;
        if (may_cut && (idle || (reads && !blocks_pile_up(self)))) {
            cut_next(self);
        } else if (block_is_ready(self)) {
            visit_next(self, worker, &pieces, &batch);
        } else if (self->waiting) {
            decode_next(self);
        } else {
            /* No spinning: whatever feeds a pipe needs the CPU. */
            pthread_cond_wait(&self->changed, &self->lock);
        }
    }
    pthread_mutex_unlock(&self->lock);
    free(pieces.bytes);
    km_batch_release(&batch);
}

km_row_counts km_reader_scan(km_reader *reader, km_pool *pool, const km_scan *scan)
{
    engine self = {.reader = reader,
                   .scan = scan,
                   .dim = km_reader_schema(reader)->width,
                   .workers = km_feed_is_tiny(reader) ? 1 : km_pool_size(pool)};
    pthread_mutex_init(&self.lock, NULL);
    pthread_cond_init(&self.changed, NULL);
    km_pool_for(pool, self.workers, work, &self);
    pthread_cond_destroy(&self.changed);
    pthread_mutex_destroy(&self.lock);
    while (self.spare) {
        job *done = self.spare;
        self.spare = done->next;
        km_chunk_release(&done->chunk);
        free(done);
    }
    free(self.unfinished.bytes);
    free(self.joined.bytes);
    km_skips_describe(&self.findings.skips, km_reader_schema(reader), self.counts.costliest,
                      sizeof self.counts.costliest);
    if (scan->findings)
        km_findings_merge(scan->findings, &self.findings);
    km_findings_release(&self.findings);
    return self.counts;
}
