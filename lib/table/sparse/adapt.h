/* Suiting a source to its table, where either is sparse. */
#ifndef KM_TABLE_SPARSE_ADAPT_H
#define KM_TABLE_SPARSE_ADAPT_H

#include "table/reader_state.h"

/*
 * For a source that has just been opened. Settles its numbering, and has its rows made dense or
 * sparse where the table's are.
 */
void km_sparse_adapt(km_reader *reader, km_source *source);

/* Has a sparse source give `width` dense columns, and then its sides. */
void km_sparse_give_dense(km_source *source, size_t width);

/* Decodes and tidies a sparse source's next chunk, outside a scan. A failure names the place. */
void km_sparse_next(km_source *source, km_chunk *chunk);

/* The schema of a sparse table's rows when they are dense. Fails past the limit, naming `need`. */
km_schema *km_sparse_dense_schema(const km_schema *schema, const char *need);

void km_sparse_require_narrow(size_t width, const char *need);

#endif
