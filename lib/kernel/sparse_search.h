/*
 * The nearest sparse centers of sparse rows. The centers are indexed by term: one that many of them
 * have gets a row of 16-bit integers, and any other a list. Their products with a row rule out most
 * centers, under a bound on the error, and km_sparse_distance decides among the rest.
 */
#ifndef KM_KERNEL_SPARSE_SEARCH_H
#define KM_KERNEL_SPARSE_SEARCH_H

#include "base/threads.h"
#include "kernel/sparse.h"

typedef struct km_sparse_search km_sparse_search;

/*
 * Takes over `previous`, which may be NULL, for its memory. The centers are in float64. They and
 * the `prices`, which are NULL or add to each center's distance, must outlive the search.
 */
km_sparse_search *km_sparse_search_new(km_sparse_search *previous, const km_sparse *centers,
                                       size_t count, const double *prices, km_pool *pool);
void km_sparse_search_free(km_sparse_search *search);

/* Each row's `depth` nearest centers, ties to the first. `distances`, if not NULL, have no prices.
 */
void km_sparse_search_find(const km_sparse_search *search, size_t worker, const km_rows *rows,
                           size_t depth, uint32_t *ranked, double *distances);

double km_sparse_search_distance(const km_sparse_search *search, const km_rows *rows, size_t row,
                                 size_t center);

/* In a term's row, word i of each group holds center i in its low half and i + 16 in its high. */
enum { KM_SPARSE_GROUP = 32 };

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
