#include "kernel/sums.h"

static void add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
                     const uint32_t *order, size_t count, double *sums)
{
    size_t dim = space->dim;
    for (size_t i = 0; i < count; i++) {
        size_t row = order ? order[i] : i;
        const double *center = space->centers + labels[row] * dim;
        double *offsets = sums + labels[row] * km_sums_stride(dim);
        double *squares = offsets + km_sums_half(dim);
        double weight = km_rows_weight(rows, row);
        for (size_t j = 0; j < dim; j++) {
            double offset = km_rows_value(rows, row, j) - center[j];
            offsets[j] += weight * offset;
            squares[j] += weight * offset * offset;
        }
        offsets[dim] += weight;
        squares[dim] += 1;
    }
}

static void fold(double *total, double *part, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        total[i] += part[i];
        part[i] = 0;
    }
}

const km_sum_kernels km_sum_kernels_scalar = {add_rows, fold};

void km_sums_add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
                      const uint32_t *order, size_t count, double *sums)
{
    KM_ISA_PICK(km_sum_kernels)->add_rows(space, rows, labels, order, count, sums);
}

void km_sums_fold(double *total, double *part, size_t count)
{
    KM_ISA_PICK(km_sum_kernels)->fold(total, part, count);
}
