#include "kernel/mixture.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/mixture_tile.h"
#include "kernel/sums.h"

typedef double km_real;
typedef uint64_t km_real_bits;
#include "kernel/elementary.h"

#define LOG_TWO_PI 1.8378770664093454836

struct km_mixture {
    km_gaussians gaussians;
    const km_mixture_kernels *kernels;
    const km_covariance_kernels *covariance;
    size_t workers;
    km_mixture_tile *tiles; /* per worker */
};

double km_log(double value)
{
    if (!(value > 0))
        return value == 0 ? -INFINITY : NAN;
    if (value < DBL_MIN)
        return km_log_normal(value * 0x1p64) - 64 * (KM_LN2_HIGH + KM_LN2_LOW);
    return isinf(value) ? value : km_log_normal(value);
}

double km_exp(double value)
{
    if (fabs(value) <= 708)
        return km_exp_moderate(value);
    if (!(fabs(value) <= 2 * 708))
        return value < 0 ? 0 : value * INFINITY;
    double root = km_exp_moderate(value / 2);
    return root * root;
}

static void measure(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile)
{
    for (size_t c = 0; c < gaussians->count; c++) {
        size_t first = c * km_sums_half(gaussians->dim);
        for (size_t row = 0; row < rows->count; row++) {
            tile->shares[c][row] = 0;
            for (size_t j = 0; j < gaussians->dim; j++) {
                double offset = km_rows_stored(rows, row, j) - gaussians->means[first + j];
                tile->shares[c][row] += offset * offset * gaussians->precisions[first + j];
            }
        }
    }
}

static void weigh_row(const km_gaussians *gaussians, const km_rows *rows, size_t row,
                      km_mixture_tile *tile)
{
    size_t label = 0;
    for (size_t c = 0; c < gaussians->count; c++) {
        tile->shares[c][row] =
            gaussians->peaks[c] - 0.5 * KM_MIN(tile->shares[c][row], KM_FARTHEST);
        if (tile->shares[c][row] > tile->shares[label][row])
            label = c;
    }
    tile->sets[label].likeliest |= (uint64_t)1 << row;

    double best = tile->shares[label][row], total = 0;
    for (size_t c = 0; c < gaussians->count; c++) {
        double gap = tile->shares[c][row] - best;
        bool member = gap > KM_NEGLIGIBLE;
        tile->sets[c].members |= (uint64_t)member << row;
        tile->shares[c][row] = member ? km_exp_moderate(gap) : 0;
        total += tile->shares[c][row];
    }
    double factor = km_rows_weight(rows, row) / total;
    for (size_t c = 0; c < gaussians->count; c++)
        tile->shares[c][row] *= factor;
    tile->log_densities[row] = best + km_log_normal(total);
}

static void weigh(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile)
{
    for (size_t row = 0; row < rows->count; row++)
        weigh_row(gaussians, rows, row, tile);
}

static void add(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile,
                double *sums)
{
    size_t dim = gaussians->dim, half = km_sums_half(dim);
    for (size_t c = 0; c < gaussians->count; c++) {
        double *offsets = sums + c * km_sums_stride(dim), *squares = offsets + half;
        for (uint64_t members = tile->sets[c].members; members;) {
            size_t row = km_take_row(&members);
            double share = tile->shares[c][row];
            for (size_t j = 0; j < dim; j++) {
                double offset = km_rows_stored(rows, row, j) - gaussians->means[c * half + j];
                offsets[j] += share * offset;
                squares[j] += share * offset * offset;
            }
            offsets[dim] += share;
        }
    }
}

/* The definition. */
const km_mixture_kernels km_mixture_kernels_scalar = {{measure, add}, weigh};

double km_mixture_peak(double prior, const double *precisions, size_t dim)
{
    double logs = 0;
    for (size_t j = 0; j < dim; j++)
        logs += km_log(precisions[j]) - LOG_TWO_PI;
    return km_log(prior) + logs / 2;
}

km_mixture *km_mixture_new(const km_space *space, const double *priors, size_t workers)
{
    size_t count = space->count, dim = space->dim, half = km_sums_half(dim);
    km_gaussians gaussians = {count, dim, km_alloc(count * half, sizeof(double)),
                              km_alloc(count * half, sizeof(double)),
                              .peaks = km_alloc(count, sizeof(double))};
    for (size_t c = 0; c < count; c++) {
        const double *precisions = space->precisions + c * space->precision_stride;
        memcpy(gaussians.means + c * half, space->centers + c * dim, dim * sizeof(double));
        memcpy(gaussians.precisions + c * half, precisions, dim * sizeof(double));
        gaussians.peaks[c] = km_mixture_peak(priors[c], precisions, dim);
    }
    km_mixture_tile *tiles = km_alloc_zeroed_aligned(workers, sizeof *tiles);
    for (km_mixture_tile *tile = tiles; tile < tiles + workers; tile++) {
        tile->shares = km_alloc_aligned(count, sizeof *tile->shares);
        tile->sets = km_alloc_aligned(count, sizeof *tile->sets);
    }
    const km_mixture_kernels *kernels = KM_ISA_PICK(km_mixture_kernels);
    km_mixture mixture = {gaussians, kernels, &kernels->diagonal, workers, tiles};
    return km_copy(&mixture, 1, sizeof mixture);
}

