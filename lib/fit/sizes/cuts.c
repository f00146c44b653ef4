#include "fit/sizes/cuts.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "fit/sizes/steps.h"
#include "method/kmeans.h"

enum {
    CUT_ROUNDS = 4,
    SMALLEST_SIDE = 8, /* one in so many of a cut's clusters */
};

/*
 * The share of a cluster that each row should have: its weight over the size of its k-means
 * cluster, scaled and held within the bounds so that the shares add up to k. The caller frees the
 * result.
 */
static double *shares_of(const km_pricing *job)
{
    const km_transport *problem = &job->problem;
    size_t k = problem->clusters;
    double *sizes = km_alloc(k, sizeof *sizes), *shares = km_alloc(problem->rows, sizeof *shares);
    for (size_t i = 0; i < problem->rows; i++)
        sizes[job->border.labels[i]] += problem->weights[i];
    double low = 0x1p-32, high = 0x1p32;
    while (high > low * (1 + 1e-9)) {
        double scale = sqrt(low * high), sum = 0;
        for (size_t c = 0; c < k; c++)
            sum += sizes[c] / fmin(fmax(scale * sizes[c], problem->least), problem->most);
        *(sum > (double)k ? &low : &high) = scale;
    }
    for (size_t i = 0; i < problem->rows; i++)
        shares[i] = problem->weights[i] /
                    fmin(fmax(low * sizes[job->border.labels[i]], problem->least), problem->most);
    free(sizes);
    return shares;
}

typedef struct {
    km_pricing *job;
    const double *shares;
    uint32_t *members, *sides;
    double *distances;
    km_keyed *order;
} partition;

/* Orders rows along the line between two means. Returns how many are on the first one's side. */
static size_t line_up(partition *parts, uint32_t *members, size_t count)
{
    km_pricing *job = parts->job;
    const km_rows *rows = &job->border.rows;
    km_clusters pair = {&km_kmeans, .geometry = job->clusters->geometry};
    km_clusters_take(&pair, km_alloc(2 * rows->dim, sizeof(double)), 2);
    size_t one = km_salt(job->seed, job->draws++) % count;
    km_rows_get(rows, members[one], pair.centers);
    km_rows_get(rows, members[(one + count / 2) % count], pair.centers + rows->dim);
    km_space space = km_clusters_space(&pair);
    size_t near = 0;
    for (size_t round = 0; round < CUT_ROUNDS; round++) {
        for (uint32_t side = 0; side < 2; side++) {
            for (size_t i = 0; i < count; i++)
                parts->sides[i] = side;
            km_distances_pairs(&space, rows, members, parts->sides, count,
                               parts->distances + side * count);
        }
        near = 0;
        for (size_t i = 0; i < count; i++) {
            parts->order[i] =
                (km_keyed){parts->distances[i] - parts->distances[count + i], members[i]};
            parts->sides[members[i]] = parts->order[i].key > 0;
            near += parts->order[i].key <= 0;
        }
        km_statistics sums = km_statistics_make(2, rows->dim, 0);
        km_sums_add_rows(&space, rows, parts->sides, members, count, sums.sums);
        km_clusters_move(&pair, &sums, NULL);
        free(sums.sums);
    }
    km_sort_by_key(parts->order, count);
    for (size_t i = 0; i < count; i++)
        members[i] = (uint32_t)parts->order[i].index;
    km_clusters_release(&pair);
    return near;
}

/* How many of the first rows it takes for their `amounts` to add up to `wanted`. */
static size_t count_up_to(const uint32_t *members, size_t count, const double *amounts,
                          double wanted)
{
    size_t taken = 0;
    while (taken < count && wanted > amounts[members[taken]] / 2)
        wanted -= amounts[members[taken++]];
    return taken;
}

static double sum_of(const uint32_t *members, size_t count, const double *amounts)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += amounts[members[i]];
    return sum;
}

/* Cuts rows in two, as near to where two-means would as the bounds allow, and so on. */
static void divide(partition *parts, uint32_t *members, size_t count, uint32_t first, size_t k)
{
    const km_transport *problem = &parts->job->problem;
    if (k <= 1 || count <= k) {
        for (size_t i = 0; i < count; i++)
            parts->job->choices[members[i]] = first + (uint32_t)(k > 1 ? i : 0);
        return;
    }
    size_t cut = line_up(parts, members, count), fewest = KM_MAX(k / SMALLEST_SIDE, 1);
    double share = sum_of(members, count, parts->shares) / (double)k;
    size_t due = (size_t)lround(sum_of(members, cut, parts->shares) / share);
    size_t near = KM_MIN(KM_MAX(due, fewest), k - fewest), far = k - near;
    if (near != due)
        cut = count_up_to(members, count, parts->shares, share * (double)near);
    double all = sum_of(members, count, problem->weights);
    double least = fmax((double)near * problem->least, all - (double)far * problem->most);
    double most = fmin((double)near * problem->most, all - (double)far * problem->least);
    double weight = least > most ? all * (double)near / (double)k
                                 : fmin(fmax(sum_of(members, cut, problem->weights), least), most);
    cut = count_up_to(members, count, problem->weights, weight);
    cut = KM_MIN(KM_MAX(cut, near), count - far);
    divide(parts, members, cut, first, near);
    divide(parts, members + cut, count - cut, first + (uint32_t)near, far);
}

void km_start_by_cuts(km_pricing *job)
{
    size_t rows = job->problem.rows;
    double *shares = shares_of(job);
    partition parts = {job,
                       shares,
                       km_alloc(rows, sizeof(uint32_t)),
                       km_alloc(rows, sizeof(uint32_t)),
                       km_alloc(2 * rows, sizeof(double)),
                       km_alloc(rows, sizeof(km_keyed))};
    for (uint32_t i = 0; i < rows; i++)
        parts.members[i] = i;
    divide(&parts, parts.members, rows, 0, job->problem.clusters);
    km_pricing_center_on_choices(job);
    km_pricing_forget(job);
    free(shares);
    free(parts.members);
    free(parts.sides);
    free(parts.distances);
    free(parts.order);
}
