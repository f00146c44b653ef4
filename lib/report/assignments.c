#include "report/assignments.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "method/rank.h"
#include "model/model.h"
#include "prepare/place.h"
#include "report/assignment_header.h"
#include "report/numerals.h"
#include "table/writer.h"

enum {
    CHUNK_ROWS = 4096,     /* labeled at a time, at most */
    CHUNK_CELLS = 1 << 16, /* rows × clusters held at a time */
    HELD_BYTES = 4 << 20,  /* with this much text a worker waits for its turn, and writes */
};

typedef struct {
    _Alignas(64) km_buffer text;
    uint64_t guarded; /* cells */
    km_thousands thousands;

    /* For the rows of one chunk. */
    uint32_t *labels, *ranked;
    double *distances, *log_densities, *memberships, *anomalies;
} worker_state;

struct km_assignments {
    km_assignment_style style;
    const km_fit *fit;
    km_assigner assigner;
    km_ranker ranker;
    uint32_t *order; /* stored indexes by cluster number */
    km_numerals numerals;
    size_t chunk_rows;
    km_assignment_header header;
    size_t text_fields; /* of the input's, how many at the front may hold more than a number */

    km_output *output;
    km_buffer preamble; /* held back until the input has proved readable */
    km_turnstile turnstile;
    size_t worker_count;
    worker_state *workers;
};

static bool ranks_rows(const km_assignment_style *style)
{
    return style->top > 1 || style->distance;
}

static inline void append_byte(km_buffer *text, char byte)
{
    *km_buffer_reserve(text, 1) = byte;
    text->size++;
}

static void append_value(const km_assignments *self, km_buffer *text, double value)
{
    append_byte(text, self->style.delimiter);
    size_t start = text->size;
    km_number_append(text, value);
    for (size_t i = start; self->style.decimal != '.' && i < text->size; i++)
        if (text->bytes[i] == '.')
            text->bytes[i] = self->style.decimal;
}

static inline void append_text(const km_assignments *self, worker_state *worker, km_text text,
                               km_guard guard)
{
    bool guarded = km_guard_applies(guard, text);
    km_text_append_field(&worker->text, text, self->style.delimiter, guarded);
    worker->guarded += guarded;
}

static void append_fields(const km_assignments *self, worker_state *worker, const km_text *cells)
{
    km_guard guard = KM_MIN(self->style.guard, KM_GUARD_TEXT);
    for (size_t i = 0; i < self->header.fields; i++)
        if (!self->header.replaced[i]) {
            if (i < self->text_fields)
                append_text(self, worker, cells[i], guard);
            else
                km_buffer_append(&worker->text, cells[i].bytes, cells[i].size);
            append_byte(&worker->text, self->style.delimiter);
        }
    worker->text.size--; /* the result brings its own delimiter */
}

/* What names input row `row` of the block. */
static inline void append_key(const km_assignments *self, worker_state *worker,
                              const km_block *block, size_t row)
{
    const km_assignment_style *style = &self->style;
    if (style->with_filename) {
        append_text(self, worker, km_text_of(block->file), style->guard);
        append_byte(&worker->text, style->delimiter);
    }
    if (style->append) {
        append_fields(self, worker, block->texts + row * self->header.fields);
    } else if (block->texts) {
        append_text(self, worker, block->texts[row], style->guard);
    } else {
        uint64_t before = style->with_filename ? block->first_in_file : block->first_input;
        km_append_row_number(&self->numerals, &worker->thousands, &worker->text, before + row + 1);
    }
}

/* What was found for row `row` of the chunk. */
static inline void append_result(const km_assignments *self, worker_state *worker, size_t row)
{
    const km_assignment_style *style = &self->style;
    km_buffer *text = &worker->text;
    if (!ranks_rows(style)) {
        km_append_cluster(&self->numerals, text, worker->labels[row]);
    } else {
        for (size_t i = row * style->top; i < (row + 1) * style->top; i++) {
            km_append_cluster(&self->numerals, text, worker->ranked[i]);
            if (style->distance)
                append_value(self, text,
                             style->place_unit > 0
                                 ? km_place_kilometers(worker->distances[i] / style->place_unit)
                                 : worker->distances[i]);
        }
    }
    if (style->probabilities) {
        size_t count = self->fit->clusters.count;
        for (size_t number = 0; number < count; number++)
            append_value(self, text, worker->memberships[row * count + self->order[number]]);
        append_value(self, text, worker->log_densities[row]);
    }
    if (style->anomaly)
        append_value(self, text, worker->anomalies[row]);
}

