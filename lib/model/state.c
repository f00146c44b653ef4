#include "model/state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/binned.h"
#include "base/memory.h"
#include "kernel/sums.h"
#include "method/balanced.h"
#include "method/sparse_kmeans.h"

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

bool km_fit_wants_borders(const km_fit *fit)
{
    return fit->clusters.method == &km_balanced && fit->stage != KM_FINISHED &&
           fit->clusters.count > 1;
}

static void free_exact(km_statistics *statistics)
{
    for (size_t c = 0; statistics->exact && c < statistics->count; c++)
        km_exact_sums_free(statistics->exact[c]);
    free(statistics->exact);
    statistics->exact = NULL;
}

void km_state_free(km_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < state->part_count; i++) {
        free(state->parts[i].statistics.sums);
        free(state->parts[i].binned);
        free_exact(&state->parts[i].statistics);
        km_sparse_sums_drop(state->parts[i].statistics.sparse);
        km_sparse_sample_free(state->parts[i].rows);
        km_sample_free(state->parts[i].far);
        km_sample_free(state->parts[i].draws);
        km_coded_sample_free(state->parts[i].codes);
    }
    free(state->parts);
    km_findings_release(&state->findings);
    km_survey_free(state->survey);
    free(state);
}

static void round_part(km_part *part)
{
    km_statistics *statistics = &part->statistics;
    size_t stride = km_sums_stride(statistics->dim);
    if (statistics->sparse)
        km_sparse_statistics_round(statistics);
    if (!part->binned && !statistics->exact)
        return;
    free(statistics->sums);
    statistics->sums = km_alloc(km_statistics_length(statistics), sizeof(double));
    for (size_t i = 0; part->binned && i < km_statistics_length(statistics); i++)
        statistics->sums[i] = km_binned_value(part->binned + i * (KM_BINS + 1), KM_BINS);
    double *rounded = km_alloc(stride, sizeof *rounded);
    for (size_t c = 0; statistics->exact && c < statistics->count; c++) {
        if (statistics->exact[c]) {
            km_exact_sums_round(statistics->exact[c], rounded);
            km_sums_fold(statistics->sums + c * stride, rounded, stride);
        }
    }
    free(rounded);
}

void km_state_round(km_state *state)
{
    for (size_t i = 0; i < state->part_count; i++)
        round_part(&state->parts[i]);
}

void km_state_name_skips(km_state *state, const km_schema *schema)
{
    km_skips_describe(&state->findings.skips, schema, state->counts.costliest,
                      sizeof state->counts.costliest);
}

/* Beside exact sums, float64 ones are always binned. */
static bool has_floats(const km_part *part)
{
    return part->binned || !(part->statistics.exact || part->statistics.sparse);
}

static void add_binned(int64_t *binned, const km_part *part, size_t length)
{
    for (size_t i = 0; has_floats(part) && i < length; i++) {
        int64_t *sum = binned + i * (KM_BINS + 1);
        if (part->binned)
            km_binned_merge(sum, part->binned + i * (KM_BINS + 1), KM_BINS);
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

static void merge_exact(km_statistics *into, km_statistics *from)
{
    if (!into->exact)
        into->exact = km_alloc(into->count, sizeof(km_exact_sums *));
    for (size_t c = 0; c < into->count; c++) {
        if (into->exact[c] && from->exact[c]) {
            km_exact_sums_merge(into->exact[c], from->exact[c]);
        } else if (from->exact[c]) {
            into->exact[c] = from->exact[c];
            from->exact[c] = NULL;
        }
    }
}

static void merge_part(km_part *into, km_part *from)
{
    size_t length = km_statistics_length(&into->statistics);
    if (!into->binned && (has_floats(into) || has_floats(from))) {
        int64_t *binned = km_alloc(length, (KM_BINS + 1) * sizeof *binned);
        add_binned(binned, into, length);
        into->binned = binned;
    }
    add_binned(into->binned, from, length);
    if (from->statistics.exact)
        merge_exact(&into->statistics, &from->statistics);
    if (from->statistics.sparse)
        km_sparse_sums_merge(into->statistics.sparse, from->statistics.sparse);
    if (from->rows)
        km_sparse_sample_merge(into->rows, from->rows);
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
                !into->parts[i].statistics.sparse == !from->parts[i].statistics.sparse &&
                !into->parts[i].rows == !from->parts[i].rows &&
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
