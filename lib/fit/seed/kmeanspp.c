#include "fit/seed/kmeanspp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernel/mixture.h"

enum { SLICE = 512, MOST_TRIALS = 16, BATCH_ROUNDS = 32, LEAST_ROWS_PER_CENTER = 16 };

/* Greedy choice reads all rows once per center. Past this work, centers are drawn in batches. */
#define GREEDY_WORK 6e9
#define SHARED_WORK 2e5

typedef struct {
    km_seeder *seeder;
    km_rows rows;
    size_t count, trials;
    double *centers;   /* `count` chosen, then the candidates */
    double *nearest;   /* per row: the distance from the chosen */
    double *distances; /* per slice, candidate and row */
    double *costs;     /* per slice and candidate: what would remain if it were chosen */
    km_space candidates;
} sampling;

static double chance_of(const sampling *job, size_t row)
{
    double distance = job->count ? job->nearest[row] : 1;
    return distance > job->seeder->resolution ? distance * km_rows_weight(&job->rows, row) : 0;
}

/* Draws up to `wanted` different rows by weight × distance: one from each equal stretch of that. */
static void draw_candidates(sampling *job, size_t wanted)
{
    double total = 0, passed = 0;
    for (size_t i = 0; i < job->rows.count; i++)
        total += chance_of(job, i);
    double *next = job->centers + job->count * job->rows.dim, stretch = total / (double)wanted;
    job->candidates = km_seeder_space(job->seeder, next, 0);
    double point = km_seeder_draw(job->seeder) * stretch;
    for (size_t i = 0, points = 0; i < job->rows.count && points < wanted; i++) {
        double chance = chance_of(job, i);
        passed += chance;
        if (passed < point || chance == 0)
            continue;
        km_rows_get(&job->rows, i, next + job->candidates.count++ * job->rows.dim);
        while (point <= passed && ++points < wanted)
            point = ((double)points + km_seeder_draw(job->seeder)) * stretch;
    }
}

static km_rows slice_of(const sampling *job, size_t index)
{
    return km_rows_slice(&job->rows, index * SLICE, KM_MIN(SLICE, job->rows.count - index * SLICE));
}

static void try_on_slice(void *context, size_t worker, size_t index)
{
    const sampling *job = context;
    km_rows rows = slice_of(job, index);
    double *distances = job->distances + index * SLICE * job->trials, costs[MOST_TRIALS] = {0};
    (void)worker;
    km_distances_all(&job->candidates, &rows, distances);
    for (size_t i = 0; i < rows.count; i++) {
        double nearest = job->nearest[index * SLICE + i], weight = km_rows_weight(&rows, i);
        for (size_t t = 0; t < job->candidates.count; t++)
            costs[t] += weight * KM_MIN(distances[t * rows.count + i], nearest);
    }
    memcpy(job->costs + index * MOST_TRIALS, costs, sizeof costs);
}

static void take_best_candidate(sampling *job)
{
    size_t slices = (job->rows.count + SLICE - 1) / SLICE, dim = job->rows.dim, best = 0;
    double work = (double)(job->rows.count * job->trials * (dim + 6)), least = INFINITY;
    km_pool_for(work < SHARED_WORK ? NULL : job->seeder->pool, slices, try_on_slice, job);
    for (size_t t = 0; t < job->candidates.count; t++) {
        double cost = 0;
        for (size_t index = 0; index < slices; index++)
            cost += job->costs[index * MOST_TRIALS + t];
        if (cost < least) {
            least = cost;
            best = t;
        }
    }
    for (size_t index = 0; index < slices; index++) {
        size_t count = slice_of(job, index).count;
        const double *distances = job->distances + index * SLICE * job->trials + best * count;
        double *nearest = job->nearest + index * SLICE;
        for (size_t i = 0; i < count; i++)
            nearest[i] = KM_MIN(distances[i], nearest[i]);
    }
    memmove(job->centers + job->count++ * dim, job->candidates.centers + best * dim,
            dim * sizeof(double));
}

