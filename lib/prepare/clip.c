/* --clip Z: holds each amount near its mean. The parameters are its lowest and highest value. */
#include <stdlib.h>

#include "base/number.h"
#include "prepare/preparation.h"
#include "prepare/quantiles.h"

static double deviations_of(const char *argument)
{
    size_t size = strcspn(argument, ",");
    double deviations;
    if (!km_number_parse((km_text){argument, size}, '.', &deviations) || !(deviations > 0) ||
        deviations > 1e100 || (argument[size] && strcmp(argument + size, ",robust") != 0))
        km_fail("--clip takes a number of standard deviations, as in 3 or 3,robust, not \"%s\"",
                argument);
    return deviations;
}

static void check(const char *argument)
{
    deviations_of(argument);
}

static void learn(km_transform *transform, km_lesson *lesson)
{
    double deviations = deviations_of(transform->argument);
    double *means = lesson->moments.means, *variances = lesson->moments.variances;
    for (size_t j = 0; j < transform->width; j++) {
        if (!km_is_amount(&transform->takes[j]))
            continue;
        bool robust = strchr(transform->argument, ',');
        km_sorted_column column =
            robust ? km_sort_column(&lesson->sample, j) : (km_sorted_column){0};
        km_shape shape = robust ? km_robust_shape(&column) : (km_shape){means[j], variances[j], 0};
        double reach = deviations * sqrt(shape.variance), *bounds = transform->parameters + 2 * j;
        bounds[0] = shape.mean - reach;
        bounds[1] = shape.mean + reach;
        /*
         * A wild value must not set the column's scale either. Nor may clipping narrow it, or the
         * few rows of a long tail would be as far out as before.
         */
        km_shape clipped = robust ? km_shape_within(&column, bounds[0], bounds[1]) : shape;
        means[j] = clipped.mean;
        variances[j] = fmax(clipped.variance, shape.variance);
        free(column.values);
    }
}

static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    size_t width = transform->width;
    double *values = km_block_own(block, batch), *end = values + block->rows.count * width;
    for (size_t j = 0; j < width; j++) {
        double low = transform->parameters[2 * j], high = transform->parameters[2 * j + 1];
        if (km_is_amount(&transform->takes[j]))
            for (double *at = values + j; at < end; at += width) {
                double raised = *at < low ? low : *at;
                *at = raised > high ? high : raised;
            }
    }
}

const km_preparation km_clip = {"clip",
                                "Z",
                                "hold amounts within Z standard deviations of the mean",
                                .check = check,
                                .samples = true,
                                .per_value = 2,
                                .learn = learn,
                                .apply = apply};
