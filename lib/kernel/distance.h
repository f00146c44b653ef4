/* The float64 distance that defines every result. */
#ifndef KM_KERNEL_DISTANCE_H
#define KM_KERNEL_DISTANCE_H

#include "kernel/rows.h"

/*
 * Centers, and how to measure from them: the distance from x to center c is the sum over features
 * j of (x[j] - centers[c × dim + j])² × precisions[c × precision_stride + j].
 */
typedef struct {
    size_t count, dim;
    const double *centers;
    const double *precisions; /* finite and not negative; NULL means all 1 */
    size_t precision_stride;  /* 0 if the centers share one set, else dim */
} km_space;

static inline double km_space_precision(const km_space *space, size_t center, size_t feature)
{
    return space->precisions ? space->precisions[center * space->precision_stride + feature] : 1;
}

/* The definition, in plain C. */
double km_distance(const km_space *space, size_t center, const double *row);

/* distances[i] is km_distance from row i to center labels[i]. */
void km_distances_own(const km_space *space, const km_rows *rows, const uint32_t *labels,
                      double *distances);

/* distances[i] is km_distance from row which[i], or row i if `which` is NULL, to centers[i]. */
void km_distances_pairs(const km_space *space, const km_rows *rows, const uint32_t *which,
                        const uint32_t *centers, size_t count, double *distances);

/* distances[c × rows->count + i] is km_distance from row i to center c. */
void km_distances_all(const km_space *space, const km_rows *rows, double *distances);

/* What each instruction set provides. */
typedef struct {
    void (*pairs)(const km_space *space, const km_rows *rows, const uint32_t *which,
                  const uint32_t *centers, size_t count, double *distances);
    void (*all)(const km_space *space, const km_rows *rows, double *distances);
} km_distance_kernels;

KM_ISA_DECLARE(km_distance_kernels, km_distance_kernels);

#endif
