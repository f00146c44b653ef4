/* A sparse source as a dense one. A chunk of it can be vast when dense, so it is given in parts. */
#include <stdlib.h>

#include "base/memory.h"
#include "table/sparse/adapt.h"
#include "table/sparse/rows.h"

typedef struct {
    km_source *inner; /* which borrows the bytes */
    km_chunk chunk;
    size_t width, given;
} conversion;

static void read_chunk(void *context)
{
    km_chunk *chunk = context;
    chunk->source->format->cut(chunk->source, chunk, KM_SPARSE_CHUNK_ROWS);
    if (chunk->source->format->decode)
        chunk->source->format->decode(chunk->source, chunk);
    km_sparse_tidy(chunk->source, chunk);
}

void km_sparse_next(km_source *source, km_chunk *chunk)
{
    source->place += chunk->places;
    km_chunk_drop_bytes(chunk);
    km_chunk_clear(chunk);
    chunk->source = source;
    chunk->records = 0;
    chunk->fault_place = SIZE_MAX;
    km_error error;
    if (km_try(read_chunk, chunk, &error))
        return;
    if (chunk->fault_place == SIZE_MAX)
        km_fail("%s", error.text);
    km_source_fail_at(source, chunk->fault_place, error.text);
}

static void cut_dense(km_source *source, km_chunk *chunk, size_t rows)
{
    conversion *self = source->state;
    const km_rows *all = &self->chunk.batch.rows;
    if (self->given == all->count) {
        km_sparse_next(self->inner, &self->chunk);
        self->given = 0;
    }
    size_t first = self->given, count = KM_MIN(rows, all->count - first);
    double *values = km_batch_start(&chunk->batch, KM_F64, count, self->width);
    for (size_t i = 0; i < count; i++)
        km_sparse_spread(&all->sparse[first + i], self->width, 0, values + i * self->width);
    self->given += count;
    bool lined = source->format->lined, done = self->given == all->count;
    if (lined && count > 0)
        km_buffer_append(&chunk->row_lines, self->chunk.row_lines.bytes + first * sizeof(uint32_t),
                         count * sizeof(uint32_t));
    chunk->places = !lined ? count : done ? self->chunk.places : 0;
    chunk->last = done && self->chunk.last;
    if (chunk->last)
        km_findings_merge(&source->findings, &self->inner->findings);
    if (count > 0)
        km_sparse_select(source, chunk, &self->chunk, first);
    chunk->records = count;
}

static void close_dense(void *state)
{
    conversion *self = state;
    km_chunk_drop_bytes(&self->chunk);
    km_chunk_release(&self->chunk);
    self->inner->bytes = NULL;
    km_source_close(self->inner);
    free(self);
}

#define DENSE .name = "sparse", .cut = cut_dense, .close = close_dense

void km_sparse_give_dense(km_source *source, size_t width)
{
    static const km_row_format formats[] = {{DENSE, .was_sparse = true},
                                            {DENSE, .was_sparse = true, .lined = true}};
    conversion *self = km_alloc(1, sizeof *self);
    km_source *inner = km_copy(source, 1, sizeof *source);
    *self = (conversion){inner, .width = width};
    *source = (km_source){inner->name,
                          inner->request,
                          inner->bytes,
                          &formats[inner->format->lined],
                          self,
                          .plan = inner->plan,
                          .indexing = inner->indexing};
    km_layout_init(&source->layout, width + inner->layout.field_count - 1);
    for (size_t i = 0; i < source->layout.field_count; i++) {
        km_field *field = &source->layout.fields[i];
        *field = inner->layout.fields[i < width ? 0 : i - width + 1];
        field->name = i < width ? NULL : km_copy_string(field->name);
    }
    km_layout_finish(&source->layout);
}
