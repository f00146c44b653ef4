/*
 * As table/sample.h, for sparse rows: the distinct ones with the lowest keys, as far as a number of
 * rows and a number of values allow. The outcome does not depend on the order of offers or merges.
 */
#ifndef KM_TABLE_SPARSE_SAMPLE_H
#define KM_TABLE_SPARSE_SAMPLE_H

#include "kernel/sparse.h"
#include "table/sample.h"

typedef struct {
    km_sample_entry entry;
    km_sparse row; /* scaled */
} km_sampled_row;

typedef struct km_sparse_sample km_sparse_sample;

/* `fewest` rows are kept however many values they have. With 0, all rows are kept or none. */
km_sparse_sample *km_sparse_sample_new(size_t fewest, size_t most, size_t most_values);
void km_sparse_sample_free(km_sparse_sample *sample);

/* No row with a higher key can enter. Any threads may call these two at once. */
double km_sparse_sample_threshold(const km_sparse_sample *sample);
void km_sparse_sample_offer(km_sparse_sample *sample, double key, uint64_t hash,
                            const km_rows *rows, size_t row);

/* The hash for that: of the row's values, with indexes from `base`, and its weight. */
uint64_t km_sparse_sample_hash(const km_rows *rows, size_t row, size_t base);

/* Empties `from`. */
void km_sparse_sample_merge(km_sparse_sample *into, km_sparse_sample *from);

/* By rising key. After this, the threshold is infinite only if no row was left out. */
const km_sampled_row *km_sparse_sample_rows(km_sparse_sample *sample, size_t *count);

/* Returns `sample` when writing; else a new one, to be freed even if the wire went bad. */
km_sparse_sample *km_sparse_sample_wire(km_wire *wire, km_sparse_sample *sample);

#endif
