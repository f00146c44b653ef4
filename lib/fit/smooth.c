#include "fit/smooth.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The step in which a feature is recorded: the least between two of its values, or 0. */
static double step_of(const km_model *model, size_t feature)
{
    size_t dim = model->geometry.dim, count = 0;
    const km_transform *filling = km_pipeline_find(&model->pipeline, &km_fill_mean);
    const double *fill = filling ? filling->parameters : NULL;
    double *column = km_alloc(model->validation.count, sizeof *column), step = INFINITY;
    for (size_t i = 0; i < model->validation.count; i++) {
        column[count] = model->validation.values[i * dim + feature];
        count += !fill || column[count] != fill[feature];
    }
    qsort(column, count, sizeof *column, compare_values);
    size_t gaps = 0;
    for (size_t i = 1; i < count; i++) {
        double gap = column[i] - column[i - 1];
        if (km_varies(column[i], gap * gap / 4)) {
            step = fmin(step, gap);
            gaps++;
        }
    }
    free(column);
    /* Two values show no step. Where units count, whole numbers between them are a real gap. */
    const km_metric *metric = model->geometry.metric;
    if (gaps == 1 && !metric->standardizes && !metric->own_variances)
        return fmin(step, 1);
    return gaps ? step : 0;
}

/* Triangular noise of one step either way joins the bars of a histogram by straight lines. */
km_smoothed km_smooth_validation(const km_model *model)
{
    size_t dim = model->geometry.dim, count = model->validation.count;
    km_smoothed smoothed = {
        {count, km_copy(model->validation.values, count * dim, sizeof(double)),
         km_copy(model->validation.weights, count, sizeof(double))},
        km_alloc(dim, sizeof(double)),
    };
    for (size_t j = 0; j < dim; j++) {
        double step = step_of(model, j);
        smoothed.variances[j] = step * step / 6;
        for (size_t i = 0; i < count; i++) {
            uint64_t seed = km_salt(model->settings.seed, i * dim + j);
            smoothed.validation.values[i * dim + j] +=
                step * (km_draw(km_salt(seed, 1), 0) - km_draw(km_salt(seed, 2), 0));
        }
    }
    return smoothed;
}

void km_smoothed_release(km_smoothed *smoothed)
{
    km_points_release(&smoothed->validation);
    free(smoothed->variances);
}
