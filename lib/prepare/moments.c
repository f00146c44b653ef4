#include "prepare/moments.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/binned.h"
#include "base/memory.h"
#include "base/number.h"
#include "kernel/column_sums.h"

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

void km_moments_fill(km_moments *moments, size_t column, double present, double value)
{
    double share = fmax(1 - present / moments->weight, 0), shift = value - moments->means[column];
    moments->means[column] += share * shift;
    moments->variances[column] += share * (1 - share) * shift * shift;
}

bool km_varies(double mean, double variance)
{
    return isnormal(variance) && variance > km_rounding_variance(mean);
}

/* Whether it is a float32, or one that was printed with enough digits to be read back. */
static bool was_float32(double value)
{
    bool was = value == (float)value;
    for (int digits = 1; digits <= 17 && !was; digits++) {
        char text[32];
        double read;
        snprintf(text, sizeof text, "%.*g", digits, (double)(float)value);
        was = km_number_parse(km_text_of(text), '.', &read) && read == value;
    }
    return was;
}

void km_moments_drop_float32_noise(km_moments *moments, const km_rows *sample)
{
    for (size_t j = 0; j < sample->dim; j++) {
        double mean = fabs(moments->means[j]), previous = NAN;
        /* Among larger numbers, steps of float32's size are also those of cents and of counts. */
        if (!(mean < 0x1p13 && moments->variances[j] < mean * mean * 0x1p-44))
            continue;
        size_t changes = 0, i = 0;
        for (; i < sample->count; i++) {
            double value = km_rows_stored(sample, i, j);
            if (isnan(value) || value == previous)
                continue;
            if (!was_float32(previous = value))
                break;
            changes++;
        }
        if (i == sample->count && changes > 1)
            moments->variances[j] = 0;
    }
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

static void add_part(void *sums, size_t column, size_t power, double part)
{
    km_binned_add(sums_of(sums, column) + power * SUM, BINS, part);
}

/* Takes the weights as a column. */
static void add_weight(void *sums, size_t column, size_t power, double part)
{
    (void)column;
    if (power == 1)
        km_moment_sums_add_weight(sums, part);
}

void km_moment_sums_add_rows(km_moment_sums *sums, const km_rows *rows, bool gaps)
{
    km_column_sums(rows, gaps && !km_rows_inspect(rows, NULL), add_part, sums);
    if (rows->weights)
        km_column_sums(&(km_rows){rows->weights, KM_F64, rows->count, .dim = 1}, false, add_weight,
                       sums);
    else
        km_moment_sums_add_weight(sums, (double)rows->count);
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
