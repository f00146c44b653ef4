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
    return KM_ADD_PARTS(parts);
}

double km_distance(const km_space *space, size_t center, const double *row)
{
    km_rows rows = {.values = row, .type = KM_F64, .count = 1, .dim = space->dim};
    return row_distance(space, center, &rows, 0);
}

static void pairs(const km_space *space, const km_rows *rows, const uint32_t *which,
                  const uint32_t *centers, size_t count, double *distances)
{
    for (size_t i = 0; i < count; i++)
        distances[i] = row_distance(space, centers[i], rows, which ? which[i] : i);
}

static void all(const km_space *space, const km_rows *rows, double *distances)
{
    for (size_t i = 0; i < rows->count; i++)
        for (size_t c = 0; c < space->count; c++)
            distances[c * rows->count + i] = row_distance(space, c, rows, i);
}

const km_distance_kernels km_distance_kernels_scalar = {pairs, all};

void km_distances_pairs(const km_space *space, const km_rows *rows, const uint32_t *which,
                        const uint32_t *centers, size_t count, double *distances)
{
    KM_ISA_PICK(km_distance_kernels)->pairs(space, rows, which, centers, count, distances);
}

void km_distances_own(const km_space *space, const km_rows *rows, const uint32_t *labels,
                      double *distances)
{
    km_distances_pairs(space, rows, NULL, labels, rows->count, distances);
}

void km_distances_all(const km_space *space, const km_rows *rows, double *distances)
{
    KM_ISA_PICK(km_distance_kernels)->all(space, rows, distances);
}
