/*
 * A tile is TILE rows in the frame, turned so that lanes are rows: feature j of row i is at
 * [j × TILE + i]. Features are padded with zeros to a multiple of 4. Centres are tiled alike.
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
 * Points at the rows; the last is repeated to fill the tile. Loads will run up to KM_FRAME_PADDING
 * values beyond a row, where a stretch of zero cancels them, so rows at the very end are copied.
 */
INLINE void locate_rows(const km_rows *rows, const uint32_t *which, size_t count, char *spare,
                        const char *starts[TILE])
{
    row_array array = array_of(rows->type, rows->values, rows->count, rows->dim);
    size_t reach = KM_ROUND_UP(rows->dim, LANES32) * km_type_size(rows->type);
    size_t found = 0;
    for (; found + LANES64 <= count; found += LANES64) {
        u64v offsets =
            u64_multiply_halves(u64_load_widened(which + found), u64_splat(array.row_bytes));
        offsets += (uintptr_t)array.start;
        memcpy(starts + found, &offsets, sizeof offsets);
    }
    for (; found < count; found++)
        starts[found] = row_at(array, which[found]);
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
        starts[i] = starts[count - 1];
}

/* Takes a row to the frame, in float32 if that is exact enough and else in float64. */
INLINE void stage_row(km_type type, const km_shift *shift, const char *row, const double *scale,
                      size_t dim, float *staged)
{
    if (type == KM_U8 && shift->exact32 && !scale) {
        for (size_t j = 0; j < dim; j += LANES32)
            f32_store(staged + j, (f32_load_bytes(row + j) - f32_load(shift->origin32 + j)) *
                                      f32_load(shift->stretch32 + j));
        return;
    }
    for (size_t j = 0; j < KM_ROUND_UP(dim, 4); j += LANES64) {
        f64v values = f64_load_values(type, row, j);
        if (scale)
            values *= *scale;
        values -= f64_load(shift->origin + j);
        f64_store_narrowed(staged + j, values * f64_load(shift->stretch + j));
    }
}

/* Turns LANES32 rows of float32, shifting them on the way if asked. Returns their squared lengths.
 */
INLINE f32v turn_rows(const char *const *starts, size_t dim, const km_shift *shift,
                      const f32v *scales, float *features, km_prefetch *ahead)
{
    f32v squares[4] = {0};
    for (size_t first = 0; first < dim; first += 4) {
        km_prefetch_line(ahead);
        f32v columns[4];
        f32_load_columns(starts, first * sizeof(float), columns);
        UNROLLED
        for (size_t i = 0; i < 4; i++) {
            f32v z = scales ? columns[i] * *scales : columns[i];
            if (shift)
                z = (z - shift->origin32[first + i]) * shift->stretch32[first + i];
            f32_store(features + (first + i) * TILE, z);
            squares[i] = f32_multiply_add(z, z, squares[i]);
        }
    }
    return (squares[0] + squares[1]) + (squares[2] + squares[3]);
}

/* A scale that float32 cannot hold becomes infinite, which sends its row to km_distance. */
INLINE f32v gather_scales(const double *scales, const uint32_t *which, size_t first, size_t count)
{
    f32v narrow = {0};
    UNROLLED
    for (size_t i = 0; i < LANES32; i++)
        narrow[i] = (float)scales[which[KM_MIN(first + i, count - 1)]];
    return f32_select(f32_abs(narrow) >= FLT_MIN, narrow, f32_splat(INFINITY));
}

INLINE void stage_rows(km_type type, const km_shift *shift, const km_rows *rows,
                       const uint32_t *which, size_t first, size_t count, const char **starts,
                       float *staged)
{
    size_t dim = rows->dim, stride = KM_ROUND_UP(dim, LANES32);
    const double *scales = rows->scales;
    for (size_t i = first; i < first + LANES32; i++, staged += stride) {
        const double *scale = scales ? scales + which[KM_MIN(i, count - 1)] : NULL;
        stage_row(type, shift, starts[i], scale, dim, staged);
        starts[i] = (const char *)staged;
    }
}

