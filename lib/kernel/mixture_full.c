/* The definitions of the steps that covariance matrices add. */
#include "kernel/mixture_tile.h"
#include "kernel/sums.h"

/* Followed by a 1. */
static const double *offsets_of(const km_gaussians *gaussians, size_t component,
                                const km_rows *rows, size_t row, double *offsets)
{
    const double *means = gaussians->means + component * km_sums_half(rows->dim);
    for (size_t j = 0; j < rows->dim; j++)
        offsets[j] = km_rows_stored(rows, row, j) - means[j];
    offsets[rows->dim] = 1;
    return offsets;
}

static void measure(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile)
{
    for (size_t c = 0; c < gaussians->count; c++) {
        for (size_t row = 0; row < rows->count; row++) {
            const double *offsets = offsets_of(gaussians, c, rows, row, tile->scratch);
            const double *factors = gaussians->regressions + c * gaussians->pair_stride;
            double distance = 0;
            for (size_t i = 0; i < rows->dim; i++) {
                double residual = offsets[i];
                for (size_t j = 0; j < i; j++)
                    residual += *factors++ * offsets[j];
                distance +=
                    residual * residual * gaussians->precisions[c * km_sums_half(rows->dim) + i];
            }
            tile->shares[c][row] = distance;
        }
    }
}

static void add(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile,
                double *matrices)
{
    size_t half = km_sums_half(rows->dim);
    for (size_t c = 0; c < gaussians->count; c++) {
        for (uint64_t members = tile->sets[c].members; members;) {
            size_t row = km_take_row(&members);
            const double *offsets = offsets_of(gaussians, c, rows, row, tile->scratch);
            for (size_t i = 0; i <= rows->dim; i++)
                for (size_t j = 0; j <= i; j++)
                    matrices[(c * half + i) * half + j] +=
                        tile->shares[c][row] * offsets[i] * offsets[j];
        }
    }
}

static void subtract(double *values, double factor, const double *terms, size_t count)
{
    for (size_t j = 0; j < count; j++)
        values[j] -= factor * terms[j];
}

const km_matrix_kernels km_matrix_kernels_scalar = {{measure, add}, subtract};

void km_subtract_multiple(double *values, double factor, const double *terms, size_t count)
{
    KM_ISA_PICK(km_matrix_kernels)->subtract(values, factor, terms, count);
}
