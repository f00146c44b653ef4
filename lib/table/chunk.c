#include "table/chunk.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

bool km_chunk_fail(km_chunk *chunk, size_t place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(chunk->error.text, sizeof chunk->error.text, format, arguments);
    va_end(arguments);
    chunk->failed = true;
    chunk->failed_place = place;
    return false;
}

void km_chunk_clear(km_chunk *chunk)
{
    km_cells *lists[] = {&chunk->ids, &chunk->truths, &chunk->listed};
    for (size_t i = 0; i < KM_LENGTH(lists); i++)
        lists[i]->bytes.size = lists[i]->items.size = 0;
    km_batch_clear(&chunk->batch);
    chunk->row_lines.size = chunk->skipped.size = chunk->skips.size = 0;
    chunk->places = chunk->input_count = 0;
    chunk->skipped_count = chunk->weightless_count = chunk->fingerprint = 0;
    chunk->unfinished = (km_text){0};
    chunk->in_place = NULL;
    chunk->failed = chunk->blanked = false;
}

void km_chunk_drop_bytes(km_chunk *chunk)
{
    if (chunk->mapping)
        km_mapping_passed(chunk->mapping, chunk->bytes);
    km_mapping_drop(chunk->mapping);
    chunk->mapping = NULL;
    chunk->bytes = (km_text){0};
}

bool km_chunk_borrows(const km_chunk *chunk)
{
    const km_batch *batch = &chunk->batch;
    return batch->rows.count > 0 && batch->rows.values != batch->value_store.bytes;
}

void km_chunk_release(km_chunk *chunk)
{
    km_cells *lists[] = {&chunk->ids, &chunk->truths, &chunk->listed};
    for (size_t i = 0; i < KM_LENGTH(lists); i++) {
        free(lists[i]->bytes.bytes);
        free(lists[i]->items.bytes);
    }
    km_batch_release(&chunk->batch);
    free(chunk->store.bytes);
    free(chunk->row_lines.bytes);
    free(chunk->skipped.bytes);
    free(chunk->skips.bytes);
}

/* While `bytes` may still move, an item's size is where it ends. */
void km_cells_end(km_cells *cells)
{
    km_text item = {NULL, cells->bytes.size};
    km_buffer_append(&cells->items, &item, sizeof item);
}

void km_cells_add(km_cells *cells, km_text text)
{
    km_buffer_append(&cells->bytes, text.bytes, text.size);
    km_cells_end(cells);
}

const km_text *km_cells_finish(km_cells *cells)
{
    if (cells->items.size == 0)
        return NULL;
    km_text *items = (km_text *)cells->items.bytes;
    const char *bytes = km_buffer_string(&cells->bytes);
    for (size_t i = 0, start = 0; i < cells->items.size / sizeof *items; i++) {
        size_t end = items[i].size;
        items[i] = (km_text){bytes + start, end - start};
        start = end;
    }
    return items;
}
