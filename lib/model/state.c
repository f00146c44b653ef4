#include "model/state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/binned.h"
#include "base/memory.h"
#include "kernel/sums.h"

km_state *km_state_new(size_t dim, size_t part_count)
{
    km_state *state = km_alloc(1, sizeof *state);
    state->fingerprinted = true;
    state->shards = 1;
    state->dim = dim;
    state->part_count = part_count;
    state->parts = km_alloc(part_count, sizeof *state->parts);
    return state;
}

void km_part_init(km_part *part, km_statistics statistics, size_t far_rows, size_t draws)
{
    size_t dim = statistics.dim;
    part->statistics = statistics;
    part->far = km_sample_new(dim, far_rows);
    part->draws = km_sample_new(dim, draws);
}

size_t km_far_rows(size_t centers)
{
    return KM_MIN(centers + 16, 256);
}

void km_state_free(km_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < state->part_count; i++) {
        free(state->parts[i].statistics.sums);
        free(state->parts[i].exact);
        km_sample_free(state->parts[i].far);
        km_sample_free(state->parts[i].draws);
        km_coded_sample_free(state->parts[i].codes);
    }
    free(state->parts);
    km_findings_release(&state->findings);
    km_survey_free(state->survey);
    free(state);
}

void km_state_round(km_state *state)
{
    for (size_t index = 0; index < state->part_count; index++) {
        km_part *part = &state->parts[index];
        for (size_t i = 0; part->exact && i < km_statistics_length(&part->statistics); i++)
            part->statistics.sums[i] = km_binned_value(part->exact + i * (KM_BINS + 1), KM_BINS);
    }
}

void km_state_name_skips(km_state *state, const km_schema *schema)
{
    km_skips_describe(&state->findings.skips, schema, state->counts.costliest,
                      sizeof state->counts.costliest);
}

static void add_exactly(int64_t *exact, const km_part *part, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        int64_t *sum = exact + i * (KM_BINS + 1);
        if (part->exact)
            km_binned_merge(sum, part->exact + i * (KM_BINS + 1), KM_BINS);
        else
            km_binned_add(sum, KM_BINS, part->statistics.sums[i]);
    }
}

/* A state from SQL has room for no draws, and must not shrink the others' in one order only. */
static void merge_samples(km_sample **into, km_sample **from)
{
    if (km_sample_capacity(*from) > km_sample_capacity(*into)) {
        km_sample *larger = *from;
        *from = *into;
        *into = larger;
    }
    km_sample_merge(*into, *from);
}

static void merge_part(km_part *into, km_part *from)
{
    size_t length = km_statistics_length(&into->statistics);
    if (!into->exact) {
        int64_t *exact = km_alloc(length, (KM_BINS + 1) * sizeof *exact);
        add_exactly(exact, into, length);
        into->exact = exact;
    }
    add_exactly(into->exact, from, length);
    merge_samples(&into->far, &from->far);
    merge_samples(&into->draws, &from->draws);
    if (into->codes)
        km_coded_sample_merge(into->codes, from->codes);
}

static void merge_passes(km_state *into, km_state *from)
{
    if (into->model_id != from->model_id && into->pass != from->pass)
        km_fail("model check failed: a state of pass %" PRIu64 " is mixed with one of pass %" PRIu64
                ", so one is left from an earlier iteration",
                from->pass + 1, into->pass + 1);
    bool alike = into->model_id == from->model_id && into->dim == from->dim &&
                 into->part_count == from->part_count;
    for (size_t i = 0; alike && i < into->part_count; i++)
        alike = into->parts[i].statistics.count == from->parts[i].statistics.count &&
                into->parts[i].statistics.own == from->parts[i].statistics.own &&
                km_coded_samples_match(into->parts[i].codes, from->parts[i].codes);
    if (!alike)
        km_fail("model check failed: the states come from different models");
    for (size_t i = 0; i < into->part_count; i++)
        if (into->parts[i].statistics.count > 0)
            merge_part(&into->parts[i], &from->parts[i]);
}

void km_state_merge(km_state *into, km_state *from)
{
    if (!into->survey != !from->survey)
        km_fail("a survey and the state of a pass cannot be merged");
    (into->survey ? km_survey_merge : merge_passes)(into, from);
    into->counts.rows += from->counts.rows;
    into->counts.skipped += from->counts.skipped;
    into->counts.weightless += from->counts.weightless;
    into->counts.fingerprint += from->counts.fingerprint;
    km_findings_merge(&into->findings, &from->findings);
    into->fingerprinted &= from->fingerprinted;
    into->shards += from->shards;
}
