#include "kernel/sparse_products.h"

#include <math.h>

#include "kernel/simd/vector.h"

/* Of a term's row at a time: as many as leave their sums in registers. */
enum { MOST_VECTORS = VECTOR_BYTES == 64 ? 8 : 4, VECTOR_CENTERS = 2 * LANES32 };

typedef uint32_t u32v __attribute__((vector_size(VECTOR_BYTES)));

static void narrow(const km_sparse *row, uint32_t end, double scale, uint32_t *restrict slots,
                   float *restrict factors)
{
    typedef float f32h __attribute__((vector_size(VECTOR_BYTES / 2)));
    const km_sparse own = *row;
    if (own.count < LANES32 || !(fabs(scale) > 1e-30 && fabs(scale) < 1e30)) {
        km_sparse_kernels_scalar.narrow(row, end, scale, slots, factors);
        return;
    }
    /* The last step overlaps the one before. */
    for (size_t next = 0; next < own.count; next += LANES32) {
        size_t i = next + LANES32 < own.count ? next : own.count - LANES32;
        i32v indexes = i32_load(own.indexes + i), ends = i32_splat((int32_t)end);
        i32_store((int32_t *)slots + i, i32_select(indexes < ends, indexes, ends));
        if (!own.wide)
            f32_store(factors + i, f32_load((const float *)own.values + i) * (float)scale);
        for (size_t half = 0; own.wide && half < 2; half++, i += LANES64) {
            f32h values =
                __builtin_convertvector(f64_load((const double *)own.values + i) * scale, f32h);
            memcpy(factors + i, &values, sizeof values);
        }
    }
}

INLINE void add_pairs(const int16_t *row, f32v factor, f32v *low, f32v *high)
{
    i32v pairs = i32_load(row);
    *low = f32_multiply_add(__builtin_convertvector((i32v)((u32v)pairs << 16) >> 16, f32v), factor,
                            *low);
    *high = f32_multiply_add(__builtin_convertvector(pairs >> 16, f32v), factor, *high);
}

static float multiply_direct(const int16_t *table, const uint32_t *slots, const float *factors,
                             size_t count, float *dots)
{
    enum { VECTORS = KM_SPARSE_GROUP / VECTOR_CENTERS };
    f32v low[VECTORS] = {0}, high[VECTORS] = {0}, units = {0};
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(table + (size_t)slots[i + KM_SPARSE_AHEAD] * KM_SPARSE_GROUP);
        const int16_t *row = table + (size_t)slots[i] * KM_SPARSE_GROUP;
        float unit;
        memcpy(&unit, row + KM_SPARSE_GROUP - 2, sizeof unit);
        f32v factor = (f32v)((u32v)f32_splat(unit) & 0xffff0000U) * factors[i];
        units += f32_abs(factor);
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++)
            add_pairs(row + v * VECTOR_CENTERS, factor, &low[v], &high[v]);
    }
    memcpy(dots, low, sizeof low);
    memcpy(dots + KM_SPARSE_GROUP / 2, high, sizeof high);
    return units[0];
}

INLINE void multiply_part(size_t vectors, size_t first, const int16_t *table, size_t stride,
                          const uint32_t *slots, const float *factors, size_t count, float *dots)
{
    f32v low[MOST_VECTORS] = {0}, high[MOST_VECTORS] = {0};
    for (size_t i = 0; i < count; i++) {
        const int16_t *row = table + slots[i] * stride + first;
        f32v factor = f32_splat(factors[i]);
        const int16_t *later = table + slots[i + KM_SPARSE_AHEAD / 4] * stride + first;
        UNROLLED
        for (size_t v = 0; v < vectors; v++) {
            if (v * VECTOR_CENTERS % KM_SPARSE_GROUP == 0)
                __builtin_prefetch(later + v * VECTOR_CENTERS);
            add_pairs(row + v * VECTOR_CENTERS, factor, &low[v], &high[v]);
        }
    }
    UNROLLED
    for (size_t v = 0; v < vectors; v++) {
        size_t half = first + v * VECTOR_CENTERS, within = half % KM_SPARSE_GROUP;
        f32_store(dots + half - within / 2, low[v]);
        f32_store(dots + half - within / 2 + KM_SPARSE_GROUP / 2, high[v]);
    }
}

static void multiply(const int16_t *table, size_t stride, const uint32_t *slots,
                     const float *factors, size_t count, float *dots)
{
    size_t first = 0;
    UNROLLED
    for (size_t vectors = MOST_VECTORS; vectors > 0; vectors /= 2)
        for (; first + vectors * VECTOR_CENTERS <= stride; first += vectors * VECTOR_CENTERS)
            multiply_part(vectors, first, table, stride, slots, factors, count, dots);
}

static float least(const float *bases, const float *dots, size_t stride)
{
    f32v lowest = f32_splat(INFINITY);
    for (size_t c = 0; c < stride; c += LANES32)
        lowest = f32_min(lowest, f32_load(bases + c) - f32_load(dots + c));
    UNROLLED
    for (int32_t step = LANES32 / 2; step > 0; step /= 2) {
        f32v others;
        UNROLLED
        for (int32_t lane = 0; lane < LANES32; lane++)
            others[lane] = lowest[lane ^ step];
        lowest = f32_min(lowest, others);
    }
    return lowest[0];
}

static size_t within(const float *bases, const float *dots, size_t stride, float limit,
                     uint32_t *found)
{
    size_t count = 0;
    for (size_t c = 0; c < stride; c += KM_SPARSE_GROUP) {
        uint32_t bits = 0;
        UNROLLED
        for (size_t at = 0; at < KM_SPARSE_GROUP; at += LANES32)
            bits |= i32_bits(f32_load(bases + c + at) - f32_load(dots + c + at) <= f32_splat(limit))
                    << at;
        for (; bits; bits &= bits - 1)
            found[count++] = (uint32_t)c + (uint32_t)__builtin_ctz(bits);
    }
    return count;
}

INLINE void multiply_floats_part(size_t vectors, const float *table, size_t stride,
                                 const uint32_t *slots, const float *factors, size_t count,
                                 float *dots)
{
    f32v sums[2 * MOST_VECTORS] = {0};
    for (size_t i = 0; i < count; i++) {
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            sums[v] += f32_splat(factors[i]) * f32_load(table + slots[i] * stride + v * LANES32);
    }
    UNROLLED
    for (size_t v = 0; v < vectors; v++)
        f32_store(dots + v * LANES32, sums[v]);
}

static void multiply_floats(const float *table, size_t stride, const uint32_t *slots,
                            const float *factors, size_t count, float *dots)
{
    size_t first = 0;
    UNROLLED
    for (size_t vectors = (size_t)2 * MOST_VECTORS; vectors > 1; vectors /= 2)
        for (; first + vectors * LANES32 <= stride; first += vectors * LANES32)
            multiply_floats_part(vectors, table + first, stride, slots, factors, count,
                                 dots + first);
}

const km_sparse_kernels KM_ISA_SYMBOL(km_sparse_kernels) = {narrow, multiply, multiply_direct,
                                                            least,  within,   multiply_floats};
