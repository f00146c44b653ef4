/* What the mixture asks of vectors beyond arithmetic. */
#ifndef KM_KERNEL_SIMD_MIXTURE_LANES_H
#define KM_KERNEL_SIMD_MIXTURE_LANES_H

#include "kernel/simd/vector.h"

/* Bit i says whether a[i] > b[i]. */
INLINE uint64_t f64_bits_above(f64v a, f64v b)
{
#if VECTOR_BYTES == 64
    return _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ);
#else
    return (uint64_t)SIMDE(movemask_pd)((f64v)(a > b));
#endif
}

/* `values` in the lanes where a > b, and elsewhere 0. */
INLINE f64v f64_where_above(f64v a, f64v b, f64v values)
{
#if VECTOR_BYTES == 64
    return _mm512_maskz_mov_pd((__mmask8)f64_bits_above(a, b), values);
#else
    return (f64v)((u64v)(a > b) & (u64v)values);
#endif
}

/* The lesser of the two; and `most` for a NaN, as an overflow may leave. */
INLINE f64v f64_at_most(f64v values, f64v most)
{
#if defined(__x86_64__)
    return f64_min(values, most);
#else
    return f64_select((u64v)(values < most), values, most);
#endif
}

/* Lane j of vectors[i] changes places with lane i of vectors[j]. */
INLINE void f64_transpose(f64v vectors[LANES64])
{
    f64v pairs[LANES64];
    UNROLLED
    for (int i = 0; i < LANES64; i += 2) {
        pairs[i] = SIMDE(unpacklo_pd)(vectors[i], vectors[i + 1]);
        pairs[i + 1] = SIMDE(unpackhi_pd)(vectors[i], vectors[i + 1]);
    }
    UNROLLED
    for (int i = 0; i < 2; i++) {
        const f64v *p = pairs + i;
#if VECTOR_BYTES == 64
        f64v even_low = _mm512_shuffle_f64x2(p[0], p[2], 0x88);
        f64v odd_low = _mm512_shuffle_f64x2(p[0], p[2], 0xdd);
        f64v even_high = _mm512_shuffle_f64x2(p[4], p[6], 0x88);
        f64v odd_high = _mm512_shuffle_f64x2(p[4], p[6], 0xdd);
        vectors[i] = _mm512_shuffle_f64x2(even_low, even_high, 0x88);
        vectors[i + 2] = _mm512_shuffle_f64x2(odd_low, odd_high, 0x88);
        vectors[i + 4] = _mm512_shuffle_f64x2(even_low, even_high, 0xdd);
        vectors[i + 6] = _mm512_shuffle_f64x2(odd_low, odd_high, 0xdd);
#elif VECTOR_BYTES == 32
        vectors[i] = simde_mm256_permute2f128_pd(p[0], p[2], 0x20);
        vectors[i + 2] = simde_mm256_permute2f128_pd(p[0], p[2], 0x31);
#else
        vectors[i] = p[0];
#endif
    }
}

#endif
