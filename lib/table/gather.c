#include "table/gather.h"

#include <stdlib.h>

static km_extent find_extent(const km_piece *pieces, size_t count)
{
    const km_chunk *first = pieces->chunk;
    km_extent extent = {
        first->mapping, {NULL}, (uint32_t)pieces->count, (uint32_t)first->stride, first->narrow};
    for (size_t i = 1; i < count; i++)
        if (pieces[i].chunk->narrow != first->narrow)
            return (km_extent){0};
    for (size_t i = 0; i < count; i++) {
        const km_chunk *chunk = pieces[i].chunk;
        if (i == KM_LENGTH(extent.starts) || !chunk->in_place || chunk->mapping != extent.mapping ||
            chunk->stride != extent.stride)
            return (km_extent){.narrow = first->narrow};
        extent.starts[i] = chunk->in_place + pieces[i].first * chunk->stride;
    }
    if (count == 2 && extent.starts[1] == extent.starts[0] + pieces->count * first->stride) {
        extent.first_count += (uint32_t)pieces[1].count;
        extent.starts[1] = NULL;
    }
    return extent;
}

static void gather_rows(const km_gatherer *self, const km_piece *pieces, size_t count,
                        km_batch *batch, km_block *block)
{
    for (size_t i = 0; i < count; i++) {
        const km_batch *from = &pieces[i].chunk->batch;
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
    const km_schema *schema = self->schema;
    block->gaps = (km_missing_fills(schema->missing) || schema->marks) &&
                  !km_rows_inspect(&block->rows, NULL);
    block->extent = find_extent(pieces, count);
    if (block->extent.mapping && !block->extent.narrow) {
        km_text file = km_mapping_text(block->extent.mapping);
        const char *start = block->extent.starts[0];
        size_t size = block->rows.count * block->extent.stride;
        if ((size_t)(file.bytes + file.size - start) > (self->workers + 1) * size) {
            block->rows.upcoming = start + self->workers * size;
            km_mapping_touch((km_text){block->rows.upcoming, size});
        }
    }
}

static void gather_texts(const km_gatherer *self, const km_piece *pieces, size_t count,
                         km_buffer *store, km_block *block)
{
    size_t width = block->text_count = self->text_count;
    size_t rows = self->scan->block_rows ? block->rows.count : block->input_count;
    km_text *text = width ? km_store_reset(store, rows * width, sizeof *text) : NULL;
    block->texts = text;
    for (const km_piece *part = pieces; text && part < pieces + count; part++) {
        size_t end = part->first + (self->scan->block_rows ? part->count : rows);
        for (size_t i = part->first * width; i < end * width; i++)
            *text++ = km_cells_at(&part->chunk->cells, i);
    }
}

void km_gather(km_gatherer *self, const km_piece *pieces, size_t count, km_block *block)
{
    gather_rows(self, pieces, count, &self->batch, block);
    gather_texts(self, pieces, count, &self->texts, block);
}

void km_gatherer_release(km_gatherer *self)
{
    km_batch_release(&self->batch);
    free(self->texts.bytes);
}
