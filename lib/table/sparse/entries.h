/* A matrix whose entries come in any order, as a source of rows. Sorted runs go to a spool. */
#ifndef KM_TABLE_SPARSE_ENTRIES_H
#define KM_TABLE_SPARSE_ENTRIES_H

#include "table/source.h"

typedef struct km_entries km_entries;

km_entries *km_entries_new(uint64_t rows);
void km_entries_free(km_entries *entries);

/* Both count from 0, and are within the matrix. */
void km_entries_add(km_entries *entries, uint64_t row, uint64_t column, double value);

/* For a format's `cut`, once all are added. Nothing is left for its `decode`. */
void km_entries_cut(km_entries *entries, km_chunk *chunk);

#endif
