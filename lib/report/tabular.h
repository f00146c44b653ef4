/* A table of results, written cell by cell: aligned and rounded for people, or exact as CSV. */
#ifndef KM_REPORT_TABULAR_H
#define KM_REPORT_TABULAR_H

#include <stdint.h>

#include "base/buffer.h"

typedef enum {
    KM_TABULAR_ALIGNED,
    KM_TABULAR_VERBATIM,    /* CSV */
    KM_TABULAR_CSV,         /* with an apostrophe before text that reads as a formula */
    KM_TABULAR_SPREADSHEET, /* CSV with a BOM, whose text cannot run as a formula */
} km_tabular_style;

typedef struct km_tabular km_tabular;

/*
 * The headings, if any, end in NULL and make the first row. CSV reaches `out` at once, and the
 * caller may drain it. An aligned table comes at the end.
 */
km_tabular *km_tabular_begin(km_buffer *out, km_tabular_style style, ...);

/* Columns of an aligned table that would pass `width` go on below, beside the first again. */
void km_tabular_wrap(km_tabular *table, size_t width);

/* Also frees the table. Every row must have been ended. Returns how many cells were guarded. */
size_t km_tabular_end(km_tabular *table);

/* A heading or other text, which may be the user's. */
void km_tabular_text(km_tabular *table, const char *text);

/* As km_tabular_text, but in CSV a number is quoted, to tell a line of such names from a row. */
void km_tabular_name(km_tabular *table, const char *name);

/* Any of these three aligns its column to the right. What is not finite is "-", or empty in CSV. */
void km_tabular_number(km_tabular *table, double value);
void km_tabular_count(km_tabular *table, uint64_t value);
void km_tabular_figure(km_tabular *table, const char *figure);

void km_tabular_end_row(km_tabular *table);

#endif
