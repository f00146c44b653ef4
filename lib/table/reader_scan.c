/*
 * The scan. Chunks are cut one at a time and decoded on all workers. They then pass in order
 * through a short step under the lock, which numbers their lines and queues their rows. An idle
 * worker takes the next block from that queue before it would cut another chunk.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "table/gather.h"
#include "table/reader_state.h"
#include "table/sparse/rows.h"
#include "table/validate.h"

enum {
    LISTED_VALUES = 1 << 16, /* in a chunk of a listing, where the format leaves a choice */
    SMALL_CHUNK = 16 << 10,  /* bytes of values */
    TINY_BYTES = 16 << 10,   /* of input that is not worth a thread */
    PROGRESS_CHUNKS = 8,
};

#define NO_PLACE SIZE_MAX

typedef struct engine engine;

typedef struct job {
    km_chunk chunk; /* first, so that a piece leads to its job */
    const engine *engine;
    struct job *next;
    size_t rows_to_cut;
    bool decoded, failed;
    size_t fault_place; /* NO_PLACE if the message is whole */
    km_error fault;
    double fraction;
    km_block listing;      /* the fields that only a listing's block has */
    size_t taken, visited; /* used rows */
} job;

typedef struct {
    job *first, *last;
} queue;

struct engine {
    km_reader *reader;
    const km_scan *scan;
    size_t dim, workers;
    bool sparse; /* a block then never spans chunks */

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
};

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

/* A fault waits with its chunk, so that the first in input order is the one reported. */
static void attempt(job *task, void (*step)(void *task))
{
    task->chunk.fault_place = NO_PLACE;
    if (km_try(step, task, &task->fault))
        return;
    task->failed = true;
    task->fault_place = task->chunk.fault_place;
}

static void cut_step(void *context)
{
    job *task = context;
    km_reader *reader = task->engine->reader;
    km_reader_open_next(reader);
    km_source *source = task->chunk.source = reader->current;
    if (!source)
        return;
    source->format->cut(source, &task->chunk, task->rows_to_cut);
    double within = task->chunk.last ? 1 : km_bytes_fraction(source->bytes);
    task->fraction =
        within < 0 ? -1 : ((double)reader->opened - 1 + within) / (double)reader->inputs->count;
    if (task->chunk.last)
        reader->current = NULL;
}

static void decode_step(void *context)
{
    km_chunk *chunk = &((job *)context)->chunk;
    if (chunk->source->format->decode)
        chunk->source->format->decode(chunk->source, chunk);
    if (chunk->source->gives_sparse)
        km_sparse_finish(chunk->source, chunk);
}

static void validate_step(void *context)
{
    job *task = context;
    km_validate(&task->chunk, task->engine->scan);
}

/* Each step sees only rows before any fault so far, so its own fault is an earlier one. */
static void decode(job *task)
{
    if (task->failed && task->chunk.records == 0)
        return;
    attempt(task, decode_step);
    if (task->failed && task->engine->sparse)
        km_batch_clear(&task->chunk.batch);
    attempt(task, validate_step);
}

/* The cut fell within a quoted field, so this chunk was decoded from a false start. */
static void decode_again(engine *self, job *task)
{
    km_chunk *chunk = &task->chunk;
    km_text start = {self->unfinished.bytes, self->unfinished.size};
    km_text whole = km_text_join(&self->joined, start, chunk->bytes);
    km_chunk_drop_bytes(chunk);
    km_buffer store = chunk->store;
    chunk->store = self->joined;
    self->joined = store;
    chunk->bytes = whole;
    km_chunk_clear(chunk);
    task->failed = false;
    decode(task);
}

static _Noreturn void report(const job *task)
{
    const km_source *source = task->chunk.source;
    if (task->fault_place == NO_PLACE)
        km_fail("%s", task->fault.text);
    km_source_fail_at(source, task->fault_place, task->fault.text);
}

