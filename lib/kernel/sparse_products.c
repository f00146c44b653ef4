#include "kernel/sparse_products.h"

#include <math.h>

#include "base/memory.h"

static void narrow(const km_sparse *row, uint32_t end, double scale, uint32_t *slots,
                   float *factors)
{
    for (size_t i = 0; i < row->count; i++) {
        slots[i] = KM_MIN(row->indexes[i], end);
        factors[i] = (float)(km_sparse_value(row, i) * scale);
    }
}

static void multiply(const int16_t *table, size_t stride, const uint32_t *slots,
                     const float *factors, size_t count, float *dots)
{
    memset(dots, 0, stride * sizeof *dots);
    for (size_t i = 0; i < count; i++)
        for (size_t c = 0; c < stride; c++)
            dots[c] += factors[i] * (float)table[slots[i] * stride + km_sparse_half(c)];
}

static float multiply_direct(const int16_t *table, const uint32_t *slots, const float *factors,
                             size_t count, float *dots)
{
    float units = 0;
    memset(dots, 0, KM_SPARSE_GROUP * sizeof *dots);
    for (size_t i = 0; i < count; i++) {
        const int16_t *row = table + (size_t)slots[i] * KM_SPARSE_GROUP;
        float factor;
        memcpy(&factor, &(uint32_t){(uint32_t)row[KM_SPARSE_GROUP - 1] << 16}, sizeof factor);
        units += fabsf(factor *= factors[i]);
        for (size_t c = 0; c < KM_SPARSE_GROUP; c++)
            dots[c] += factor * (float)row[km_sparse_half(c)];
    }
    return units;
}

static float least(const float *bases, const float *dots, size_t stride)
{
    float lowest = INFINITY;
    for (size_t c = 0; c < stride; c++)
        lowest = KM_MIN(lowest, bases[c] - dots[c]);
    return lowest;
}

static size_t within(const float *bases, const float *dots, size_t stride, float limit,
                     uint32_t *found)
{
    size_t count = 0;
    for (uint32_t c = 0; c < stride; c++)
        if (bases[c] - dots[c] <= limit)
            found[count++] = c;
    return count;
}

static void multiply_floats(const float *table, size_t stride, const uint32_t *slots,
                            const float *factors, size_t count, float *dots)
{
    memset(dots, 0, stride * sizeof *dots);
    for (size_t i = 0; i < count; i++)
        for (size_t c = 0; c < stride; c++)
            dots[c] += factors[i] * table[slots[i] * stride + c];
}

const km_sparse_kernels km_sparse_kernels_scalar = {narrow, multiply, multiply_direct,
                                                    least,  within,   multiply_floats};
