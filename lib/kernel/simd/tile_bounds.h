/*
 * Elkan's (2003) bounds, kept for a whole tile of rows so that scoring stays dense. Each row has an
 * upper bound on the length to its nearest center. Each center has a gap: every row of the tile is
 * further from it than that row's upper bound, by at least so much. A center is scored only once
 * its gap has closed, which those that are nearest to some row always have.
 *
 * A gap closes by its center's drift, and by as much as any upper bound grows. That growth is not
 * taken from the triangle inequality, which in many dimensions overstates it tenfold, but from the
 * new scores. So centers are listed in two rounds.
 */
#ifndef KM_KERNEL_SIMD_TILE_BOUNDS_H
#define KM_KERNEL_SIMD_TILE_BOUNDS_H

#include "kernel/simd/score_error.h"

/* Centers are listed, and their gaps renewed, so many at a time. */
enum { GAP_GROUP = 4 };

typedef struct {
    float uppers[TILE];
    float gaps[]; /* infinite while the center is on the list */
} tile_bounds;

static void close_all_gaps(tile_bounds *bounds, size_t count)
{
    for (size_t c = 0; c < count; c += LANES32)
        f32_store(bounds->gaps + c, f32_splat(-INFINITY));
}

/* Narrows the gaps by `drifts`, if any, and by `growth`. Adds those that close to work's list. */
INLINE void list_closed(tile_bounds *bounds, size_t count, const float *drifts, float growth,
                        km_screen_work *work)
{
    uint32_t *listed = work->listed;
    size_t found = work->scored;
    for (uint32_t c = 0; c < count; c += LANES32) {
        f32v gaps = f32_load(bounds->gaps + c);
        gaps = gaps * (1 - KM_SLACK) - (drifts ? f32_load(drifts + c) : f32_splat(growth));
        i32v closed = (gaps <= 0) & (i32_lane_numbers() < (int32_t)(count - c));
        f32_store(bounds->gaps + c, f32_select(closed, f32_splat(INFINITY), gaps));
        found += list_lanes(i32_bits(closed), c, listed + found);
    }
    /* The last group is filled with others, if need be with those that pad the centers. */
    for (uint32_t c = 0; found % GAP_GROUP != 0; c++) {
        if (c < count && bounds->gaps[c] == INFINITY)
            continue;
        bounds->gaps[c] = INFINITY;
        listed[found++] = c;
    }
    work->scored = found;
}

/* Stores new upper bounds. Returns the most that any has grown, with room for the rounding. */
INLINE float renew_uppers(tile_bounds *bounds, const float *uppers)
{
    f32v most = f32_splat(-FLT_MAX);
    UNROLLED
    for (size_t lane = 0; lane < TILE; lane += LANES32) {
        f32v upper = f32_load(uppers + lane), before = f32_load(bounds->uppers + lane);
        most = f32_max(most, upper * (1 + KM_SLACK) - before * (1 - KM_SLACK));
        f32_store(bounds->uppers + lane, upper);
    }
    float growth = most[0];
    UNROLLED
    for (size_t i = 1; i < LANES32; i++)
        growth = KM_MAX(growth, most[i]);
    return growth;
}

/* The factor takes in the roundings, and the 2^-20·D that a scaled row's score may have. */
INLINE f32v gaps_of(const float *scores, f32v uppers)
{
    f32v lengths = f32_rough_sqrt(f32_max(f32_load(scores), f32_splat(FLT_MIN)));
    return f32_multiply_add(lengths, f32_splat(1 - ROOT_ERROR - 0x1p-19F), -uppers);
}

/* Renews the gaps of the centers that were scored. */
static void renew_gaps(tile_bounds *bounds, const km_screen_work *work)
{
    f32v low = f32_load(bounds->uppers), high = f32_load(bounds->uppers + LANES32);
    for (size_t first = 0; first < work->scored; first += GAP_GROUP) {
        f32v gaps[GAP_GROUP];
        UNROLLED
        for (size_t i = 0; i < GAP_GROUP; i++) {
            const float *scores = work->scores + (first + i) * TILE;
            gaps[i] = f32_min(gaps_of(scores, low), gaps_of(scores + LANES32, high));
        }
        f32_transpose_quads(gaps);
        f32v least = f32_min(f32_min(gaps[0], gaps[1]), f32_min(gaps[2], gaps[3]));
        simde__m128 quads[QUADS];
        memcpy(quads, &least, sizeof least);
        simde__m128 four = simde_mm_set1_ps(FAR_SCORE);
        UNROLLED
        for (size_t i = 0; i < QUADS; i++)
            four = simde_mm_min_ps(four, quads[i]);
        float each[GAP_GROUP];
        simde_mm_storeu_ps(each, four);
        UNROLLED
        for (size_t i = 0; i < GAP_GROUP; i++)
            bounds->gaps[work->listed[first + i]] = each[i];
    }
}

#endif
