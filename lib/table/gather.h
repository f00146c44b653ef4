/* Making one block from pieces of decoded chunks, with no copy where they lie together. */
#ifndef KM_TABLE_GATHER_H
#define KM_TABLE_GATHER_H

#include "table/chunk.h"
#include "table/scan.h"

/* Used rows of a chunk. A listing's block is one whole chunk. */
typedef struct {
    km_chunk *chunk;
    size_t first, count;
} km_piece;

/* One worker's. The buffers start zeroed. */
typedef struct {
    const km_scan *scan;
    const km_schema *schema;
    size_t text_count, workers;
    km_batch batch;
    km_buffer texts;
} km_gatherer;

/* Sets the block's rows, hashes, gaps, extent and texts, which last until the next call. */
void km_gather(km_gatherer *self, const km_piece *pieces, size_t count, km_block *block);
void km_gatherer_release(km_gatherer *self);

#endif
