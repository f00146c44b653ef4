/* A stretch of one input. It is cut in order, decoded on any worker, then put in order again. */
#ifndef KM_TABLE_CHUNK_H
#define KM_TABLE_CHUNK_H

#include "table/batch.h"
#include "table/bytes/mapping.h"

/* One piece of text per row. */
typedef struct {
    km_buffer bytes, items;
} km_cells;

typedef struct km_chunk {
    /* Set by the format's `cut`. */
    struct km_source *source;
    km_text bytes;
    km_buffer store;
    km_mapping *mapping;   /* a reference, if `bytes` lie in one */
    size_t records;        /* in a binary format */
    uint64_t first_record; /* for text, only whether it is 0 counts */
    bool last;             /* of its input */
    bool blanked;          /* the values that --na lists are NaN already */

    /* Set by `decode`, which stops at a fault. */
    km_batch batch;
    const char *in_place; /* the first row within `bytes`, while the values there are the batch's */
    size_t stride;
    km_cells ids, truths, listed;
    km_buffer row_lines; /* for text, a uint32_t per row: lines before it in the chunk */
    size_t places;       /* lines of text, or binary records */
    km_text unfinished;  /* a record that the next chunk completes */
    double sums[8];      /* of text's first features, to know a line of totals */
    bool failed;
    size_t failed_place; /* from 0 within the chunk, or SIZE_MAX for the input as a whole */
    km_error error;

    /* Set by km_validate. */
    size_t input_count;
    km_buffer skipped; /* a bool per input row; empty if all were used */
    km_buffer skips;   /* see km_findings */
    uint64_t skipped_count, weightless_count, fingerprint;
} km_chunk;

/* Records a fault. Always returns false. */
bool km_chunk_fail(km_chunk *chunk, size_t place, const char *format, ...) KM_PRINTF(3);

/* Forgets all that `decode` and km_validate set. */
void km_chunk_clear(km_chunk *chunk);

/* Says that `bytes` will not be read again. */
void km_chunk_drop_bytes(km_chunk *chunk);

/* Whether the values are the input's own bytes. */
bool km_chunk_borrows(const km_chunk *chunk);

void km_chunk_release(km_chunk *chunk);

/* Ends a cell, whose text the caller has appended to `bytes`. */
void km_cells_end(km_cells *cells);
void km_cells_add(km_cells *cells, km_text text);

/* Once, after the last cell. NULL if there are none. */
const km_text *km_cells_finish(km_cells *cells);

#endif
