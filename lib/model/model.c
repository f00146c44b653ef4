#include "model/model.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "method/kmeans.h"
#include "method/sparse_kmeans.h"

km_model *km_model_new(km_schema *schema, const km_settings *settings)
{
    km_model *model = km_alloc(1, sizeof *model);
    model->schema = schema;
    model->settings = *settings;
    model->settings.init = km_copy_string(settings->init);
    model->settings.preparations = (km_choices){0};
    km_choose_preparations(&model->settings.preparations, &settings->preparations);
    km_model_prepare(model);
    model->geometry.table = km_moments_make(model->geometry.dim);
    return model;
}

void km_model_prepare(km_model *model)
{
    model->pipeline = km_pipeline_make(model->schema, &model->settings.preparations);
    km_model_take_features(model);
}

void km_model_take_features(km_model *model)
{
    model->geometry = (km_geometry){
        model->settings.metric, .dim = model->pipeline.dim, .features = model->pipeline.features,
        .indexing = model->schema->sparse ? &model->schema->indexing : NULL,
        .seed = model->settings.seed};
}

void km_model_free(km_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->fit_count; i++)
        km_fit_release(&model->fits[i]);
    free(model->fits);
    km_schema_free(model->schema);
    km_pipeline_release(&model->pipeline);
    km_choices_release(&model->settings.preparations);
    free(model->settings.init);
    km_moments_release(&model->geometry.table);
    km_points_release(&model->validation);
    free(model->geometry.precisions);
    free(model->best_rule);
    free(model);
}

void km_points_release(km_points *points)
{
    free(points->values);
    free(points->weights);
    *points = (km_points){0};
}

km_fit *km_model_add_fit(km_model *model, size_t k, size_t restart)
{
    model->fits = km_resize(model->fits, model->fit_count + 1, sizeof *model->fits);
    km_fit *fit = &model->fits[model->fit_count++];
    *fit = (km_fit){k,
                    restart,
                    km_salt(km_salt(model->settings.seed, k), restart),
                    .clusters.geometry = &model->geometry,
                    .silhouette = NAN,
                    .adjusted_bic = NAN};
    km_fit_enter(fit, &model->settings, KM_ITERATING);
    return fit;
}

void km_model_add_fits(km_model *model, size_t k, size_t restarts)
{
    const km_method *method = model->settings.method, *variant;
    size_t dim = model->geometry.dim;
    for (size_t i = 0; (variant = km_method_variant(method, i, dim)); i++) {
        for (size_t restart = 0; restart < restarts; restart++) {
            km_fit *fit = km_model_add_fit(model, k, restart);
            fit->variant = method->variants ? variant : NULL;
            km_fit_enter(fit, &model->settings, KM_ITERATING);
        }
    }
    if (model->fit_count > KM_MAX_FITS)
        km_fail("-k, --restarts and --covariance ask for more fits than the limit of %d",
                KM_MAX_FITS);
}

void km_fit_enter(km_fit *fit, const km_settings *settings, km_stage stage)
{
    const km_method *own = fit->variant ? fit->variant : settings->method;
    const km_method *start = own->start ? own->start : own;
    fit->stage = stage;
    fit->clusters.probes = stage != KM_PROBING           ? 0
                           : settings->effort == KM_FAST ? KM_FAST_PROBES
                                                         : KM_THOROUGH_PROBES;
    fit->clusters.method = km_fit_is_seeding(fit) ? &km_kmeans : stage == KM_STARTING ? start : own;
    if (fit->clusters.geometry->indexing)
        fit->clusters.method = km_fit_is_seeding(fit) ? &km_sparse_sampling : &km_sparse_kmeans;
}

void km_fit_set_centers(km_fit *fit, const double *centers, size_t count)
{
    km_fit_take_centers(fit, km_copy(centers, count * fit->clusters.geometry->dim, sizeof *centers),
                        count);
}

void km_fit_take_centers(km_fit *fit, double *centers, size_t count)
{
    km_clusters_take(&fit->clusters, centers, count);
    fit->numbers = km_resize(fit->numbers, count, sizeof *fit->numbers);
    for (uint32_t c = 0; c < count; c++)
        fit->numbers[c] = c;
}

void km_fit_release(km_fit *fit)
{
    km_clusters_release(&fit->clusters);
    km_ivf_groups_free(fit->clusters.groups);
    free(fit->numbers);
    free(fit->history);
    *fit = (km_fit){0};
}

uint32_t *km_fit_order(const km_fit *fit)
{
    uint32_t *order = km_alloc(fit->clusters.count, sizeof *order);
    for (uint32_t c = 0; c < fit->clusters.count; c++)
        order[fit->numbers[c]] = c;
    return order;
}

const km_fit *km_model_fit(const km_model *model, size_t k)
{
    for (size_t i = 0; i < model->fit_count; i++)
        if (model->fits[i].k == k)
            return &model->fits[i];
    return NULL;
}

bool km_fits_finished(const km_fit *fits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fits[i].stage != KM_FINISHED)
            return false;
    return true;
}

bool km_model_finished(const km_model *model)
{
    return km_fits_finished(model->fits, model->fit_count);
}

bool km_model_is_centers(const km_model *model)
{
    return model->counts.rows == 0;
}

bool km_model_lacks_moments(const km_model *model)
{
    const km_fit *first = model->fits;
    return !km_pipeline_is_plain(&model->pipeline) && first->stage != KM_FINISHED &&
           first->iterations == 0;
}

uint64_t km_fit_smallest(const km_fit *fit)
{
    uint64_t smallest = UINT64_MAX;
    for (size_t c = 0; c < fit->clusters.count; c++)
        smallest = KM_MIN(smallest, fit->clusters.sizes[c]);
    return smallest;
}

size_t km_model_suggested_k(const km_model *model)
{
    const km_fit *chosen = model->fits + (model->fits->k == 1 && model->fit_count > 1);
    double highest = -INFINITY;
    for (const km_fit *fit = chosen; fit < model->fits + model->fit_count; fit++) {
        /*
         * The silhouette alone nearly always favors two clusters, or a few outliers set apart. It
         * then levels off, and a bonus that went on growing would pick the largest k.
         */
        double merit = fit->silhouette * sqrt(sqrt(fit->k > 5 ? 3 : (double)fit->k));
        if ((double)km_fit_smallest(fit) * 20 * (double)fit->k < (double)model->counts.rows)
            merit -= 100;
        if (merit > highest) {
            highest = merit;
            chosen = fit;
        }
    }
    return model->best_k ? model->best_k : chosen->k;
}

bool km_model_wants(const km_model *model, const km_fit *fit)
{
    return fit->stage != KM_FINISHED || km_model_finished(model);
}
