/* The one reader of rows. Bad input ends the process, naming the first fault in input order. */
#ifndef KM_TABLE_READER_H
#define KM_TABLE_READER_H

#include "base/stream.h"
#include "table/columns/layout.h"
#include "table/format.h"
#include "table/scan.h"

typedef struct km_reader km_reader;

/*
 * Reads far enough to know the columns. With a `known` schema, input is matched to it. With NULL,
 * the reader chooses the columns and says on stderr what it took. `inputs` and `known` must
 * outlive the reader.
 */
km_reader *km_reader_open(km_inputs *inputs, const km_read_options *options,
                          const km_schema *known);
void km_reader_close(km_reader *reader);

/* `known` if that was given; else the reader's own, valid until it is closed. */
const km_schema *km_reader_schema(const km_reader *reader);

/* The schema's, with what a scan has met. */
km_indexing km_reader_indexing(const km_reader *reader);

/* What the codes in the rows read so far stand for. */
km_dictionary *km_reader_dictionary(const km_reader *reader);

/* The name of the id column of this input, or NULL if its rows have no ids. */
const char *km_reader_id_name(const km_reader *reader);

/* With KM_WANT_RECORDS: the names of all the input's columns. */
const char *const *km_reader_fields(const km_reader *reader, size_t *count);

/* The SQL type of a field of the first input, if that states one; else NULL. */
const char *km_reader_type(const km_reader *reader, const char *field);

/* That of the first input that is not empty. */
km_encoding km_reader_encoding(const km_reader *reader);

/* Reads all the input, once. */
km_row_counts km_reader_scan(km_reader *reader, km_pool *pool, const km_scan *scan);

km_table km_reader_table(km_reader *reader);

#endif