void km_mixture_correlate(km_mixture *mixture, const double *regressions, size_t stride)
{
    size_t length = KM_MIXTURE_ROWS * km_sums_half(mixture->gaussians.dim);
    mixture->gaussians.regressions = regressions;
    mixture->gaussians.pair_stride = stride;
    mixture->covariance = &KM_ISA_PICK(km_matrix_kernels)->full;
    for (km_mixture_tile *tile = mixture->tiles; tile < mixture->tiles + mixture->workers; tile++) {
        tile->wide = km_alloc_zeroed_aligned(3 * length, sizeof(double));
        tile->scratch = tile->wide + length;
    }
}

void km_mixture_free(km_mixture *mixture)
{
    if (!mixture)
        return;
    for (size_t worker = 0; worker < mixture->workers; worker++) {
        free(mixture->tiles[worker].shares);
        free(mixture->tiles[worker].sets);
        free(mixture->tiles[worker].wide);
        free(mixture->tiles[worker].products);
    }
    free(mixture->tiles);
    free(mixture->gaussians.means);
    free(mixture->gaussians.precisions);
    free(mixture->gaussians.peaks);
    free(mixture);
}

static km_rows tile_rows(const km_rows *rows, size_t first)
{
    size_t left = rows->count - first, count = KM_MIN(KM_MIXTURE_ROWS, left);
    km_rows some = km_rows_slice(rows, first, count);
    some.upcoming =
        left >= 2 * count ? km_rows_slice(rows, first + count, count).values : rows->upcoming;
    return some;
}

static void weigh_tile(const km_mixture *mixture, const km_rows *rows, km_mixture_tile *tile)
{
    mixture->covariance->measure(&mixture->gaussians, rows, tile);
    memset(tile->sets, 0, mixture->gaussians.count * sizeof *tile->sets);
    mixture->kernels->weigh(&mixture->gaussians, rows, tile);
}

/* Moves a tile's products to where they belong, and leaves zeros. */
static void hand_over(const km_gaussians *gaussians, double *squares, double *sums,
                      double *products)
{
    size_t dim = gaussians->dim, half = km_sums_half(dim);
    for (size_t c = 0; c < gaussians->count; c++, sums += km_sums_stride(dim)) {
        for (size_t i = 0; i <= dim; i++) {
            double *row = squares + (c * half + i) * half;
            km_subtract_multiple(i < dim ? products + c * gaussians->pair_stride + km_pair_count(i)
                                         : sums,
                                 -1, row, i);
            sums[i < dim ? half + i : dim] += row[i];
            memset(row, 0, KM_ROUND_UP(i + 1, 8) * sizeof *row);
        }
    }
}

double km_mixture_add_rows(km_mixture *mixture, size_t worker, const km_rows *rows, double *sums,
                           double *products)
{
    const km_gaussians *gaussians = &mixture->gaussians;
    km_mixture_tile *tile = &mixture->tiles[worker];
    size_t dim = gaussians->dim, half = km_sums_half(dim);
    double *counts = sums + half + dim, likelihood = 0;
    if (gaussians->regressions && !tile->products)
        tile->products = km_alloc_zeroed_aligned(gaussians->count, half * half * sizeof(double));
    for (size_t first = 0; first < rows->count; first += KM_MIXTURE_ROWS) {
        km_rows some = tile_rows(rows, first);
        weigh_tile(mixture, &some, tile);
        mixture->covariance->add(gaussians, &some, tile, tile->products ? tile->products : sums);
        for (size_t c = 0; c < gaussians->count; c++)
            counts[c * km_sums_stride(dim)] += __builtin_popcountll(tile->sets[c].likeliest);
        double part = 0;
        for (size_t row = 0; row < some.count; row++)
            part += km_rows_weight(&some, row) * tile->log_densities[row];
        likelihood += part;
    }
    if (tile->products)
        hand_over(gaussians, tile->products, sums, products);
    return likelihood;
}

void km_mixture_label(km_mixture *mixture, size_t worker, const km_rows *rows, uint32_t *labels,
                      double *log_densities, double *memberships)
{
    km_mixture_tile *tile = &mixture->tiles[worker];
    size_t count = mixture->gaussians.count;
    for (size_t first = 0; first < rows->count; first += KM_MIXTURE_ROWS) {
        km_rows some = tile_rows(rows, first);
        some.weights = NULL;
        weigh_tile(mixture, &some, tile);
        for (uint32_t c = 0; c < count; c++)
            for (uint64_t set = tile->sets[c].likeliest; set;)
                labels[first + km_take_row(&set)] = c;
        if (log_densities)
            memcpy(log_densities + first, tile->log_densities, some.count * sizeof *log_densities);
        for (size_t row = 0; memberships && row < some.count; row++)
            for (size_t c = 0; c < count; c++)
                memberships[(first + row) * count + c] = tile->shares[c][row];
    }
}

void km_mixture_distances(km_mixture *mixture, size_t worker, const km_rows *rows,
                          double *distances)
{
    km_mixture_tile *tile = &mixture->tiles[worker];
    for (size_t first = 0; first < rows->count; first += KM_MIXTURE_ROWS) {
        km_rows some = tile_rows(rows, first);
        mixture->covariance->measure(&mixture->gaussians, &some, tile);
        for (size_t c = 0; c < mixture->gaussians.count; c++)
            for (size_t row = 0; row < some.count; row++)
                distances[c * rows->count + first + row] =
                    KM_MIN(tile->shares[c][row], KM_FARTHEST);
    }
}
