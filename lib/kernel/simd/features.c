#include "kernel/features.h"

#include "kernel/simd/vector.h"

typedef f64v km_real;
typedef u64v km_real_bits;
#include "kernel/elementary.h"

static void logs(double *values, size_t count)
{
    size_t i = 0;
    for (; i + LANES64 <= count; i += LANES64) {
        f64v value = f64_load(values + i), sum = 1 + (f64v)((u64v)value << 1 >> 1);
        f64_store(values + i,
                  f64_select((u64v)(sum > 1), km_log_normal(sum) * (value / (sum - 1)), value));
    }
    km_feature_kernels_scalar.logs(values + i, count - i);
}

/* A vector may run past its column's levels. What follows is stored later, over that. */
static void expand(km_expansion how, const double *rows, size_t count, double *features)
{
    for (size_t i = 0; i < count; i++, rows += how.width) {
        size_t at = 0;
        for (size_t j = 0; j < how.width; j++) {
            size_t end = at + how.levels[j];
            if (at == end) {
                features[at++] = rows[j];
                continue;
            }
            u64v bits = u64_splat(km_level_bits(rows[j]));
            for (; at < end; at += LANES64)
                f64_store(features + at, f64_select((u64v)(u64_load(how.keys + at) == bits),
                                                    f64_splat(1), f64_splat(0)));
            at = end;
        }
        features += at;
    }
}

const km_feature_kernels KM_ISA_SYMBOL(km_feature_kernels) = {logs, expand};