/* A block of very many small chunks would hold on to all their buffers and files. */
static bool merge_small(engine *self, job *added)
{
    km_batch *batch = &added->chunk.batch;
    if (self->sparse || batch->rows.count * km_row_size(&batch->rows) >= SMALL_CHUNK)
        return false;
    job *last = self->ready.first ? self->ready.last : NULL;
    if (!last || last->taken > 0 || km_batch_borrows(&last->chunk.batch) ||
        last->chunk.batch.rows.count >= self->scan->block_rows) {
        km_batch_own(batch, batch->rows.type);
        return false;
    }
    km_batch_append(&last->chunk.batch, &batch->rows, batch->hashes);
    for (size_t i = 0; i < added->chunk.cells.items.size / sizeof(km_span); i++)
        km_cells_add(&last->chunk.cells, km_cells_at(&added->chunk.cells, i));
    last->chunk.in_place = NULL;
    if (last->chunk.narrow != added->chunk.narrow)
        last->chunk.narrow = KM_NOT_NARROW;
    return true;
}

static void count(engine *self, job *next)
{
    const km_chunk *chunk = &next->chunk;
    next->listing =
        (km_block){.input_count = chunk->input_count,
                   .first_input = self->inputs,
                   .first_in_file = self->inputs_in_file,
                   .file = chunk->source->name,
                   .skipped = chunk->skipped.size ? (bool *)chunk->skipped.bytes : NULL};
    self->inputs += chunk->input_count;
    self->inputs_in_file = chunk->last ? 0 : self->inputs_in_file + chunk->input_count;
    self->rows_ready += chunk->batch.rows.count;
    self->counts.rows += chunk->input_count - chunk->skipped_count - chunk->weightless_count;
    self->counts.skipped += chunk->skipped_count;
    self->counts.weightless += chunk->weightless_count;
    self->counts.fingerprint += chunk->fingerprint;
    km_indexing_meet(&self->reader->met, &chunk->sparse.met);
    km_skips_add(&self->findings.skips, &chunk->skips);
    if (self->scan->progress && self->chunks_ordered++ % PROGRESS_CHUNKS == 0)
        self->scan->progress(self->scan->progress_context, self->inputs, next->fraction);
}

static void end_input(engine *self, km_source *source, uint64_t rows)
{
    source->findings.declared_rows = source->declared_rows;
    source->findings.undeclared_rows = source->declared_rows ? 0 : rows;
    km_findings_merge(&self->findings, &source->findings);
    (source == self->reader->first ? km_source_finish : km_source_close)(source);
}

static void put_in_order(engine *self, job *next)
{
    km_chunk *chunk = &next->chunk;
    if (self->unfinished.size > 0 && !(next->failed && next->fault_place == NO_PLACE))
        decode_again(self, next);
    km_source *source = chunk->source;
    if (!next->failed && source->format->settle && source->format->settle(source, chunk)) {
        km_chunk_clear(chunk);
        decode(next);
    }
    if (next->failed)
        report(next);
    self->unfinished.size = 0;
    km_buffer_append(&self->unfinished, chunk->unfinished.bytes, chunk->unfinished.size);
    source->place += chunk->places;
    count(self, next);
    if (chunk->last)
        end_input(self, source, next->listing.first_in_file + chunk->input_count);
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
    next->engine = self;
    next->rows_to_cut = rows_to_cut(self);
    pthread_mutex_unlock(&self->lock);

    next->decoded = next->failed = false;
    next->taken = next->visited = next->chunk.records = 0;
    km_chunk_clear(&next->chunk);
    attempt(next, cut_step);
    bool got = next->failed || next->chunk.source;

    pthread_mutex_lock(&self->lock);
    self->cutting = false;
    self->all_cut = !got || next->failed;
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

    decode(next);

    pthread_mutex_lock(&self->lock);
    next->decoded = true;
    for (; self->decoding.first && self->decoding.first->decoded; self->decoding_count--)
        put_in_order(self, pop(&self->decoding));
    pthread_cond_broadcast(&self->changed);
}

static bool block_is_ready(const engine *self)
{
    return self->ready.first &&
           (self->sparse || self->rows_ready - self->rows_taken >= self->scan->block_rows ||
            (self->all_cut && !self->decoding.first));
}

static bool blocks_pile_up(const engine *self)
{
    return self->ready.first &&
           (self->sparse || self->rows_ready - self->rows_taken >= 2 * self->scan->block_rows);
}

