#include "fit/tree/tree.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"
#include "fit/tree/divisive.h"
#include "fit/tree/split_merge.h"

typedef struct {
    km_splitting splitting;
    size_t probes;
    size_t passes;    /* unless the tolerance is met sooner */
    double tolerance; /* on the share of the error that a pass saves, or splits and merges */
    double discount;  /* on the cost of a merge, at first. It dwindles to none */
} plan;

/* Over-relaxation: Lloyd's algorithm gets further in each pass if centers go beyond their means. */
#define OVERSHOOT 0.8F

/* Splits and merges that save this share of the error earn one more pass. */
#define WORTH_A_PASS 0.003

static const plan plans[] = {
    [KM_TREE_START] = {{4, 2, 3}, KM_FAST_PROBES, 0, WORTH_A_PASS, 0},
    [KM_TREE_FAST] = {{4, 2, 3}, KM_FAST_PROBES, 1, WORTH_A_PASS, 0},
    [KM_TREE_THOROUGH] = {{1.5, 3, 4}, KM_THOROUGH_PROBES, 32, 1e-4, 0.6},
};

/* In place of KM_TREE_FAST for wide rows, where a move costs the most and gains the least. */
static const plan wide_plan = {{4, 2, 1}, 2, 1, WORTH_A_PASS, 0};

enum {
    WIDE = 128,
    ROWS_PER_GROUP = 128,
    ROWS_PER_TASK = 4096,
    MOST_SPLIT_MERGES = 16,
    DISCOUNTED = 10,
    FETCH_AHEAD = 32
};

/* The first rows are a fair sample of all. */
static void find_groups(const km_coded_fit *fit, size_t k, km_ivf_groups *groups)
{
    size_t count = KM_MIN((size_t)(2 * sqrt((double)k)), k);
    km_coded_fit top = {.coding = fit->coding, .rows = fit->rows, .pool = fit->pool};
    top.rows.count = KM_MIN(top.rows.count, count * ROWS_PER_GROUP);
    km_coded_fit_init(&top);
    km_divisive(&top, (size_t[]){0, top.rows.count}, 1, count, (km_splitting){4, 2, 6});
    groups->count = top.count;
    free(groups->means);
    groups->means = top.centers;
    top.rows = (km_coded_rows){0};
    top.centers = NULL;
    km_coded_fit_release(&top);
}

static void route_rows(void *context, size_t worker, size_t task)
{
    km_coded_fit *fit = context;
    size_t first = task * ROWS_PER_TASK, count = KM_MIN(ROWS_PER_TASK, fit->rows.count - first);
    km_ivf_route(fit->ivf, worker, fit->rows.codes + first, count,
                 fit->routes + first * fit->probes);
}

/* Gives the fit an inverted file with no centers yet, and each row its route through that. */
static void route(km_coded_fit *fit, const km_ivf_groups *groups, size_t probes)
{
    km_ivf_free(fit->ivf);
    free(fit->routes);
    fit->ivf = km_ivf_new(groups, probes, km_pool_size(fit->pool));
    fit->probes = probes;
    fit->routes = km_alloc_aligned(fit->rows.count, probes * sizeof *fit->routes);
    km_pool_for(fit->pool, (fit->rows.count + ROWS_PER_TASK - 1) / ROWS_PER_TASK, route_rows, fit);
}

typedef struct {
    km_coded_fit *fit, old;
    const uint32_t *order;
} reordering;

static void reorder_rows(void *context, size_t worker, size_t task)
{
    const reordering *job = context;
    km_coded_fit *fit = job->fit;
    size_t end = KM_MIN((task + 1) * ROWS_PER_TASK, fit->rows.count), probes = fit->probes;
    (void)worker;
    for (size_t row = task * ROWS_PER_TASK; row < end; row++) {
        size_t from = job->order[row];
        fit->rows.codes[row] = job->old.rows.codes[from];
        fit->rows.weights[row] = job->old.rows.weights[from];
        for (size_t i = 0; i < probes; i++)
            fit->routes[row * probes + i] = job->old.routes[from * probes + i];
    }
}

