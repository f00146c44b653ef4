#include "model/model.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"

km_model *km_model_new(km_schema *schema, const km_settings *settings)
{
    km_model *model = km_alloc(1, sizeof *model);
    model->schema = schema;
    model->settings = *settings;
    model->settings.method = km_copy_string(settings->method);
    model->settings.metric = km_copy_string(settings->metric);
    model->settings.init = km_copy_string(settings->init);
    model->census.means = km_alloc(schema->dim, sizeof(double));
    model->census.variances = km_alloc(schema->dim, sizeof(double));
    return model;
}

void km_model_free(km_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->fit_count; i++)
        km_fit_release(&model->fits[i]);
    free(model->fits);
    km_schema_free(model->schema);
    free(model->settings.method);
    free(model->settings.metric);
    free(model->settings.init);
    km_census_release(&model->census);
    km_points_release(&model->validation);
    free(model->precisions);
    free(model->best_rule);
    free(model);
}

void km_census_release(km_census *census)
{
    free(census->means);
    free(census->variances);
    *census = (km_census){0};
}

void km_points_release(km_points *points)
{
    free(points->values);
    free(points->weights);
    *points = (km_points){0};
}

km_fit *km_model_add_fit(km_model *model, size_t k)
{
    model->fits = km_resize(model->fits, model->fit_count + 1, sizeof *model->fits);
    km_fit *fit = &model->fits[model->fit_count++];
    *fit = (km_fit){.k = k, .phase = KM_LLOYD, .stage = KM_MOVING};
    return fit;
}

static void free_clusters(km_fit *fit)
{
    free(fit->centers);
    free(fit->variances);
    free(fit->precisions);
    free(fit->weights);
    free(fit->priors);
    free(fit->sizes);
    free(fit->numbers);
}

void km_fit_set_centers(km_fit *fit, size_t dim, const double *centers, size_t count)
{
    double *copy = km_copy(centers, count * dim, sizeof *copy); /* they may be the fit's own */
    free_clusters(fit);
    fit->count = count;
    fit->centers = copy;
    fit->variances = km_alloc(count * dim, sizeof *fit->variances);
    fit->precisions = NULL;
    fit->weights = km_alloc(count, sizeof *fit->weights);
    fit->priors = km_alloc(count, sizeof *fit->priors);
    fit->sizes = km_alloc(count, sizeof *fit->sizes);
    fit->numbers = km_alloc(count, sizeof *fit->numbers);
    for (uint32_t c = 0; c < count; c++)
        fit->numbers[c] = c;
}

void km_fit_release(km_fit *fit)
{
    free_clusters(fit);
    free(fit->history);
    *fit = (km_fit){0};
}

uint32_t *km_fit_order(const km_fit *fit)
{
    uint32_t *order = km_alloc(fit->count, sizeof *order);
    for (uint32_t c = 0; c < fit->count; c++)
        order[fit->numbers[c]] = c;
    return order;
}

uint64_t km_fit_seed(const km_model *model, const km_fit *fit)
{
    return km_salt(km_salt(model->settings.seed, fit->k), fit->restart);
}

bool km_model_finished(const km_model *model)
{
    for (size_t i = 0; i < model->fit_count; i++)
        if (model->fits[i].stage != KM_FINISHED)
            return false;
    return true;
}

bool km_model_is_centers(const km_model *model)
{
    return model->census.counts.rows == 0;
}

bool km_model_wants(const km_model *model, const km_fit *fit)
{
    return fit->stage != KM_FINISHED || km_model_finished(model);
}
