/* Sparse rows end to end: each one's count of values, all their indexes, then all their values. */
#ifndef KM_TABLE_SPARSE_PACKED_H
#define KM_TABLE_SPARSE_PACKED_H

#include "kernel/sparse.h"

typedef struct {
    size_t rows, size; /* the second counts values */
    const uint32_t *counts, *indexes;
    const void *values;
    bool wide;
} km_packed_rows;

/* Makes `store` a km_sparse per row, and returns them. */
km_sparse *km_packed_list(const km_packed_rows *packed, km_buffer *store);

/*
 * Appends to `parts` the km_text of each piece of the rows' stored form, which is padded to 8 bytes
 * before the values and after them. The rows are of one type. One piece lies in `counts`.
 */
void km_packed_parts(const km_rows *rows, km_buffer *counts, km_buffer *parts);

/* Consumes that form, which must be aligned. Returns false if it is cut short. */
bool km_packed_read(km_text *bytes, size_t rows, bool wide, km_packed_rows *packed);

#endif
