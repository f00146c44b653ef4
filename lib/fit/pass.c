/*
 * Workers label blocks independently, but add to the totals in block order, so the totals round
 * the same way for any number of workers. With few centers a worker sums its block privately and
 * then folds that in. With many, private sums would outweigh the block, and rows go straight into
 * the totals. Either way the totals are cut into stripes with a turnstile each, so that workers
 * follow each other through them as on an assembly line.
 */
#include "fit/pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/farthest.h"
#include "kernel/mixture.h"
#include "kernel/nearest.h"
#include "kernel/sums.h"
#include "method/method.h"

/* Doubles: the most that are summed privately, and the fewest worth a turnstile when folding. */
enum { PRIVATE_LENGTH = 1 << 15, STRIPE_LENGTH = 1 << 11 };

/* Rows are labeled and summed a chunk at a time, while the next chunk comes from memory. */
enum { CHUNK_BYTES = 1 << 16, FEWEST_CHUNK_ROWS = 64, MOST_CHUNK_ROWS = 1024 };

/* What serves one fit. The finder outlives a pass; the rest does not. */
typedef struct {
    km_finder *finder;
    size_t remembered; /* bytes */
    km_space space;
    km_part *part; /* NULL if the fit sits this pass out */
    km_mixture *mixture;
    km_farthest *outliers;
    bool direct; /* rows go straight into the totals */
    size_t stripes;
    km_turnstile *turnstiles;
} lane;

typedef struct {
    uint32_t *labels, *order;
    double *sums; /* zero between uses */
    size_t row_room, sums_length;
} workspace;

struct km_pass {
    km_pool *pool;
    workspace *workspaces;
    uint64_t remembered_rows;
    size_t budget; /* not yet given to a finder */
    size_t lane_count;
    lane *lanes;
    km_state *state;
};

/* A power of two from `fewest` to `most`: the greatest such that so many rows fit in `room`. */
static size_t rows_within(size_t room, size_t row_size, size_t fewest, size_t most)
{
    while (most > fewest && most * row_size > room)
        most /= 2;
    return most;
}

