/* The body of a state file, as km-formats(5) describes it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/binned.h"
#include "base/memory.h"
#include "kernel/sums.h"
#include "model/envelope.h"
#include "model/sql_state.h"
#include "model/state.h"

static int64_t *wire_binned(km_wire *wire, int64_t *sums, size_t count, size_t bins)
{
    sums = km_wire_array(wire, sums, count, (bins + 1) * sizeof *sums);
    for (size_t i = 0; km_wire_reading(wire) && !wire->bad && i < count; i++)
        km_wire_require(wire, km_binned_valid(sums + i * (bins + 1), bins));
    return sums;
}

/* The file leaves out the padding, which belongs to the kernels. `size` is that of one sum. */
static void wire_sums(km_wire *wire, void *sums, size_t size, size_t count, size_t dim)
{
    char *half = sums;
    for (size_t i = 0; i < 2 * count; i++, half += km_sums_half(dim) * size)
        km_wire_bytes(wire, half, (dim + 1) * size);
    km_wire_bytes(wire, half, size);
}

static void wire_part(km_wire *wire, km_part *part, size_t dim)
{
    part->count = km_wire_count(wire, part->count, KM_MAX_CANDIDATES);
    if (part->count == 0)
        return;
    bool binned = km_wire_count(wire, part->exact != NULL, 1);
    size_t length = km_part_length(part, dim);
    size_t size = binned ? (KM_BINS + 1) * sizeof *part->exact : sizeof *part->sums;
    if (km_wire_reading(wire)) {
        if (!km_wire_require(wire, 2 * part->count * (dim + 1) <= wire->in.size / size))
            return;
        part->sums = km_alloc_zeroed_aligned(length, sizeof *part->sums);
        part->exact = binned ? km_alloc(length, size) : NULL;
    }
    wire_sums(wire, binned ? (void *)part->exact : part->sums, size, part->count, dim);
    bool valid = true;
    for (size_t i = 0; km_wire_reading(wire) && i < length; i++)
        valid &= binned ? km_binned_valid(part->exact + i * (KM_BINS + 1), KM_BINS)
                        : isfinite(part->sums[i]) != 0;
    km_wire_require(wire, valid);
    part->far = km_sample_wire(wire, part->far, dim);
    part->draws = km_sample_wire(wire, part->draws, dim);
}

static void wire_survey(km_wire *wire, km_survey *survey, size_t dim)
{
    survey->schema = km_schema_wire(wire, survey->schema);
    if (wire->bad || !km_wire_require(wire, survey->schema->dim == dim))
        return;
    km_wire_u64(wire, &survey->seed);
    survey->moments = wire_binned(wire, survey->moments, km_survey_sums(dim), KM_WIDE_BINS);
    survey->sample = km_sample_wire(wire, survey->sample, dim);
    /* The list of options may end early. */
    for (size_t i = 0; i < KM_SURVEY_OPTIONS && (!km_wire_reading(wire) || wire->in.size > 0); i++)
        km_wire_string(wire, &survey->options[i]);
}

static void wire_state(km_wire *wire, km_state *state)
{
    km_wire_u64(wire, &state->counts.rows);
    km_wire_u64(wire, &state->counts.skipped);
    km_wire_u64(wire, &state->counts.weightless);
    km_wire_u64(wire, &state->counts.fingerprint);
    km_wire_bool(wire, &state->fingerprinted);
    km_wire_u64(wire, &state->shards);
    state->dim = km_wire_count(wire, state->dim, KM_MAX_FEATURES);
    if (!wire->version1)
        km_findings_wire(wire, &state->findings, state->dim);
    if (km_wire_count(wire, state->survey != NULL, 1)) {
        if (!state->survey)
            state->survey = km_alloc(1, sizeof *state->survey);
        wire_survey(wire, state->survey, state->dim);
        return;
    }
    km_wire_u64(wire, &state->model_id);
    km_wire_u64(wire, &state->pass);
    state->part_count = km_wire_count(wire, state->part_count, KM_MAX_FITS);
    if (km_wire_reading(wire))
        state->parts = km_alloc(state->part_count, sizeof *state->parts);
    for (size_t i = 0; i < state->part_count && !wire->bad; i++)
        wire_part(wire, &state->parts[i], state->dim);
}

void km_state_write(const km_state *state, km_output *output)
{
    km_buffer frame = {0};
    km_envelope_begin(&frame);
    wire_state(&(km_wire){.out = &frame}, (km_state *)state);
    km_envelope_write(KM_ENVELOPE_STATE, &frame, output);
}

void km_state_identify(km_state *state)
{
    /* Shards of a single value may well be equal, and those of a set are known by their places. */
    bool telling =
        state->survey ? km_sample_size(state->survey->sample) > 1 : state->counts.rows > 0;
    if (!telling || state->shards != 1 || state->findings.shards.size > 0)
        return;
    uint64_t identity = km_salt(state->counts.fingerprint, state->counts.rows);
    if (!state->fingerprinted) {
        km_buffer bytes = {0};
        wire_state(&(km_wire){.out = &bytes}, state);
        identity = km_checksum(bytes.bytes, bytes.size);
        free(bytes.bytes);
    }
    km_findings_add_shard(&state->findings, (km_shard){.set = identity});
}

bool km_state_recognize(km_text start)
{
    return km_envelope_recognize(KM_ENVELOPE_STATE, start) || km_sql_state_recognize(start);
}

static km_state *read_one(km_stream *stream, km_error *error)
{
    km_text start = km_stream_peek(stream, KM_RECOGNIZE_BYTES);
    if (km_sql_state_recognize(start)) {
        km_state *state = km_sql_state_read(stream, error);
        if (state)
            km_state_identify(state);
        return state;
    }
    if (!km_envelope_recognize(KM_ENVELOPE_STATE, start)) {
        km_error_set(error, "%s: expected a state, as km-step writes, but found %s", stream->name,
                     km_model_recognize(start) ? "a model" : "other data, or a damaged one");
        return NULL;
    }
    km_wire wire = {0};
    if (!km_envelope_read(KM_ENVELOPE_STATE, stream, &wire, error))
        return NULL;
    km_state *state = km_alloc(1, sizeof *state);
    wire_state(&wire, state);
    if (km_wire_require(&wire, wire.in.size == 0)) {
        if (wire.version1)
            km_state_identify(state);
        return state;
    }
    km_error_set(error, "%s: the state is malformed", stream->name);
    km_state_free(state);
    return NULL;
}

bool km_state_read_all(km_stream *stream, km_state **total, km_error *error)
{
    if (km_stream_peek(stream, 1).size == 0)
        return km_error_set(error, "%s: empty where a state was expected; did its producer fail?",
                            stream->name);
    while (km_stream_peek(stream, 1).size > 0) {
        km_state *state = read_one(stream, error);
        if (!state)
            return false;
        if (!*total) {
            *total = state;
            continue;
        }
        km_error cause;
        bool merged = km_state_merge(*total, state, &cause);
        km_state_free(state);
        if (!merged)
            return km_error_set(error, "%s: %s", stream->name, cause.text);
    }
    return true;
}
