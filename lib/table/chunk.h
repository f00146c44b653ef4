/* A stretch of one source. It is cut in order, decoded on any worker, then put in order again. */
#ifndef KM_TABLE_CHUNK_H
#define KM_TABLE_CHUNK_H

#include "kernel/narrow.h"
#include "table/batch.h"
#include "table/bytes/mapping.h"
#include "table/sparse/indexing.h"
#include "table/sparse/packed.h"

typedef struct km_source km_source;

/* A list of pieces of text. `items` has a km_span for each. */
typedef struct {
    km_buffer bytes, items;
} km_cells;

typedef struct {
    size_t start, size;
} km_span;

/* What a format keeps with a chunk until its bytes are dropped. */
typedef struct {
    void (*release)(const void *owner, void *item);
    const void *owner;
    void *item;
} km_held;

/* What a sparse format decodes: see sparse/rows.h. */
typedef struct {
    km_packed_rows packed;
    km_cells sides;  /* row by row, if the source has them */
    km_indexing met; /* in the table's numbering */
    km_buffer counts, indexes, values, raw, tidied;
} km_sparse_chunk;

typedef struct {
    /* Set by the format's `cut`. */
    km_source *source;
    km_text bytes;
    km_buffer store;
    km_mapping *mapping; /* a reference, if `bytes` lie in one */
    km_held held;
    size_t records;        /* in a binary format */
    uint64_t first_record; /* for text, only whether it is 0 counts */
    bool last;             /* of its source */
    bool blanked;          /* the values that --na lists are NaN already */

    /* Set by `decode`. At a fault, the batch has the rows before it, which may hold an earlier. */
    km_batch batch;
    const char *in_place; /* the first row within `bytes`, while the values there are the batch's */
    size_t stride;
    km_narrow narrow;    /* the type that the values had, there or elsewhere */
    km_cells cells;      /* row by row, one for each of the source's `texts` */
    km_buffer scratch;   /* the format's own */
    km_buffer row_lines; /* for text, a uint32_t per row: lines before it in the chunk */
    size_t places;       /* lines of text, or binary records */
    km_text unfinished;  /* a record that the next chunk completes */
    double sums[8];      /* of text's first features, to know a line of totals */
    km_sparse_chunk sparse;
    size_t fault_place; /* as km_chunk_fail was told */

    /* Set by km_validate. */
    size_t input_count;
    km_buffer skipped; /* a bool per input row; empty if all were used */
    km_buffer skips;   /* see km_findings */
    uint64_t skipped_count, weightless_count, fingerprint;
} km_chunk;

/*
 * Fails over a line or record, counted from 0 within the chunk. The scan adds the source's name and
 * the line's number, which it knows once the chunk is in order.
 */
#define km_chunk_fail(chunk, place, ...) ((chunk)->fault_place = (place), km_fail(__VA_ARGS__))

/* Forgets all that `decode` and km_validate set. */
void km_chunk_clear(km_chunk *chunk);

/* Says that `bytes` will not be read again. */
void km_chunk_drop_bytes(km_chunk *chunk);

void km_chunk_release(km_chunk *chunk);

/* Ends a cell, whose text the caller has appended to `bytes` from `start` on. */
void km_cells_end(km_cells *cells, size_t start);
void km_cells_add(km_cells *cells, km_text text);

static inline km_text km_cells_at(const km_cells *cells, size_t index)
{
    km_span span = ((const km_span *)cells->items.bytes)[index];
    return (km_text){cells->bytes.bytes + span.start, span.size};
}

/* Turns the items into texts, after which no cell may be added. NULL if there are none. */
const km_text *km_cells_finish(km_cells *cells);

void km_cells_release(km_cells *cells);

#endif