size_t km_block_rows(size_t dim)
{
    /* Narrow rows make small blocks. Wide ones need numbers, to share each visit to the totals. */
    size_t narrow = rows_within(1 << 18, dim, 16, 16384),
           middle = rows_within(1 << 19, dim, 16, 4096);
    return KM_MAX(KM_MAX(narrow, middle), rows_within(1 << 21, dim, 16, 2048));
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

size_t km_pass_cache_bytes(const km_model *model, uint64_t rows)
{
    double bytes = 0;
    for (const km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++)
        bytes += (double)rows * (double)km_finder_cache_bytes(fit->k, model->schema->dim);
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

static void add_directly(const lane *fit_lane, size_t worker, workspace *work,
                         const km_block *block)
{
    km_finder_label(fit_lane->finder, worker, &block->rows, block->first_row, work->labels);
    uint32_t ends[KM_SUMS_STRIPES];
    km_sums_sort(work->labels, block->rows.count, fit_lane->space.count, work->order,
                 fit_lane->stripes, ends);
    for (size_t stripe = 0, first = 0; stripe < fit_lane->stripes; first = ends[stripe++]) {
        km_turnstile_wait(&fit_lane->turnstiles[stripe], block->index);
        km_sums_add_rows(&fit_lane->space, &block->rows, work->labels, work->order + first,
                         ends[stripe] - first, fit_lane->part->sums);
        km_turnstile_pass(&fit_lane->turnstiles[stripe]);
    }
}

static void sum_in_chunks(const lane *fit_lane, size_t worker, uint32_t *labels,
                          const km_block *block, double *sums)
{
    const km_rows *rows = &block->rows;
    size_t row_bytes = rows->dim * km_type_size(rows->type);
    size_t step = rows_within(CHUNK_BYTES, row_bytes, FEWEST_CHUNK_ROWS, MOST_CHUNK_ROWS);
    for (size_t first = 0; first < rows->count; first += step) {
        size_t count = KM_MIN(step, rows->count - first), left = rows->count - first - count;
        km_rows chunk = km_rows_slice(rows, first, count);
        const char *next = left ? km_rows_slice(rows, first + count, 0).values : rows->upcoming;
        km_prefetch ahead = {next,
                             next ? next + KM_MIN(count, left ? left : count) * row_bytes : NULL};
        chunk.ahead = &ahead;
        km_finder_label(fit_lane->finder, worker, &chunk, block->first_row + first, labels + first);
        km_sums_add_rows(&fit_lane->space, &chunk, labels + first, NULL, count, sums);
    }
}

static void add_privately(const lane *fit_lane, size_t worker, workspace *work,
                          const km_block *block)
{
    size_t length = km_part_length(fit_lane->part, block->rows.dim);
    double *sums = private_sums(work, length);
    if (fit_lane->mixture)
        sums[length - 1] = km_mixture_add_rows(fit_lane->mixture, worker, &block->rows, sums);
    else
        sum_in_chunks(fit_lane, worker, work->labels, block, sums);
    size_t share = KM_ROUND_UP(length / fit_lane->stripes + 1, KM_CACHE_LINE / sizeof *sums);
    for (size_t stripe = 0; stripe < fit_lane->stripes; stripe++) {
        size_t first = KM_MIN(stripe * share, length);
        km_turnstile_wait(&fit_lane->turnstiles[stripe], block->index);
        km_sums_fold(fit_lane->part->sums + first, sums + first, KM_MIN(share, length - first));
        km_turnstile_pass(&fit_lane->turnstiles[stripe]);
    }
}

static void add_block(const lane *fit_lane, size_t worker, workspace *work, const km_block *block)
{
    if (fit_lane->direct)
        add_directly(fit_lane, worker, work, block);
    else
        add_privately(fit_lane, worker, work, block);
    if (fit_lane->outliers)
        km_farthest_offer(fit_lane->outliers, worker, block, work->labels);
}

/*
 * A prefetch from a page of a file that is not mapped yet does nothing, and does it slowly. One
 * read has the system map all of the surrounding 64 KiB.
 */
static void map_pages(const volatile char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 1 << 16)
        (void)bytes[at];
    (void)bytes[size - 1];
}

static void visit(void *context, size_t worker, const km_block *block)
{
    km_pass *pass = context;
    workspace *work = &pass->workspaces[worker];
    if (work->row_room < block->rows.count) {
        free(work->labels);
        work->row_room = block->rows.count;
        work->labels = km_alloc_aligned(2 * work->row_room, sizeof *work->labels);
        work->order = work->labels + work->row_room;
    }
    size_t size = block->rows.count * block->rows.dim * km_type_size(block->rows.type);
    map_pages(block->rows.values, size);
    if (block->rows.upcoming)
        map_pages(block->rows.upcoming, KM_MIN(size, CHUNK_BYTES));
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
        fit_lane->outliers = km_farthest_new(model, fit, fit_lane->part, workers);
    }
    size_t length = km_part_length(fit_lane->part, fit_lane->space.dim);
    fit_lane->direct = !soft && length > PRIVATE_LENGTH;
    fit_lane->stripes =
        KM_MIN(fit_lane->direct ? fit->count : length / STRIPE_LENGTH + 1, KM_SUMS_STRIPES);
    fit_lane->turnstiles = km_alloc_aligned(fit_lane->stripes, sizeof *fit_lane->turnstiles);
    for (size_t stripe = 0; stripe < fit_lane->stripes; stripe++)
        km_turnstile_init(&fit_lane->turnstiles[stripe]);
}

km_scan km_pass_begin(km_pass *pass, const km_model *model)
{
    if (!pass->lanes) {
        pass->lane_count = model->fit_count;
        pass->lanes = km_alloc(pass->lane_count, sizeof *pass->lanes);
    }
    pass->state = km_state_new(model->schema->dim, model->fit_count);
    pass->state->pass = model->passes;
    km_scan scan = {
        .block_rows = km_block_rows(model->schema->dim), .visit = visit, .context = pass};
    for (size_t i = 0; i < pass->lane_count; i++) {
        begin_lane(pass, model, i);
        scan.hashes |= model->fits[i].phase == KM_DRAW;
    }
    return scan;
}

km_state *km_pass_end(km_pass *pass, km_row_counts counts)
{
    for (lane *fit_lane = pass->lanes; fit_lane < pass->lanes + pass->lane_count; fit_lane++) {
        if (fit_lane->mixture)
            km_mixture_free(fit_lane->mixture);
        if (fit_lane->outliers)
            km_farthest_finish(fit_lane->outliers);
        for (size_t stripe = 0; stripe < fit_lane->stripes; stripe++)
            km_turnstile_destroy(&fit_lane->turnstiles[stripe]);
        free(fit_lane->turnstiles);
        *fit_lane = (lane){.finder = fit_lane->finder,
                           .remembered = fit_lane->remembered,
                           .space = fit_lane->space};
    }
    pass->state->counts = counts;
    return pass->state;
}
