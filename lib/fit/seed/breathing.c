#include "fit/seed/breathing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/seed/bisect.h"
#include "fit/seed/hartigan.h"
#include "fit/seed/kmeanspp.h"
#include "fit/seed/univariate.h"
#include "fit/seed/ward.h"

enum {
    FIRST_BREATH = 5, /* centers, or a tenth of k if that is more */
    PATIENCE = 7,     /* breaths in a row that may gain nothing */
    INHALE_ITERATIONS = 3,
    EXHALE_ITERATIONS = 12,
    LEAST_PASSES = 12,
    MOST_PASSES = 3000,
    MOST_STARTS = 24,
    AGREEING_STARTS = 3,
    FEW_ROWS = 1000,
};

#define TOLERANCE 1e-4
#define BREATHING_WORK 4e11
#define HARTIGAN_PASS_WORK 1e8
#define RESTART_WORK 3e9

/* Joins the cheapest pairs, each cluster at most once, until at least `k` clusters are left. */
static void join_pairs(km_seeder *seeder, km_clusters *clusters, size_t k)
{
    enum { UNTOUCHED, GROWN, GONE };
    size_t dim = seeder->rows.dim, surplus = clusters->count - k, kept = 0;
    km_space space = km_clusters_space(clusters);
    km_merge *merges = km_ward_merges(&space, clusters->weights, seeder->pool);
    char *fates = km_alloc(clusters->count, 1);
    /* A cluster whose partner is taken may yet have a cheaper merger than those further down. */
    for (size_t i = 0, last = surplus; i < KM_MIN(last, clusters->count) && surplus > 0; i++) {
        size_t a = merges[i].cluster, b = merges[i].partner;
        last += fates[a] != UNTOUCHED;
        if (fates[a] != UNTOUCHED || fates[b] != UNTOUCHED)
            continue;
        clusters->weights[b] += clusters->weights[a];
        double share = clusters->weights[a] > 0 ? clusters->weights[a] / clusters->weights[b] : 0;
        for (size_t j = 0; j < dim; j++)
            clusters->centers[b * dim + j] +=
                share * (clusters->centers[a * dim + j] - clusters->centers[b * dim + j]);
        fates[a] = GONE;
        fates[b] = GROWN;
        surplus--;
    }
    for (size_t c = 0; c < clusters->count; c++)
        if (fates[c] != GONE) {
            memmove(clusters->centers + kept * dim, clusters->centers + c * dim,
                    dim * sizeof(double));
            clusters->weights[kept++] = clusters->weights[c];
        }
    seeder->work += 8 * (double)(clusters->count * clusters->count) * (double)(dim + 6);
    clusters->count = kept;
    free(fates);
    free(merges);
}

static void keep_better(km_clusters *best, km_clusters *trial)
{
    if (trial->count >= best->count && trial->objective < best->objective) {
        km_clusters worse = *best;
        *best = *trial;
        *trial = worse;
    }
}

void km_breathe(km_seeder *seeder, km_clusters *clusters)
{
    if (seeder->rows.dim == 1) {
        km_univariate_kmeans(seeder, clusters, clusters->count);
        return;
    }
    double pass = km_seeder_pass_work(seeder, clusters->count);
    double limit =
        seeder->work + fmin(fmax(BREATHING_WORK, LEAST_PASSES * pass), MOST_PASSES * pass);
    km_seeder_lloyd(seeder, clusters, EXHALE_ITERATIONS, TOLERANCE);
    size_t k = clusters->count, breath = KM_MAX(FIRST_BREATH, k / 10);
    km_clusters trial = km_seeder_clusters(seeder);
    for (size_t failures = 0; k > 1 && failures < PATIENCE && seeder->work < limit;) {
        km_bisect(seeder, clusters, breath, failures, &trial);
        if (trial.count == k)
            break;
        km_seeder_lloyd(seeder, &trial, INHALE_ITERATIONS, TOLERANCE);
        while (trial.count > k)
            join_pairs(seeder, &trial, k);
        km_seeder_lloyd(seeder, &trial, EXHALE_ITERATIONS, TOLERANCE);
        /* A center put right gains a fair part of one cluster's error. Less is mere settling. */
        bool gained = trial.objective < clusters->objective * (1 - 0.01 / (double)k);
        keep_better(clusters, &trial);
        failures = gained ? 0 : failures + 1;
        if (!gained)
            breath = KM_MAX(breath * 3 / 4, 2);
    }
    km_clusters_release(&trial);
}

void km_breathing_kmeans(km_seeder *seeder, km_clusters *clusters, size_t k, bool whole)
{
    if (seeder->rows.dim == 1) {
        km_univariate_kmeans(seeder, clusters, k);
        return;
    }
    size_t rows = seeder->rows.count, agreeing = 0;
    /* Few rows make a rugged objective, on which fresh starts pay and cost little. */
    bool rugged = whole && k > 1 && (rows <= FEW_ROWS || rows / k < 4 * seeder->rows.dim) &&
                  km_seeder_pass_work(seeder, k) < HARTIGAN_PASS_WORK;
    km_clusters trial = km_seeder_clusters(seeder);
    km_clusters_release(clusters);
    clusters->objective = INFINITY;
    for (size_t start = 0; start < MOST_STARTS && agreeing < AGREEING_STARTS; start++) {
        km_kmeanspp(seeder, &trial, k);
        km_breathe(seeder, &trial);
        if (rugged)
            km_hartigan(seeder, &trial);
        if (trial.objective < clusters->objective * (1 - 1e-9))
            agreeing = 0;
        agreeing += trial.objective <= clusters->objective * (1 + 1e-9);
        keep_better(clusters, &trial);
        if (!rugged || seeder->work > RESTART_WORK)
            break;
    }
    km_clusters_release(&trial);
}
