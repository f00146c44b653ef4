/* What the screens and their bounds ask of vectors beyond arithmetic: narrow lanes, and turning. */
#ifndef KM_KERNEL_SIMD_LANES_H
#define KM_KERNEL_SIMD_LANES_H

#include "kernel/simd/load.h"

enum { LANES16 = VECTOR_BYTES / 2, QUADS = LANES32 / 4 };

typedef uint16_t u16v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t u32v __attribute__((vector_size(VECTOR_BYTES)));

DEFINE_BASICS(u16, uint16_t, u16v)

/* Bit i says whether a[i] > b[i], which a NaN never is. */
INLINE unsigned f32_bits_above(f32v a, f32v b)
{
#if VECTOR_BYTES == 64
    return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
#else
    return i32_bits(a > b);
#endif
}

/* LANES64 numbers. */
INLINE u64v u64_load_widened(const uint32_t *from)
{
#if VECTOR_BYTES == 64
    return (u64v)_mm512_cvtepu32_epi64(_mm256_loadu_si256((const void *)from));
#else
    return (u64v)SIMDE(cvtepu32_epi64)(LANES64 == 4 ? simde_mm_loadu_si128((const void *)from)
                                                    : load_low_bytes((const char *)from, 8));
#endif
}

/* The bits of `yes` where the mask has ones, and elsewhere those of `no`. */
INLINE i32v i32_blend_bits(i32v mask, i32v yes, i32v no)
{
#if VECTOR_BYTES == 64
    return (i32v)_mm512_ternarylogic_epi32((__m512i)yes, (__m512i)mask, (__m512i)no, 0xe2);
#else
    return i32_select(mask, yes, no);
#endif
}

/* Lane i is word indexes[i] of the table. */
INLINE f32v f32_gather(const void *table, i32v indexes)
{
    i32v words = {0};
    UNROLLED
    for (size_t i = 0; i < LANES32; i++) {
        int32_t word;
        memcpy(&word, (const int32_t *)table + indexes[i], sizeof word);
        words[i] = word;
    }
    return (f32v)words;
}

INLINE f32v f32_narrow(f64v low, f64v high)
{
#if VECTOR_BYTES == 64
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
#elif VECTOR_BYTES == 32
    return simde_mm256_set_m128(simde_mm256_cvtpd_ps(high), simde_mm256_cvtpd_ps(low));
#else
    return simde_mm_movelh_ps(simde_mm_cvtpd_ps(low), simde_mm_cvtpd_ps(high));
#endif
}

/* The lower or the upper half of the lanes. */
INLINE f64v f64_widen(f32v values, size_t half)
{
    return f64_load_values(KM_F32, (const char *)&values, half * LANES64);
}

/* Transposes the 4 × 4 block in each 128 bits of four vectors. */
INLINE void f32_transpose_quads(f32v v[4])
{
    f64v a = (f64v)SIMDE(unpacklo_ps)(v[0], v[1]), b = (f64v)SIMDE(unpacklo_ps)(v[2], v[3]);
    f64v c = (f64v)SIMDE(unpackhi_ps)(v[0], v[1]), d = (f64v)SIMDE(unpackhi_ps)(v[2], v[3]);
    v[0] = (f32v)SIMDE(unpacklo_pd)(a, b);
    v[1] = (f32v)SIMDE(unpackhi_pd)(a, b);
    v[2] = (f32v)SIMDE(unpacklo_pd)(c, d);
    v[3] = (f32v)SIMDE(unpackhi_pd)(c, d);
}

INLINE simde__m128 load_quad(const char *from)
{
    return simde_mm_castsi128_ps(simde_mm_loadu_si128((const void *)from));
}

/* 16 bytes from each of rows[0], rows[step], rows[2 × step] and so on. */
INLINE f32v load_quads(const char *const *rows, size_t step, size_t offset)
{
    /* Else gcc keeps the pointers in vector registers, and moving them out slows the shuffles. */
    __asm__ volatile("" : "+r"(rows));
#if VECTOR_BYTES == 64
    f32v quads = _mm512_castps128_ps512(load_quad(rows[0] + offset));
    quads = _mm512_insertf32x4(quads, load_quad(rows[step] + offset), 1);
    quads = _mm512_insertf32x4(quads, load_quad(rows[2 * step] + offset), 2);
    return _mm512_insertf32x4(quads, load_quad(rows[3 * step] + offset), 3);
#elif VECTOR_BYTES == 32
    return simde_mm256_set_m128(load_quad(rows[step] + offset), load_quad(rows[0] + offset));
#else
    (void)step;
    return load_quad(rows[0] + offset);
#endif
}

