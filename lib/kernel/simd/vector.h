/*
 * Vectors as wide as the instruction set that this file is compiled for. Arithmetic and comparison
 * are C operators, the rest is SIMDe, and what SIMDe 0.7 lacks of AVX-512 is called directly.
 */
#ifndef KM_KERNEL_SIMD_VECTOR_H
#define KM_KERNEL_SIMD_VECTOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#include <simde/x86/avx512.h>
#define VECTOR_BYTES 64
#define SIMDE(operation) simde_mm512_##operation
typedef simde__m512i integer_register;
#elif defined(__AVX2__)
#include <simde/x86/avx2.h>
#include <simde/x86/fma.h>
#define VECTOR_BYTES 32
#define SIMDE(operation) simde_mm256_##operation
typedef simde__m256i integer_register;
#else
#include <simde/x86/fma.h>
#define VECTOR_BYTES 16
#define SIMDE(operation) simde_mm_##operation
typedef simde__m128i integer_register;
#endif

/* For a function that is a template: its callers pass constants, and each gets its own copy. */
#define INLINE static inline __attribute__((always_inline))

/* For a loop of constant length over an array that must stay in registers. */
#define UNROLLED _Pragma("GCC unroll 16")

enum { LANES32 = VECTOR_BYTES / 4, LANES64 = VECTOR_BYTES / 8 };

typedef float f32v __attribute__((vector_size(VECTOR_BYTES)));
typedef double f64v __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t i32v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t u64v __attribute__((vector_size(VECTOR_BYTES)));

/* What every element type has. Memory need not be aligned; a mask's lanes are 0 or all ones. */
#define DEFINE_BASICS(name, scalar, mask_type)                               \
    INLINE name##v name##_load(const void *from)                             \
    {                                                                        \
        name##v vector;                                                      \
        memcpy(&vector, from, sizeof vector);                                \
        return vector;                                                       \
    }                                                                        \
    INLINE void name##_store(scalar to[], name##v vector)                    \
    {                                                                        \
        typedef name##v unaligned __attribute__((aligned(sizeof *to)));      \
        *(unaligned *)to = vector;                                           \
    }                                                                        \
    INLINE name##v name##_splat(scalar value)                                \
    {                                                                        \
        return value - (name##v){0};                                         \
    }                                                                        \
    INLINE name##v name##_select(mask_type mask, name##v yes, name##v no)    \
    {                                                                        \
        return (name##v)((mask & (mask_type)yes) | (~mask & (mask_type)no)); \
    }

DEFINE_BASICS(f32, float, i32v)
DEFINE_BASICS(f64, double, u64v)
DEFINE_BASICS(i32, int32_t, i32v)
DEFINE_BASICS(u64, uint64_t, u64v)

/* Instruction sets differ in what min and max make of NaN, and of zeros of unlike sign. */
#define DEFINE_REALS(name, suffix)                              \
    INLINE name##v name##_min(name##v a, name##v b)             \
    {                                                           \
        return SIMDE(min_##suffix)(a, b);                       \
    }                                                           \
    INLINE name##v name##_max(name##v a, name##v b)             \
    {                                                           \
        return SIMDE(max_##suffix)(a, b);                       \
    }                                                           \
    INLINE name##v name##_sqrt(name##v a)                       \
    {                                                           \
        return SIMDE(sqrt_##suffix)(a);                         \
    }                                                           \
    INLINE name##v name##_abs(name##v a)                        \
    {                                                           \
        return (name##v)((u64v)a & ~(u64v)name##_splat(-0.0F)); \
    }

DEFINE_REALS(f32, ps)
DEFINE_REALS(f64, pd)

/* a × b + c, rounded once or twice as the instruction set has it: for screens, never results. */
INLINE f32v f32_multiply_add(f32v a, f32v b, f32v c)
{
    return SIMDE(fmadd_ps)(a, b, c);
}

INLINE f64v f64_multiply_add(f64v a, f64v b, f64v c)
{
    return SIMDE(fmadd_pd)(a, b, c);
}

/* a + b, on the multipliers: for loops that would leave them idle. */
INLINE f64v f64_add_elsewhere(f64v a, f64v b)
{
    return f64_multiply_add(a, f64_splat(1), b);
}

INLINE i32v i32_max(i32v a, i32v b)
{
    return (i32v)SIMDE(max_epi32)((integer_register)a, (integer_register)b);
}

/* Bit i is the top bit of lane i. */
INLINE unsigned i32_bits(i32v mask)
{
#if VECTOR_BYTES == 64
    return simde_mm512_movepi32_mask((integer_register)mask);
#else
    return (unsigned)SIMDE(movemask_ps)((f32v)mask);
#endif
}

INLINE bool u64_any(u64v mask)
{
    return i32_bits((i32v)mask) != 0;
}

INLINE i32v i32_lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return i32_load(numbers);
}

/* The mask of the first `count` lanes. */
INLINE u64v u64_first_lanes(size_t count)
{
    return (u64v)(i32_lane_numbers() < 2 * (int32_t)count);
}

INLINE u64v u64_one_lane(size_t lane)
{
    return u64_first_lanes(lane + 1) & ~u64_first_lanes(lane);
}

/* The products of the low 32 bits of each lane. */
INLINE u64v u64_multiply_halves(u64v a, u64v b)
{
    return (u64v)SIMDE(mul_epu32)((integer_register)a, (integer_register)b);
}

/*
 * Lane i of the result combines all lanes of vectors[i], by halving: the upper half of the lanes
 * with the lower, and so on. That is the order of KM_ADD_PARTS.
 */
INLINE f64v f64_reduce_each(const f64v vectors[LANES64], f64v combine(f64v, f64v))
{
    f64v pairs[2];
    UNROLLED
    for (int i = 0; i < 2; i++) {
        const f64v *v = vectors + i;
#if VECTOR_BYTES == 64
        f64v a =
            combine(_mm512_shuffle_f64x2(v[0], v[2], 0x44), _mm512_shuffle_f64x2(v[0], v[2], 0xee));
        f64v b =
            combine(_mm512_shuffle_f64x2(v[4], v[6], 0x44), _mm512_shuffle_f64x2(v[4], v[6], 0xee));
        pairs[i] = combine(_mm512_shuffle_f64x2(a, b, 0x88), _mm512_shuffle_f64x2(a, b, 0xdd));
#elif VECTOR_BYTES == 32
        pairs[i] = combine(simde_mm256_permute2f128_pd(v[0], v[2], 0x20),
                           simde_mm256_permute2f128_pd(v[0], v[2], 0x31));
#else
        pairs[i] = v[0];
#endif
    }
    return combine(SIMDE(unpacklo_pd)(pairs[0], pairs[1]), SIMDE(unpackhi_pd)(pairs[0], pairs[1]));
}

INLINE f64v f64_add(f64v a, f64v b)
{
    return a + b;
}

#endif