/* Returns where each group begins. The caller frees that. */
static size_t *sort_by_group(km_coded_fit *fit, size_t groups)
{
    size_t count = fit->rows.count, route_size = fit->probes * sizeof *fit->routes;
    for (size_t row = 0; row < count; row++)
        fit->labels[row] = fit->routes[row * fit->probes];
    km_groups sorted = km_group_by_label(fit->labels, count, groups);
    reordering job = {fit, *fit, sorted.members};
    fit->rows.codes = km_alloc_aligned(count, sizeof(km_code *));
    fit->rows.weights = km_alloc_aligned(count, sizeof *fit->rows.weights);
    fit->routes = km_alloc_aligned(count, route_size);
    km_pool_for(fit->pool, (count + ROWS_PER_TASK - 1) / ROWS_PER_TASK, reorder_rows, &job);
    km_coded_rows_release(&job.old.rows);
    free(job.old.routes);
    free(sorted.members);
    return sorted.starts;
}

static void refine(km_coded_fit *fit, const km_ivf_groups *groups, const plan *how, bool measures)
{
    double error = INFINITY, saved = 1;
    for (size_t pass = 1;; pass++) {
        km_stage_begin(fit->stages, "pass %zu on the sample", pass);
        km_ivf_place(fit->ivf, fit->centers, fit->count, fit->pool);
        double discount = how->discount * fmax(1 - (double)(pass - 1) / DISCOUNTED, 0);
        saved = saved > how->tolerance && pass <= MOST_SPLIT_MERGES
                    ? km_split_merge(fit, how->tolerance, discount)
                    : 0;
        bool settled = saved <= WORTH_A_PASS;
        if (settled && how->passes == 0)
            return;
        /* The rows have clusters of their own, which the groups' borders must not cut. */
        if (!settled && fit->probes < KM_FAST_PROBES)
            route(fit, groups, KM_FAST_PROBES);
        if (saved > 0)
            km_ivf_place(fit->ivf, fit->centers, fit->count, fit->pool);
        double before = error;
        error = km_coded_assign(fit);
        bool last = settled && (pass >= how->passes || before - error < how->tolerance * error);
        if (last && measures)
            fit->variances = km_alloc_aligned(fit->count * fit->coding->dim, sizeof(double));
        bool splits_follow = saved > how->tolerance && pass < MOST_SPLIT_MERGES;
        fit->overshoot = last || splits_follow ? 0 : OVERSHOOT;
        fit->emptied =
            km_coded_move(fit, (km_coded_range){0, fit->rows.count, 0, fit->count}, fit->pool);
        if (last)
            return;
    }
}

void km_tree_fit(km_coded_fit *fit, km_ivf_groups *groups, size_t k, km_tree_effort effort)
{
    km_stage_begin(fit->stages, "grouping the sample");
    find_groups(fit, k, groups);
    const plan *how =
        effort == KM_TREE_FAST && fit->coding->dim >= WIDE ? &wide_plan : &plans[effort];
    route(fit, groups, how->probes);
    km_coded_fit_init(fit);
    size_t *starts = sort_by_group(fit, groups->count);
    km_divisive(fit, starts, groups->count, k, how->splitting);
    refine(fit, groups, how, effort == KM_TREE_FAST);
    km_ivf_free(fit->ivf);
    fit->ivf = NULL;
    free(starts);
}

