/*
 * A sparse vector of sums with no rounding at all. Terms whose exponents lie in one band of 40 are
 * added as 128-bit integers, and each band that is met has entries of its own. One that has a third
 * of the indexes is made full: it takes them all, and so needs no search. Good for 2^34 terms in a
 * sum.
 */
#ifndef KM_KERNEL_EXACT_VECTOR_H
#define KM_KERNEL_EXACT_VECTOR_H

#include "kernel/sparse.h"

typedef struct __attribute__((packed)) {
    uint32_t index;
    double value;
} km_term;

/* A zeroed one is all zeros. */
typedef struct {
    _Atomic size_t entries; /* of the bands that are not full: what any addition costs */
    size_t band_count;
    struct km_band *bands; /* by rising level */
} km_exact_vector;

void km_exact_vector_release(km_exact_vector *self);

/* Adds a list of km_term, and empties it. */
void km_exact_vector_add(km_exact_vector *self, km_buffer *list);

/*
 * Adds the first values of a row, times `scale`, as far as they belong in one full band. Returns
 * how many. Fetches the sums of the `next` row meanwhile.
 */
size_t km_exact_vector_add_row(km_exact_vector *self, km_sparse row, double scale,
                               const km_sparse *next);

void km_exact_vector_merge(km_exact_vector *into, const km_exact_vector *from);

/* Full bands keep theirs, unless `all`. */
void km_exact_vector_drop_zeros(km_exact_vector *self, bool all);

/* Equal sums make equal bytes. No index may be above `highest`. */
void km_exact_vector_wire(km_wire *wire, km_exact_vector *self, size_t highest);

/* The sums over a weight, as a vector of its own; all zeros unless that is above 0. */
km_sparse km_exact_vector_over(const km_exact_vector *self, double weight);

/* Adds a × b × one of the sums to a binned sum of KM_WIDE_BINS. */
void km_exact_vector_add_product(int64_t *sum, double a, double b, const km_exact_vector *self,
                                 uint32_t index);

#endif
