/* What the screens and their bounds ask of vectors beyond arithmetic: narrow lanes, and turning. */
#ifndef KM_KERNEL_SIMD_LANES_H
#define KM_KERNEL_SIMD_LANES_H

#include "kernel/simd/load.h"

enum { QUADS = LANES32 / 4 };

typedef uint32_t u32v __attribute__((vector_size(VECTOR_BYTES)));

/* Bit i says whether a[i] > b[i], which a NaN never is. */
INLINE unsigned f32_bits_above(f32v a, f32v b)
{
#if VECTOR_BYTES == 64
    return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
#else
    return i32_bits(a > b);
#endif
}

/* For normal values: their roots, to within ROOT_ERROR of themselves. */
#if VECTOR_BYTES == 64
#define ROOT_ERROR 0x1.1p-14F
INLINE f32v f32_rough_sqrt(f32v values)
{
    return values * _mm512_rsqrt14_ps(values);
}
#else
#define ROOT_ERROR 0x1p-24F
#define f32_rough_sqrt f32_sqrt
#endif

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

/* Where the listed rows start. */
INLINE void locate(row_array array, const uint32_t *which, size_t count, const char **starts)
{
    size_t found = 0;
    for (; found + LANES64 <= count; found += LANES64) {
        u64v offsets =
            u64_multiply_halves(u64_load_widened(which + found), u64_splat(array.row_bytes));
        offsets += (uintptr_t)array.start;
        memcpy(starts + found, &offsets, sizeof offsets);
    }
    for (; found < count; found++)
        starts[found] = row_at(array, which[found]);
}

INLINE u64v u64_load_bytes(const uint8_t *from)
{
#if VECTOR_BYTES == 64
    return (u64v)_mm512_cvtepu8_epi64(load_low_bytes((const char *)from, LANES64));
#else
    return (u64v)SIMDE(cvtepu8_epi64)(load_low_bytes((const char *)from, LANES64));
#endif
}

INLINE i32v i32_load_shorts(const uint16_t *from)
{
#if VECTOR_BYTES == 64
    return (i32v)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
#else
    return (i32v)SIMDE(cvtepu16_epi32)(LANES32 == 8 ? simde_mm_loadu_si128((const void *)from)
                                                    : load_low_bytes((const char *)from, 8));
#endif
}

/* The greater of `largest`, which is not negative, and the magnitude of `value`. */
INLINE f64v f64_max_magnitude(f64v largest, f64v value)
{
#if VECTOR_BYTES == 64
    return _mm512_range_pd(largest, value, 0xb);
#else
    return f64_max(largest, f64_abs(value));
#endif
}

INLINE u64v u64_add_unless_equal(u64v sums, uint64_t amount, f64v a, f64v b)
{
#if VECTOR_BYTES == 64
    return (u64v)_mm512_mask_add_epi64((__m512i)sums, _mm512_cmp_pd_mask(a, b, _CMP_NEQ_OQ),
                                       (__m512i)sums, (__m512i)u64_splat(amount));
#else
    return sums + ((u64v)(a != b) & amount);
#endif
}

/* Lists first + i for each bit i of `lanes`, and returns how many. Writes up to LANES32 entries. */
INLINE size_t list_lanes(unsigned lanes, uint32_t first, uint32_t *list)
{
#if VECTOR_BYTES == 64
    i32v numbers = i32_lane_numbers() + (int32_t)first;
    _mm512_storeu_si512(list, _mm512_maskz_compress_epi32((__mmask16)lanes, (__m512i)numbers));
#else
    /* Byte n of a word lists the bits of n, two bits to each. */
    static const uint8_t places[16] = {0, 0, 1, 4, 2, 8, 9, 36, 3, 12, 13, 52, 14, 56, 57, 228};
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    typedef uint32_t quad __attribute__((vector_size(16), aligned(4)));
    UNROLLED
    for (unsigned i = 0; i < LANES32; i += 4) {
        unsigned four = lanes >> i & 15;
        *(quad *)list = (((quad){0} + places[four]) >> (quad){0, 2, 4, 6} & 3) + (first + i);
        list += counts[four];
    }
#endif
    return (size_t)__builtin_popcount(lanes);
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
#if VECTOR_BYTES == 64
    return _mm512_i32gather_ps((__m512i)indexes, table, sizeof(float));
#else
    i32v words = {0};
    UNROLLED
    for (size_t i = 0; i < LANES32; i++) {
        int32_t word;
        memcpy(&word, (const int32_t *)table + indexes[i], sizeof word);
        words[i] = word;
    }
    return (f32v)words;
#endif
}

