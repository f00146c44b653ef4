/* Writing Parquet. libduckdb pulls its rows, so they wait in a file in $TMPDIR until all are there.
 */
#ifndef KM_TABLE_DUCKDB_WRITE_H
#define KM_TABLE_DUCKDB_WRITE_H

#include "table/duckdb/library.h"
#include "table/format.h"

/* The format's operations. Features named v[1] to v[n] become the list v. */
void km_parquet_encode(const km_write_options *options, const km_rows *rows, const km_text *ids,
                       km_buffer *out);
void *km_parquet_create(km_output *output, const km_write_options *options);
void km_parquet_put(void *state, km_text encoded);
void km_parquet_finish(void *state);

/* Without a `type` it is BIGINT if that keeps every cell, else DOUBLE unless `is_id`, else text. */
typedef struct {
    const char *name, *type;
    bool is_id;
} km_parquet_column;

/* `csv` is a scratch file with no header. An empty cell is NULL, and KM_EMPTY_MARK is empty text.
 */
void km_parquet_from_csv(const km_duckdb *duckdb, const km_output *csv,
                         const km_parquet_column *columns, size_t count, km_output *output);

#endif
