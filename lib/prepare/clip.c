/*
 * --clip Z: holds each amount near its mean. The parameters are the lowest and highest value of
 * each, and then the least variance of each.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "kernel/features.h"
#include "prepare/preparation.h"
#include "prepare/quantiles.h"

enum { PERIOD = 256 }; /* the bounds repeat for about so many values, to fill vectors */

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

bool km_clip_is_robust(const char *argument)
{
    return argument && strchr(argument, ',');
}

static void learn(km_transform *transform, km_lesson *lesson)
{
    double deviations = deviations_of(transform->argument);
    double *means = lesson->moments.means, *variances = lesson->moments.variances;
    for (size_t j = 0; j < transform->width; j++) {
        if (!km_is_amount(&transform->takes[j]))
            continue;
        bool robust = km_clip_is_robust(transform->argument);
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
        /*
         * Or a component would collapse onto a common value, such as 0 or a filled gap. For rounded
         * normal values the first term is the variance of the rounding. With the second, parting a
         * value that most rows have from the rest gains about what the split costs.
         */
        double share = km_mode_share(&column), square = share * share;
        double least = fmax(square / 2, 2 * square * square) * variances[j];
        transform->parameters[2 * transform->width + j] = least;
        variances[j] = fmax(variances[j], least);
        free(column.values);
    }
}

static void describe(const km_transform *transform, km_buffer *features)
{
    for (size_t j = 0; j < transform->width; j++) {
        km_feature feature = transform->takes[j];
        feature.least_variance = transform->parameters[2 * transform->width + j];
        km_feature_add(features, &feature, km_copy_string(feature.name));
    }
}

static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    size_t width = transform->width, period = (PERIOD / width + 1) * width;
    double *lows = km_alloc(2 * period, sizeof *lows), *highs = lows + period;
    for (size_t i = 0; i < period; i++) {
        bool held = km_is_amount(&transform->takes[i % width]);
        lows[i] = held ? transform->parameters[2 * (i % width)] : -INFINITY;
        highs[i] = held ? transform->parameters[2 * (i % width) + 1] : INFINITY;
    }
    double *values = km_block_own(block, batch);
    for (size_t i = 0, count = block->rows.count * width; i < count; i += period)
        km_clamp(values + i, KM_MIN(period, count - i), lows, highs);
    free(lows);
}

const km_preparation km_clip = {"clip",
                                "Z",
                                "hold amounts within Z standard deviations of the mean",
                                .check = check,
                                .samples = true,
                                .per_value = 3,
                                .learn = learn,
                                .describe = describe,
                                .apply = apply};
