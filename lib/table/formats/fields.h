/* Taking the planned columns from formats that store each field apart. */
#ifndef KM_TABLE_FORMATS_FIELDS_H
#define KM_TABLE_FORMATS_FIELDS_H

#include "table/source.h"

/* Neighboring columns, from `first` on, and their values. */
typedef struct {
    size_t first;
    km_rows rows;
} km_column_run;

/* `runs` are in order, and one has the column. */
double km_runs_value(const km_column_run *runs, size_t count, size_t row, size_t column);

/*
 * Gives the batch the plan's features and weights for the first `rows` rows. Returns the run whose
 * values it borrows, if it is all the features; else NULL. A run may lie in the batch's buffers.
 */
const km_column_run *km_runs_take(const km_column_run *runs, size_t count, size_t rows,
                                  const km_plan *plan, km_batch *batch);

enum { KM_NEED_NUMBERS = 1, KM_NEED_TEXT = 2 };

/* What is needed of each field, once the scan has begun. The caller frees it. */
uint8_t *km_fields_needs(const km_source *source);

/* A field's cells. Either form can stand in for the other; a missing number is NaN. */
typedef struct {
    km_rows numbers;      /* `values` is NULL if there are none */
    const km_text *texts; /* or NULL. A missing one has no `bytes` */
} km_field_cells;

/*
 * Decodes `rows` more rows of the chunk. Where they are its only ones and `may_borrow`, the batch
 * may point into a field, which is then returned; else SIZE_MAX.
 */
size_t km_fields_take(const km_source *source, const uint8_t *needs, km_field_cells *fields,
                      size_t rows, bool may_borrow, km_chunk *chunk);

#endif
