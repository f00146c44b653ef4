#include "fit/smooth.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/sort.h"

/* The step in which a feature is recorded: the least between two of its values, or 0. */
static double step_of(const km_model *model, size_t feature, double filled, size_t *values)
{
    size_t dim = model->geometry.dim, count = 0;
    km_keyed *column = km_alloc(model->validation.count, sizeof *column);
    double step = INFINITY;
    for (size_t i = 0; i < model->validation.count; i++) {
        column[count].key = model->validation.values[i * dim + feature];
        count += column[count].key != filled;
    }
    km_sort_by_key(column, count);
    size_t gaps = 0;
    for (size_t i = 1; i < count; i++) {
        double gap = column[i].key - column[i - 1].key;
        if (km_varies(column[i].key, gap * gap / 4)) {
            step = fmin(step, gap);
            gaps++;
        }
    }
    free(column);
    *values = gaps + 1;
    /* Two values show no step. Where units count, whole numbers between them are a real gap. */
    const km_metric *metric = model->geometry.metric;
    if (gaps == 1 && !metric->standardizes && !metric->own_variances)
        return fmin(step, 1);
    return gaps ? step : 0;
}

/* The copies of a row stand together. */
size_t km_distinct_validation_rows(const km_model *model)
{
    const km_points *rows = &model->validation;
    size_t dim = model->geometry.dim, points = 1;
    for (size_t i = dim; i < rows->count * dim; i += dim)
        points += memcmp((const char *)(rows->values + i), (const char *)(rows->values + i - dim),
                         dim * sizeof(double)) != 0;
    return points;
}

/*
 * A few points, each copied many times, leave gaps in every feature that are no rounding: unlike
 * ratings, their values do not combine. `cells` is how many combinations there are.
 */
static bool is_few_points(const km_model *model, double cells, size_t most_values)
{
    const km_points *rows = &model->validation;
    size_t points = km_distinct_validation_rows(model);
    return points <= model->fits[model->fit_count - 1].k && 4 * points <= rows->count &&
           points <= 2 * most_values && 1.5 * (double)points < cells;
}

/* Triangular noise of one step either way joins the bars of a histogram by straight lines. */
double *km_smooth_validation(km_model *model)
{
    size_t dim = model->geometry.dim;
    double *variances = km_alloc(dim, sizeof *variances);
    double *filled = km_pipeline_apply_to_gaps(&model->pipeline);
    double *steps = km_alloc(dim, sizeof *steps), cells = 1;
    size_t values, most_values = 0;
    for (size_t j = 0; j < dim; j++) {
        /* A mean lies between the steps. */
        bool mean =
            model->schema->missing == KM_MISSING_MEAN && km_is_amount(&model->pipeline.features[j]);
        steps[j] = step_of(model, j, mean ? filled[j] : NAN, &values);
        cells *= (double)values;
        most_values = KM_MAX(most_values, values);
    }
    bool exact = km_fit_is_mixture(model->fits) && is_few_points(model, cells, most_values);
    for (size_t j = 0; j < dim && !exact; j++) {
        double step = steps[j];
        variances[j] = step * step / 6;
        for (size_t i = j; i < model->validation.count * dim; i += dim) {
            uint64_t seed = km_salt(model->settings.seed, i);
            model->validation.values[i] +=
                step * (km_draw(km_salt(seed, 1), 0) - km_draw(km_salt(seed, 2), 0));
        }
    }
    free(steps);
    free(filled);
    return variances;
}
