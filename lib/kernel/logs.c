#include "kernel/logs.h"

#include <math.h>
#include <stdint.h>

typedef double km_real;
typedef uint64_t km_real_bits;
#include "kernel/elementary.h"

double km_signed_log(double value)
{
    /* The quotient makes up for the rounding of 1 + |x|. */
    double sum = 1 + fabs(value);
    return sum > 1 ? km_log_normal(sum) * (value / (sum - 1)) : value;
}

static void take(double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = km_signed_log(values[i]);
}

const km_log_kernels km_log_kernels_scalar = {take};

void km_signed_logs(double *values, size_t count)
{
    KM_ISA_PICK(km_log_kernels)->take(values, count);
}