/* Whether most centers lie well apart from their neighbors, for their rounding. */
static bool tells_apart(const km_ivf_groups *groups, const km_space *centers, km_pool *pool)
{
    const km_coding *coding = &groups->coding;
    uint32_t *neighbors = km_alloc_aligned(centers->count, sizeof *neighbors);
    float *distances = km_alloc_aligned(centers->count, sizeof *distances);
    km_ivf *ivf = km_ivf_new(groups, 1, km_pool_size(pool));
    km_ivf_place(ivf, centers->centers, centers->count, pool);
    km_ivf_neighbors(ivf, neighbors, distances, pool);
    km_ivf_free(ivf);
    float *vector = km_alloc_aligned(coding->width * sizeof *vector + coding->size, 1);
    km_code *code = (km_code *)(vector + coding->width);
    km_rows rows = {centers->centers, KM_F64, .count = centers->count, .dim = centers->dim};
    size_t blurred = 0;
    for (size_t c = 0; c < rows.count; c++) {
        km_code_row(coding, &rows, c, KM_CENTER_LEVELS, vector, code);
        blurred += km_code_rounding(coding, code) > KM_COARSE_SHARE * distances[c];
    }
    free(vector);
    free(distances);
    free(neighbors);
    return blurred <= rows.count / 16;
}

static km_ivf_groups *group_centers(const km_space *centers, bool floats, km_pool *pool)
{
    km_rows rows = {centers->centers, KM_F64, .count = centers->count, .dim = centers->dim};
    uint64_t *hashes = km_alloc_aligned(rows.count, sizeof *hashes);
    km_rows_inspect(&rows, hashes);
    km_ivf_groups *groups = km_ivf_groups_new(km_coding_around(centers, floats));
    km_coded_sample *sample =
        km_coded_sample_new(rows.dim, floats, (km_sampling){rows.count, INFINITY, 1, 0});
    km_coded_sample_offer(sample, &groups->coding, &rows, hashes);
    km_coded_fit fit = {&groups->coding, km_coded_sample_rows(sample, pool), .pool = pool};
    find_groups(&fit, rows.count, groups);
    km_coded_fit_release(&fit);
    km_coded_sample_free(sample);
    free(hashes);
    return groups;
}

km_ivf_groups *km_tree_groups_of(const km_space *centers, km_pool *pool)
{
    for (int floats = centers->dim <= KM_FLOAT_DIM; floats <= 1; floats++) {
        km_ivf_groups *groups = group_centers(centers, floats, pool);
        if (tells_apart(groups, centers, pool))
            return groups;
        km_ivf_groups_free(groups);
    }
    return NULL;
}

/* The second of each pair is for the rows that share their center. */
typedef struct {
    double errors[2], roundings[2];
} rounding_sums;

typedef struct {
    const km_coded_fit *fit;
    uint32_t *sizes;
    rounding_sums *sums; /* per task */
} rounding;

static void sum_roundings(void *context, size_t worker, size_t task)
{
    const rounding *job = context;
    const km_coded_fit *fit = job->fit;
    size_t end = KM_MIN((task + 1) * ROWS_PER_TASK, fit->rows.count);
    rounding_sums sums = {0};
    (void)worker;
    for (size_t row = task * ROWS_PER_TASK; row < end; row++) {
        __builtin_prefetch(fit->rows.codes[KM_MIN(row + FETCH_AHEAD, end - 1)]);
        bool shares = job->sizes[fit->labels[row]] > 1;
        sums.errors[shares] += km_coded_error(fit, row);
        sums.roundings[shares] +=
            fit->rows.weights[row] * km_code_rounding(fit->coding, fit->rows.codes[row]);
    }
    job->sums[task] = sums;
}

km_rounding km_tree_rounding(const km_coded_fit *fit)
{
    size_t tasks = (fit->rows.count + ROWS_PER_TASK - 1) / ROWS_PER_TASK;
    rounding job = {fit, km_alloc(fit->count, sizeof *job.sizes),
                    km_alloc(tasks, sizeof *job.sums)};
    for (size_t row = 0; row < fit->rows.count; row++)
        job.sizes[fit->labels[row]]++;
    km_pool_for(fit->pool, tasks, sum_roundings, &job);
    double error = 0, alone = 0, shared = 0;
    for (const rounding_sums *sums = job.sums; sums < job.sums + tasks; sums++) {
        error += sums->errors[1];
        alone += sums->roundings[0];
        shared += sums->roundings[1];
    }
    free(job.sizes);
    free(job.sums);
    return (km_rounding){(alone + shared) / error, shared / error};
}
