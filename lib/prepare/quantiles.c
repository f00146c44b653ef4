#include "prepare/quantiles.h"

#include <math.h>

#include "base/memory.h"

#define OUTER_SHARE 0.01

static double weight_at(const km_sorted_column *column, size_t rank)
{
    return km_rows_weight(column->rows, column->values[rank].index);
}

km_sorted_column km_sort_column(const km_rows *rows, size_t column)
{
    km_sorted_column sorted = {rows, km_alloc(rows->count, sizeof(km_keyed)), 0, 0};
    for (size_t i = 0; i < rows->count; i++) {
        sorted.values[sorted.count] = (km_keyed){km_rows_stored(rows, i, column), i};
        if (!isnan(sorted.values[sorted.count].key))
            sorted.weight += weight_at(&sorted, sorted.count++);
    }
    km_sort_by_key(sorted.values, sorted.count);
    return sorted;
}

/* The value at which the weight from one end first exceeds `weight`. */
static double value_past(const km_sorted_column *column, double weight, bool from_top)
{
    for (size_t i = 0; i < column->count; i++) {
        size_t rank = from_top ? column->count - 1 - i : i;
        weight -= weight_at(column, rank);
        if (weight < 0)
            return column->values[rank].key;
    }
    return NAN;
}

double km_median(const km_sorted_column *column)
{
    double half = column->weight * (0.5 - 1e-13); /* sums of fractional weights round */
    return (value_past(column, half, false) + value_past(column, half, true)) / 2;
}

double km_mode_share(const km_sorted_column *column)
{
    double most = 0, run = 0;
    for (size_t i = 0; i < column->count; i++) {
        bool same = i > 0 && column->values[i].key == column->values[i - 1].key;
        run = (same ? run : 0) + weight_at(column, i) / column->weight;
        most = fmax(most, run);
    }
    return most;
}

km_shape km_shape_within(const km_sorted_column *column, double low, double high)
{
    km_shape shape = {0};
    if (column->count == 0)
        return shape;
    double origin = fmin(fmax(column->values[column->count / 2].key, low), high), cubes = 0;
    for (size_t i = 0; i < column->count; i++)
        shape.mean += weight_at(column, i) / column->weight *
                      (fmin(fmax(column->values[i].key, low), high) - origin);
    shape.mean += origin;
    for (size_t i = 0; i < column->count; i++) {
        double offset = fmin(fmax(column->values[i].key, low), high) - shape.mean;
        double square = weight_at(column, i) / column->weight * offset * offset;
        shape.variance += square;
        cubes += square * offset;
    }
    shape.skewness = shape.variance > 0 ? cubes / shape.variance / sqrt(shape.variance) : 0;
    return shape;
}

km_shape km_robust_shape(const km_sorted_column *column)
{
    if (column->count < 4)
        return km_shape_within(column, -INFINITY, INFINITY);
    double outer = OUTER_SHARE * column->weight;
    double low =
        value_past(column, fmin(fmax(outer, weight_at(column, 0)), column->weight / 4), false);
    double high = value_past(
        column, fmin(fmax(outer, weight_at(column, column->count - 1)), column->weight / 4), true);
    return km_shape_within(column, low, high);
}
