/* The body of a model file, as km-formats(5) describes it. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "method/kmeans.h"
#include "model/envelope.h"
#include "model/fields.h"
#include "model/model.h"
#include "model/sparse.h"
#include "model/version1.h"

static void require_permutation(km_wire *wire, const uint32_t *numbers, size_t count)
{
    if (!km_wire_reading(wire) || wire->bad)
        return;
    bool *seen = km_alloc(count, sizeof *seen);
    for (size_t c = 0; c < count; c++)
        if (km_wire_require(wire, numbers[c] < count && !seen[numbers[c]]))
            seen[numbers[c]] = true;
    free(seen);
}

void km_wire_fit_results(km_wire *wire, km_fit *fit)
{
    km_clusters *clusters = &fit->clusters;
    size_t count = clusters->count;
    clusters->weights = km_wire_finite(wire, clusters->weights, count);
    clusters->priors = km_wire_not_negative(wire, clusters->priors, count);
    clusters->sizes = km_wire_array(wire, clusters->sizes, count, sizeof *clusters->sizes);
    fit->numbers = km_wire_array(wire, fit->numbers, count, sizeof *fit->numbers);
    fit->iterations = km_wire_count(wire, fit->iterations, UINT32_MAX);
    fit->history = km_wire_array(wire, fit->history, fit->iterations, sizeof *fit->history);
    km_wire_require(wire, fit->k > 0 && count > 0 && (count <= fit->k || km_fit_is_seeding(fit)));
    require_permutation(wire, fit->numbers, count);
}

static km_ivf_groups *wire_groups(km_wire *wire, km_ivf_groups *groups, size_t dim)
{
    km_coding coding = groups ? groups->coding : (km_coding){0};
    km_wire_bool(wire, &coding.floats);
    double *origin = km_wire_finite(wire, coding.origin, dim);
    double *stretch = km_wire_not_negative(wire, coding.stretch, dim);
    if (!groups) {
        groups = wire->bad ? NULL
                           : km_ivf_groups_new(km_coding_make(dim, coding.floats, origin, stretch));
        free(origin);
        free(stretch);
    }
    if (groups) {
        groups->count = km_wire_count(wire, groups->count, KM_MAX_GROUPS);
        groups->means = km_wire_finite(wire, groups->means, groups->count * dim);
    }
    return groups;
}

static void wire_tree(km_wire *wire, km_fit *fit, size_t dim)
{
    km_wire_u64(wire, &fit->sampled);
    km_wire_bool(wire, &fit->approximate);
    if (fit->stage == KM_SAMPLING)
        km_sampling_wire(wire, &fit->sampling);
    if (km_wire_present(wire, fit->clusters.groups))
        fit->clusters.groups = wire_groups(wire, fit->clusters.groups, dim);
    const km_ivf_groups *groups = fit->clusters.groups;
    km_wire_require(wire, groups ? (groups->count == 0) == (fit->stage == KM_SAMPLING)
                                 : fit->stage > KM_PROBING);
}

/* Returns the method of that covariance. */
static const km_method *wire_covariance(km_wire *wire, const km_method *method)
{
    char *name = km_wire_reading(wire) ? NULL : (char *)method->covariance;
    km_wire_string(wire, &name);
    method = km_method_with(method, name);
    if (km_wire_reading(wire))
        free(name);
    return method;
}

static void wire_fit(km_wire *wire, km_model *model, size_t index)
{
    bool reading = km_wire_reading(wire);
    km_fit *fit = reading ? &(km_fit){0} : &model->fits[index];
    size_t k = km_wire_count(wire, fit->k, KM_MAX_K);
    size_t restart = km_wire_count(wire, fit->restart, KM_MAX_FITS);
    if (reading)
        fit = km_model_add_fit(model, k, restart);
    if (model->settings.method->variants) {
        fit->variant = wire_covariance(wire, reading ? model->settings.method : fit->variant);
        km_wire_require(wire, !fit->variant->variants);
    }
    km_wire_f64(wire, &fit->adjusted_bic);
    km_fit_enter(fit, &model->settings, km_wire_count(wire, fit->stage, KM_FINISHED));
    km_wire_require(wire, fit->stage != KM_STARTING || model->settings.method->start);
    km_wire_require(wire, !model->schema->sparse || fit->stage == KM_DRAWING ||
                              fit->stage >= KM_ITERATING);
    fit->round = km_wire_count(wire, fit->round, UINT32_MAX);
    km_wire_bool(wire, &fit->wants_far);
    km_wire_bool(wire, &fit->converged);
    km_wire_f64(wire, &fit->silhouette);

    km_clusters *clusters = &fit->clusters;
    clusters->count = km_wire_count(wire, clusters->count, KM_MAX_CANDIDATES);
    size_t values = clusters->count * model->geometry.dim;
    km_wire_f64(wire, &clusters->objective);
    clusters->centers = km_wire_finite(wire, clusters->centers, values);
    clusters->variances = km_wire_finite(wire, clusters->variances, values);
    clusters->method->layout->wire(wire, clusters);
    km_wire_fit_results(wire, fit);
    wire_tree(wire, fit, model->geometry.dim);
}