/* Takes the next block's rows off the queue, as pieces. A listing's block is one whole chunk. */
static size_t take_block(engine *self, km_buffer *pieces)
{
    size_t block_rows = self->scan->block_rows, rows = 0;
    pieces->size = 0;
    do {
        job *owner = self->ready.first;
        size_t left = owner->chunk.batch.rows.count - owner->taken;
        km_piece part = {&owner->chunk, owner->taken,
                         block_rows ? KM_MIN(left, block_rows - rows) : left};
        km_buffer_append(pieces, &part, sizeof part);
        owner->taken += part.count;
        rows += part.count;
        if (part.count == left)
            pop(&self->ready);
    } while (rows < block_rows && self->ready.first && !self->sparse);
    self->rows_taken += rows;
    return pieces->size / sizeof(km_piece);
}

static void visit_next(engine *self, size_t worker, km_buffer *store, km_gatherer *gatherer)
{
    km_block block = self->scan->block_rows ? (km_block){0} : self->ready.first->listing;
    block.index = self->blocks_taken++;
    block.first_row = self->rows_taken;
    size_t count = take_block(self, store);
    const km_piece *pieces = (const km_piece *)store->bytes;
    pthread_mutex_unlock(&self->lock);

    km_gather(gatherer, pieces, count, &block);
    self->scan->visit(self->scan->context, worker, &block);

    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < count; i++) {
        job *owner = (job *)pieces[i].chunk;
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
    const km_source *first = self->reader->first;
    km_gatherer gatherer = {self->scan, km_reader_schema(self->reader),
                            first ? first->text_count : 0, .workers = self->workers};
    km_buffer pieces = {0};
    pthread_mutex_lock(&self->lock);
    while (!self->all_cut || self->decoding.first || self->ready.first) {
        /* A pipe flows fastest into one thread, which stays near the writer's CPU and caches. */
        bool reads = index == 0 && self->streaming && self->workers > 1;
        bool may_cut = !self->all_cut && !self->cutting && self->decoding_count < 2 * self->workers;
        bool idle = !block_is_ready(self) && !self->waiting;
        if (may_cut && (idle || (reads && !blocks_pile_up(self)))) {
            cut_next(self);
        } else if (block_is_ready(self)) {
            visit_next(self, worker, &pieces, &gatherer);
        } else if (self->waiting) {
            decode_next(self);
        } else {
            /* No spinning: whatever writes to a pipe needs the CPU. */
            pthread_cond_wait(&self->changed, &self->lock);
        }
    }
    pthread_mutex_unlock(&self->lock);
    free(pieces.bytes);
    km_gatherer_release(&gatherer);
}

static bool is_tiny(const km_reader *reader)
{
    const km_bytes *bytes = reader->current ? reader->current->bytes : NULL;
    return reader->opened == reader->inputs->count &&
           (!bytes || (bytes->ended && bytes->position + bytes->rest.size < TINY_BYTES));
}

km_row_counts km_reader_scan(km_reader *reader, km_pool *pool, const km_scan *scan)
{
    engine self = {.reader = reader,
                   .scan = scan,
                   .dim = km_reader_schema(reader)->width,
                   .workers = is_tiny(reader) ? 1 : km_pool_size(pool),
                   .sparse = km_reader_schema(reader)->sparse,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER};
    reader->shared.workers = self.workers;
    km_pool_for(pool, self.workers, work, &self);
    while (self.spare) {
        job *done = self.spare;
        self.spare = done->next;
        km_chunk_release(&done->chunk);
        free(done);
    }
    if (reader->own_schema && self.sparse)
        reader->own_schema->indexing = km_reader_indexing(reader);
    free(self.unfinished.bytes);
    free(self.joined.bytes);
    km_skips_describe(&self.findings.skips, km_reader_schema(reader), self.counts.costliest,
                      sizeof self.counts.costliest);
    if (scan->findings)
        km_findings_merge(scan->findings, &self.findings);
    km_findings_release(&self.findings);
    return self.counts;
}

static km_row_counts scan_reader(const km_table *table, km_pool *pool, const km_scan *scan)
{
    return km_reader_scan(table->state, pool, scan);
}

km_table km_reader_table(km_reader *reader)
{
    return (km_table){scan_reader, reader, NULL};
}
