#include "cluster/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cluster/hartigan.h"
#include "cluster/pairing.h"
#include "cluster/spread.h"

enum {
    FIRST_BREATH = 5, /* centres, or a tenth of k if that is more */
    PATIENCE = 7,     /* breaths in a row that may gain nothing */
    INHALE_MOVES = 6,
    EXHALE_MOVES = 12,
    LEAST_PASSES = 12,
    MOST_PASSES = 3000,
    MOST_STARTS = 24,
    AGREEING_STARTS = 3,
    FEW_ROWS = 1000,
};

#define TOLERANCE 1e-4
#define SEARCH_WORK 4e11
#define HARTIGAN_PASS_WORK 1e8
#define RESTART_WORK 3e9

/* A new centre this close to an old one splits its cluster in half. */
#define NUDGE 0.01

typedef struct {
    double key, row_key;
    size_t cluster, row;
} split;

static int compare_splits(const void *left, const void *right)
{
    const split *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key ? -1 : 1) : (a->cluster < b->cluster ? -1 : 1);
}

/*
 * The clusters in the order in which to split them, each with one of its rows drawn by distance.
 * That order is by error, or `at_random` in proportion to it.
 */
static split *plan_splits(km_cloud *cloud, const km_fit *fit, bool at_random)
{
    split *splits = km_alloc(fit->count, sizeof *splits);
    for (size_t c = 0; c < fit->count; c++)
        splits[c] = (split){km_cloud_error(cloud, fit, c) / (at_random ? km_cloud_draw(cloud) : 1),
                            .cluster = c};
    uint32_t *labels = km_alloc(cloud->rows.count, sizeof *labels);
    double *distances = km_alloc(cloud->rows.count, sizeof *distances);
    km_space space = km_cloud_space(cloud, fit->centers, fit->count);
    km_cloud_nearest(cloud, &space, labels, distances);
    for (size_t i = 0; i < cloud->rows.count; i++) {
        double key = distances[i] * km_rows_weight(&cloud->rows, i) / km_cloud_draw(cloud);
        split *own = &splits[labels[i]];
        if (key > own->row_key && distances[i] > cloud->resolution) {
            own->row_key = key;
            own->row = i;
        }
    }
    free(labels);
    free(distances);
    qsort(splits, fit->count, sizeof *splits, compare_splits);
    return splits;
}

/*
 * Halving a cluster suits two groups that share a centre; a centre on the row itself suits a
 * small group at the edge of a large one. Breaths that fail alternate between the two.
 */
static void inhale(km_cloud *cloud, const km_fit *fit, km_fit *trial, size_t added, size_t failures)
{
    size_t dim = cloud->rows.dim, count = fit->count;
    split *splits = plan_splits(cloud, fit, failures > 1);
    double *centers = km_alloc((count + added) * dim, sizeof *centers);
    memcpy(centers, fit->centers, count * dim * sizeof *centers);
    for (size_t i = 0; i < fit->count && count < fit->count + added; i++) {
        if (splits[i].row_key == 0)
            continue;
        double *center = centers + count++ * dim;
        const double *parent = fit->centers + splits[i].cluster * dim;
        km_rows_get(&cloud->rows, splits[i].row, center);
        for (size_t j = 0; failures % 2 == 0 && j < dim; j++)
            center[j] = parent[j] + NUDGE * (center[j] - parent[j]);
    }
    km_fit_set_centers(trial, dim, centers, count);
    free(centers);
    free(splits);
}

