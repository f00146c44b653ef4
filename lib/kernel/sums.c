#include "kernel/sums.h"

void km_sums_add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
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

void km_sums_fold(double *total, double *part, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        total[i] += part[i];
        part[i] = 0;
    }
}
