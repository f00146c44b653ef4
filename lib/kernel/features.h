/* The inner loops of preparing columns. They round alike on every machine. */
#ifndef KM_KERNEL_FEATURES_H
#define KM_KERNEL_FEATURES_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernel/isa.h"

/* sign(x)·ln(1 + |x|) */
double km_signed_log(double value);

/* In place. */
void km_signed_logs(double *values, size_t count);

/* In place, each between its own bounds. NaN stays. */
void km_clamp(double *values, size_t count, const double *lows, const double *highs);

/* The same for both zeros, and for all NaNs. */
static inline uint64_t km_level_bits(double value)
{
    uint64_t bits;
    value = isnan(value) ? NAN : value + 0.0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

enum { KM_EXPANSION_MARGIN = 8 };

/* Column j becomes 0 or 1 for each of its `levels[j]`, or stays itself if it has none. */
typedef struct {
    size_t width;
    const size_t *levels;
    const uint64_t *keys; /* per feature, the km_level_bits of its level; then the margin */
} km_expansion;

/* `features` needs the margin after its last row. */
void km_expand_levels(km_expansion how, const double *rows, size_t count, double *features);

/* What each instruction set provides. */
typedef struct {
    void (*logs)(double *values, size_t count);
    void (*clamp)(double *values, size_t count, const double *lows, const double *highs);
    void (*expand)(km_expansion how, const double *rows, size_t count, double *features);
} km_feature_kernels;

KM_ISA_DECLARE(km_feature_kernels, km_feature_kernels);

#endif
