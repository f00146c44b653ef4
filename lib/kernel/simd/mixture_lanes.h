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
