/* Distances among sparse vectors in memory, through an index from each term to those that have it.
 */
#ifndef KM_KERNEL_SPARSE_PAIRS_H
#define KM_KERNEL_SPARSE_PAIRS_H

#include "kernel/sparse.h"

typedef struct {
    const km_sparse *vectors;
    size_t count, end;
    double *squares;   /* of each vector */
    uint32_t *starts;  /* of each term's postings, and then their end */
    uint32_t *holders; /* per posting */
    double *values;
} km_sparse_pairs;

/* The vectors are in float64, and must outlive the result. */
km_sparse_pairs km_sparse_pairs_make(const km_sparse *vectors, size_t count);
void km_sparse_pairs_release(km_sparse_pairs *pairs);

/* The squared distance of every vector from one of them, to about nine digits. */
void km_sparse_pairs_from(const km_sparse_pairs *pairs, size_t from, double *distances);

#endif