/* Joins the cheapest pairs, each cluster at most once, until at least `k` clusters are left. */
static void join_pairs(km_cloud *cloud, km_fit *fit, size_t k)
{
    enum { UNTOUCHED, GROWN, GONE };
    size_t dim = cloud->rows.dim, surplus = fit->count - k, kept = 0;
    km_space space = km_cloud_space(cloud, fit->centers, fit->count);
    km_pairing *pairings = km_pairings(&space, fit->weights, cloud->pool);
    char *fates = km_alloc(fit->count, 1);
    /* A cluster whose partner is taken may yet have a cheaper pairing than those further down. */
    for (size_t i = 0, last = surplus; i < KM_MIN(last, fit->count) && surplus > 0; i++) {
        size_t a = pairings[i].cluster, b = pairings[i].partner;
        last += fates[a] != UNTOUCHED;
        if (fates[a] != UNTOUCHED || fates[b] != UNTOUCHED)
            continue;
        fit->weights[b] += fit->weights[a];
        double share = fit->weights[a] > 0 ? fit->weights[a] / fit->weights[b] : 0;
        for (size_t j = 0; j < dim; j++)
            fit->centers[b * dim + j] +=
                share * (fit->centers[a * dim + j] - fit->centers[b * dim + j]);
        fates[a] = GONE;
        fates[b] = GROWN;
        surplus--;
    }
    for (size_t c = 0; c < fit->count; c++)
        if (fates[c] != GONE) {
            memmove(fit->centers + kept * dim, fit->centers + c * dim, dim * sizeof(double));
            fit->weights[kept++] = fit->weights[c];
        }
    cloud->work += 8 * (double)(fit->count * fit->count) * (double)(dim + 6);
    fit->count = kept;
    free(fates);
    free(pairings);
}

static void keep_better(km_fit *best, km_fit *trial)
{
    if (trial->count >= best->count && trial->objective < best->objective) {
        km_fit worse = *best;
        *best = *trial;
        *trial = worse;
    }
}

void km_search_improve(km_cloud *cloud, km_fit *fit)
{
    double pass = km_cloud_pass_work(cloud, fit->count);
    double limit = cloud->work + fmin(fmax(SEARCH_WORK, LEAST_PASSES * pass), MOST_PASSES * pass);
    km_cloud_lloyd(cloud, fit, EXHALE_MOVES, TOLERANCE);
    size_t k = fit->count, breath = KM_MAX(FIRST_BREATH, k / 10);
    km_fit trial = {0};
    for (size_t failures = 0; k > 1 && failures < PATIENCE && cloud->work < limit;) {
        inhale(cloud, fit, &trial, breath, failures);
        if (trial.count == k)
            break;
        km_cloud_lloyd(cloud, &trial, INHALE_MOVES, TOLERANCE);
        while (trial.count > k)
            join_pairs(cloud, &trial, k);
        km_cloud_lloyd(cloud, &trial, EXHALE_MOVES, TOLERANCE);
        /* A centre put right gains a fair part of one cluster's error. Less is mere settling. */
        bool gained = trial.objective < fit->objective * (1 - 0.01 / (double)k);
        keep_better(fit, &trial);
        failures = gained ? 0 : failures + 1;
        if (!gained)
            breath = KM_MAX(breath * 3 / 4, 2);
    }
    km_fit_release(&trial);
}

void km_search(km_cloud *cloud, km_fit *fit, size_t k, bool whole)
{
    size_t rows = cloud->rows.count, agreeing = 0;
    /* Few rows make a rugged objective, on which fresh starts pay and cost little. */
    bool rugged = whole && k > 1 && (rows <= FEW_ROWS || rows / k < 4 * cloud->rows.dim) &&
                  km_cloud_pass_work(cloud, k) < HARTIGAN_PASS_WORK;
    km_fit trial = {0};
    km_fit_release(fit);
    fit->objective = INFINITY;
    for (size_t start = 0; start < MOST_STARTS && agreeing < AGREEING_STARTS; start++) {
        km_spread_plus_plus(cloud, &trial, k);
        km_search_improve(cloud, &trial);
        if (rugged)
            km_hartigan(cloud, &trial);
        if (trial.objective < fit->objective * (1 - 1e-9))
            agreeing = 0;
        agreeing += trial.objective <= fit->objective * (1 + 1e-9);
        keep_better(fit, &trial);
        if (!rugged || cloud->work > RESTART_WORK)
            break;
    }
    km_fit_release(&trial);
}
