#include "fit/tree/split_merge.h"

#include <stdlib.h>

#include "base/sort.h"

/* Splits are tried on one cluster in FIRST_SHARE, and then on more, up to one in TRIED_SHARE. */
enum { FIRST_SHARE = 32, TRIED_SHARE = 4, TRIAL_MOVES = 2, TRIALS_PER_TASK = 16 };

/* A center for a single row helps no other, so only this share of its gain counts. */
#define LONE_ROW_SHARE 0.125

typedef struct {
    km_coded_fit *fit;
    km_groups clusters; /* of rows */
    double *weights;    /* per cluster */
    km_keyed *splits;
    size_t tried, split_count; /* those between them are on trial */
} trials;

static double ward_cost(double weight, double other_weight, double distance)
{
    return weight > 0 ? weight / (weight + other_weight) * other_weight * distance : 0;
}

static double distance_between(const km_coding *coding, const double *a, const double *b)
{
    double distance = 0;
    for (size_t j = 0; j < coding->dim; j++)
        distance += (a[j] - b[j]) * coding->stretch[j] * ((a[j] - b[j]) * coding->stretch[j]);
    return distance;
}

/*
 * Splits a cluster by 2-means, from its center and toward its costliest row. Returns the gain,
 * less most of the part that one row accounts for.
 */
static double try_split(const trials *job, size_t c, double *halves)
{
    const km_coded_fit *fit = job->fit;
    const km_coding *coding = fit->coding;
    size_t count = job->clusters.starts[c + 1] - job->clusters.starts[c], dim = coding->dim,
           far = 0;
    if (count < 2)
        return 0;
    km_coded_fit own = {coding, .geometry = fit->geometry, .count = 2, .centers = halves};
    own.rows = (km_coded_rows){count, km_alloc_aligned(count, sizeof(km_code *)),
                               .weights = km_alloc_aligned(count, sizeof *own.rows.weights)};
    km_coded_fit_init(&own);
    const uint32_t *rows = job->clusters.members + job->clusters.starts[c];
    for (size_t i = 0; i < count; i++) {
        own.rows.codes[i] = fit->rows.codes[rows[i]];
        own.rows.weights[i] = fit->rows.weights[rows[i]];
        if (km_coded_error(fit, rows[i]) > km_coded_error(fit, rows[far]))
            far = i;
    }
    memcpy(halves, fit->centers + c * dim, dim * sizeof *halves);
    memcpy(halves + dim, halves, dim * sizeof *halves);
    km_coded_approach(coding, halves + dim, own.rows.codes[far]);
    km_coded_lloyd(&own, (km_coded_range){0, count, 0, 2}, TRIAL_MOVES, NULL);
    double weights[2] = {0}, sizes[2] = {0};
    for (size_t i = 0; i < count; i++) {
        weights[own.labels[i]] += own.rows.weights[i];
        sizes[own.labels[i]] += (double)km_code_copies(own.rows.codes[i]);
    }
    own.centers = NULL;
    km_coded_fit_release(&own);
    return ward_cost(weights[0], weights[1], distance_between(coding, halves, halves + dim)) *
           KM_MAX(1 - 1 / KM_MIN(sizes[0], sizes[1]), LONE_ROW_SHARE);
}

static void try_splits(void *context, size_t worker, size_t task)
{
    const trials *job = context;
    double *halves = km_alloc_aligned(2 * job->fit->coding->dim, sizeof *halves);
    size_t end = KM_MIN(job->tried + (task + 1) * TRIALS_PER_TASK, job->split_count);
    (void)worker;
    for (size_t i = job->tried + task * TRIALS_PER_TASK; i < end; i++)
        job->splits[i].key = -try_split(job, job->splits[i].index, halves);
    free(halves);
}

