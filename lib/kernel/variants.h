/* The functions that exist once per instruction set, and what the variants have in common. */
#ifndef KM_KERNEL_VARIANTS_H
#define KM_KERNEL_VARIANTS_H

#include <math.h>

#include "base/hash.h"
#include "kernel/isa.h"
#include "kernel/sums.h"

typedef struct {
    bool (*in_range)(const km_rows *rows);
    /* As in_range, and gives each row's sum of hash terms. */
    bool (*hash_terms)(const km_rows *rows, uint64_t *sums);
    /* 1 / sqrt(sum of squares), heedless of underflow. */
    void (*inverse_lengths)(const km_rows *rows, double *inverses);
} km_row_kernels;

typedef struct {
    void (*pairs)(const km_space *space, const km_rows *rows, const uint32_t *which,
                  const uint32_t *centers, size_t count, double *distances);
    void (*all)(const km_space *space, const km_rows *rows, double *distances);
} km_distance_kernels;

/* With up to this many doubles in their first halves, all clusters' sums stay in a near cache. */
enum { KM_SUMS_FEW = 2048 };

static inline bool km_sums_are_few(size_t clusters, size_t dim)
{
    return clusters * km_sums_half(dim) <= KM_SUMS_FEW;
}

typedef struct {
    void (*add_rows)(const km_space *space, const km_rows *rows, const uint32_t *labels,
                     const uint32_t *order, size_t count, double *sums);
    void (*fold)(double *total, double *part, size_t count);
} km_sum_kernels;

KM_ISA_DECLARE(km_row_kernels, km_row_kernels);
KM_ISA_DECLARE(km_distance_kernels, km_distance_kernels);
KM_ISA_DECLARE(km_sum_kernels, km_sum_kernels);

/*
 * A value's hash term comes from its float64 bits, keyed by its feature: the product of their two
 * halves, plus themselves in case a half is zero. Short values such as small integers differ in
 * their top bits only, so those are first folded into the low half.
 */
enum { KM_HASH_FOLD = 43 };

static inline uint64_t km_hash_key(size_t feature)
{
    return km_mix(feature + 1);
}

#endif
