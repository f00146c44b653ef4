/*
 * Sums about a cluster's center c. With t = x - c and weight w, a cluster has two halves of
 * km_sums_half(dim) doubles:
 *
 *     Σ w·t for each feature,      Σ w,            padding
 *     Σ (w·t)·t for each feature,  count of rows,  padding
 *
 * Padding is zero. Clusters follow each other.
 */
#ifndef KM_KERNEL_SUMS_H
#define KM_KERNEL_SUMS_H

#include "kernel/distance.h"

static inline size_t km_sums_half(size_t dim)
{
    return (dim + 8) / 8 * 8;
}

static inline size_t km_sums_stride(size_t dim)
{
    return 2 * km_sums_half(dim);
}

/* One cluster's sums, for reading. */
typedef struct {
    double weight, rows;
    const double *offsets, *squares;
} km_cluster_sums;

static inline km_cluster_sums km_sums_of(const double *sums, size_t dim, size_t cluster)
{
    const double *offsets = sums + cluster * km_sums_stride(dim);
    const double *squares = offsets + km_sums_half(dim);
    return (km_cluster_sums){offsets[dim], squares[dim], offsets, squares};
}

/*
 * Adds `count` rows, one after another, each to the sums of cluster labels[row]. The rows are
 * order[0], order[1] and so on, or the first `count` if `order` is NULL.
 */
void km_sums_add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
                      const uint32_t *order, size_t count, double *sums);

/* Adds `count` doubles of `part` to `total`, and zeroes `part`. */
void km_sums_fold(double *total, double *part, size_t count);

/* What each instruction set provides. */
typedef struct {
    void (*add_rows)(const km_space *space, const km_rows *rows, const uint32_t *labels,
                     const uint32_t *order, size_t count, double *sums);
    void (*fold)(double *total, double *part, size_t count);
} km_sum_kernels;

KM_ISA_DECLARE(km_sum_kernels, km_sum_kernels);

#endif
