/* Reading and writing a row's 16-bit lower bounds, one per center. */
#include "kernel/elkan.h"
#include "kernel/simd/tile.h"

INLINE u16v current_lowers(const uint16_t *lowers, const uint16_t *drifts, size_t center)
{
    return u16_subtract_to_zero(u16_load(lowers + center), u16_load(drifts + center));
}

static unsigned least(const uint16_t *lowers, const uint16_t *drifts, size_t count)
{
    u16v lowest = current_lowers(lowers, drifts, 0);
    for (size_t c = LANES16; c < count; c += LANES16)
        lowest = u16_min(lowest, current_lowers(lowers, drifts, c));
    return u16_least(lowest);
}

static size_t within(const uint16_t *lowers, const uint16_t *drifts, size_t count, unsigned limit,
                     uint32_t *bits)
{
    u16v limits = u16_splat((uint16_t)limit);
    size_t found = 0;
    for (size_t first = 0; first < count; first += 32) {
        uint32_t near = 0;
        UNROLLED
        for (size_t i = 0; i < 32; i += LANES16)
            near |= u16_bits_at_most(current_lowers(lowers, drifts, first + i), limits) << i;
        bits[first / 32] |= near;
        found += (size_t)__builtin_popcount(near);
    }
    return found;
}

/* The factor takes in the root's rounding, and the 2^-20·D that a scaled row's score may have. */
INLINE u32v lowers_of(const float *scores)
{
    f32v lengths = f32_sqrt(f32_max(f32_load(scores), (f32v){0}));
    f32v lowers = f32_min(lengths * (KM_ELKAN_UNIT * (1 - 0x1p-19F)), f32_splat(UINT16_MAX));
    return (u32v) __builtin_convertvector(lowers, i32v);
}

static void record(const float *scores, const uint16_t *drifts, size_t count,
                   uint16_t *const lowers[KM_MAX_TILE])
{
    for (size_t lane = 0; lane < TILE; lane += LANES32) {
        for (size_t first = 0; first < count; first += 8) {
            f32v words[4];
            UNROLLED
            for (size_t i = 0; i < 4; i++) {
                const float *even = scores + (first + 2 * i) * TILE + lane;
                int32_t two_drifts;
                memcpy(&two_drifts, drifts + first + 2 * i, sizeof two_drifts);
                u16v both = (u16v)((lowers_of(even) & UINT16_MAX) | lowers_of(even + TILE) << 16);
                words[i] = (f32v)u16_add_to_limit(both, (u16v)i32_splat(two_drifts));
            }
            f32_store_columns((char *const *)lowers + lane, first * sizeof(uint16_t), words);
        }
    }
}

const km_elkan_kernels KM_ISA_SYMBOL(km_elkan_kernels) = {least, within, record};
