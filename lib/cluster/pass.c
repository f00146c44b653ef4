/*
 * Workers label blocks independently, but add to the totals in block order, so the totals round
 * the same way for any number of workers. With few centres a worker sums its block privately and
 * waits only to fold that in. With many, private sums would outweigh the block: rows then go
 * straight into the totals, one stripe of clusters after another, so that workers follow each
 * other through the stripes as on an assembly line.
 */
#include "cluster/pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cluster/method.h"
#include "cluster/outliers.h"
#include "kernel/mixture.h"
#include "kernel/nearest.h"
#include "kernel/sums.h"

enum { STRIPES = 32, BUCKETS_PER_STRIPE = 32, BUCKETS = STRIPES * BUCKETS_PER_STRIPE };

/* What serves one fit. The finder outlives a pass; the rest does not. */
typedef struct {
    km_finder *finder;
    size_t remembered; /* bytes */
    km_space space;
    km_part *part; /* NULL if the fit sits this pass out */
    km_mixture *mixture;
    km_outliers *outliers;
    size_t stripes; /* 1 where blocks are summed privately */
    km_turnstile *turnstiles;
} lane;

typedef struct {
    uint32_t *labels, *order;
    double *sums; /* zero between uses */
    size_t sums_length;
} workspace;

struct km_pass {
    km_pool *pool;
    workspace *workspaces;
    uint64_t remembered_rows;
    size_t budget; /* not yet given to a finder */
    size_t lane_count, block_rows;
    lane *lanes;
    km_state *state;
};

size_t km_block_rows(size_t dim)
{
    size_t rows = 16384;
    while (rows > 1024 && rows * dim > (size_t)1 << 17)
        rows /= 2;
    while (rows > 16 && rows * dim > (size_t)1 << 20)
        rows /= 2;
    return rows;
}

km_pass *km_pass_new(km_pool *pool)
{
    km_pass *pass = km_alloc(1, sizeof *pass);
    pass->pool = pool;
    pass->workspaces = km_alloc(km_pool_size(pool), sizeof *pass->workspaces);
    return pass;
}

static void drop_finder(km_pass *pass, lane *fit_lane)
{
    if (fit_lane->finder)
        km_finder_free(fit_lane->finder);
    pass->budget += fit_lane->remembered;
    *fit_lane = (lane){0};
}

void km_pass_free(km_pass *pass)
{
    for (size_t i = 0; i < pass->lane_count; i++)
        drop_finder(pass, &pass->lanes[i]);
    for (size_t i = 0; i < km_pool_size(pass->pool); i++) {
        free(pass->workspaces[i].labels);
        free(pass->workspaces[i].order);
        free(pass->workspaces[i].sums);
    }
    free(pass->workspaces);
    free(pass->lanes);
    free(pass);
}

void km_pass_remember(km_pass *pass, uint64_t rows, size_t budget)
{
    pass->remembered_rows = rows;
    pass->budget = budget;
}

size_t km_pass_appetite(const km_model *model, uint64_t rows)
{
    /* A label and a bound per row; for wide rows, a 16-bit bound per centre too. */
    double bytes = 0;
    for (const km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++)
        bytes += (double)rows * (8 + (model->schema->dim >= 64 ? 2 * (double)fit->k : 0));
    return (size_t)KM_MIN(bytes, (double)(SIZE_MAX / 2));
}

static double *private_sums(workspace *work, size_t length)
{
    if (work->sums_length < length) {
        free(work->sums);
        work->sums = km_alloc_zeroed_aligned(length, sizeof *work->sums);
        work->sums_length = length;
    }
    return work->sums;
}

static void add_in_stripes(const lane *fit_lane, workspace *work, const km_block *block)
{
    /* A stable counting sort, by buckets of neighbouring clusters. */
    const uint32_t *labels = work->labels;
    uint64_t scale = ((uint64_t)BUCKETS << 32) / fit_lane->space.count;
    uint32_t next[BUCKETS + 1] = {0};
    for (size_t i = 0; i < block->rows.count; i++)
        next[(labels[i] * scale >> 32) + 1]++;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        next[bucket + 1] += next[bucket];
    for (uint32_t i = 0; i < block->rows.count; i++)
        work->order[next[labels[i] * scale >> 32]++] = i;

    for (size_t stripe = 0, first = 0; stripe < STRIPES; stripe++) {
        size_t end = next[(stripe + 1) * BUCKETS_PER_STRIPE - 1];
        km_turnstile_wait(&fit_lane->turnstiles[stripe], block->index);
        km_sums_add_rows(&fit_lane->space, &block->rows, labels, work->order + first, end - first,
                         fit_lane->part->sums);
        km_turnstile_pass(&fit_lane->turnstiles[stripe]);
        first = end;
    }
}

