/*
 * A mixture's expectation step, rounding for rounding as its definition. Lanes are rows for the
 * densities and memberships, and features for the sums, so no sum ever crosses lanes.
 */
#include <math.h>

#include "base/memory.h"
#include "kernel/mixture_tile.h"
#include "kernel/simd/load.h"
#include "kernel/simd/mixture_lanes.h"
#include "kernel/sums.h"

/* An exponential is one long chain of operations, so those of several vectors are interleaved. */
enum { CHAINS = 4 };
typedef double km_real __attribute__((vector_size(CHAINS * VECTOR_BYTES)));
typedef uint64_t km_real_bits __attribute__((vector_size(CHAINS * VECTOR_BYTES)));
#pragma GCC diagnostic ignored "-Wpsabi"
#include "kernel/elementary.h"

typedef union {
    km_real all;
    f64v each[CHAINS];
} chains;

/* A band of rows keeps its distances in registers, and a strip of features its sums. */
enum { BAND_VECTORS = 8, BAND_ROWS = BAND_VECTORS * LANES64, STRIP_VECTORS = 4 };

typedef struct {
    size_t first, width;
    bool last;
} chunk;

static chunk chunk_at(size_t first, size_t dim)
{
    return (chunk){first, KM_MIN(KM_MIXTURE_CHUNK, dim - first), dim - first <= KM_MIXTURE_CHUNK};
}

INLINE void widen_of(km_type type, bool last, const km_rows *rows, chunk part,
                     km_mixture_tile *tile)
{
    row_array array = array_of(type, rows->values, rows->count, rows->dim);
    size_t rest = part.width % LANES64, whole = last ? part.width - rest : KM_MIXTURE_CHUNK;
    u64v counter = u64_one_lane(rest);
    for (size_t i = 0, count = rows->count; i < count; i++) {
        const char *row = row_at(array, i) + part.first * km_type_size(type);
        UNROLLED
        for (size_t j = 0; j < KM_MIXTURE_CHUNK; j += LANES64)
            if (j < whole)
                f64_store(&tile->by_row[i][j], f64_load_values(type, row, j));
        if (last) {
            f64v tail = f64_load_some(type, row, whole, rest, array.end);
            f64_store(&tile->by_row[i][whole], f64_select(counter, f64_splat(1), tail));
        }
    }
}

/* Fills by_row. */
static void widen(const km_rows *rows, chunk part, km_mixture_tile *tile)
{
    if (part.last)
        WITH_TYPE(rows->type, widen_of, true, rows, part, tile);
    else
        WITH_TYPE(rows->type, widen_of, false, rows, part, tile);
}

/* Fills by_feature with `width` features of the rows, from `first` on, rounded up to vectors. */
INLINE void transpose_of(km_type type, row_array array, size_t count, size_t first, size_t width,
                         km_mixture_tile *tile)
{
    for (size_t row = 0; row < count; row += LANES64) {
        const char *rows[LANES64];
        UNROLLED
        for (size_t i = 0; i < LANES64; i++)
            rows[i] = row_at(array, KM_MIN(row + i, count - 1));
        for (size_t j = 0; j < width; j += LANES64) {
            f64v square[LANES64];
            UNROLLED
            for (size_t i = 0; i < LANES64; i++)
                square[i] = f64_load_values(type, rows[i], first + j);
            f64_transpose(square);
            UNROLLED
            for (size_t i = 0; i < LANES64; i++)
                f64_store(&tile->by_feature[j + i][row], square[i]);
        }
    }
}

/* Lanes beyond the last row keep older values, which are finite and in no set. */
static void transpose_chunk(const km_rows *rows, chunk part, km_mixture_tile *tile)
{
    if (part.last) {
        widen(rows, part, tile);
        row_array copy = array_of(KM_F64, tile->by_row, rows->count, KM_LENGTH(*tile->by_row));
        transpose_of(KM_F64, copy, rows->count, 0, part.width, tile);
    } else {
        row_array array = array_of(rows->type, rows->values, rows->count, rows->dim);
        WITH_TYPE(rows->type, transpose_of, array, rows->count, part.first, KM_MIXTURE_CHUNK, tile);
    }
}

