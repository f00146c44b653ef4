/* The body of a model file, as km-formats(5) describes it. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "model/envelope.h"
#include "model/model.h"
#include "model/sql_model.h"

static double *wire_optional(km_wire *wire, double *values, size_t count)
{
    return km_wire_count(wire, values != NULL, 1) ? km_wire_finite(wire, values, count) : NULL;
}

static void require_not_negative(km_wire *wire, const double *values, size_t count)
{
    for (size_t i = 0; km_wire_reading(wire) && values && i < count; i++)
        km_wire_require(wire, values[i] >= 0);
}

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

static void wire_fit(km_wire *wire, km_fit *fit, size_t dim)
{
    fit->k = km_wire_count(wire, fit->k, KM_MAX_K);
    size_t count = fit->count = km_wire_count(wire, fit->count, KM_MAX_CANDIDATES);
    fit->restart = km_wire_count(wire, fit->restart, KM_MAX_FITS);
    fit->phase = km_wire_count(wire, fit->phase, KM_EXPECT);
    fit->stage = km_wire_count(wire, fit->stage, KM_FINISHED);
    fit->round = km_wire_count(wire, fit->round, UINT32_MAX);
    km_wire_bool(wire, &fit->wants_far);
    km_wire_bool(wire, &fit->converged);
    km_wire_f64(wire, &fit->objective);
    fit->centers = km_wire_finite(wire, fit->centers, count * dim);
    fit->variances = km_wire_finite(wire, fit->variances, count * dim);
    fit->precisions = wire_optional(wire, fit->precisions, count * dim);
    fit->weights = km_wire_finite(wire, fit->weights, count);
    fit->priors = km_wire_finite(wire, fit->priors, count);
    fit->sizes = km_wire_array(wire, fit->sizes, count, sizeof *fit->sizes);
    fit->numbers = km_wire_array(wire, fit->numbers, count, sizeof *fit->numbers);
    fit->iterations = km_wire_count(wire, fit->iterations, UINT32_MAX);
    fit->history = km_wire_array(wire, fit->history, fit->iterations, sizeof *fit->history);

    km_wire_require(wire, fit->k > 0 && count > 0);
    km_wire_require(wire, fit->phase >= KM_LLOYD ? count <= fit->k : fit->stage == KM_MOVING);
    km_wire_require(wire, fit->phase != KM_EXPECT || fit->precisions);
    require_not_negative(wire, fit->precisions, count * dim);
    require_not_negative(wire, fit->priors, count);
    require_permutation(wire, fit->numbers, count);
}

static void wire_settings(km_wire *wire, km_settings *settings)
{
    km_wire_string(wire, &settings->method);
    km_wire_string(wire, &settings->metric);
    km_wire_string(wire, &settings->init);
    km_wire_u64(wire, &settings->seed);
    settings->max_iterations = km_wire_count(wire, settings->max_iterations, UINT32_MAX);
    km_wire_f64(wire, &settings->tolerance);
    km_wire_require(wire, settings->method && settings->metric);
}

static void wire_census(km_wire *wire, km_census *census, size_t dim)
{
    km_wire_u64(wire, &census->counts.rows);
    km_wire_u64(wire, &census->counts.skipped);
    km_wire_u64(wire, &census->counts.fingerprint);
    km_wire_bool(wire, &census->fingerprinted);
    km_wire_f64(wire, &census->weight);
    census->means = km_wire_finite(wire, census->means, dim);
    census->variances = km_wire_finite(wire, census->variances, dim);
}

static void wire_model(km_wire *wire, km_model *model)
{
    wire_settings(wire, &model->settings);
    model->schema = km_schema_wire(wire, model->schema);
    if (wire->bad || !km_wire_require(wire, model->schema->dim > 0))
        return;
    size_t dim = model->schema->dim;
    wire_census(wire, &model->census, dim);
    model->precisions = wire_optional(wire, model->precisions, dim);
    require_not_negative(wire, model->precisions, dim);
    km_wire_bool(wire, &model->given_start);
    km_wire_bool(wire, &model->keeps_clusters);
    km_wire_u64(wire, &model->passes);

    size_t fit_count = km_wire_count(wire, model->fit_count, KM_MAX_FITS);
    km_wire_require(wire, fit_count > 0);
    for (size_t i = 0; i < fit_count && !wire->bad; i++)
        wire_fit(wire, km_wire_reading(wire) ? km_model_add_fit(model, 0) : &model->fits[i], dim);

    km_points *validation = &model->validation;
    validation->count = km_wire_count(wire, validation->count, UINT32_MAX);
    validation->values = km_wire_finite(wire, validation->values, validation->count * dim);
    validation->weights = km_wire_finite(wire, validation->weights, validation->count);
    model->best_k = km_wire_count(wire, model->best_k, KM_MAX_K);
    km_wire_string(wire, &model->best_rule);
    model->batch_count = km_wire_count(wire, model->batch_count, KM_RECENT_BATCHES);
    for (size_t i = 0; i < model->batch_count; i++)
        km_wire_u64(wire, &model->batches[i]);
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

bool km_model_recognize(km_text start)
{
    return km_envelope_recognize(KM_ENVELOPE_MODEL, start) || km_sql_model_recognize(start);
}

km_model *km_model_read(km_stream *stream, km_error *error)
{
    if (km_sql_model_recognize(km_stream_peek(stream, KM_RECOGNIZE_BYTES)))
        return km_sql_model_read(stream, error);
    km_wire wire = {0};
    if (!km_envelope_read(KM_ENVELOPE_MODEL, stream, &wire, error))
        return NULL;
    km_model *model = km_alloc(1, sizeof *model);
    model->file_id = km_checksum(wire.in.bytes, wire.in.size);
    wire_model(&wire, model);
    if (!km_wire_require(&wire, wire.in.size == 0))
        km_error_set(error, "%s: the model is malformed", stream->name);
    else if (km_stream_peek(stream, 1).size > 0)
        km_error_set(error, "%s: other data follows the end of the model", stream->name);
    else
        return model;
    km_model_free(model);
    return NULL;
}
