/* What the binary formats share: rows of one length and one type of element. */
#ifndef KM_TABLE_FORMATS_ARRAY_H
#define KM_TABLE_FORMATS_ARRAY_H

#include "table/source.h"

typedef struct {
    km_element element;
    uint64_t rows; /* or KM_UNKNOWN_ROWS: as many as there are */
    uint64_t dim;
    bool prefixed;  /* each row starts with its length, in 32 bits */
    bool by_column; /* Fortran order */
    bool scalars;   /* it has one axis */
    bool lone;      /* it has none, and counts as one row */
    char text;      /* 'S' or 'U' for NumPy's strings, each a row of bytes; else 0 */
    /* The axes of a row that are longer than 1. No more fit within the limit of features. */
    size_t axis_count, axes[16];
} km_array;

/* What a file of this encoding stores. */
km_element km_element_of(km_encoding encoding);

/* For a format's `open`, once the bytes stand at the first value. Checks the sizes. */
void km_array_open(km_source *source, km_array array);
void km_array_cut(km_source *source, km_chunk *chunk, size_t rows);
void km_array_decode(const km_source *source, km_chunk *chunk);
void km_array_close(void *state);

/* The part of km_array_decode that makes a batch of all the columns. */
void km_array_rows(const km_source *source, km_chunk *chunk);

/* Stores elements as their km_element_type. */
void km_elements_widen(km_element element, const char *bytes, size_t count, char *values);

/* Leaves the bytes at the first value. */
km_array km_npy_read_header(km_source *source, bool strings);

#define KM_ARRAY_READER .cut = km_array_cut, .decode = km_array_decode, .close = km_array_close

/* A number of rows for a header that has 32 bits for it. Fails if that is too few. */
uint32_t km_array_count_32(uint64_t rows);

/* Rows with nothing between them. Fails on a value that the element cannot hold. */
void km_array_encode(const km_write_options *options, const km_rows *rows, const km_text *ids,
                     km_buffer *out);

/*
 * Carries out the input's plan on a batch of all the columns that hold values. The layout's later
 * columns, if it has any, are the batch's weights and then `ids`.
 */
void km_array_select(const km_source *source, km_chunk *chunk, const km_text *ids);

#endif
