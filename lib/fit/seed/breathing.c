#include "fit/seed/breathing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/seed/bisect.h"
#include "fit/seed/hartigan.h"
#include "fit/seed/kmeanspp.h"
#include "fit/seed/ward.h"

enum {
    FIRST_BREATH = 5, /* centers, or a tenth of k if that is more */
    PATIENCE = 7,     /* breaths in a row that may gain nothing */
    INHALE_MOVES = 3,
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

/*
 * Cuts up to `added` clusters in two: those that gain most, or after failures a draw that favors
 * them.
 */
static void inhale(km_seeder *seeder, const km_fit *fit, km_fit *trial, size_t added,
                   size_t failures)
{
    size_t dim = seeder->rows.dim, bytes = dim * sizeof(double), count = fit->count;
    km_splits splits = km_bisect(seeder, fit, failures % 2);
    km_keyed *order = km_alloc(fit->count, sizeof *order);
    for (size_t c = 0; c < fit->count; c++)
        order[c] = (km_keyed){-splits.gains[c] / (failures > 1 ? km_seeder_draw(seeder) : 1), c};
    km_sort_by_key(order, fit->count);
    double *centers = memcpy(km_alloc(count + added, bytes), fit->centers, count * bytes);
    for (size_t i = 0; i < KM_MIN(added, fit->count) && order[i].key < 0; i++) {
        const double *halves = splits.halves + 2 * order[i].index * dim;
        memcpy(centers + order[i].index * dim, halves, bytes);
        memcpy(centers + count++ * dim, halves + dim, bytes);
    }
    km_fit_set_centers(trial, dim, centers, count);
    free(centers);
    free(order);
    free(splits.gains);
    free(splits.halves);
}

/* Joins the cheapest pairs, each cluster at most once, until at least `k` clusters are left. */
static void join_pairs(km_seeder *seeder, km_fit *fit, size_t k)
{
    enum { UNTOUCHED, GROWN, GONE };
    size_t dim = seeder->rows.dim, surplus = fit->count - k, kept = 0;
    km_space space = km_seeder_space(seeder, fit->centers, fit->count);
    km_merge *pairings = km_ward_merges(&space, fit->weights, seeder->pool);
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
    seeder->work += 8 * (double)(fit->count * fit->count) * (double)(dim + 6);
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

void km_breathe(km_seeder *seeder, km_fit *fit)
{
    double pass = km_seeder_pass_work(seeder, fit->count);
    double limit = seeder->work + fmin(fmax(SEARCH_WORK, LEAST_PASSES * pass), MOST_PASSES * pass);
    km_seeder_lloyd(seeder, fit, EXHALE_MOVES, TOLERANCE);
    size_t k = fit->count, breath = KM_MAX(FIRST_BREATH, k / 10);
    km_fit trial = {0};
    for (size_t failures = 0; k > 1 && failures < PATIENCE && seeder->work < limit;) {
        inhale(seeder, fit, &trial, breath, failures);
        if (trial.count == k)
            break;
        km_seeder_lloyd(seeder, &trial, INHALE_MOVES, TOLERANCE);
        while (trial.count > k)
            join_pairs(seeder, &trial, k);
        km_seeder_lloyd(seeder, &trial, EXHALE_MOVES, TOLERANCE);
        /* A center put right gains a fair part of one cluster's error. Less is mere settling. */
        bool gained = trial.objective < fit->objective * (1 - 0.01 / (double)k);
        keep_better(fit, &trial);
        failures = gained ? 0 : failures + 1;
        if (!gained)
            breath = KM_MAX(breath * 3 / 4, 2);
    }
    km_fit_release(&trial);
}

void km_breathing_kmeans(km_seeder *seeder, km_fit *fit, size_t k, bool whole)
{
    size_t rows = seeder->rows.count, agreeing = 0;
    /* Few rows make a rugged objective, on which fresh starts pay and cost little. */
    bool rugged = whole && k > 1 && (rows <= FEW_ROWS || rows / k < 4 * seeder->rows.dim) &&
                  km_seeder_pass_work(seeder, k) < HARTIGAN_PASS_WORK;
    km_fit trial = {0};
    km_fit_release(fit);
    fit->objective = INFINITY;
    for (size_t start = 0; start < MOST_STARTS && agreeing < AGREEING_STARTS; start++) {
        km_kmeanspp(seeder, &trial, k);
        km_breathe(seeder, &trial);
        if (rugged)
            km_hartigan(seeder, &trial);
        if (trial.objective < fit->objective * (1 - 1e-9))
            agreeing = 0;
        agreeing += trial.objective <= fit->objective * (1 + 1e-9);
        keep_better(fit, &trial);
        if (!rugged || seeder->work > RESTART_WORK)
            break;
    }
    km_fit_release(&trial);
}
