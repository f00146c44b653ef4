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
} plan;

/* Splits and merges that save this share of the error earn one more pass. */
#define WORTH_A_PASS 0.003

static const plan plans[] = {
    [KM_TREE_START] = {{4, 2, 3}, KM_FAST_PROBES, 0, WORTH_A_PASS},
    [KM_TREE_FAST] = {{4, 2, 3}, KM_FAST_PROBES, 1, WORTH_A_PASS},
    [KM_TREE_THOROUGH] = {{1.5, 3, 4}, KM_THOROUGH_PROBES, 24, 1e-4},
};

enum { ROWS_PER_GROUP = 128, ROWS_PER_TASK = 4096, MOST_SPLIT_MERGES = 12 };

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

typedef struct {
    km_coded_fit *fit;
    km_ivf *ivf;
} routing;

static void route_rows(void *context, size_t worker, size_t task)
{
    const routing *job = context;
    km_coded_fit *fit = job->fit;
    size_t first = task * ROWS_PER_TASK, count = KM_MIN(ROWS_PER_TASK, fit->rows.count - first);
    km_ivf_route(job->ivf, worker, fit->rows.codes + first, count,
                 fit->routes + first * fit->probes);
    for (size_t row = first; row < first + count; row++)
        fit->labels[row] = fit->routes[row * fit->probes];
}

/* Frees `items`. */
static inline void *reorder(void *items, size_t size, const uint32_t *order, size_t count)
{
    char *ordered = km_alloc_aligned(count, size);
    for (size_t i = 0; i < count; i++)
        memcpy(ordered + i * size, (char *)items + order[i] * size, size);
    free(items);
    return ordered;
}

/* Returns where each group begins. The caller frees that. */
static size_t *sort_by_group(km_coded_fit *fit, km_ivf *ivf, size_t groups)
{
    size_t count = fit->rows.count, route_size = fit->probes * sizeof *fit->routes;
    fit->routes = km_alloc_aligned(count, route_size);
    km_pool_for(fit->pool, (count + ROWS_PER_TASK - 1) / ROWS_PER_TASK, route_rows,
                &(routing){fit, ivf});
    km_groups sorted = km_group_by_label(fit->labels, count, groups);
    fit->rows.codes = reorder(fit->rows.codes, sizeof(km_code *), sorted.members, count);
    fit->rows.weights = reorder(fit->rows.weights, sizeof(double), sorted.members, count);
    fit->routes = reorder(fit->routes, route_size, sorted.members, count);
    free(sorted.members);
    return sorted.starts;
}

static void refine(km_coded_fit *fit, km_ivf *ivf, km_tree_effort effort)
{
    const plan *how = &plans[effort];
    double error = INFINITY, saved = 1;
    for (size_t pass = 1;; pass++) {
        km_stage_begin(fit->stages, "pass %zu on the sample", pass);
        km_ivf_place(ivf, fit->centers, fit->count, fit->pool);
        saved = saved > how->tolerance && pass <= MOST_SPLIT_MERGES ? km_split_merge(fit, ivf) : 0;
        bool settled = saved <= WORTH_A_PASS;
        if (settled && how->passes == 0)
            return;
        if (saved > 0)
            km_ivf_place(ivf, fit->centers, fit->count, fit->pool);
        double before = error;
        error = km_coded_assign(fit, ivf);
        bool last = settled && (pass >= how->passes || before - error < how->tolerance * error);
        if (last && effort == KM_TREE_FAST)
            fit->variances = km_alloc_aligned(fit->count * fit->coding->dim, sizeof(double));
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
    fit->probes = plans[effort].probes;
    km_ivf *ivf = km_ivf_new(groups, fit->probes, km_pool_size(fit->pool));
    km_coded_fit_init(fit);
    size_t *starts = sort_by_group(fit, ivf, groups->count);
    km_divisive(fit, starts, groups->count, k, plans[effort].splitting);
    refine(fit, ivf, effort);
    km_ivf_free(ivf);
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
    km_ivf_neighbors(ivf, centers->centers, centers->count, neighbors, distances, pool);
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

km_rounding km_tree_rounding(const km_coded_fit *fit)
{
    uint32_t *sizes = km_alloc(fit->count, sizeof *sizes);
    double errors[2] = {0}, roundings[2] = {0};
    for (size_t row = 0; row < fit->rows.count; row++)
        sizes[fit->labels[row]]++;
    for (size_t row = 0; row < fit->rows.count; row++) {
        bool shares = sizes[fit->labels[row]] > 1;
        errors[shares] += km_coded_error(fit, row);
        roundings[shares] +=
            fit->rows.weights[row] * km_code_rounding(fit->coding, fit->rows.codes[row]);
    }
    free(sizes);
    return (km_rounding){(roundings[0] + roundings[1]) / errors[1], roundings[1] / errors[1]};
}