/* Lane i of columns[j] is the jth double at rows[i] + offset. */
INLINE void f64_load_columns(const char *const rows[LANES64], size_t offset, f64v columns[2])
{
    f64v even = (f64v)load_quads(rows, 2, offset), odd = (f64v)load_quads(rows + 1, 2, offset);
    columns[0] = SIMDE(unpacklo_pd)(even, odd);
    columns[1] = SIMDE(unpackhi_pd)(even, odd);
}

/* The same for floats, or any other words. */
INLINE void f32_load_columns(const char *const rows[LANES32], size_t offset, f32v columns[4])
{
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        columns[i] = load_quads(rows + i, 4, offset);
    f32_transpose_quads(columns);
}

/* The reverse, which spoils `columns`. */
INLINE void f32_store_columns(char *const rows[LANES32], size_t offset, f32v columns[4])
{
    f32_transpose_quads(columns);
    UNROLLED
    for (size_t i = 0; i < LANES32; i++)
        memcpy(rows[i] + offset, (const char *)&columns[i % 4] + i / 4 * 16, 16);
}

/*
 * Adds to each lane the products of its four unsigned and four signed bytes. BYTE_SPEED is how much
 * faster than floats that goes. Without VNNI, pairs of products must fit in 16 bits.
 */
#if VECTOR_BYTES == 64
enum { BYTE_SPEED = 4, SIGNED_BYTE_LIMIT = 127 };

INLINE i32v i32_add_byte_products(i32v sums, i32v unsigned_bytes, i32v signed_bytes)
{
    /* Around the intrinsic, gcc 12 copies the sums to and fro, which halves the speed. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
}
#else
enum { BYTE_SPEED = VECTOR_BYTES == 32 ? 2 : 0, SIGNED_BYTE_LIMIT = 64 };

INLINE i32v i32_add_byte_products(i32v sums, i32v unsigned_bytes, i32v signed_bytes)
{
    integer_register pairs =
        SIMDE(maddubs_epi16)((integer_register)unsigned_bytes, (integer_register)signed_bytes);
    return (i32v)((u32v)sums + (u32v)SIMDE(madd_epi16)(pairs, SIMDE(set1_epi16)(1)));
}
#endif

INLINE u16v u16_add_to_limit(u16v a, u16v b)
{
    return (u16v)SIMDE(adds_epu16)((integer_register)a, (integer_register)b);
}

INLINE u16v u16_subtract_to_zero(u16v a, u16v b)
{
    return (u16v)SIMDE(subs_epu16)((integer_register)a, (integer_register)b);
}

INLINE u16v u16_min(u16v a, u16v b)
{
    return (u16v)SIMDE(min_epu16)((integer_register)a, (integer_register)b);
}

INLINE unsigned u16_least(u16v values)
{
    simde__m128i quads[QUADS];
    memcpy(quads, &values, sizeof values);
    UNROLLED
    for (size_t i = 1; i < QUADS; i++)
        quads[0] = simde_mm_min_epu16(quads[0], quads[i]);
    return (uint16_t)simde_mm_cvtsi128_si32(simde_mm_minpos_epu16(quads[0]));
}

/* Bit i says whether a[i] ≤ b[i]. */
INLINE uint32_t u16_bits_at_most(u16v a, u16v b)
{
#if VECTOR_BYTES == 64
    return _mm512_cmple_epu16_mask((integer_register)a, (integer_register)b);
#else
    integer_register mask = (integer_register)(a <= b);
    uint32_t bits = (uint32_t)SIMDE(movemask_epi8)(SIMDE(packs_epi16)(mask, mask));
    return (bits & 0xff) | (bits >> 8 & (LANES16 == 16 ? 0xff00 : 0));
#endif
}

#endif
