/* Quoted fields that need more than their two quotes found. For split.c. */
#ifndef KM_TABLE_TEXT_QUOTES_H
#define KM_TABLE_TEXT_QUOTES_H

#include "table/text/split.h"

/* So many rows settle that a quote is stray, wherever it might close. */
enum { KM_SWALLOWED_LINES = 16 };

typedef struct {
    size_t close, end; /* the closing quote, and the delimiter or line end after it */
    size_t lines;      /* that end between the quotes */
    char escape;       /* what precedes a quote within: a quote or a backslash; 0 if none is */
    bool stray;        /* the opening quote is an ordinary byte, and the rest is unset */
} km_quoted;

/* Measures the field that the quote at `open` starts. Returns KM_SPLIT_RECORD if all is well. */
km_split km_quoted_measure(const km_splitter *splitter, size_t open, km_quoted *field);

/* Appends the text that stands, escaped, between a field's quotes. */
void km_quoted_unescape(km_splitter *splitter, km_text inner, char escape, km_buffer *out);

#endif