static void append_empty_result(const km_assignments *self, km_buffer *text)
{
    memset(km_buffer_reserve(text, self->header.results), self->style.delimiter,
           self->header.results);
    text->size += self->header.results;
}

/* Labels the next chunk of the block's used rows, and returns its size. */
static size_t label_chunk(km_assignments *self, size_t worker_index, const km_block *block,
                          size_t first)
{
    worker_state *worker = &self->workers[worker_index];
    const km_rows *all = &block->rows;
    km_rows rows = km_rows_slice(all, first, KM_MIN(self->chunk_rows, all->count - first));
    if (self->style.probabilities)
        km_assign(&self->assigner, worker_index, &rows,
                  (km_assignment){worker->labels, worker->log_densities, worker->memberships});
    else if (self->assigner.state)
        km_assign(&self->assigner, worker_index, &rows, (km_assignment){.labels = worker->labels});
    if (ranks_rows(&self->style))
        km_rank_rows(&self->ranker, worker_index, &rows,
                     self->assigner.state ? worker->labels : NULL, worker->ranked,
                     worker->distances);
    if (self->style.anomaly) {
        km_rows columns = km_rows_slice(&block->columns, first, rows.count);
        km_anomaly_scores(self->style.anomaly, &columns, worker->anomalies);
    }
    return rows.count;
}

static void write_lines(km_assignments *self, km_buffer *lines)
{
    if (self->style.files) {
        km_cluster_files_put(self->style.files, &self->preamble, lines);
        return;
    }
    km_output_drain(self->output, &self->preamble);
    km_output_drain(self->output, lines);
}

static void write_in_turn(km_assignments *self, worker_state *worker, const km_block *block)
{
    km_turnstile_wait(&self->turnstile, block->index);
    write_lines(self, &worker->text);
}

static void list_plain_block(km_assignments *self, size_t worker_index, const km_block *block)
{
    worker_state *worker = &self->workers[worker_index];
    for (size_t first = 0, count; first < block->rows.count; first += count) {
        count = label_chunk(self, worker_index, block, first);
        km_append_plain_lines(&self->numerals, &worker->text, block->first_input + first + 1,
                              worker->labels, count);
    }
}

static void list_block(km_assignments *self, size_t worker_index, const km_block *block)
{
    worker_state *worker = &self->workers[worker_index];
    size_t labeled = 0, in_chunk = 0, next = 0;
    for (size_t row = 0; row < block->input_count; row++) {
        km_line_head head = {(uint32_t)self->fit->clusters.count, 0};
        if (self->style.files)
            km_buffer_append(&worker->text, &head, sizeof head);
        size_t start = worker->text.size;
        append_key(self, worker, block, row);
        if (block->skipped && block->skipped[row]) {
            append_empty_result(self, &worker->text);
        } else {
            if (next == in_chunk) {
                in_chunk = label_chunk(self, worker_index, block, labeled);
                labeled += in_chunk;
                next = 0;
            }
            const uint32_t *best = ranks_rows(&self->style) ? worker->ranked : worker->labels;
            head.cluster = self->fit->numbers[best[next * self->style.top]];
            append_result(self, worker, next++);
        }
        append_byte(&worker->text, '\n');
        head.size = (uint32_t)(worker->text.size - start);
        if (self->style.files)
            memcpy(worker->text.bytes + start - sizeof head, &head, sizeof head);
        if (worker->text.size >= HELD_BYTES)
            write_in_turn(self, worker, block);
    }
}

static void visit(void *context, size_t worker_index, const km_block *block)
{
    km_assignments *self = context;
    const km_assignment_style *style = &self->style;
    bool plain = !ranks_rows(style) && !style->probabilities && !style->anomaly && !style->append &&
                 !style->with_filename;
    if (plain && !style->files && !block->texts && !block->skipped)
        list_plain_block(self, worker_index, block);
    else
        list_block(self, worker_index, block);
    write_in_turn(self, &self->workers[worker_index], block);
    km_turnstile_pass(&self->turnstile);
}

