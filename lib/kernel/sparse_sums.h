/*
 * Sums of sparse rows by cluster, with no rounding at all: neither the order of rows nor their
 * grouping changes a bit, and a row can be taken out again.
 */
#ifndef KM_KERNEL_SPARSE_SUMS_H
#define KM_KERNEL_SPARSE_SUMS_H

#include "base/threads.h"
#include "kernel/sparse.h"

typedef struct km_sparse_sums km_sparse_sums;

km_sparse_sums *km_sparse_sums_new(size_t clusters, size_t workers);

/* Counted references, for one thread. */
km_sparse_sums *km_sparse_sums_hold(km_sparse_sums *sums);
void km_sparse_sums_drop(km_sparse_sums *sums);

/*
 * Takes a row out of a cluster, or of none for SIZE_MAX, and adds it to one. It is quicker if the
 * row's values are `lasting` until the sums are settled. Workers may call it at once.
 */
void km_sparse_sums_move(km_sparse_sums *sums, size_t worker, size_t from, size_t to, bool lasting,
                         const km_rows *rows, size_t row);

/* Adds rows that are known by their mean, their weight and their squares about it. They count as
 * none. */
void km_sparse_sums_add_group(km_sparse_sums *sums, size_t cluster, const km_sparse *mean,
                              double weight, double squares);

/* Must come between additions and all that follows here. */
void km_sparse_sums_settle(km_sparse_sums *sums, km_pool *pool);

void km_sparse_sums_merge(km_sparse_sums *into, const km_sparse_sums *from);

/* Equal sums make equal bytes. Returns `sums` when writing; else new ones, or NULL. */
km_sparse_sums *km_sparse_sums_wire(km_wire *wire, km_sparse_sums *sums, size_t clusters);

typedef struct {
    double rows, weight;
    double squares; /* of the rows' lengths, weighted */
} km_sparse_totals;

km_sparse_totals km_sparse_sums_totals(const km_sparse_sums *sums, size_t cluster);

/* A vector of its own. */
km_sparse km_sparse_sums_mean(const km_sparse_sums *sums, size_t cluster);

/* The weighted squared distances of a cluster's rows from a point. Slow, as no digit cancels. */
double km_sparse_sums_error(const km_sparse_sums *sums, size_t cluster, const km_sparse *point);

#endif
