#include "fit/pass.h"

#include <stdlib.h>

#include "base/memory.h"
#include "fit/farthest.h"
#include "fit/sizes/borders.h"
#include "kernel/label_sums.h"
#include "kernel/nearest.h"

/* What serves one fit. The assigner outlives a pass; the rest does not. */
typedef struct {
    km_assigner assigner;
    size_t count; /* of the assigner's clusters */
    bool remembers;
    size_t remembered; /* bytes */
    bool active;       /* in the scan under way */
    bool spared_far;
    km_totals totals;
    km_farthest *farthest;
    km_borders *borders;
    km_coded_sample *codes;
} accumulator;

struct km_pass {
    const km_fit *fits;
    size_t count;
    km_pool *pool;
    accumulator *accumulators;
    uint32_t **labels; /* of each worker's block */
    uint64_t remembered_rows;
    size_t budget; /* not yet given to an assigner */
    const km_model *sharded;
};

km_pass *km_pass_new(const km_fit *fits, size_t count, km_pool *pool)
{
    km_pass *pass = km_alloc(1, sizeof *pass);
    *pass = (km_pass){fits, count, pool, km_alloc(count, sizeof(accumulator)),
                      .labels = km_alloc(km_pool_size(pool), sizeof(uint32_t *))};
    return pass;
}

static void drop_assigner(km_pass *pass, accumulator *own)
{
    km_assigner_release(&own->assigner);
    pass->budget += own->remembered;
    own->remembered = 0;
    own->remembers = false;
}

void km_pass_free(km_pass *pass)
{
    for (size_t i = 0; i < pass->count; i++)
        drop_assigner(pass, &pass->accumulators[i]);
    for (size_t i = 0; i < km_pool_size(pass->pool); i++)
        free(pass->labels[i]);
    free(pass->labels);
    free(pass->accumulators);
    free(pass);
}

void km_pass_remember(km_pass *pass, uint64_t rows, size_t budget)
{
    pass->remembered_rows = rows;
    pass->budget = budget;
}

void km_pass_allow_shards(km_pass *pass, const km_model *model)
{
    pass->sharded = model;
}

size_t km_pass_cache_bytes(const km_pass *pass, uint64_t rows)
{
    double bytes = 0;
    for (const km_fit *fit = pass->fits; fit < pass->fits + pass->count; fit++) {
        const km_geometry *geometry = fit->clusters.geometry;
        size_t row =
            geometry->metric->own_variances ? 0 : km_finder_cache_bytes(fit->k, geometry->dim);
        /* The few passes that start a mixture do not pay for more than Hamerly's bounds. */
        row = fit->stage == KM_STARTING ? KM_MIN(row, sizeof(int32_t)) : row;
        bytes +=
            (double)rows * (double)(geometry->indexing ? sizeof(uint32_t) : KM_LABEL_BYTES + row);
    }
    return (size_t)KM_MIN(bytes, (double)(SIZE_MAX / 2));
}

static void visit(void *context, size_t worker, const km_block *block)
{
    km_pass *pass = context;
    if (!pass->labels[worker])
        pass->labels[worker] = km_alloc_aligned(km_block_rows(block->rows.dim), sizeof(uint32_t));
    for (accumulator *own = pass->accumulators; own < pass->accumulators + pass->count; own++) {
        if (own->active)
            own->assigner.step->accumulate(own->assigner.state, worker, block, pass->labels[worker],
                                           &own->totals);
        if (own->codes)
            km_coded_sample_offer(own->codes,
                                  &pass->fits[own - pass->accumulators].clusters.groups->coding,
                                  &block->rows, block->hashes);
        if (own->borders)
            km_borders_offer(own->borders, worker, &block->rows);
        if (own->farthest)
            km_farthest_offer(own->farthest, worker, block, pass->labels[worker]);
    }
}

