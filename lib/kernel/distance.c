#include "kernel/distance.h"

static double row_distance(const km_space *space, size_t center, const km_rows *rows, size_t row)
{
    const double *point = space->centers + center * space->dim;
    double parts[KM_PARTS] = {0};
    for (size_t j = 0; j < space->dim; j++) {
        double offset = km_rows_value(rows, row, j) - point[j];
        double term = offset * offset;
        if (space->precisions)
            term *= space->precisions[center * space->precision_stride + j];
        parts[j % KM_PARTS] += term;
    }
    return km_add_parts(parts);
}

double km_distance(const km_space *space, size_t center, const double *row)
{
    km_rows rows = {.values = row, .type = KM_F64, .count = 1, .dim = space->dim};
    return row_distance(space, center, &rows, 0);
}

void km_distances_own(const km_space *space, const km_rows *rows, const uint32_t *labels,
                      double *distances)
{
    for (size_t i = 0; i < rows->count; i++)
        distances[i] = row_distance(space, labels[i], rows, i);
}

void km_distances_all(const km_space *space, const km_rows *rows, double *distances)
{
    for (size_t i = 0; i < rows->count; i++)
        for (size_t c = 0; c < space->count; c++)
            distances[c * rows->count + i] = row_distance(space, c, rows, i);
}
