/* One open input: its bytes, the format that they have, and its columns. */
#ifndef KM_TABLE_SOURCE_H
#define KM_TABLE_SOURCE_H

#include "table/bytes/bytes.h"
#include "table/columns/layout.h"
#include "table/format.h"

/* A column whose cells are wanted as text. */
typedef struct {
    size_t column;
    bool whole_field; /* where the column is an element of a vector, the vector is meant */
} km_text_column;

struct km_source {
    const char *name;
    const km_request *request;
    km_bytes *bytes;
    const km_row_format *format; /* NULL if there are no bytes at all */
    void *state;                 /* the format's own */
    km_layout layout;
    km_plan plan;
    km_text_column *texts; /* `decode` adds a cell per row for each */
    size_t text_count;
    km_type type;
    uint64_t place;         /* lines of text, or binary records, before the next chunk in order */
    km_buffer lone_header;  /* of text with no rows: its names, each ending in NUL */
    uint64_t declared_rows; /* as a first line states them, for the whole table to meet; or 0 */
    char *na;               /* the --na list that it was packed with, or NULL */
    char *left_out;         /* the text columns that it was packed without, or NULL */
    km_dictionary *dictionary; /* of a packed file that has codes; else NULL */
    km_findings findings;      /* the shards that it is or holds, and whether it is piped */
    km_indexing indexing;      /* of a sparse format */
    ptrdiff_t shift;           /* from its indexes to the table's */
    bool gives_sparse;
    km_request *stand_in; /* its `request`, if its rows are dense and the table's sparse */
};

/* Takes over `stream`. The first input of a new table adds its `na` to the request. */
km_source *km_source_open(km_stream *stream, km_request *request);

/* Lets go of the file and keeps the description. km_source_close does so too. */
void km_source_finish(km_source *source);
void km_source_close(km_source *source);

/* Fails with the source's name and, unless 0, a line. */
_Noreturn void km_source_fail(const km_source *source, uint64_t line, const char *format, ...)
    KM_PRINTF(3);

/* The same for a line or record, counted from 0 within the next chunk in order. */
_Noreturn void km_source_fail_at(const km_source *source, size_t place, const char *cause);

/* A remark on how an input was understood. */
void km_source_note(const km_source *source, const char *format, ...) KM_PRINTF(2);

/* Makes the next `size` bytes the chunk's, or fewer at the end, and sets `last`. */
void km_source_take(km_source *source, km_chunk *chunk, size_t size);

#endif
