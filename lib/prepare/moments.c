#include "prepare/moments.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/binned.h"
#include "base/memory.h"
#include "kernel/sums.h"

enum { BINS = KM_WIDE_BINS, SUM = BINS + 1, WEIGHT = 0, FIRST = SUM, SECOND = 2 * SUM };

km_moments km_moments_make(size_t dim)
{
    return (km_moments){0, km_alloc(dim, sizeof(double)), km_alloc(dim, sizeof(double))};
}

void km_moments_release(km_moments *moments)
{
    free(moments->means);
    free(moments->variances);
}

bool km_varies(double mean, double variance)
{
    return isnormal(variance) && variance > km_rounding_variance(mean);
}

/* The weight of whole rows comes first. */
static int64_t *sums_of(const km_moment_sums *sums, size_t column)
{
    return sums->sums + (1 + 3 * column) * SUM;
}

km_moment_sums km_moment_sums_make(size_t dim)
{
    return (km_moment_sums){dim, km_alloc(3 * dim + 1, SUM * sizeof(int64_t))};
}

void km_moment_sums_merge(km_moment_sums *into, const km_moment_sums *from)
{
    for (size_t i = 0; i < 3 * into->dim + 1; i++)
        km_binned_merge(into->sums + i * SUM, from->sums + i * SUM, BINS);
}

void km_moment_sums_wire(km_wire *wire, km_moment_sums *sums)
{
    sums->sums = km_wire_array(wire, sums->sums, 3 * sums->dim + 1, SUM * sizeof(int64_t));
    for (size_t i = 0; km_wire_reading(wire) && !wire->bad && i < 3 * sums->dim + 1; i++)
        km_wire_require(wire, km_binned_valid(sums->sums + i * SUM, BINS));
}

void km_moment_sums_add(km_moment_sums *sums, size_t column, double weight, double origin,
                        double offsets, double squares)
{
    int64_t *own = sums_of(sums, column);
    km_binned_add(own + WEIGHT, BINS, weight);
    km_binned_add_product(own + FIRST, BINS, weight, origin, 1);
    km_binned_add(own + FIRST, BINS, offsets);
    km_binned_add_product(own + SECOND, BINS, weight, origin, origin);
    km_binned_add_product(own + SECOND, BINS, offsets, origin, 2);
    km_binned_add(own + SECOND, BINS, squares);
}

void km_moment_sums_add_weight(km_moment_sums *sums, double weight)
{
    km_binned_add(sums->sums, BINS, weight);
}

/* Sums about a light row that lies far out would lose the spread of all the others. */
static void add_whole_rows(km_moment_sums *sums, const km_rows *rows, double *origin, double *block)
{
    size_t heaviest = 0;
    for (size_t i = 1; rows->weights && i < rows->count; i++)
        if (rows->weights[i] > rows->weights[heaviest])
            heaviest = i;
    km_rows_get(rows, heaviest, origin);
    uint32_t *zeros = km_alloc(rows->count, sizeof *zeros);
    km_space space = {.count = 1, .dim = rows->dim, .centers = origin};
    km_sums_add_rows(&space, rows, zeros, NULL, rows->count, block);
    free(zeros);
    km_cluster_sums all = km_sums_of(block, rows->dim, 0);
    km_moment_sums_add_weight(sums, all.weight);
    for (size_t j = 0; j < rows->dim; j++)
        km_moment_sums_add(sums, j, all.weight, origin[j], all.offsets[j], all.squares[j]);
}

/* Gaps give each column its own weight and its own first value. */
static void add_rows_with_gaps(km_moment_sums *sums, const km_rows *rows, double *origin,
                               double *weights)
{
    double *offsets = weights + rows->dim, *squares = offsets + rows->dim, total = 0;
    for (size_t i = 0; i < rows->count; i++) {
        double weight = km_rows_weight(rows, i);
        total += weight;
        for (size_t j = 0; j < rows->dim; j++) {
            double value = km_rows_value(rows, i, j);
            if (isnan(value))
                continue;
            if (weights[j] == 0)
                origin[j] = value;
            weights[j] += weight;
            offsets[j] += weight * (value - origin[j]);
            squares[j] += weight * (value - origin[j]) * (value - origin[j]);
        }
    }
    km_moment_sums_add_weight(sums, total);
    for (size_t j = 0; j < rows->dim; j++)
        if (weights[j] > 0)
            km_moment_sums_add(sums, j, weights[j], origin[j], offsets[j], squares[j]);
}

void km_moment_sums_add_rows(km_moment_sums *sums, const km_rows *rows, bool gaps)
{
    size_t stride = km_sums_stride(rows->dim);
    double *origin = km_alloc_zeroed_aligned(3 * stride, sizeof *origin);
    /* The two ways round differently, so the rows themselves decide. */
    gaps = gaps && !km_rows_inspect(rows, NULL);
    (gaps ? add_rows_with_gaps : add_whole_rows)(sums, rows, origin, origin + stride);
    free(origin);
}

/* Σ w·(x - origin) */
static double offsets_from(const int64_t *own, double origin)
{
    int64_t sum[SUM];
    memcpy(sum, own + FIRST, sizeof sum);
    km_binned_add_multiple(sum, BINS, origin, -1, own + WEIGHT);
    return km_binned_value(sum, BINS);
}

/* Σ w·(x - origin)² */
static double squares_from(const int64_t *own, double origin)
{
    int64_t sum[SUM];
    memcpy(sum, own + SECOND, sizeof sum);
    km_binned_add_multiple(sum, BINS, origin, -2, own + FIRST);
    km_binned_add_multiple(sum, BINS, origin, origin, own + WEIGHT);
    return km_binned_value(sum, BINS);
}

double km_moment_sums_weight(const km_moment_sums *sums, size_t column)
{
    return km_binned_value(sums_of(sums, column) + WEIGHT, BINS);
}

km_moments km_moments_of(const km_moment_sums *sums)
{
    km_moments moments = km_moments_make(sums->dim);
    moments.weight = km_binned_value(sums->sums, BINS);
    for (size_t j = 0; j < sums->dim; j++) {
        const int64_t *own = sums_of(sums, j);
        double weight = km_moment_sums_weight(sums, j);
        if (!(weight > 0))
            continue;
        /* The second step makes the mean of a constant column that constant exactly. */
        double mean = offsets_from(own, 0) / weight;
        mean += offsets_from(own, mean) / weight;
        double rest = offsets_from(own, mean);
        double squares = squares_from(own, mean) - rest * (rest / weight);
        moments.means[j] = mean;
        /* What is below the spacing of doubles at the mean is left by the dropped bins. */
        bool noise = squares / moments.weight < mean * mean * 0x1p-170;
        moments.variances[j] = noise ? 0 : KM_MAX(squares, 0) / moments.weight;
    }
    return moments;
}

double km_coarse(double value, double scale)
{
    /* Round scales are common, so the step changes away from the powers of two. */
    double step = scale > 0 ? ldexp(1, ilogb(scale * M_2_SQRTPI) - 28) : 0;
    return step > 0 ? value - remainder(value, step) : value;
}