/* The same, for a table of `count` words that is padded to a multiple of 32. */
INLINE i32v i32_look_up(const void *table, size_t count, i32v indexes)
{
#if VECTOR_BYTES == 64
    const int32_t *words = table;
    i32v found = {0};
    for (int32_t first = 0; count <= 256 && (size_t)first < count; first += 32) {
        __m512i some =
            _mm512_permutex2var_epi32(_mm512_loadu_si512(words + first), (__m512i)indexes,
                                      _mm512_loadu_si512(words + first + LANES32));
        found = first ? i32_select(indexes >= first, (i32v)some, found) : (i32v)some;
    }
    if (count <= 256)
        return found;
#elif VECTOR_BYTES == 32
    const int32_t *words = table;
    i32v found = {0};
    for (int32_t first = 0; count <= 32 && (size_t)first < count; first += LANES32) {
        integer_register some = simde_mm256_permutevar8x32_epi32(
            (integer_register)i32_load(words + first), (integer_register)indexes);
        found = i32_select(indexes >= first, (i32v)some, found);
    }
    if (count <= 32)
        return found;
#endif
    (void)count;
    return (i32v)f32_gather(table, indexes);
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
 * Where km_isa_has_dot: adds to each lane the products of its integers, of `size` bytes. They are
 * signed, but that bytes of `a` have BYTE_BIAS added. Assembly needs no compiler flag; and around
 * the intrinsics, gcc 12 copies the sums to and fro, which halves the speed.
 */
INLINE i32v i32_add_dots(size_t size, i32v sums, i32v a, i32v b)
{
#if defined(__aarch64__)
    (void)size;
    __asm__(".arch armv8.2-a+dotprod\nsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
#else
#if VECTOR_BYTES == 64
#define VNNI(name) __asm__(name " %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b))
#else
#define VNNI(name) __asm__("%{vex%} " name " %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b))
#endif
    if (size == 1)
        VNNI("vpdpbusd");
    else
        VNNI("vpdpwssd");
#endif
    return sums;
}

/* SHORT_SPEED is how much faster than floats shorts multiply, or 0 if they do not pay. */
#if defined(__aarch64__)
enum { BYTE_BIAS = 0, SHORT_SPEED = 0 };
#else
enum { BYTE_BIAS = 128, SHORT_SPEED = 2 };
#endif

/* On any set: the same for shorts. */
INLINE i32v i32_add_short_products(i32v sums, i32v a, i32v b)
{
    return (i32v)((u32v)sums + (u32v)SIMDE(madd_epi16)((integer_register)a, (integer_register)b));
}

/* On any set: the same for unsigned bytes, by signed ones of 64 at most in size. */
INLINE i32v i32_add_byte_products(i32v sums, i32v unsigned_bytes, i32v signed_bytes)
{
    if (VECTOR_BYTES == 64)
        return i32_add_dots(1, sums, unsigned_bytes, signed_bytes);
    integer_register pairs =
        SIMDE(maddubs_epi16)((integer_register)unsigned_bytes, (integer_register)signed_bytes);
    return i32_add_short_products(sums, (i32v)pairs, (i32v)SIMDE(set1_epi16)(1));
}

#endif