static void begin(km_pass *pass, size_t index, km_part *part)
{
    const km_fit *fit = &pass->fits[index];
    const km_clusters *clusters = &fit->clusters;
    const km_assignment_step *step = clusters->method->assignment;
    accumulator *own = &pass->accumulators[index];
    if (step != own->assigner.step || clusters->count != own->count)
        drop_assigner(pass, own);
    own->assigner = (km_assigner){step, step->prepare(clusters, own->assigner.state, pass->pool)};
    own->count = clusters->count;
    bool passes_follow = fit->stage == KM_STARTING || fit->stage == KM_ITERATING;
    if (step->cache_rows && passes_follow && !own->remembers && pass->remembered_rows > 0) {
        /* A file for each of many fits could outgrow the table. */
        size_t share = pass->budget / (pass->count - index);
        km_allowance allowance = {pass->remembered_rows, share, pass->count == 1};
        step->cache_rows(own->assigner.state, &allowance);
        own->remembers = true;
        own->remembered = share - allowance.budget;
        pass->budget -= own->remembered;
    }
    size_t own_sums = clusters->method->own_sums ? clusters->method->own_sums(clusters) : 0;
    km_statistics shape = {clusters->count, clusters->geometry->dim, .own = own_sums};
    bool borders = km_fit_wants_borders(fit);
    km_part_init(part, step->begin ? shape : km_statistics_make(shape.count, shape.dim, own_sums),
                 borders          ? km_survey_sample_rows(shape.dim, shape.count)
                 : fit->wants_far ? km_far_rows(fit->k)
                                  : 0,
                 fit->stage == KM_DRAWING ? km_draw_rows(fit->k) : 0);
    if (step->begin)
        step->begin(own->assigner.state);
    else
        own->totals = km_totals_make(part->statistics, km_pool_size(pass->pool));
    own->active = true;
    /* Far rows serve only to restart empty clusters, which a first pass seldom leaves. */
    own->spared_far = fit->wants_far && !borders && !own->spared_far && own->remembers &&
                      fit->stage == KM_ITERATING && fit->iterations == 0 && !clusters->probes;
    if (borders)
        own->borders = km_borders_new(clusters, part->far, pass->pool);
    else if (!own->spared_far)
        own->farthest = km_farthest_new(fit, part, km_pool_size(pass->pool));
}

static void begin_sampling(km_pass *pass, size_t index, km_part *part)
{
    const km_fit *fit = &pass->fits[index];
    const km_coding *coding = &fit->clusters.groups->coding;
    km_part_init(part, km_statistics_make(fit->clusters.count, coding->dim, 0), 0, 0);
    part->codes = km_coded_sample_new(coding->dim, coding->floats, fit->sampling);
    pass->accumulators[index].codes = part->codes;
}

/* Returns whether some fit needs the rows again. */
static bool end(km_pass *pass, km_state *state)
{
    /* Exact sums are large, and only of use for adding to those of other rows. */
    const km_model *model = pass->sharded;
    bool shard = model && (state->counts.rows != model->counts.rows ||
                           state->counts.fingerprint != model->counts.fingerprint);
    bool again = false;
    for (size_t i = 0; i < pass->count; i++) {
        accumulator *own = &pass->accumulators[i];
        const km_assignment_step *step = own->assigner.step;
        if (own->farthest)
            km_farthest_finish(own->farthest);
        km_borders_free(own->borders);
        own->farthest = NULL;
        own->borders = NULL;
        own->codes = NULL;
        km_totals_release(&own->totals);
        own->active = own->active && step->end &&
                      !step->end(own->assigner.state, &state->parts[i].statistics, shard);
        again |= own->active;
    }
    return again;
}

static km_state *run(km_pass *pass, const km_table *features)
{
    km_state *state = km_state_new(pass->fits->clusters.geometry->dim, pass->count);
    km_scan scan = {km_block_rows(state->dim), .visit = visit, .context = pass,
                    .findings = &state->findings};
    bool finished = km_fits_finished(pass->fits, pass->count);
    for (size_t i = 0; i < pass->count; i++) {
        if (pass->fits[i].stage == KM_SAMPLING)
            begin_sampling(pass, i, &state->parts[i]);
        else if (finished || pass->fits[i].stage != KM_FINISHED)
            begin(pass, i, &state->parts[i]);
        else
            drop_assigner(pass, &pass->accumulators[i]);
        scan.hashes |= pass->fits[i].stage == KM_DRAWING || pass->fits[i].stage == KM_SAMPLING;
    }
    state->counts = km_table_scan(features, pass->pool, &scan);
    scan.findings = NULL;
    while (end(pass, state))
        km_table_scan(features, pass->pool, &scan);
    return state;
}

km_state *km_pass_run(km_pass *pass, const km_table *features)
{
    km_state *state = run(pass, features);
    for (size_t i = 0; i < pass->count; i++) {
        const km_statistics *statistics = &state->parts[i].statistics;
        for (size_t c = 0; pass->accumulators[i].spared_far && c < statistics->count; c++) {
            if (km_statistics_empty(statistics, c)) {
                km_state_free(state);
                return run(pass, features);
            }
        }
    }
    return state;
}
