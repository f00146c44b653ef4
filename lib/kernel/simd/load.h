/* Stored values of any type, as vectors. */
#ifndef KM_KERNEL_SIMD_LOAD_H
#define KM_KERNEL_SIMD_LOAD_H

#include "kernel/rows.h"
#include "kernel/simd/vector.h"

/* Calls a template with the storage type, as a constant, for its first argument. */
#define WITH_TYPE(type, function, ...)                  \
    ((type) == KM_F32   ? function(KM_F32, __VA_ARGS__) \
     : (type) == KM_F64 ? function(KM_F64, __VA_ARGS__) \
                        : function(KM_U8, __VA_ARGS__))

/* An array of rows. Loads may stray beyond a row, but not beyond `end`. */
typedef struct {
    const char *start, *end;
    size_t row_bytes;
} row_array;

INLINE row_array array_of(km_type type, const void *values, size_t count, size_t dim)
{
    size_t row_bytes = dim * km_type_size(type);
    return (row_array){values, (const char *)values + count * row_bytes, row_bytes};
}

INLINE const char *row_at(row_array array, size_t row)
{
    return array.start + row * array.row_bytes;
}

INLINE simde__m128i load_low_bytes(const char *from, size_t size)
{
    uint64_t low = 0;
    memcpy(&low, from, size);
    return simde_mm_cvtsi64_si128((int64_t)low);
}

/* Values j, j + 1 and so on of a row. */
INLINE f64v f64_load_values(km_type type, const char *row, size_t j)
{
    const char *from = row + j * km_type_size(type);
    if (type == KM_F64)
        return f64_load(from);
#if VECTOR_BYTES == 64
    if (type == KM_F32)
        return _mm512_cvtps_pd(_mm256_loadu_ps((const float *)from));
    return _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(load_low_bytes(from, LANES64)));
#else
    if (type == KM_F32)
        return SIMDE(cvtps_pd)(simde_mm_castsi128_ps(
            LANES64 == 4 ? simde_mm_loadu_si128((const void *)from) : load_low_bytes(from, 8)));
    return SIMDE(cvtepi32_pd)(simde_mm_cvtepu8_epi32(load_low_bytes(from, LANES64)));
#endif
}

/* The same for the first `count` lanes, from none to all. The rest are zero. */
INLINE f64v f64_load_some(km_type type, const char *row, size_t j, size_t count, const char *end)
{
    const char *from = row + j * km_type_size(type);
#if VECTOR_BYTES == 64
    (void)end;
    __mmask8 mask = (__mmask8)((1U << count) - 1);
    if (type == KM_F64)
        return _mm512_maskz_loadu_pd(mask, from);
    if (type == KM_F32)
        return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(mask, from));
    return _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(_mm_maskz_loadu_epi8(mask, from)));
#else
    if (__builtin_expect((size_t)(end - from) >= LANES64 * km_type_size(type), 1))
        return (f64v)((u64v)f64_load_values(type, from, 0) & u64_first_lanes(count));
    char copy[VECTOR_BYTES] = {0};
    for (size_t i = 0; i < count * km_type_size(type) && i < sizeof copy; i++)
        copy[i] = ((const volatile char *)from)[i]; /* a call to memcpy would spill registers */
    return f64_load_values(type, copy, 0);
#endif
}

/* Stores the first `count` lanes, or all if there are no more. */
INLINE void f64_store_some(double *to, f64v vector, size_t count)
{
    if (count >= LANES64)
        f64_store(to, vector);
    else
        for (size_t i = 0; i < count; i++)
            to[i] = vector[i];
}

/* KM_PARTS running sums, in as many vectors as that takes. */
enum { PART_VECTORS = KM_PARTS / LANES64 };

/* The first levels of KM_ADD_PARTS; f64_reduce_each does the others. */
INLINE f64v merge_parts(f64v parts[PART_VECTORS])
{
    UNROLLED
    for (int half = PART_VECTORS / 2; half > 0; half /= 2) {
        UNROLLED
        for (int i = 0; i < half; i++)
            parts[i] += parts[i + half];
    }
    return parts[0];
}

/* How many of the features from j on fit in one vector. */
INLINE size_t lanes_left(size_t j, size_t dim)
{
    return dim - j < LANES64 ? dim - j : LANES64;
}

#endif
