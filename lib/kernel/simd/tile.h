/*
 * A tile is TILE rows in the frame, transposed so that lanes are rows: feature j of row i is at
 * [j × TILE + i]. Features are padded with zeros to a multiple of 4. Centers are tiled alike.
 */
#ifndef KM_KERNEL_SIMD_TILE_H
#define KM_KERNEL_SIMD_TILE_H

#include <float.h>
#include <math.h>

#include "base/memory.h"
#include "kernel/screen.h"
#include "kernel/simd/lanes.h"

enum { TILE_VECTORS = 2, TILE = TILE_VECTORS * LANES32 };

/*
 * Points at the rows; the last is repeated to fill the tile. Loads will run a few
 * values beyond a row, where a stretch of zero cancels them, so rows at the very end are copied.
 */
INLINE void locate_rows(const km_rows *rows, const uint32_t *which, size_t count, char *spare,
                        const char *starts[TILE])
{
    row_array array = array_of(rows->type, rows->values, rows->count, rows->dim);
    size_t reach = KM_ROUND_UP(KM_ROUND_UP(rows->dim, 4) * km_type_size(rows->type), 16);
    locate(array, which, count, starts);
    size_t safe = count;
    while (safe > 0 && (size_t)(array.end - starts[safe - 1]) < reach)
        safe--;
    if (safe < count) {
        const char *tail = starts[safe];
        size_t size = (size_t)(array.end - tail);
        memcpy(spare, tail, size);
        memset(spare + size, 0, reach);
        for (size_t i = safe; i < count; i++)
            starts[i] = spare + (starts[i] - tail);
    }
    for (size_t i = count; i < TILE; i++)
        starts[i] = starts[count - 1]; /* NOLINT(clang-analyzer-core.uninitialized.*): count > 0 */
}

/* Takes LANES32 rows to the frame, a feature at a time. */
typedef struct {
    km_shift shift;
    bool wide, scaled; /* whether float64 is needed; whether there are scales */
    f64v scales[2];
    f32v scales32;
    f32v squares[4];
    float *features;
} shifter;

INLINE void put_feature(shifter *to, size_t first, size_t i, f32v z)
{
    f32_store(to->features + (first + i) * TILE, z);
    to->squares[i] = f32_multiply_add(z, z, to->squares[i]);
}

/* Both take feature first + i, where `first` is a multiple of 4. */
INLINE void put_doubles(shifter *to, size_t first, size_t i, f64v low, f64v high)
{
    double origin = to->shift.origin[first + i], stretch = to->shift.stretch[first + i];
    if (to->scaled) {
        low *= to->scales[0];
        high *= to->scales[1];
    }
    put_feature(to, first, i, f32_narrow((low - origin) * stretch, (high - origin) * stretch));
}

INLINE void put_floats(shifter *to, size_t first, size_t i, f32v values)
{
    if (to->wide) {
        put_doubles(to, first, i, f64_widen(values, 0), f64_widen(values, 1));
        return;
    }
    if (to->scaled)
        values *= to->scales32;
    put_feature(to, first, i,
                (values - to->shift.origin32[first + i]) * to->shift.stretch32[first + i]);
}

INLINE void transpose_doubles(shifter *to, const char *const *starts, size_t dim,
                              km_prefetch *ahead)
{
    for (size_t first = 0; first < dim; first += 4) {
        UNROLLED
        for (size_t i = 0; i < 4; i += 2) {
            f64v low[2], high[2];
            km_prefetch_step(ahead, 1);
            f64_load_columns(starts, (first + i) * sizeof(double), low);
            f64_load_columns(starts + LANES64, (first + i) * sizeof(double), high);
            put_doubles(to, first, i, low[0], high[0]);
            put_doubles(to, first, i + 1, low[1], high[1]);
        }
    }
}

INLINE void transpose_floats(shifter *to, const char *const *starts, size_t dim, km_prefetch *ahead)
{
    for (size_t first = 0; first < dim; first += 4) {
        f32v columns[4];
        km_prefetch_step(ahead, 1);
        f32_load_columns(starts, first * sizeof(float), columns);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            put_floats(to, first, i, columns[i]);
    }
}

INLINE void transpose_bytes(shifter *to, const char *const *starts, size_t dim, km_prefetch *ahead)
{
    f32v words[4];
    for (size_t first = 0; first < dim; first += 4) {
        km_prefetch_step(ahead, 1);
        if (first % 16 == 0)
            f32_load_columns(starts, first, words);
        u32v word = (u32v)words[first % 16 / 4];
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            put_floats(to, first, i, __builtin_convertvector((i32v)(word >> 8 * i & 0xff), f32v));
    }
}

/* Returns the rows' squared lengths. `scales` is NULL or has one for each of them. */
INLINE f32v transpose_rows(km_type type, bool wide, const km_shift *shift,
                           const char *const *starts, size_t dim, const double *scales,
                           float *features, km_prefetch *ahead)
{
    shifter to = {*shift, wide, scales != NULL, .features = features};
    if (scales) {
        to.scales[0] = f64_load(scales);
        to.scales[1] = f64_load(scales + LANES64);
        /* One that float32 cannot hold becomes infinite, which sends its row to km_distance. */
        f32v narrow = f32_narrow(to.scales[0], to.scales[1]);
        to.scales32 = f32_select(f32_abs(narrow) >= FLT_MIN, narrow, f32_splat(INFINITY));
    }
    if (type == KM_F64)
        transpose_doubles(&to, starts, dim, ahead);
    else if (type == KM_F32)
        transpose_floats(&to, starts, dim, ahead);
    else
        transpose_bytes(&to, starts, dim, ahead);
    return (to.squares[0] + to.squares[1]) + (to.squares[2] + to.squares[3]);
}

