/* One column of weighted rows, in order. */
#ifndef KM_PREPARE_QUANTILES_H
#define KM_PREPARE_QUANTILES_H

#include "base/sort.h"
#include "kernel/rows.h"

typedef struct {
    const km_rows *rows;
    km_keyed *values; /* all but gaps, each with its row. The caller frees them */
    size_t count;
    double weight; /* of those */
} km_sorted_column;

km_sorted_column km_sort_column(const km_rows *rows, size_t column);

/* Halfway between two values that share the middle. NaN if there are none. */
double km_median(const km_sorted_column *column);

/* The share of the weight that the commonest value has. */
double km_mode_share(const km_sorted_column *column);

typedef struct {
    double mean, variance, skewness;
} km_shape;

/* With each value held from `low` to `high`. */
km_shape km_shape_within(const km_sorted_column *column, double low, double high);

/* With the outer 1% at each end, and at least one value, moved in to the rest: winsorized. */
km_shape km_robust_shape(const km_sorted_column *column);

#endif
