/*
 * Two-means within a cluster would cut halfway between the two centers, and so never free a small
 * group from a large one in many dimensions. Here each round takes the best cut anywhere along the
 * line between them, and then turns the line to pass through the means of the two sides.
 */
#include "fit/seed/bisect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "kernel/sums.h"

enum { ROUNDS = 3, BINS = 32 };

typedef struct {
    const km_seeder *seeder;
    const km_clusters *clusters;
    bool at_random;
    uint64_t salt;
    double *distances;
    km_groups groups;
    double *gains;  /* per cluster: the fall in the sum of squares; 0 if it cannot be cut */
    double *halves; /* per cluster: the two new centers */
} splitting;

/* The farthest row, or one drawn by distance. SIZE_MAX if every row lies on the center. */
static size_t starting_row(const splitting *job, const uint32_t *members, size_t count)
{
    size_t start = SIZE_MAX;
    double highest = 0;
    for (const uint32_t *row = members; row < members + count; row++) {
        double key = job->distances[*row] * km_rows_weight(&job->seeder->rows, *row);
        if (job->at_random)
            key /= km_draw(*row, job->salt);
        if (key > highest && job->distances[*row] > job->seeder->resolution) {
            highest = key;
            start = *row;
        }
    }
    return start;
}

static km_rows gather(const km_rows *all, const uint32_t *members, size_t count)
{
    size_t bytes = all->dim * km_type_size(all->type);
    char *values = km_alloc_aligned(count, bytes);
    double *weights = all->weights ? km_alloc(count, sizeof *weights) : NULL;
    for (size_t i = 0; i < count; i++) {
        memcpy(values + i * bytes, (const char *)all->values + members[i] * bytes, bytes);
        if (weights)
            weights[i] = all->weights[members[i]];
    }
    return (km_rows){values, all->type, count, all->dim, .weights = weights};
}

/* The last bin on the near side of the cut that parts the positions best. */
static size_t best_cut(const double *weights, const double *sums)
{
    double far_weights[BINS + 1] = {0}, far_sums[BINS + 1] = {0};
    for (size_t bin = BINS; bin-- > 0;) {
        far_weights[bin] = far_weights[bin + 1] + weights[bin];
        far_sums[bin] = far_sums[bin + 1] + sums[bin];
    }
    size_t cut = 0;
    double weight = 0, sum = 0, best = 0;
    for (size_t bin = 0; far_weights[bin + 1] > 0; bin++) {
        weight += weights[bin];
        sum += sums[bin];
        double gap = far_sums[bin + 1] / far_weights[bin + 1] - sum / weight;
        double gain = gap * gap * weight * far_weights[bin + 1];
        if (gain > best) {
            best = gain;
            cut = bin;
        }
    }
    return cut;
}

/* Puts each row on side 0 or 1. Returns false if they cannot be told apart. */
static bool choose_sides(const km_space *pair, const km_rows *rows, double *scratch,
                         uint32_t *sides)
{
    km_distances_all(pair, rows, scratch);
    double low = INFINITY, high = -INFINITY, weights[BINS] = {0}, sums[BINS] = {0};
    for (size_t i = 0; i < rows->count; i++) {
        scratch[i] -= scratch[rows->count + i];
        low = KM_MIN(scratch[i], low);
        high = KM_MAX(scratch[i], high);
    }
    double scale = (BINS - 0.5) / (high - low);
    if (!isnormal(scale))
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        double position = (scratch[i] - low) * scale, weight = km_rows_weight(rows, i);
        sides[i] = (uint32_t)position;
        weights[sides[i]] += weight;
        sums[sides[i]] += weight * position;
    }
    size_t cut = best_cut(weights, sums);
    for (size_t i = 0; i < rows->count; i++)
        sides[i] = sides[i] > cut;
    return true;
}

/* Moves the two centers to the means of their sides, and returns what parting those gains. */
static double center_sides(const km_space *pair, double *halves, const km_rows *rows,
                           const uint32_t *sides)
{
    size_t dim = rows->dim;
    double *sums = km_alloc_zeroed_aligned(2 * km_sums_stride(dim), sizeof *sums), weights[2];
    km_sums_add_rows(pair, rows, sides, NULL, rows->count, sums);
    for (size_t side = 0; side < 2; side++) {
        km_cluster_sums own = km_sums_of(sums, dim, side);
        weights[side] = own.weight;
        for (size_t j = 0; j < dim; j++)
            halves[side * dim + j] += km_sums_shift(own, j);
    }
    free(sums);
    return km_distance(pair, 0, halves + dim) * weights[0] *
           (weights[1] / (weights[0] + weights[1]));
}

static void split_cluster(void *context, size_t worker, size_t c)
{
    const splitting *job = context;
    const km_rows *all = &job->seeder->rows;
    const uint32_t *members = job->groups.members + job->groups.starts[c];
    size_t count = job->groups.starts[c + 1] - job->groups.starts[c],
           start = starting_row(job, members, count);
    (void)worker;
    if (start == SIZE_MAX)
        return;
    double *halves = job->halves + 2 * c * all->dim;
    memcpy(halves, job->clusters->centers + c * all->dim, all->dim * sizeof *halves);
    km_rows_get(all, start, halves + all->dim);
    km_space pair = km_seeder_space(job->seeder, halves, 2);
    km_rows rows = gather(all, members, count);
    double *scratch = km_alloc_aligned(2 * count, sizeof *scratch);
    uint32_t *sides = km_alloc_aligned(count, sizeof *sides);
    for (size_t round = 0; round < ROUNDS && choose_sides(&pair, &rows, scratch, sides); round++)
        job->gains[c] = center_sides(&pair, halves, &rows, sides);
    free((void *)rows.values);
    free((void *)rows.weights);
    free(scratch);
    free(sides);
}

void km_bisect(km_seeder *seeder, const km_clusters *clusters, size_t added, size_t attempt,
               km_clusters *grown)
{
    size_t dim = seeder->rows.dim, bytes = dim * sizeof(double), count = clusters->count;
    km_space space = km_clusters_space(clusters);
    km_labeling found = km_seeder_nearest(seeder, &space);
    splitting job = {
        .seeder = seeder,
        .clusters = clusters,
        .at_random = attempt % 2,
        .salt = km_salt(seeder->seed, seeder->draws++),
        .distances = found.distances,
        .groups = km_group_by_label(found.labels, seeder->rows.count, count),
        .gains = km_alloc(count, sizeof(double)),
        .halves = km_alloc(2 * count, bytes),
    };
    km_pool_for(km_seeder_pool(seeder, 2), count, split_cluster, &job);
    seeder->work += 2 * ROUNDS * km_seeder_pass_work(seeder, 2);

    km_keyed *order = km_alloc(count, sizeof *order);
    for (size_t c = 0; c < count; c++)
        order[c] = (km_keyed){-job.gains[c] / (attempt > 1 ? km_seeder_draw(seeder) : 1), c};
    km_sort_by_key(order, count);
    double *centers = memcpy(km_alloc(count + added, bytes), clusters->centers, count * bytes);
    for (size_t i = 0; i < KM_MIN(added, clusters->count) && order[i].key < 0; i++) {
        const double *halves = job.halves + 2 * order[i].index * dim;
        memcpy(centers + order[i].index * dim, halves, bytes);
        memcpy(centers + count++ * dim, halves + dim, bytes);
    }
    km_clusters_set(grown, centers, count);
    free(centers);
    free(order);
    free(found.labels);
    free(found.distances);
    free(job.groups.starts);
    free(job.groups.members);
    free(job.gains);
    free(job.halves);
}