/* Adds a chunk to a band's distances, kept in `shares`. */
INLINE void measure_band(const km_gaussians *gaussians, size_t component, chunk part, size_t band,
                         km_mixture_tile *tile)
{
    size_t first = component * km_sums_half(gaussians->dim) + part.first;
    const double *means = gaussians->means + first, *precisions = gaussians->precisions + first;
    double *shares = &tile->shares[component][band];
    f64v distances[BAND_VECTORS];
    UNROLLED
    for (size_t v = 0; v < BAND_VECTORS; v++)
        distances[v] = part.first ? f64_load(shares + v * LANES64) : (f64v){0};
    for (size_t j = 0; j < part.width; j++) {
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++) {
            f64v offset = means[j] - f64_load(&tile->by_feature[j][band + v * LANES64]);
            distances[v] += offset * offset * precisions[j];
        }
    }
    UNROLLED
    for (size_t v = 0; v < BAND_VECTORS; v++)
        f64_store(shares + v * LANES64, distances[v]);
}

/* Turns a band's scores into densities relative to each row's best, and adds those to `totals`. */
static void exponentiate(km_mixture_tile *tile, size_t count, size_t band, uint64_t present,
                         const f64v *best, f64v *restrict totals)
{
    const f64v negligible = f64_splat(KM_NEGLIGIBLE);
    uint64_t unlabeled = present;
    for (size_t c = 0; c < count; c++) {
        double *shares = &tile->shares[c][band];
        uint64_t members = 0, beaten = 0;
        for (size_t first = 0; first < BAND_VECTORS; first += CHAINS) {
            f64v gaps[CHAINS];
            chains powers;
            UNROLLED
            for (size_t i = 0, v = first; i < CHAINS; i++, v++) {
                gaps[i] = f64_load(shares + v * LANES64) - best[v];
                members |= f64_bits_above(gaps[i], negligible) << v * LANES64;
                beaten |= f64_bits_above((f64v){0}, gaps[i]) << v * LANES64;
                powers.each[i] = f64_max(gaps[i], negligible);
            }
            powers.all = km_exp_moderate(powers.all);
            UNROLLED
            for (size_t i = 0, v = first; i < CHAINS; i++, v++) {
                f64v density = f64_where_above(gaps[i], negligible, powers.each[i]);
                f64_store(shares + v * LANES64, density);
                totals[v] += density;
            }
        }
        tile->sets[c].members |= (members & present) << band;
        tile->sets[c].likeliest |= (unlabeled & ~beaten) << band;
        unlabeled &= beaten;
    }
}

/* Turns a band's distances into scores, and gives each row's best. */
static void score_band(const km_gaussians *gaussians, km_mixture_tile *tile, size_t band,
                       f64v best[BAND_VECTORS])
{
    f64v highest[BAND_VECTORS], most = f64_splat(KM_FARTHEST);
    UNROLLED
    for (size_t v = 0; v < BAND_VECTORS; v++)
        highest[v] = f64_splat(-INFINITY);
    for (size_t c = 0; c < gaussians->count; c++) {
        double *shares = &tile->shares[c][band], peak = gaussians->peaks[c];
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++) {
            f64v score = peak - 0.5 * f64_at_most(f64_load(shares + v * LANES64), most);
            f64_store(shares + v * LANES64, score);
            highest[v] = f64_max(highest[v], score);
        }
    }
    memcpy(best, highest, sizeof highest);
}

static void share_out(const km_gaussians *gaussians, km_mixture_tile *tile, const km_rows *rows,
                      size_t band)
{
    size_t count = gaussians->count, used = KM_MIN(BAND_ROWS, rows->count - band);
    f64v best[BAND_VECTORS], totals[BAND_VECTORS] = {0}, factors[BAND_VECTORS];
    score_band(gaussians, tile, band, best);
    exponentiate(tile, count, band, UINT64_MAX >> (64 - used), best, totals);

    for (size_t v = 0; v < BAND_VECTORS; v++)
        factors[v] = f64_splat(1);
    if (rows->weights)
        memcpy(factors, rows->weights + band, used * sizeof *rows->weights);
    for (size_t first = 0; first < BAND_VECTORS; first += CHAINS) {
        chains logs;
        memcpy(&logs, totals + first, sizeof logs);
        logs.all = km_log_normal(logs.all);
        for (size_t i = 0, v = first; i < CHAINS; i++, v++) {
            factors[v] /= totals[v];
            f64_store(&tile->log_densities[band + v * LANES64], best[v] + logs.each[i]);
        }
    }
    for (size_t c = 0; c < count; c++) {
        double *shares = &tile->shares[c][band];
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++)
            f64_store(shares + v * LANES64, f64_load(shares + v * LANES64) * factors[v]);
    }
}