/* Whether float32 is too coarse to take these rows to the frame. */
INLINE bool needs_doubles(const km_shift *shift, const km_rows *rows)
{
    return rows->type == KM_F64 || !(rows->scales ? shift->scaled32 : shift->exact32);
}

/* Fills a tile with from 1 to TILE rows, and gives their squared lengths. */
static void load_tile(const km_shift *shift, km_screen_work *work, const km_rows *rows,
                      const uint32_t *which, size_t count, float *features,
                      f32v squares[TILE_VECTORS], km_prefetch *wanted)
{
    const char *starts[TILE];
    double scales[TILE];
    locate_rows(rows, which, count, work->spare, starts);
    for (size_t i = 0; i < TILE && rows->scales; i++)
        scales[i] = rows->scales[which[KM_MIN(i, count - 1)]];
    km_prefetch ahead = *wanted;
    bool wide = needs_doubles(shift, rows);
    /* The usual cases get copies of their own, with no branch in their loops. */
    bool unusual = rows->scales || (wide && rows->type != KM_F64);
    for (size_t v = 0, lane = 0; v < TILE_VECTORS; v++, lane += LANES32) {
        const double *own = rows->scales ? scales + lane : NULL;
        squares[v] = unusual ? WITH_TYPE(rows->type, transpose_rows, wide, shift, starts + lane,
                                         rows->dim, own, features + lane, &ahead)
                             : WITH_TYPE(rows->type, transpose_rows, false, shift, starts + lane,
                                         rows->dim, NULL, features + lane, &ahead);
    }
    *wanted = ahead;
}

INLINE void pad_features(float *features, size_t depth)
{
    for (size_t j = depth; j % 4 != 0; j++)
        f32_store(features + j * TILE, (f32v){0});
}

/* What rounding to integers did to the LANES32 rows in a vector. Lengths err on the long side. */
typedef struct {
    f32v step;   /* the value of an integer's unit */
    f32v length; /* of the row */
    f32v error;  /* the length of what was rounded away */
    f32v total;  /* the sum of the integers */
} rounding;

INLINE rounding round_to_size(size_t size, const float *features, size_t depth, float gamma,
                              int32_t *words, km_prefetch *wanted)
{
    /* Shorts are scaled by the row's length, so that the sum of their products fits in 32 bits. */
    f32v parts[4] = {0}, largest[2] = {f32_splat(KM_FRAME_FLOOR), f32_splat(KM_FRAME_FLOOR)};
    for (size_t first = 0; first < depth; first += 4) {
        UNROLLED
        for (size_t i = 0; i < 4; i++) {
            f32v value = f32_load(features + (first + i) * TILE);
            parts[i] = f32_multiply_add(value, value, parts[i]);
            largest[i % 2] = f32_max(largest[i % 2], f32_abs(value));
        }
    }
    f32v length = f32_sqrt((parts[0] + parts[1]) + (parts[2] + parts[3]) + 0x1p-120F) * (1 + gamma);
    f32v step = size == 1 ? f32_max(largest[0], largest[1]) / 127 : length / 32767;
    f32v inverse = 1 / step;
    /* Adding this rounds to an integer, and leaves that in the low bits. */
    const f32v magic = f32_splat(0x1.8p23F + (size == 1 ? BYTE_BIAS : 0));
    f32v errors[4] = {0}, total = {0};
    km_prefetch ahead = *wanted;
    for (size_t first = 0; first < depth; first += 4) {
        u32v word[2] = {0};
        km_prefetch_step(&ahead, 1);
        UNROLLED
        for (size_t i = 0; i < 4; i++) {
            f32v value = f32_load(features + (first + i) * TILE);
            f32v shifted = f32_multiply_add(value, inverse, magic), level = shifted - magic;
            f32v error = f32_multiply_add(level, -step, value);
            errors[i] = f32_multiply_add(error, error, errors[i]);
            total += level;
            word[i * size / 4] |= ((u32v)shifted & (size == 1 ? 0xff : 0xffff))
                                  << (8 * i * size % 32);
        }
        UNROLLED
        for (size_t i = 0; i < size; i++)
            i32_store(words + (first / 4 * size + i) * TILE, (i32v)word[i]);
    }
    *wanted = ahead;
    f32v error = (errors[0] + errors[1]) + (errors[2] + errors[3]);
    return (rounding){step, length, f32_sqrt(error + 0x1p-120F) * (1 + gamma), total};
}

/*
 * Rounds each row to multiples of a step of its own, as integers of `size` bytes, in a tile of
 * words. They are signed, but bytes are stored plus BYTE_BIAS.
 */
INLINE rounding round_to_integers(const float *features, size_t depth, size_t size, float gamma,
                                  int32_t *words, km_prefetch *ahead)
{
    return size == 1 ? round_to_size(1, features, depth, gamma, words, ahead)
                     : round_to_size(2, features, depth, gamma, words, ahead);
}

#endif
