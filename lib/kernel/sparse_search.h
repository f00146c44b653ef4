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

#endif