/* Lists the clusters of the highest errors by falling gain. Returns the error of all. */
static double rank_splits(trials *job, const km_keyed *merges, double tolerance)
{
    const km_coded_fit *fit = job->fit;
    double error = 0;
    for (size_t row = 0; row < fit->rows.count; row++)
        job->splits[fit->labels[row]].key -= km_coded_error(fit, row);
    for (size_t c = 0; c < fit->count; c++) {
        job->splits[c].index = c;
        error -= job->splits[c].key;
    }
    km_sort_by_key(job->splits, fit->count);
    double saving = 0;
    for (size_t share = FIRST_SHARE; share >= TRIED_SHARE; share /= 2) {
        while (job->split_count <= fit->count / share &&
               -job->splits[job->split_count].key > merges->key)
            job->split_count++;
        km_pool_for(fit->pool, (job->split_count - job->tried) / TRIALS_PER_TASK + 1, try_splits,
                    job);
        km_sort_by_key(job->splits, job->tried = job->split_count);
        double before = saving;
        saving = 0;
        for (size_t i = 0; i < job->tried; i++)
            saving += KM_MAX(-job->splits[i].key - merges[i].key, 0);
        if (saving - before < tolerance * error)
            break;
    }
    return error;
}

/* Every cluster, by the rising cost of merging it with its neighbor. The caller frees the list. */
static km_keyed *rank_merges(const trials *job, double discount, uint32_t *neighbors)
{
    const km_coded_fit *fit = job->fit;
    float *distances = km_alloc_aligned(fit->count, sizeof *distances);
    km_ivf_neighbors(fit->ivf, neighbors, distances, fit->pool);
    km_keyed *merges = km_alloc_aligned(fit->count, sizeof *merges);
    for (size_t c = 0; c < fit->count; c++)
        merges[c] =
            (km_keyed){(1 - discount) * ward_cost(job->weights[c], job->weights[neighbors[c]],
                                                  KM_MAX(distances[c], 0)),
                       c};
    free(distances);
    km_sort_by_key(merges, fit->count);
    return merges;
}

/* Merges `freed` into `kept`, and gives its center to half of `split`. */
static void relocate(const trials *job, size_t freed, size_t kept, size_t split, double *halves)
{
    size_t dim = job->fit->coding->dim;
    double *centers = job->fit->centers, weight = job->weights[freed];
    double share = weight > 0 ? weight / (weight + job->weights[kept]) : 0;
    for (size_t j = 0; j < dim; j++)
        centers[kept * dim + j] += share * (centers[freed * dim + j] - centers[kept * dim + j]);
    try_split(job, split, halves);
    memcpy(centers + split * dim, halves, dim * sizeof *halves);
    memcpy(centers + freed * dim, halves + dim, dim * sizeof *halves);
}

double km_split_merge(km_coded_fit *fit, double tolerance, double discount)
{
    size_t count = fit->count;
    if (count < 3)
        return 0;
    uint32_t *neighbors = km_alloc_aligned(count, sizeof *neighbors);
    trials job = {fit, km_group_by_label(fit->labels, fit->rows.count, count),
                  km_alloc(count, sizeof(double)), .splits = km_alloc(count, sizeof(km_keyed))};
    for (size_t row = 0; row < fit->rows.count; row++)
        job.weights[fit->labels[row]] += fit->rows.weights[row];
    km_keyed *merges = rank_merges(&job, discount, neighbors), *split = job.splits;
    double error = rank_splits(&job, merges, tolerance), saved = 0;

    bool *changed = km_alloc(count, sizeof *changed);
    double *halves = km_alloc_aligned(2 * fit->coding->dim, sizeof *halves);
    for (const km_keyed *merge = merges; merge < merges + count; merge++) {
        size_t freed = merge->index, kept = neighbors[freed];
        while (split < job.splits + job.split_count && changed[split->index])
            split++;
        if (split == job.splits + job.split_count || !(-split->key > merge->key))
            break;
        if (changed[freed] || changed[kept] || freed == split->index || kept == split->index)
            continue;
        relocate(&job, freed, kept, split->index, halves);
        changed[freed] = changed[kept] = changed[split->index] = true;
        saved += -split->key - merge->key;
    }
    free(halves);
    free(changed);
    free(merges);
    free(job.splits);
    free(job.weights);
    free(neighbors);
    km_groups_release(&job.clusters);
    return saved / error;
}