static void take_all_candidates(sampling *job)
{
    km_labeling found = km_seeder_nearest(job->seeder, &job->candidates);
    for (size_t i = 0; i < job->rows.count; i++)
        job->nearest[i] = KM_MIN(found.distances[i], job->nearest[i]);
    job->count += job->candidates.count;
    free(found.labels);
    free(found.distances);
}

/* Returns false if the rows ran out of distinct values first. */
static bool sample_centers(km_seeder *seeder, km_clusters *clusters, size_t k, size_t rows,
                           size_t trials)
{
    size_t slices = (rows + SLICE - 1) / SLICE;
    sampling job = {
        .seeder = seeder,
        .rows = km_rows_slice(&seeder->rows, 0, rows),
        .trials = trials,
        .centers = km_alloc((k + trials) * seeder->rows.dim, sizeof(double)),
        .nearest = km_alloc(rows, sizeof(double)),
        .distances = km_alloc(slices * SLICE * trials, sizeof(double)),
        .costs = km_alloc(slices * MOST_TRIALS, sizeof(double)),
    };
    for (size_t i = 0; i < rows; i++)
        job.nearest[i] = INFINITY;
    while (job.count < k) {
        size_t batch = KM_MIN(KM_MIN(job.count, k / BATCH_ROUNDS + 1), k - job.count);
        draw_candidates(&job, job.count == 0 ? 1 : trials ? trials : batch);
        if (job.candidates.count == 0)
            break;
        (trials ? take_best_candidate : take_all_candidates)(&job);
    }
    km_clusters_set(clusters, job.centers, job.count);
    free(job.centers);
    free(job.nearest);
    free(job.distances);
    free(job.costs);
    return job.count == k;
}

void km_kmeanspp(km_seeder *seeder, km_clusters *clusters, size_t k)
{
    size_t all = seeder->rows.count;
    k = KM_MIN(k, all);
    size_t trials = 2 + (size_t)km_log((double)k);
    double affordable = GREEDY_WORK / ((double)(k * trials) * (double)(seeder->rows.dim + 16));
    size_t rows = (size_t)KM_MIN((double)all, affordable);
    if (rows < KM_MIN(all, LEAST_ROWS_PER_CENTER * k) ||
        (!sample_centers(seeder, clusters, k, rows, trials) && rows < all))
        sample_centers(seeder, clusters, k, all, 0);
}

/* Deals the first `dealt` rows of a shuffle round the clusters, and takes each one's mean. */
static void deal(km_seeder *seeder, km_clusters *clusters, size_t k, size_t dealt)
{
    size_t dim = seeder->rows.dim;
    km_keyed *order = km_alloc(seeder->rows.count, sizeof *order);
    for (size_t i = 0; i < seeder->rows.count; i++)
        order[i] = (km_keyed){
            km_seeder_draw(seeder) / (dealt == k ? km_rows_weight(&seeder->rows, i) : 1), i};
    km_sort_by_key(order, seeder->rows.count);
    double *means = km_alloc(k * dim, sizeof *means), *row = km_alloc(dim, sizeof *row);
    for (size_t c = 0; c < k; c++) {
        double total = 0;
        for (size_t i = c; i < dealt; i += k) {
            double weight = km_rows_weight(&seeder->rows, order[i].index);
            km_rows_get(&seeder->rows, order[i].index, row);
            total += weight;
            for (size_t j = 0; j < dim; j++)
                means[c * dim + j] += (row[j] - means[c * dim + j]) * (weight / total);
        }
    }
    km_clusters_set(clusters, means, k);
    free(order);
    free(means);
    free(row);
}

void km_random_centers(km_seeder *seeder, km_clusters *clusters, size_t k)
{
    k = KM_MIN(k, seeder->rows.count);
    deal(seeder, clusters, k, k);
}

void km_random_partition(km_seeder *seeder, km_clusters *clusters, size_t k)
{
    deal(seeder, clusters, KM_MIN(k, seeder->rows.count), seeder->rows.count);
}
