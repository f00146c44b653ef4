#include "table/chunk.h"

#include <stdlib.h>

void km_chunk_clear(km_chunk *chunk)
{
    km_batch_clear(&chunk->batch);
    chunk->cells.bytes.size = chunk->cells.items.size = 0;
    chunk->row_lines.size = chunk->skipped.size = chunk->skips.size = 0;
    chunk->places = chunk->input_count = 0;
    chunk->skipped_count = chunk->weightless_count = chunk->fingerprint = 0;
    chunk->unfinished = (km_text){0};
    chunk->in_place = NULL;
    chunk->narrow = KM_NOT_NARROW;
    chunk->blanked = false;
    km_sparse_chunk *sparse = &chunk->sparse;
    sparse->packed = (km_packed_rows){0};
    sparse->met = (km_indexing){0};
    sparse->sides.bytes.size = sparse->sides.items.size = 0;
    sparse->counts.size = sparse->indexes.size = sparse->values.size = 0;
}

void km_chunk_drop_bytes(km_chunk *chunk)
{
    if (chunk->mapping)
        km_mapping_passed(chunk->mapping, chunk->bytes);
    km_mapping_drop(chunk->mapping);
    if (chunk->held.release)
        chunk->held.release(chunk->held.owner, chunk->held.item);
    chunk->held = (km_held){0};
    chunk->mapping = NULL;
    chunk->bytes = (km_text){0};
}

void km_chunk_release(km_chunk *chunk)
{
    km_cells_release(&chunk->cells);
    km_batch_release(&chunk->batch);
    free(chunk->store.bytes);
    free(chunk->scratch.bytes);
    free(chunk->row_lines.bytes);
    free(chunk->skipped.bytes);
    free(chunk->skips.bytes);
    km_cells_release(&chunk->sparse.sides);
    free(chunk->sparse.counts.bytes);
    free(chunk->sparse.indexes.bytes);
    free(chunk->sparse.values.bytes);
    free(chunk->sparse.raw.bytes);
    free(chunk->sparse.tidied.bytes);
}

void km_cells_end(km_cells *cells, size_t start)
{
    km_buffer_reserve(&cells->bytes, 0); /* so that an empty cell points somewhere */
    km_buffer_append(&cells->items, &(km_span){start, cells->bytes.size - start}, sizeof(km_span));
}

void km_cells_add(km_cells *cells, km_text text)
{
    km_buffer_append(&cells->bytes, text.bytes, text.size);
    km_cells_end(cells, cells->bytes.size - text.size);
}

const km_text *km_cells_finish(km_cells *cells)
{
    _Static_assert(sizeof(km_text) == sizeof(km_span), "each text takes the place of its span");
    for (size_t i = 0; i < cells->items.size / sizeof(km_span); i++) {
        km_text text = km_cells_at(cells, i);
        memcpy(cells->items.bytes + i * sizeof text, &text, sizeof text);
    }
    return cells->items.size ? (const km_text *)cells->items.bytes : NULL;
}

void km_cells_release(km_cells *cells)
{
    free(cells->bytes.bytes);
    free(cells->items.bytes);
}
