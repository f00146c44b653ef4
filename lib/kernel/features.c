#include "kernel/features.h"

typedef double km_real;
typedef uint64_t km_real_bits;
#include "kernel/elementary.h"

double km_signed_log(double value)
{
    /* The quotient makes up for the rounding of 1 + |x|. */
    double sum = 1 + fabs(value);
    return sum > 1 ? km_log_normal(sum) * (value / (sum - 1)) : value;
}

static void logs(double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = km_signed_log(values[i]);
}

static void clamp(double *values, size_t count, const double *lows, const double *highs)
{
    for (size_t i = 0; i < count; i++) {
        double raised = values[i] < lows[i] ? lows[i] : values[i];
        values[i] = raised > highs[i] ? highs[i] : raised;
    }
}

static void expand(km_expansion how, const double *rows, size_t count, double *features)
{
    for (size_t i = 0; i < count; i++, rows += how.width)
        for (size_t j = 0, at = 0; j < how.width; j++) {
            for (size_t l = 0; l < how.levels[j]; l++)
                *features++ = km_level_bits(rows[j]) == how.keys[at++];
            if (how.levels[j] == 0) {
                *features++ = rows[j];
                at++;
            }
        }
}

const km_feature_kernels km_feature_kernels_scalar = {logs, clamp, expand};

void km_signed_logs(double *values, size_t count)
{
    KM_ISA_PICK(km_feature_kernels)->logs(values, count);
}

void km_clamp(double *values, size_t count, const double *lows, const double *highs)
{
    KM_ISA_PICK(km_feature_kernels)->clamp(values, count, lows, highs);
}

void km_expand_levels(km_expansion how, const double *rows, size_t count, double *features)
{
    KM_ISA_PICK(km_feature_kernels)->expand(how, rows, count, features);
}
