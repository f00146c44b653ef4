#include "kernel/mixture.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/sums.h"

typedef double km_real;
typedef uint64_t km_real_bits;
#include "kernel/elementary.h"

#define LOG_TWO_PI 1.8378770664093454836
#define FARTHEST 1e200
#define NEGLIGIBLE (-37.0)

struct km_mixture {
    size_t count, dim;
    double *means, *precisions, *peaks;
    double *shares;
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

km_mixture *km_mixture_new(const km_space *space, const double *priors, size_t workers)
{
    size_t count = space->count, dim = space->dim;
    km_mixture *mixture = km_alloc(1, sizeof *mixture);
    mixture->count = count;
    mixture->dim = dim;
    mixture->means = km_copy(space->centers, count * dim, sizeof(double));
    mixture->precisions = km_alloc(count * dim, sizeof(double));
    mixture->peaks = km_alloc(count, sizeof(double));
    mixture->shares = km_alloc(workers * count, sizeof(double));
    for (size_t c = 0; c < count; c++) {
        double logs = 0;
        for (size_t j = 0; j < dim; j++) {
            double precision = space->precisions[c * space->precision_stride + j];
            mixture->precisions[c * dim + j] = precision;
            logs += km_log(precision) - LOG_TWO_PI;
        }
        mixture->peaks[c] = km_log(priors[c]) + logs / 2;
    }
    return mixture;
}

void km_mixture_free(km_mixture *mixture)
{
    if (!mixture)
        return;
    free(mixture->means);
    free(mixture->precisions);
    free(mixture->peaks);
    free(mixture->shares);
    free(mixture);
}

static double weigh_row(const km_mixture *mixture, const km_rows *rows, size_t row, double *shares,
                        uint32_t *label)
{
    size_t dim = mixture->dim;
    *label = 0;
    for (size_t c = 0; c < mixture->count; c++) {
        double distance = 0;
        for (size_t j = 0; j < dim; j++) {
            double offset = km_rows_value(rows, row, j) - mixture->means[c * dim + j];
            distance += offset * offset * mixture->precisions[c * dim + j];
        }
        shares[c] = mixture->peaks[c] - 0.5 * KM_MIN(distance, FARTHEST);
        if (shares[c] > shares[*label])
            *label = (uint32_t)c;
    }
    double best = shares[*label], total = 0;
    for (size_t c = 0; c < mixture->count; c++) {
        double gap = shares[c] - best;
        shares[c] = gap > NEGLIGIBLE ? km_exp_moderate(gap) : 0;
        total += shares[c];
    }
    for (size_t c = 0; c < mixture->count; c++)
        shares[c] *= 1 / total;
    return best + km_log_normal(total);
}

double km_mixture_add_rows(km_mixture *mixture, size_t worker, const km_rows *rows, double *sums)
{
    size_t dim = mixture->dim, half = km_sums_half(dim);
    double *shares = mixture->shares + worker * mixture->count;
    double likelihood = 0;
    for (size_t row = 0; row < rows->count; row++) {
        uint32_t label;
        double weight = km_rows_weight(rows, row);
        likelihood += weight * weigh_row(mixture, rows, row, shares, &label);
        sums[(2 * label + 1) * half + dim] += 1;
        for (size_t c = 0; c < mixture->count; c++) {
            if (shares[c] == 0)
                continue;
            double share = shares[c] * weight;
            double *offsets = sums + 2 * c * half, *squares = offsets + half;
            for (size_t j = 0; j < dim; j++) {
                double offset = km_rows_value(rows, row, j) - mixture->means[c * dim + j];
                offsets[j] += share * offset;
                squares[j] += share * offset * offset;
            }
            offsets[dim] += share;
        }
    }
    return likelihood;
}

void km_mixture_label(km_mixture *mixture, size_t worker, const km_rows *rows, uint32_t *labels,
                      double *log_densities, double *memberships)
{
    size_t count = mixture->count;
    for (size_t row = 0; row < rows->count; row++) {
        double *shares = memberships ? memberships + row * count : mixture->shares + worker * count;
        double log_density = weigh_row(mixture, rows, row, shares, &labels[row]);
        if (log_densities)
            log_densities[row] = log_density;
    }
}