static void measure(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile)
{
    size_t column_bytes = rows->count * km_type_size(rows->type), fetched = 0;
    for (size_t first = 0; first < rows->dim; first += KM_MIXTURE_CHUNK) {
        chunk part = chunk_at(first, rows->dim);
        transpose_chunk(rows, part, tile);
        /* The next tile comes in a little at a time, so that nothing waits for it. */
        size_t due = rows->upcoming ? (first + part.width) * column_bytes : 0;
        size_t portion = part.width * column_bytes / gaussians->count + 1;
        for (size_t c = 0; c < gaussians->count; c++) {
            for (size_t end = KM_MIN(fetched + portion, due); fetched < end; fetched += 64)
                __builtin_prefetch((const char *)rows->upcoming + fetched, 0, 2);
            for (size_t band = 0; band < rows->count; band += BAND_ROWS)
                measure_band(gaussians, c, part, band, tile);
        }
    }
}

static void weigh(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile)
{
    for (size_t band = 0; band < rows->count; band += BAND_ROWS)
        share_out(gaussians, tile, rows, band);
}

/* Adds every component's members to `vectors` vectors of its sums, from column j of the chunk. */
INLINE void add_strip(size_t vectors, const km_gaussians *gaussians, chunk part, size_t j,
                      const km_mixture_tile *tile, double *sums)
{
    size_t dim = gaussians->dim, half = km_sums_half(dim);
    for (size_t c = 0; c < gaussians->count; c++) {
        uint64_t members = tile->sets[c].members;
        if (!members)
            continue;
        const double *shares = tile->shares[c];
        double *own = sums + c * km_sums_stride(dim), *strip = own + part.first + j;
        double rows_counted = own[half + dim];
        f64v means[STRIP_VECTORS], offsets[STRIP_VECTORS], squares[STRIP_VECTORS];
        UNROLLED
        for (size_t v = 0; v < vectors; v++) {
            means[v] = f64_load(gaussians->means + c * half + part.first + j + v * LANES64);
            offsets[v] = f64_load(strip + v * LANES64);
            squares[v] = f64_load(strip + half + v * LANES64);
        }
        do {
            size_t row = km_take_row(&members);
            f64v share = f64_splat(shares[row]);
            UNROLLED
            for (size_t v = 0; v < vectors; v++) {
                f64v offset = f64_load(&tile->by_row[row][j + v * LANES64]) - means[v];
                offsets[v] += share * offset;
                squares[v] += share * offset * offset;
            }
        } while (members);
        UNROLLED
        for (size_t v = 0; v < vectors; v++) {
            f64_store(strip + v * LANES64, offsets[v]);
            f64_store(strip + half + v * LANES64, squares[v]);
        }
        /* The 1 after a row's values sums the weight in both halves; only the first wants it. */
        own[half + dim] = rows_counted;
    }
}

static void add_chunk(const km_gaussians *gaussians, chunk part, const km_mixture_tile *tile,
                      double *sums)
{
    size_t vectors = part.width / LANES64 + part.last;
    for (size_t done = 0; done < vectors; done += STRIP_VECTORS) {
        size_t left = vectors - done, j = done * LANES64;
        if (left == 1)
            add_strip(1, gaussians, part, j, tile, sums);
        else if (left == 2)
            add_strip(2, gaussians, part, j, tile, sums);
        else if (left == 3)
            add_strip(3, gaussians, part, j, tile, sums);
        else
            add_strip(STRIP_VECTORS, gaussians, part, j, tile, sums);
    }
}

/* Goes backwards: measure left the last chunk in by_row, and those before it nearest in the cache.
 */
static void add(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile,
                double *sums)
{
    for (size_t index = (rows->dim - 1) / KM_MIXTURE_CHUNK + 1; index-- > 0;) {
        chunk part = chunk_at(index * KM_MIXTURE_CHUNK, rows->dim);
        if (!part.last)
            widen(rows, part, tile);
        add_chunk(gaussians, part, tile, sums);
    }
}

const km_mixture_kernels KM_ISA_SYMBOL(km_mixture_kernels) = {{measure, add}, weigh};
