/* Picks the lowest of a tile's scores. Lanes are rows. */
#include "kernel/top.h"

#include <math.h>

#include "base/memory.h"
#include "kernel/simd/lanes.h"

enum { VECTORS = 2, TILE = VECTORS * LANES32 };

/* With this many classes of centers for each one wanted, few of the best share a class. */
enum { CLASSES = 8 };

INLINE void take_minima(const float *scores, size_t count, float *minima)
{
    for (size_t first = 0; first < count; first += KM_TOP_RUN, minima += TILE) {
        f32v least[VECTORS] = {f32_splat(INFINITY), f32_splat(INFINITY)};
        for (size_t c = first; c < KM_MIN(first + KM_TOP_RUN, count); c++) {
            UNROLLED
            for (size_t v = 0; v < VECTORS; v++)
                least[v] = f32_min(least[v], f32_load(scores + c * TILE + v * LANES32));
        }
        f32_store(minima, least[0]);
        f32_store(minima + LANES32, least[1]);
    }
}

/* The limit is the last of the `depth` lowest among the classes' minima. */
static void survey(const float *scores, size_t count, size_t depth, float *minima, float *lowest,
                   float *limits)
{
    take_minima(scores, count, minima);
    size_t runs = (count + KM_TOP_RUN - 1) / KM_TOP_RUN;
    const float *values = runs >= 2 * depth ? minima : scores;
    size_t length = runs >= 2 * depth ? runs : count, classes = KM_MIN(length, CLASSES * depth);
    for (size_t lane = 0; lane < TILE; lane += LANES32) {
        for (size_t rank = 0; rank < depth; rank++)
            f32_store(lowest + rank * LANES32, f32_splat(INFINITY));
        for (size_t class = 0; class < classes; class ++) {
            f32v least = f32_splat(INFINITY);
            for (size_t i = class; i < length; i += classes)
                least = f32_min(least, f32_load(values + i * TILE + lane));
            for (size_t rank = 0; rank < depth; rank++) {
                f32v held = f32_load(lowest + rank * LANES32);
                f32_store(lowest + rank * LANES32, f32_min(held, least));
                least = f32_max(held, least);
            }
        }
        f32_store(limits + lane, f32_load(lowest + (depth - 1) * LANES32));
    }
}

INLINE uint32_t above(const float *values, const float *bars)
{
    return f32_bits_above(f32_load(values), f32_load(bars)) |
           f32_bits_above(f32_load(values + LANES32), f32_load(bars + LANES32)) << LANES32;
}

static void list(const float *scores, const float *minima, size_t count, const float *lows,
                 const float *highs, km_pairs *pairs)
{
    uint32_t rows = above(highs, lows);
    for (size_t first = 0; first < count; first += KM_TOP_RUN, minima += TILE) {
        if (!(rows & ~above(minima, highs)))
            continue;
        for (size_t c = first; c < KM_MIN(first + KM_TOP_RUN, count); c++) {
            const float *own = scores + c * TILE;
            for (uint32_t hits = rows & above(own, lows) & ~above(own, highs); hits;
                 hits &= hits - 1)
                km_pairs_add(pairs, (uint32_t)__builtin_ctz(hits), (size_t)__builtin_ctz(hits), c);
        }
    }
}

static void lowest(const float *scores, size_t count, float *minima, uint32_t *centers,
                   float *seconds)
{
    f32v none = f32_splat(INFINITY), best[VECTORS] = {none, none}, second[VECTORS] = {none, none};
    i32v where[VECTORS] = {0}, center = {0};
    for (size_t first = 0; first < count; first += KM_TOP_RUN, minima += TILE) {
        f32v least[VECTORS] = {none, none};
        for (size_t c = first; c < KM_MIN(first + KM_TOP_RUN, count); c++, center += 1) {
            UNROLLED
            for (size_t v = 0; v < VECTORS; v++) {
                f32v score = f32_load(scores + c * TILE + v * LANES32);
                where[v] = i32_select(score < best[v], center, where[v]);
                second[v] = f32_min(second[v], f32_max(best[v], score));
                best[v] = f32_min(best[v], score);
                least[v] = f32_min(least[v], score);
            }
        }
        f32_store(minima, least[0]);
        f32_store(minima + LANES32, least[1]);
    }
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++) {
        i32_store((int32_t *)centers + v * LANES32, where[v]);
        f32_store(seconds + v * LANES32, second[v]);
    }
}

static size_t next_overlap(const float *scores, size_t from, size_t count, const float *radii,
                           const float *own, const float *bars, uint32_t *rows)
{
    for (; from < count; from++) {
        uint32_t hits = 0;
        UNROLLED
        for (size_t lane = 0; lane < TILE; lane += LANES32) {
            f32v reach = f32_load(own + lane) + radii[from];
            f32v score = f32_max(f32_load(scores + from * TILE + lane), (f32v){0});
            hits |= f32_bits_above(reach * reach, score * f32_load(bars + lane)) << lane;
        }
        if (hits) {
            *rows = hits;
            break;
        }
    }
    return from;
}

const km_top_kernels KM_ISA_SYMBOL(km_top_kernels) = {survey, list, lowest, next_overlap};
