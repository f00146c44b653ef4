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

const km_top_kernels KM_ISA_SYMBOL(km_top_kernels) = {survey, list};
