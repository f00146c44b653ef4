/* The body of a state file, as km-formats(5) describes it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/binned.h"
#include "base/memory.h"
#include "kernel/sums.h"
#include "model/envelope.h"
#include "model/fields.h"
#include "model/state.h"
#include "model/version1.h"
#include "prepare/observe.h"

/* The file leaves out the padding, which belongs to the kernels. `size` is that of one sum. */
static void wire_sums(km_wire *wire, void *sums, size_t size, const km_statistics *shape)
{
    char *half = sums;
    for (size_t i = 0; i < 2 * shape->count; i++, half += km_sums_half(shape->dim) * size)
        km_wire_bytes(wire, half, (shape->dim + 1) * size);
    km_wire_bytes(wire, half, (1 + shape->own) * size);
}

/* Only the clusters that have rows, each after how many without. */
static void wire_exact(km_wire *wire, km_statistics *statistics)
{
    if (!statistics->exact)
        statistics->exact = km_alloc(statistics->count, sizeof(km_exact_sums *));
    for (size_t c = 0; !wire->bad; c++) {
        size_t skipped = 0, left = statistics->count - c;
        while (!km_wire_reading(wire) && skipped < left && !statistics->exact[c + skipped])
            skipped++;
        c += km_wire_count(wire, skipped, left);
        if (c == statistics->count)
            break;
        statistics->exact[c] = km_exact_sums_wire(wire, statistics->exact[c], statistics->dim);
    }
}

static void wire_floats(km_wire *wire, km_part *part, bool binned)
{
    km_statistics *statistics = &part->statistics;
    size_t length = km_statistics_length(statistics), dim = statistics->dim;
    size_t size = binned ? (KM_BINS + 1) * sizeof *part->binned : sizeof(double);
    if (km_wire_reading(wire)) {
        if (!km_wire_require(wire, 2 * statistics->count * (dim + 1) + statistics->own <=
                                       wire->in.size / size))
            return;
        *statistics = km_statistics_make(statistics->count, dim, statistics->own);
        part->binned = binned ? km_alloc(length, size) : NULL;
    }
    wire_sums(wire, binned ? (void *)part->binned : statistics->sums, size, statistics);
    bool valid = true;
    for (size_t i = 0; km_wire_reading(wire) && i < length; i++)
        valid &= binned ? km_binned_valid(part->binned + i * (KM_BINS + 1), KM_BINS)
                        : isfinite(statistics->sums[i]) != 0;
    km_wire_require(wire, valid);
}

void km_wire_part_sums(km_wire *wire, km_part *part)
{
    enum { BINNED = 1, EXACT = 2, ROWS = 4, SPARSE = 8 };
    km_statistics *statistics = &part->statistics;
    if (statistics->count == 0)
        return;
    size_t kinds = (part->binned ? BINNED : 0) | (statistics->exact ? EXACT : 0);
    kinds |= (part->rows ? ROWS : 0) | (statistics->sparse ? SPARSE : 0);
    kinds = km_wire_count(wire, kinds, wire->version1 ? BINNED : SPARSE | ROWS);
    if (kinds & ROWS)
        part->rows = km_sparse_sample_wire(wire, part->rows);
    kinds &= ~(size_t)ROWS;
    if (kinds & SPARSE &&
        km_wire_require(wire, kinds == SPARSE && statistics->dim == 1 && !statistics->own))
        statistics->sparse = km_sparse_sums_wire(wire, statistics->sparse, statistics->count);
    else if (kinds != EXACT)
        wire_floats(wire, part, kinds & BINNED);
    if (kinds & EXACT && km_wire_require(wire, statistics->own == 0 || kinds != EXACT))
        wire_exact(wire, statistics);
    part->far = km_sample_wire(wire, part->far, statistics->dim);
    part->draws = km_sample_wire(wire, part->draws, statistics->dim);
}

void km_wire_observations(km_wire *wire, km_survey *survey, size_t dim)
{
    if (!km_wire_require(wire, survey->schema->width == dim))
        return;
    km_wire_u64(wire, &survey->seed);
    survey->observed.columns.dim = dim;
    km_moment_sums_wire(wire, &survey->observed.columns);
    km_observations_wire(wire, &survey->observed, survey->schema);
    survey->sample = km_sample_wire(wire, survey->sample, dim);
    if (survey->schema->sparse && km_wire_present(wire, survey->rows))
        survey->rows = km_sparse_sample_wire(wire, survey->rows);
}

void km_wire_state_counts(km_wire *wire, km_state *state)
{
    km_wire_u64(wire, &state->counts.rows);
    km_wire_u64(wire, &state->counts.skipped);
    km_wire_u64(wire, &state->counts.weightless);
    km_wire_u64(wire, &state->counts.fingerprint);
    km_wire_bool(wire, &state->fingerprinted);
    km_wire_u64(wire, &state->shards);
    state->dim = km_wire_count(wire, state->dim, KM_MAX_FEATURES);
}

static void wire_state(km_wire *wire, km_state *state)
{
    km_wire_state_counts(wire, state);
    km_findings_wire(wire, &state->findings, state->dim);
    if (km_wire_count(wire, state->survey != NULL, 1)) {
        if (!state->survey)
            state->survey = km_alloc(1, sizeof *state->survey);
        state->survey->schema = km_schema_wire(wire, state->survey->schema);
        km_choices_wire(wire, &state->survey->choices);
        km_wire_observations(wire, state->survey, state->dim);
        return;
    }
    km_wire_u64(wire, &state->model_id);
    km_wire_u64(wire, &state->pass);
    state->part_count = km_wire_count(wire, state->part_count, KM_MAX_FITS);
    if (km_wire_reading(wire))
        state->parts = km_alloc(state->part_count, sizeof *state->parts);
    for (size_t i = 0; i < state->part_count && !wire->bad; i++) {
        km_statistics *statistics = &state->parts[i].statistics;
        statistics->dim = state->dim;
        statistics->count = km_wire_count(wire, statistics->count, KM_MAX_CANDIDATES);
        statistics->own = km_wire_count(wire, statistics->own, SIZE_MAX / 64);
        km_wire_part_sums(wire, &state->parts[i]);
        if (km_wire_present(wire, state->parts[i].codes))
            state->parts[i].codes = km_coded_sample_wire(wire, state->parts[i].codes, state->dim);
    }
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

km_state *km_state_read(km_stream *stream)
{
    km_wire wire = km_envelope_read(KM_ENVELOPE_STATE, stream);
    km_state *state = km_alloc(1, sizeof *state);
    (wire.version1 ? km_version1_state : wire_state)(&wire, state);
    if (km_wire_require(&wire, wire.in.size == 0))
        return state;
    km_state_free(state);
    km_fail("%s: the state is malformed", stream->name);
}
