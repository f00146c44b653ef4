/*
 * The steps that covariance matrices add, rounding for rounding as their definitions. Lanes are
 * rows for the distances and features for the products, so no sum ever crosses lanes.
 */
#include "base/memory.h"
#include "kernel/mixture_tile.h"
#include "kernel/simd/load.h"
#include "kernel/simd/mixture_lanes.h"
#include "kernel/sums.h"

/* A strip of features by this many vectors takes half of the registers. */
enum { STRIP = 4, VECTORS = VECTOR_BYTES == 64 ? 4 : 2, BAND_ROWS = VECTORS * LANES64 };

typedef f64v band[VECTORS];

INLINE void widen_of(km_type type, const km_rows *rows, double *wide)
{
    row_array array = array_of(type, rows->values, rows->count, rows->dim);
    size_t rest = rows->dim % LANES64, whole = rows->dim - rest;
    for (size_t i = 0; i < rows->count; i++, wide += km_sums_half(rows->dim)) {
        for (size_t j = 0; j < whole; j += LANES64)
            f64_store(wide + j, f64_load_values(type, row_at(array, i), j));
        f64v tail = f64_load_some(type, row_at(array, i), whole, rest, array.end);
        f64_store(wide + whole, f64_select(u64_one_lane(rest), f64_splat(1), tail));
    }
}

static void transpose(const double *wide, size_t dim, band *features)
{
    for (size_t v = 0; v < VECTORS; v++) {
        for (size_t j = 0; j < dim; j += LANES64) {
            f64v square[LANES64];
            UNROLLED
            for (size_t i = 0; i < LANES64; i++)
                square[i] = f64_load(wide + (v * LANES64 + i) * km_sums_half(dim) + j);
            f64_transpose(square);
            UNROLLED
            for (size_t i = 0; i < LANES64; i++)
                features[j + i][v] = square[i];
        }
    }
}

typedef struct {
    const double *means, *precisions, *regressions;
    band *features, *offsets;
} component;

INLINE void add_multiple(band sum, double factor, const band terms)
{
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++)
        sum[v] += factor * terms[v];
}

/* Adds the terms of `height` features, from `first` on, and leaves their offsets for the next. */
INLINE void add_residuals(size_t height, size_t first, component own, band distances)
{
    band residuals[STRIP];
    const double *factors[STRIP];
    UNROLLED
    for (size_t i = 0; i < height; i++) {
        factors[i] = own.regressions + km_pair_count(first + i);
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++)
            residuals[i][v] = own.offsets[first + i][v] =
                own.features[first + i][v] - own.means[first + i];
    }
    for (size_t j = 0; j < first; j++) {
        UNROLLED
        for (size_t i = 0; i < height; i++)
            add_multiple(residuals[i], factors[i][j], own.offsets[j]);
    }
    UNROLLED
    for (size_t i = 0; i < height; i++) {
        UNROLLED
        for (size_t j = 0; j < i; j++)
            add_multiple(residuals[i], factors[i][first + j], own.offsets[first + j]);
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++)
            distances[v] += residuals[i][v] * residuals[i][v] * own.precisions[first + i];
    }
}

/* Lanes beyond the last row keep older values, which are finite and in no set. */
static void measure(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile)
{
    size_t dim = gaussians->dim, half = km_sums_half(dim);
    band *features = (band *)tile->scratch;
    WITH_TYPE(rows->type, widen_of, rows, tile->wide);
    const char *upcoming = rows->upcoming;
    for (size_t at = 0; upcoming && at < rows->count * dim * km_type_size(rows->type); at += 64)
        __builtin_prefetch(upcoming + at, 0, 2);
    for (size_t row = 0; row < rows->count; row += BAND_ROWS) {
        transpose(tile->wide + row * half, dim, features);
        for (size_t c = 0; c < gaussians->count; c++) {
            component own = {gaussians->means + c * half, gaussians->precisions + c * half,
                             gaussians->regressions + c * gaussians->pair_stride, features,
                             features + half};
            band distances = {0};
            for (size_t j = 0; j < dim % STRIP; j++)
                add_residuals(1, j, own, distances);
            for (size_t j = dim % STRIP; j < dim; j += STRIP)
                add_residuals(STRIP, j, own, distances);
            UNROLLED
            for (size_t v = 0; v < VECTORS; v++)
                f64_store(&tile->shares[c][row + v * LANES64], distances[v]);
        }
    }
}

/* Adds to a strip of the matrix, `vectors` wide, the products of `count` rows of `half` values. */
INLINE void add_products(size_t vectors, const double *weighted, const double *offsets,
                         size_t count, size_t half, double *matrix)
{
    f64v sums[STRIP][VECTORS];
    UNROLLED
    for (size_t at = 0; at < STRIP * vectors; at++)
        sums[at / vectors][at % vectors] =
            f64_load(matrix + at / vectors * half + at % vectors * LANES64);
    for (; count > 0; count--, weighted += half, offsets += half) {
        UNROLLED
        for (size_t at = 0; at < STRIP * vectors; at++)
            sums[at / vectors][at % vectors] +=
                weighted[at / vectors] * f64_load(offsets + at % vectors * LANES64);
    }
    UNROLLED
    for (size_t at = 0; at < STRIP * vectors; at++)
        f64_store(matrix + at / vectors * half + at % vectors * LANES64,
                  sums[at / vectors][at % vectors]);
}

static void add_triangle(size_t dim, const double *weighted, const double *offsets, size_t count,
                         double *matrix)
{
    size_t half = km_sums_half(dim);
    for (size_t j = 0; j <= dim; j += BAND_ROWS) {
        for (size_t i = j; i <= dim; i += STRIP) {
            size_t vectors = (i + STRIP - j + LANES64 - 1) / LANES64;
            double *strip = matrix + i * half + j;
            if (vectors >= VECTORS)
                add_products(VECTORS, weighted + i, offsets + j, count, half, strip);
            else if (vectors == 1)
                add_products(1, weighted + i, offsets + j, count, half, strip);
            else if (vectors == 2)
                add_products(2, weighted + i, offsets + j, count, half, strip);
            else
                add_products(VECTORS - 1, weighted + i, offsets + j, count, half, strip);
        }
    }
}

static void add(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile,
                double *matrices)
{
    size_t half = km_sums_half(rows->dim);
    double *offsets = tile->scratch, *weighted = offsets + KM_MIXTURE_ROWS * half;
    for (size_t c = 0; c < gaussians->count; c++) {
        const double *means = gaussians->means + c * half;
        size_t count = 0;
        for (uint64_t members = tile->sets[c].members; members; count++) {
            size_t row = km_take_row(&members);
            const double *wide = tile->wide + row * half;
            f64v share = f64_splat(tile->shares[c][row]);
            for (size_t j = 0; j < half; j += LANES64) {
                f64v offset = f64_load(wide + j) - f64_load(means + j);
                f64_store(offsets + count * half + j, offset);
                f64_store(weighted + count * half + j, share * offset);
            }
        }
        if (count > 0)
            add_triangle(rows->dim, weighted, offsets, count, matrices + c * half * half);
    }
}

static void subtract(double *values, double factor, const double *terms, size_t count)
{
    size_t j = 0;
    for (; j + LANES64 <= count; j += LANES64)
        f64_store(values + j, f64_load(values + j) - factor * f64_load(terms + j));
    for (; j < count; j++)
        values[j] -= factor * terms[j];
}

const km_matrix_kernels KM_ISA_SYMBOL(km_matrix_kernels) = {{measure, add}, subtract};
