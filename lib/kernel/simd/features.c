#include "kernel/features.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kernel/simd/vector.h"

typedef f64v km_real;
typedef u64v km_real_bits;
#include "kernel/elementary.h"

enum { TILE_ROWS = 32 };

static void logs(double *values, size_t count)
{
    size_t i = 0;
    for (; i + LANES64 <= count; i += LANES64) {
        f64v value = f64_load(values + i), sum = 1 + (f64v)((u64v)value << 1 >> 1);
        f64_store(values + i,
                  f64_select((u64v)(sum > 1), km_log_normal(sum) * (value / (sum - 1)), value));
    }
    km_feature_kernels_scalar.logs(values + i, count - i);
}

static void clamp(double *values, size_t count, const double *lows, const double *highs)
{
    size_t i = 0;
    for (; i + LANES64 <= count; i += LANES64) {
        f64v value = f64_load(values + i), low = f64_load(lows + i), high = f64_load(highs + i);
        value = f64_select((u64v)(value < low), low, value);
        f64_store(values + i, f64_select((u64v)(value > high), high, value));
    }
    km_feature_kernels_scalar.clamp(values + i, count - i, lows + i, highs + i);
}

INLINE f64v permute(f64v values, u64v lanes)
{
#ifdef __clang__ /* which lacks the builtin, but makes one instruction of this */
    f64v result;
    for (size_t i = 0; i < LANES64; i++)
        result[i] = values[lanes[i]];
    return result;
#else
    return __builtin_shuffle(values, lanes);
#endif
}

/* A vector of features comes from neighboring columns, since each column gives at least one. */
typedef struct {
    uint64_t lanes[LANES64], is_level[LANES64];
    size_t first; /* of those columns */
} source;

/* A row's last vector may run into the next row, so it is stored before the others. */
static void expand(km_expansion how, const double *rows, size_t count, double *features)
{
    size_t dim = 0;
    for (size_t j = 0; j < how.width; j++)
        dim += KM_MAX(how.levels[j], 1);
    source *sources = km_alloc(dim / LANES64 + 1, sizeof *sources);
    for (size_t j = 0, at = 0; j < how.width; j++)
        for (size_t end = at + KM_MAX(how.levels[j], 1); at < end; at++) {
            source *own = &sources[at / LANES64];
            own->first = at % LANES64 ? own->first : j;
            own->lanes[at % LANES64] = j - own->first;
            own->is_level[at % LANES64] = how.levels[j] ? UINT64_MAX : 0;
        }
    for (; count >= TILE_ROWS + LANES64; count -= TILE_ROWS) {
        for (size_t v = (dim - 1) / LANES64 + 1; v-- > 0;) {
            u64v lanes = u64_load(sources[v].lanes), is_level = u64_load(sources[v].is_level);
            u64v ones = is_level & (u64v)f64_splat(1);
            f64v key = f64_load(how.keys + v * LANES64);
            u64v of_gap = ones & ~(u64v)(key <= INFINITY);
            const double *from = rows + sources[v].first;
            double *to = features + v * LANES64;
            for (size_t i = 0; i < TILE_ROWS; i++, from += how.width, to += dim) {
                f64v value = permute(f64_load(from), lanes);
                u64v level = ((u64v)(value == key) & ones) | (~(u64v)(value <= INFINITY) & of_gap);
                f64_store(to, (f64v)(level | ((u64v)value & ~is_level)));
            }
        }
        rows += TILE_ROWS * how.width;
        features += TILE_ROWS * dim;
    }
    free(sources);
    km_feature_kernels_scalar.expand(how, rows, count, features);
}

const km_feature_kernels KM_ISA_SYMBOL(km_feature_kernels) = {logs, clamp, expand};