/* Fills a tile with from 1 to TILE rows, and gives their squared lengths. */
INLINE void load_tile(const km_shift *shared_shift, km_screen_work *work, const km_rows *rows,
                      const uint32_t *which, size_t count, float *features,
                      f32v squares[TILE_VECTORS], km_prefetch *ahead)
{
    const km_shift shift = *shared_shift;
    const char *starts[TILE];
    locate_rows(rows, which, count, work->spare, starts);
    bool direct = rows->type == KM_F32 && (rows->scales ? shift.scaled32 : shift.exact32);
    for (size_t v = 0, first = 0; v < TILE_VECTORS; v++, first += LANES32) {
        if (!direct) {
            WITH_TYPE(rows->type, stage_rows, &shift, rows, which, first, count, starts,
                      work->staged);
            squares[v] = turn_rows(starts + first, rows->dim, NULL, NULL, features + first, ahead);
        } else if (rows->scales) {
            f32v scales = gather_scales(rows->scales, which, first, count);
            squares[v] =
                turn_rows(starts + first, rows->dim, &shift, &scales, features + first, ahead);
        } else {
            squares[v] =
                turn_rows(starts + first, rows->dim, &shift, NULL, features + first, ahead);
        }
    }
}

INLINE void pad_features(float *features, size_t depth)
{
    for (size_t j = depth; j % 4 != 0; j++)
        f32_store(features + j * TILE, (f32v){0});
}

/* What rounding to bytes did to the LANES32 rows in a vector. Lengths err on the long side. */
typedef struct {
    f32v step;   /* the value of a byte's unit */
    f32v length; /* of the row */
    f32v error;  /* the length of what was rounded away */
    f32v total;  /* the sum of the signed bytes */
} rounding;

/*
 * Rounds each row to multiples, between -levels and levels, of a step of its own. They are stored
 * plus 128, four features to a word, in a tile of words.
 */
INLINE rounding round_to_bytes(const float *features, size_t depth, float levels, float gamma,
                               int32_t *quads)
{
    f32v largest[2] = {f32_splat(KM_FRAME_FLOOR), f32_splat(KM_FRAME_FLOOR)};
    for (size_t j = 0; j < depth; j += 2) {
        largest[0] = f32_max(largest[0], f32_abs(f32_load(features + j * TILE)));
        largest[1] = f32_max(largest[1], f32_abs(f32_load(features + (j + 1) * TILE)));
    }
    f32v step = f32_max(largest[0], largest[1]) / levels, inverse = 1 / step;
    /* Adding this rounds to an integer, and leaves that plus 128 in the low byte. */
    const f32v magic = f32_splat(0x1.8p23F + 128);
    f32v squares[4] = {0}, errors[4] = {0}, total = {0};
    for (size_t first = 0; first < depth; first += 4) {
        u32v word = {0};
        UNROLLED
        for (size_t i = 0; i < 4; i++) {
            f32v value = f32_load(features + (first + i) * TILE);
            f32v shifted = f32_multiply_add(value, inverse, magic), level = shifted - magic;
            f32v error = f32_multiply_add(level, -step, value);
            squares[i] = f32_multiply_add(value, value, squares[i]);
            errors[i] = f32_multiply_add(error, error, errors[i]);
            total += level;
            word |= ((u32v)shifted & 0xff) << (8 * i);
        }
        i32_store(quads + first / 4 * TILE, (i32v)word);
    }
    f32v square = (squares[0] + squares[1]) + (squares[2] + squares[3]);
    f32v error = (errors[0] + errors[1]) + (errors[2] + errors[3]);
    return (rounding){step, f32_sqrt(square + 0x1p-120F) * (1 + gamma),
                      f32_sqrt(error + 0x1p-120F) * (1 + gamma), total};
}

#endif
