/* The one reader of rows. Bad input ends the process, naming the first fault in input order. */
#ifndef KM_TABLE_READER_H
#define KM_TABLE_READER_H

#include "base/stream.h"
#include "table/scan.h"
#include "table/schema.h"

/* What a caller needs beyond the features. */
enum {
    KM_WANT_WEIGHTS = 1, /* without it, a known schema's weight column need not be there */
    KM_WANT_IDS = 2,
    KM_WANT_RECORDS = 4,
};

/* The user's options, as typed; NULL where not given. The reader checks them. */
typedef struct {
    const char *format, *dim, *delimiter, *quote, *decimal, *skip, *na;
    const char *columns, *exclude, *id, *weight, *missing, *truth;
    bool header, no_header;
    bool centers; /* these are centers: `header` and `no_header` only settle a line of numbers */
    bool needs_direction; /* see km_schema */
    bool quiet;           /* no notes on stderr */
    bool verbose;         /* lists in notes are whole */
    unsigned wants;
} km_read_options;

/* How a file stores its rows. */
typedef struct {
    const struct km_row_format *format;
    km_type type;   /* the narrowest that holds all its values */
    char delimiter; /* of text */
    bool header;    /* whether text has one */
} km_encoding;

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

/* The name of the id column of this input, or NULL if its rows have no ids. */
const char *km_reader_id_name(const km_reader *reader);

/* With KM_WANT_RECORDS: the names of all the input's columns. */
const char *const *km_reader_fields(const km_reader *reader, size_t *count);

/* That of the first input that is not empty. */
km_encoding km_reader_encoding(const km_reader *reader);

/* Reads all the input, once. */
km_row_counts km_reader_scan(km_reader *reader, km_pool *pool, const km_scan *scan);

km_table km_reader_table(km_reader *reader);

#endif
