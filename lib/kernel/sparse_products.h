/* The products of a sparse row with all centers at once, from a table with a row for each term. */
#ifndef KM_KERNEL_SPARSE_PRODUCTS_H
#define KM_KERNEL_SPARSE_PRODUCTS_H

#include "kernel/sparse.h"

/* In a term's row, word i of each group holds center i in its low half and i + 16 in its high. */
enum { KM_SPARSE_GROUP = 32 };

static inline size_t km_sparse_half(size_t center)
{
    return center / KM_SPARSE_GROUP * KM_SPARSE_GROUP + center % 16 * 2 + center / 16 % 2;
}

/* So many slots past the end of a row's are read, to fetch their rows of the table. */
enum { KM_SPARSE_AHEAD = 64 };

/* What each instruction set provides. `stride` is a multiple of the group. */
typedef struct {
    /* A row's indexes, but at most `end`, and its values times `scale`. */
    void (*narrow)(const km_sparse *row, uint32_t end, double scale, uint32_t *slots,
                   float *factors);
    /* dots[c] is the sum over i of factors[i] × table[slots[i] × stride + c]. */
    void (*multiply)(const int16_t *table, size_t stride, const uint32_t *slots,
                     const float *factors, size_t count, float *dots);
    /*
     * The same for one group, in place of whose last center a row has the upper half of a float
     * that multiplies its factor. Returns the sum of the magnitudes of those products.
     */
    float (*multiply_direct)(const int16_t *table, const uint32_t *slots, const float *factors,
                             size_t count, float *dots);
    /* The least bases[c] - dots[c]; and those c where it is at most `limit`, with their number. */
    float (*least)(const float *bases, const float *dots, size_t stride);
    size_t (*within)(const float *bases, const float *dots, size_t stride, float limit,
                     uint32_t *found);
    /* The same product with a table of floats, rounded alike by every set: for seeding. */
    void (*multiply_floats)(const float *table, size_t stride, const uint32_t *slots,
                            const float *factors, size_t count, float *dots);
} km_sparse_kernels;

KM_ISA_DECLARE(km_sparse_kernels, km_sparse_kernels);

#endif
