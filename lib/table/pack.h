/* Copying a table from a reader to a writer, whole or in shards. */
#ifndef KM_TABLE_PACK_H
#define KM_TABLE_PACK_H

#include "base/readers.h"
#include "table/reader.h"
#include "table/writer.h"

typedef struct {
    km_reader *reader; /* unread, with ids and weights wanted */
    km_pool *pool;
    km_write_options options;
    km_scan progress;   /* only its `progress` and `progress_context` count */
    km_readers readers; /* of shards */
    /* Told of the whole table, and of a file that it would replace or NULL, while it may fail. */
    void (*check)(void *context, km_row_counts counts, km_findings *findings, const char *replaced);
    void *context;
} km_packing;

/* The text columns that the reader does not take, as a list to show; or NULL. The caller frees it.
 */
char *km_pack_left_out(const km_reader *reader);

/* What each of the reader's features may hold; NULL if numbers only. The caller frees it. */
km_holding *km_pack_holdings(const km_reader *reader);

/* The caller commits the output, which was opened on `path`. */
km_row_counts km_pack(const km_packing *packing, km_output *output, const char *path);

/*
 * Writes runs of rows, as even as can be, to files in `directory` whose names sort in the table's
 * order. They appear only once all are written, and each knows its place in the set.
 */
km_row_counts km_pack_shards(const km_packing *packing, const char *directory, size_t count);

#endif
