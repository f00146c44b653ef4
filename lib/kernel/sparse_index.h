/* The centers by term, as sparse_index.c lays them out for sparse_search.c. */
#ifndef KM_KERNEL_SPARSE_INDEX_H
#define KM_KERNEL_SPARSE_INDEX_H

#include "base/sort.h"
#include "kernel/sparse_products.h"
#include "kernel/sparse_search.h"

enum {
    FULL_SCALE = 32767,
    LISTED_SHARE = 16, /* a term that at most this share of the centers have gets a list */
    LEAST_RANGE = 2048,
    MOST_RANGES = 256,
    FEW_TERMS = 1 << 18,
    BATCH_ROWS = 16,
};

#define LISTED 0x80000000U

/* Slot 0 of the table is zeros. A list starts with its length, and then has a posting per center.
 */
typedef struct {
    uint32_t place; /* a slot, or LISTED and the start of a list */
    float unit;
} term;

typedef struct {
    uint32_t center;
    float value;
} posting;

/* Terms that one task indexes. */
typedef struct {
    size_t slots, postings; /* how many it needs; then its first of each */
} range;

typedef struct {
    _Alignas(KM_CACHE_LINE) km_buffer terms; /* for the arrays of a batch */
    float *dots;
    uint32_t *found;
    km_keyed *order;
} workspace;

struct km_sparse_search {
    const km_sparse_kernels *kernels;
    const km_sparse *centers;
    const double *prices;
    size_t count, stride, end, range_size, range_count, workers;
    bool direct;      /* each index is its own slot, whose row holds its unit: one fetch a value */
    uint32_t *bounds; /* for each center, where each range starts in it */
    km_long_sum *squares;
    double shrink; /* a factor that brings every center within length 1, for float32's sake */
    float *lower, *upper; /* bounds on each center's square plus its price, so shrunk */
    workspace *workspaces;
    range ranges[MOST_RANGES];
    km_buffer terms, table, postings;
};

#endif
