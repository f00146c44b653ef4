/* A table of results, written cell by cell: aligned and rounded for people, or exact as CSV. */
#ifndef KM_REPORT_GRID_H
#define KM_REPORT_GRID_H

#include <stdint.h>

#include "base/buffer.h"

typedef enum {
    KM_GRID_ALIGNED,
    KM_GRID_VERBATIM,    /* CSV */
    KM_GRID_CSV,         /* with an apostrophe before text that reads as a formula */
    KM_GRID_SPREADSHEET, /* CSV with a BOM, whose text cannot run as a formula */
} km_grid_style;

typedef struct km_grid km_grid;

/* CSV reaches `out` at once, and the caller may drain it. An aligned table comes at the end. */
km_grid *km_grid_begin(km_buffer *out, km_grid_style style);

/* Also frees the grid. Every row must have been ended. Returns how many cells were guarded. */
size_t km_grid_end(km_grid *grid);

/* A heading or other text, which may be the user's. */
void km_grid_text(km_grid *grid, const char *text);

/* As km_grid_text, but in CSV a number is quoted, to tell a line of such names from a row. */
void km_grid_name(km_grid *grid, const char *name);

/* Any of these three aligns its column to the right. What is not finite is "-", or empty in CSV. */
void km_grid_number(km_grid *grid, double value);
void km_grid_count(km_grid *grid, uint64_t value);
void km_grid_figure(km_grid *grid, const char *figure);

void km_grid_end_row(km_grid *grid);

#endif
