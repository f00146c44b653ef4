#include "fit/smooth.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/sort.h"

/* The step in which a feature is recorded: the least between two of its values, or 0. */
static double step_of(const km_model *model, size_t feature, double filled)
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
    /* Two values show no step. Where units count, whole numbers between them are a real gap. */
    const km_metric *metric = model->geometry.metric;
    if (gaps == 1 && !metric->standardizes && !metric->own_variances)
        return fmin(step, 1);
    return gaps ? step : 0;
}

/* Triangular noise of one step either way joins the bars of a histogram by straight lines. */
double *km_smooth_validation(km_model *model)
{
    size_t dim = model->geometry.dim;
    double *variances = km_alloc(dim, sizeof *variances);
    double *filled = km_pipeline_apply_to_gaps(&model->pipeline);
    for (size_t j = 0; j < dim; j++) {
        /* A mean lies between the steps. */
        bool mean =
            model->schema->missing == KM_MISSING_MEAN && km_is_amount(&model->pipeline.features[j]);
        double step = step_of(model, j, mean ? filled[j] : NAN);
        variances[j] = step * step / 6;
        for (size_t i = j; i < model->validation.count * dim; i += dim) {
            uint64_t seed = km_salt(model->settings.seed, i);
            model->validation.values[i] +=
                step * (km_draw(km_salt(seed, 1), 0) - km_draw(km_salt(seed, 2), 0));
        }
    }
    free(filled);
    return variances;
}