static void prepare_header(km_assignments *self)
{
    worker_state *worker = self->workers;
    if (self->style.byte_order_mark)
        km_buffer_append_string(&worker->text, "\xef\xbb\xbf");
    for (size_t i = 0; i < self->header.count; i++) {
        append_text(self, worker, km_text_of(self->header.names[i]), self->style.guard);
        append_byte(&worker->text, i + 1 < self->header.count ? self->style.delimiter : (char)'\n');
    }
    self->preamble = worker->text;
    worker->text = (km_buffer){0};
}

static worker_state make_worker(const km_assignments *self)
{
    const km_assignment_style *style = &self->style;
    size_t rows = self->chunk_rows, cells = rows * self->fit->clusters.count;
    return (worker_state){
        .labels = km_alloc_aligned(rows, sizeof(uint32_t)),
        .ranked = km_alloc_aligned(rows * style->top, sizeof(uint32_t)),
        .distances = km_alloc_aligned(rows * style->top, sizeof(double)),
        .log_densities = km_alloc_aligned(rows, sizeof(double)),
        .anomalies = km_alloc_aligned(rows, sizeof(double)),
        .memberships = style->probabilities ? km_alloc_aligned(cells, sizeof(double)) : NULL,
    };
}

static void release_worker(worker_state *worker)
{
    free(worker->text.bytes);
    free(worker->labels);
    free(worker->ranked);
    free(worker->distances);
    free(worker->log_densities);
    free(worker->memberships);
    free(worker->anomalies);
}

km_assignments *km_assignments_begin(const km_fit *fit, const km_assignment_style *style,
                                     const km_reader *reader, km_pool *pool, km_output *output)
{
    km_assignments *self = km_alloc(1, sizeof *self);
    self->style = *style;
    self->fit = fit;
    /* Where the nearest cluster wins, a ranking has the label too. */
    if (style->top == 1 || fit->clusters.method->penalty)
        self->assigner = km_assigner_make(&fit->clusters, pool);
    self->ranker = km_ranker_make(&fit->clusters, style->top, pool);
    self->order = km_fit_order(fit);
    self->output = output;
    self->header = km_assignment_header_make(style, reader, fit->clusters.count);
    km_encoding encoding = km_reader_encoding(reader);
    self->text_fields = encoding.format->text || encoding.format->holds_text ? SIZE_MAX : 1;
    size_t cells = style->probabilities ? fit->clusters.count : style->top;
    self->chunk_rows = KM_MIN(CHUNK_ROWS, CHUNK_CELLS / cells + 1);
    km_numerals_init(&self->numerals, fit->numbers, fit->clusters.count, style->delimiter);

    km_turnstile_init(&self->turnstile);
    self->worker_count = km_pool_size(pool);
    self->workers = km_alloc_aligned(self->worker_count, sizeof *self->workers);
    for (size_t i = 0; i < self->worker_count; i++)
        self->workers[i] = make_worker(self);
    if (style->header)
        prepare_header(self);
    return self;
}

km_scan km_assignments_scan(km_assignments *assignments)
{
    return (km_scan){.visit = visit, .context = assignments};
}

void km_assignments_end(km_assignments *assignments)
{
    write_lines(assignments, &(km_buffer){0});
    uint64_t guarded = 0;
    for (size_t i = 0; i < assignments->worker_count; i++) {
        guarded += assignments->workers[i].guarded;
        release_worker(&assignments->workers[i]);
    }
    if (!assignments->style.quiet && assignments->style.guard == KM_GUARD_FORMULAS)
        km_guard_note(guarded);
    km_assignment_header_release(&assignments->header);
    km_turnstile_destroy(&assignments->turnstile);
    km_ranker_release(&assignments->ranker);
    km_assigner_release(&assignments->assigner);
    free(assignments->workers);
    free(assignments->preamble.bytes);
    km_numerals_release(&assignments->numerals);
    free(assignments->order);
    free(assignments);
}
