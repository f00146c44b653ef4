/* Every cluster's exact sums, which many workers add to at once. */
#ifndef KM_KERNEL_SHARED_SUMS_H
#define KM_KERNEL_SHARED_SUMS_H

#include "kernel/exact_sums.h"

typedef struct km_shared_sums km_shared_sums;

/* `origins` are borrowed: km_sums_half(dim) to a cluster. Rows can leave `counted` sums. */
km_shared_sums *km_shared_sums_new(size_t count, size_t dim, const double *origins, bool counted,
                                   size_t workers);
void km_shared_sums_free(km_shared_sums *sums);

/* Rows to add or take out. */
typedef struct {
    size_t count;
    const uint32_t *rows; /* NULL for the first `count` */
    const uint32_t *keys; /* then the clusters; else twice those, plus 1 for a row that leaves */
    uint32_t *sorted;     /* room for `count` */
} km_changes;

void km_shared_sums_add(km_shared_sums *sums, size_t worker, const km_rows *rows,
                        km_changes changes);

/*
 * While no rows are added: brings a cluster's sums together, and says whether any row has left
 * since the last time. Returns where they are kept, which holds NULL if it never had a row.
 */
km_exact_sums **km_shared_sums_collect(km_shared_sums *sums, size_t cluster, bool *left);

#endif
