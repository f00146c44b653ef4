#include "kernel/logs.h"

#include "kernel/simd/vector.h"

typedef f64v km_real;
typedef u64v km_real_bits;
#include "kernel/elementary.h"

static void take(double *values, size_t count)
{
    size_t i = 0;
    for (; i + LANES64 <= count; i += LANES64) {
        f64v value = f64_load(values + i), sum = 1 + (f64v)((u64v)value << 1 >> 1);
        f64_store(values + i,
                  f64_select((u64v)(sum > 1), km_log_normal(sum) * (value / (sum - 1)), value));
    }
    km_log_kernels_scalar.take(values + i, count - i);
}

const km_log_kernels KM_ISA_SYMBOL(km_log_kernels) = {take};
