/* One read of a table, delivered in blocks to many workers. */
#ifndef KM_TABLE_SCAN_H
#define KM_TABLE_SCAN_H

#include "base/memory.h"
#include "base/text.h"
#include "base/threads.h"
#include "kernel/rows.h"
#include "table/extent.h"
#include "table/findings.h"

typedef struct {
    uint64_t rows;        /* used */
    uint64_t skipped;     /* for missing values. Rows of weight 0 count in neither */
    uint64_t fingerprint; /* the sum of the used rows' hashes, before any gap is filled */
    uint64_t weightless;  /* left out for their weight of 0 */
    char costliest[320];  /* for messages: what km_skips_describe says of `skipped` */
} km_row_counts;

/* Valid during the visit only. */
typedef struct {
    uint64_t index;         /* 0, 1, 2 and so on, across all files */
    km_rows rows;           /* the used rows, in input order */
    uint64_t first_row;     /* how many used rows came before */
    const uint64_t *hashes; /* per used row, if the scan asks for them */
    km_extent extent;
    bool lasting;    /* the indexes and values of sparse rows stay where they are after the visit */
    bool gaps;       /* some value may be NaN, as --missing mean allows */
    km_rows columns; /* for features straight from a preparation: the rows that it took */

    /*
     * Row by row, the id, the truth and the fields, as far as the options want them; or NULL. A
     * listing has them for skipped rows too.
     */
    const km_text *texts;
    size_t text_count; /* per row */

    /* The rest is set for a listing only, and runs over input rows, skipped ones included. */
    size_t input_count;
    uint64_t first_input;   /* how many input rows came before, in all files */
    uint64_t first_in_file; /* and in this file */
    const char *file;       /* its name; a block of a listing never spans files */
    const bool *skipped;    /* NULL if none was */
} km_block;

typedef struct {
    /*
     * Every block but the last has exactly this many used rows, whatever the format, files or
     * threads. 0 asks for a listing instead: blocks of any size that account for every input row,
     * with rows of weight 0 among the used ones.
     */
    size_t block_rows;
    bool hashes;

    /*
     * Runs on many workers at once. Blocks start in order and a worker holds one at a time, so a
     * visit may wait for the visit of any earlier block, as with a turnstile on `index`.
     */
    void (*visit)(void *context, size_t worker, const km_block *block);
    void *context;

    /* Optional; called by one worker at a time. `fraction` is negative if the size is unknown. */
    void (*progress)(void *context, uint64_t rows, double fraction);
    void *progress_context;

    km_findings *findings; /* optional; a read of the input adds to it */
} km_scan;

/* Rows that can be scanned: a reader's, a cache's, or those of a `source` in another form. */
typedef struct km_table {
    km_row_counts (*scan)(const struct km_table *table, km_pool *pool, const km_scan *scan);
    void *state;
    const struct km_table *source;
} km_table;

static inline km_row_counts km_table_scan(const km_table *table, km_pool *pool, const km_scan *scan)
{
    return table->scan(table, pool, scan);
}

/* A power of two from `fewest` to `most`: the greatest such that so many rows fit in `room`. */
static inline size_t km_rows_within(size_t room, size_t row_size, size_t fewest, size_t most)
{
    while (most > fewest && most * row_size > room)
        most /= 2;
    return most;
}

/* The rows in a block. A mixture's sums round block by block, so this is part of their definition.
 */
static inline size_t km_block_rows(size_t dim)
{
    /* Narrow rows make small blocks. Wide ones need numbers, to share each visit to the totals. */
    size_t narrow = km_rows_within(1 << 18, dim, 16, 16384),
           middle = km_rows_within(1 << 19, dim, 16, 4096);
    return KM_MAX(KM_MAX(narrow, middle), km_rows_within(1 << 21, dim, 16, 2048));
}

#endif