static void add_block(const lane *fit_lane, size_t worker, workspace *work, const km_block *block)
{
    const km_rows *rows = &block->rows;
    if (fit_lane->finder)
        km_finder_label(fit_lane->finder, worker, rows, block->first_row, work->labels);
    if (fit_lane->outliers)
        km_outliers_offer(fit_lane->outliers, worker, block, work->labels);
    if (fit_lane->stripes > 1) {
        add_in_stripes(fit_lane, work, block);
        return;
    }
    size_t length = km_part_length(fit_lane->part, rows->dim);
    double *sums = private_sums(work, length);
    if (fit_lane->mixture)
        sums[length - 1] = km_mixture_add_rows(fit_lane->mixture, worker, rows, sums);
    else
        km_sums_add_rows(&fit_lane->space, rows, work->labels, NULL, rows->count, sums);
    km_turnstile_wait(fit_lane->turnstiles, block->index);
    km_sums_fold(fit_lane->part->sums, sums, length);
    km_turnstile_pass(fit_lane->turnstiles);
}

static void visit(void *context, size_t worker, const km_block *block)
{
    km_pass *pass = context;
    workspace *work = &pass->workspaces[worker];
    if (!work->labels) {
        work->labels = km_alloc_aligned(pass->block_rows, sizeof *work->labels);
        work->order = km_alloc_aligned(pass->block_rows, sizeof *work->order);
    }
    for (size_t i = 0; i < pass->lane_count; i++)
        if (pass->lanes[i].part)
            add_block(&pass->lanes[i], worker, work, block);
}

static void prepare_finder(km_pass *pass, lane *fit_lane, const km_fit *fit, size_t sharers)
{
    if (fit_lane->finder)
        km_finder_move(fit_lane->finder, &fit_lane->space, pass->pool);
    else
        fit_lane->finder = km_finder_new(&fit_lane->space, pass->pool);
    bool passes_follow = fit->phase == KM_LLOYD && fit->stage == KM_MOVING;
    if (passes_follow && !fit_lane->remembered && pass->budget > 0) {
        fit_lane->remembered =
            km_finder_remember(fit_lane->finder, pass->remembered_rows, pass->budget / sharers);
        pass->budget -= fit_lane->remembered;
    }
}

static void begin_lane(km_pass *pass, const km_model *model, size_t index)
{
    const km_fit *fit = &model->fits[index];
    lane *fit_lane = &pass->lanes[index];
    bool wanted = km_model_wants(model, fit), soft = fit->phase == KM_EXPECT;
    if (!wanted || soft || fit->count != fit_lane->space.count)
        drop_finder(pass, fit_lane);
    if (!wanted)
        return;
    size_t workers = km_pool_size(pass->pool);
    fit_lane->space = km_fit_space(model, fit);
    fit_lane->part = &pass->state->parts[index];
    km_part_init(fit_lane->part, fit_lane->space.dim, fit->count,
                 fit->wants_far ? km_far_rows(fit->k) : 0,
                 fit->phase == KM_DRAW ? km_draw_rows(fit->k) : 0);
    if (soft) {
        fit_lane->mixture = km_mixture_new(&fit_lane->space, fit->priors, workers);
    } else {
        prepare_finder(pass, fit_lane, fit, model->fit_count - index);
        fit_lane->outliers = km_outliers_new(model, fit, fit_lane->part, workers);
    }
    fit_lane->stripes = soft || fit->count <= pass->block_rows / 8 ? 1 : STRIPES;
    fit_lane->turnstiles = km_alloc_aligned(fit_lane->stripes, sizeof *fit_lane->turnstiles);
    for (size_t stripe = 0; stripe < fit_lane->stripes; stripe++)
        km_turnstile_init(&fit_lane->turnstiles[stripe]);
}

km_scan km_pass_begin(km_pass *pass, const km_model *model)
{
    if (!pass->lanes) {
        pass->lane_count = model->fit_count;
        pass->lanes = km_alloc(pass->lane_count, sizeof *pass->lanes);
        pass->block_rows = km_block_rows(model->schema->dim);
    }
    pass->state = km_state_new(model->schema->dim, model->fit_count);
    pass->state->pass = model->passes;
    km_scan scan = {.block_rows = pass->block_rows, .visit = visit, .context = pass};
    for (size_t i = 0; i < pass->lane_count; i++) {
        begin_lane(pass, model, i);
        scan.hashes |= model->fits[i].phase == KM_DRAW;
    }
    return scan;
}

km_state *km_pass_end(km_pass *pass, km_tally tally)
{
    for (lane *fit_lane = pass->lanes; fit_lane < pass->lanes + pass->lane_count; fit_lane++) {
        if (fit_lane->mixture)
            km_mixture_free(fit_lane->mixture);
        if (fit_lane->outliers)
            km_outliers_finish(fit_lane->outliers);
        for (size_t stripe = 0; stripe < fit_lane->stripes; stripe++)
            km_turnstile_destroy(&fit_lane->turnstiles[stripe]);
        free(fit_lane->turnstiles);
        *fit_lane = (lane){.finder = fit_lane->finder,
                           .remembered = fit_lane->remembered,
                           .space = fit_lane->space};
    }
    pass->state->tally = tally;
    return pass->state;
}