void km_wire_settings(km_wire *wire, km_settings *settings)
{
    bool reading = km_wire_reading(wire);
    char *method = reading ? NULL : (char *)settings->method->name;
    char *metric = reading ? NULL : (char *)settings->metric->name;
    km_wire_string(wire, &method);
    char *covariance = reading ? NULL : (char *)settings->method->covariance;
    if (!wire->version1)
        km_wire_string(wire, &covariance);
    km_wire_string(wire, &metric);
    km_wire_string(wire, &settings->init);
    km_wire_u64(wire, &settings->seed);
    settings->max_iterations = km_wire_count(wire, settings->max_iterations, UINT32_MAX);
    km_wire_f64(wire, &settings->tolerance);
    if (!reading)
        return;
    km_wire_require(wire, method && metric);
    settings->method = km_method_with(km_method_named(method), covariance);
    settings->metric = km_metric_named(settings->method, metric);
    free(method);
    free(covariance);
    free(metric);
}

void km_wire_table(km_wire *wire, km_model *model)
{
    km_geometry *geometry = &model->geometry;
    km_wire_u64(wire, &model->counts.rows);
    km_wire_u64(wire, &model->counts.skipped);
    km_wire_u64(wire, &model->counts.fingerprint);
    km_wire_bool(wire, &model->fingerprinted);
    km_wire_f64(wire, &geometry->table.weight);
    geometry->table.means = km_wire_finite(wire, geometry->table.means, geometry->dim);
    geometry->table.variances = km_wire_finite(wire, geometry->table.variances, geometry->dim);
    if (km_wire_present(wire, geometry->precisions))
        geometry->precisions = km_wire_not_negative(wire, geometry->precisions, geometry->dim);
    km_wire_require(wire, geometry->precisions || !geometry->metric->standardizes);
}

void km_wire_choice_of_k(km_wire *wire, km_model *model)
{
    km_wire_require(wire, model->fit_count > 0);
    km_points *points = &model->validation;
    points->count = km_wire_count(wire, points->count, UINT32_MAX);
    points->values =
        km_wire_finite(wire, points->values, points->count * km_model_validation_dim(model));
    points->weights = km_wire_finite(wire, points->weights, points->count);
    model->best_k = km_wire_count(wire, model->best_k, KM_MAX_K);
    km_wire_string(wire, &model->best_rule);
    model->batch_count = km_wire_count(wire, model->batch_count, KM_RECENT_BATCHES);
    for (size_t i = 0; i < model->batch_count; i++)
        km_wire_u64(wire, &model->batches[i]);
}

static void wire_model(km_wire *wire, km_model *model)
{
    km_wire_settings(wire, &model->settings);
    km_choices_wire(wire, &model->settings.preparations);
    model->settings.effort = km_wire_count(wire, model->settings.effort, KM_BEST);
    km_wire_f64(wire, &model->settings.min_size);
    km_wire_f64(wire, &model->settings.max_size);
    km_wire_require(wire, model->settings.min_size >= 0 && model->settings.max_size >= 0);
    km_wire_bool(wire, &model->settings.given_start);
    km_wire_bool(wire, &model->settings.keeps_clusters);
    model->schema = km_schema_wire(wire, model->schema);
    bool plain = model->settings.method == &km_kmeans && !model->settings.metric->standardizes &&
                 model->settings.preparations.count == 0;
    if (!km_wire_require(wire, model->schema->width > 0 && (plain || !model->schema->sparse)))
        return;
    if (km_wire_reading(wire))
        km_model_prepare(model);
    km_pipeline_wire(wire, &model->pipeline);
    if (km_wire_reading(wire))
        km_model_take_features(model);
    km_wire_table(wire, model);
    km_wire_u64(wire, &model->passes);
    size_t fit_count = km_wire_count(wire, model->fit_count, KM_MAX_FITS);
    for (size_t i = 0; i < fit_count && !wire->bad; i++)
        wire_fit(wire, model, i);
    km_wire_choice_of_k(wire, model);
}

static km_buffer encode(const km_model *model)
{
    km_buffer frame = {0};
    km_envelope_begin(&frame);
    wire_model(&(km_wire){.out = &frame}, (km_model *)model);
    return frame;
}

void km_model_write(const km_model *model, km_output *output)
{
    km_buffer frame = encode(model);
    km_envelope_write(KM_ENVELOPE_MODEL, &frame, output);
}

km_buffer km_model_encode(const km_model *model)
{
    km_buffer frame = encode(model);
    km_envelope_end(KM_ENVELOPE_MODEL, &frame);
    return frame;
}

uint64_t km_model_id(const km_model *model)
{
    if (model->file_id)
        return model->file_id;
    km_buffer frame = encode(model);
    uint64_t id = km_envelope_checksum(&frame);
    free(frame.bytes);
    return id;
}

km_model *km_model_read(km_stream *stream)
{
    km_wire wire = km_envelope_read(KM_ENVELOPE_MODEL, stream);
    km_model *model = km_alloc(1, sizeof *model);
    model->file_id = km_envelope_checksum_read(&wire);
    (wire.version1 ? km_version1_model : wire_model)(&wire, model);
    if (!km_wire_require(&wire, wire.in.size == 0))
        km_fail("%s: the model is malformed", stream->name);
    if (km_stream_peek(stream, 1).size > 0)
        km_fail("%s: other data follows the end of the model", stream->name);
    return model;
}
