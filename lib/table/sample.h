/*
 * The distinct rows with the lowest keys, each with its number of copies. A key depends on the row
 * alone, so the outcome does not depend on the order of offers or of merges.
 */
#ifndef KM_TABLE_SAMPLE_H
#define KM_TABLE_SAMPLE_H

#include "base/wire.h"

typedef struct {
    double key;
    uint64_t hash; /* of the values and the weight, as km_rows_inspect gives it */
    double weight; /* of one copy */
    uint64_t copies;
} km_sample_entry;

typedef struct km_sample km_sample;

km_sample *km_sample_new(size_t dim, size_t capacity);
void km_sample_free(km_sample *sample);

size_t km_sample_size(const km_sample *sample);
size_t km_sample_capacity(const km_sample *sample);

/* No row with a higher key can enter. */
double km_sample_threshold(const km_sample *sample);

void km_sample_offer(km_sample *sample, km_sample_entry entry, const double *values);
void km_sample_merge(km_sample *into, const km_sample *from);

/* Puts the rows in rising order of key, until the next offer. */
void km_sample_sort(km_sample *sample);
const km_sample_entry *km_sample_entry_at(const km_sample *sample, size_t rank);
const double *km_sample_row_at(const km_sample *sample, size_t rank);

/* Returns `sample` when writing; else a new one, to be freed even if the wire went bad. */
km_sample *km_sample_wire(km_wire *wire, km_sample *sample, size_t dim);

#endif
