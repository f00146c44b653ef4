/*
 * A sweep takes the rows cluster by cluster. As in Hartigan and Wong's version, it compares two
 * clusters only if one has changed lately; and only if the triangle inequality leaves a chance.
 */
#include "fit/seed/hartigan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernel/sums.h"

enum { SLICE = 64, MOST_SWEEPS = 100 };

typedef struct {
    km_seeder *seeder;
    km_clusters *clusters;
    km_space space;
    uint32_t *labels;
    double heaviest;          /* of the rows */
    uint32_t sweep, *changed; /* per cluster: the last sweep that changed it */
    double *reaches; /* per cluster: the most that one of its rows could save, when last tried */
    uint32_t *near;  /* the clusters that the rows at hand might go to */
    double *near_centers, *rows, *distances;
} partition;

/* What taking a row out of a cluster saves, or putting it in costs, per unit of its weight. */
static double saving(double cluster_weight, double weight, double distance)
{
    /* A row that is all but the whole of its cluster stays. */
    double rest = cluster_weight - weight;
    return rest > 1e-6 * cluster_weight ? distance * (cluster_weight / rest) : 0;
}

static double cost(double cluster_weight, double weight, double distance)
{
    return distance * (cluster_weight / (cluster_weight + weight));
}

/* A negative weight takes the row out. */
static void add_row(partition *parts, size_t cluster, const double *row, double weight)
{
    double *center = parts->clusters->centers + cluster * parts->space.dim;
    parts->clusters->weights[cluster] += weight;
    double share = weight / parts->clusters->weights[cluster];
    for (size_t j = 0; j < parts->space.dim; j++)
        center[j] += share * (row[j] - center[j]);
    parts->changed[cluster] = parts->sweep;
}

/* Moves the row if that gains, by the centers as they are now. */
static void try_move(partition *parts, uint32_t index, const double *row, uint32_t to)
{
    const double *weights = parts->clusters->weights;
    double weight = km_rows_weight(&parts->seeder->rows, index);
    uint32_t from = parts->labels[index];
    if (cost(weights[to], weight, km_distance(&parts->space, to, row)) >=
        saving(weights[from], weight, km_distance(&parts->space, from, row)) * (1 - 1e-12))
        return;
    add_row(parts, from, row, -weight);
    add_row(parts, to, row, weight);
    parts->labels[index] = to;
}

/*
 * Lists the clusters that might take a row with at most that saving. between[c × stride]
 * is the distance from center `from` to c, which is at most twice the sum of a row's from both.
 */
static size_t list_near(partition *parts, uint32_t from, const double *between, size_t stride,
                        double saving)
{
    const double *sizes = parts->clusters->weights;
    uint32_t since = parts->changed[from] + 1 >= parts->sweep ? 0 : parts->sweep - 1;
    size_t count = 0;
    for (uint32_t c = 0; c < parts->space.count; c++)
        if ((between[c * stride] - 4 * saving) * sizes[c] <= 2 * saving * parts->heaviest &&
            parts->changed[c] >= since && c != from)
            parts->near[count++] = c;
    parts->seeder->work += (double)(16 * parts->space.count);
    return count;
}

/* For `count` rows of one cluster. Returns the most that one could save. */
static double try_rows(partition *parts, uint32_t from, const uint32_t *members, size_t count,
                       const double *between, size_t stride)
{
    const km_rows *all = &parts->seeder->rows;
    const double *sizes = parts->clusters->weights;
    double savings[SLICE] = {0}, weights[SLICE] = {0}, most = 0;
    uint32_t targets[SLICE] = {0};
    for (size_t i = 0; i < count; i++)
        targets[i] = from;
    km_distances_pairs(&parts->space, all, members, targets, count, savings);
    for (size_t i = 0; i < count; i++) {
        weights[i] = km_rows_weight(all, members[i]);
        savings[i] = saving(sizes[from], weights[i], savings[i]);
        most = KM_MAX(most, savings[i]);
    }
    km_space near = km_seeder_space(parts->seeder, parts->near_centers,
                                    list_near(parts, from, between, stride, most));
    parts->seeder->work += (double)(4 * count * (near.count + 2) * (all->dim + 6));
    if (near.count == 0)
        return most;
    double least = INFINITY;
    for (size_t c = 0; c < near.count; c++) {
        uint32_t to = parts->near[c];
        memcpy(parts->near_centers + c * all->dim, parts->space.centers + to * all->dim,
               all->dim * sizeof(double));
        least =
            KM_MIN(between[to * stride] * sizes[to] / (4 * sizes[to] + 2 * parts->heaviest), least);
    }
    /* The same bound rules out the rows near the center. */
    uint32_t tried[SLICE] = {0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        tried[kept] = members[i];
        weights[kept] = weights[i];
        savings[kept] = savings[i];
        kept += savings[i] >= least;
    }
    count = kept;
    for (size_t i = 0; i < count; i++)
        km_rows_get(all, tried[i], parts->rows + i * all->dim);
    km_distances_all(&near, &(km_rows){parts->rows, KM_F64, count, .dim = all->dim},
                     parts->distances);
    for (size_t c = 0; c < near.count; c++) {
        const double *distances = parts->distances + c * count, size = sizes[parts->near[c]];
        for (size_t i = 0; i < count; i++)
            if (distances[i] * size < savings[i] * (size + weights[i])) {
                savings[i] = cost(size, weights[i], distances[i]);
                targets[i] = parts->near[c];
            }
    }
    for (size_t i = 0; i < count; i++)
        if (targets[i] != from)
            try_move(parts, tried[i], parts->rows + i * all->dim, targets[i]);
    return most;
}

/* Returns whether a row moved. */
static bool sweep(partition *parts, double *between)
{
    size_t k = parts->space.count;
    km_groups groups = km_group_by_label(parts->labels, parts->seeder->rows.count, k);
    km_rows centers = {parts->space.centers, KM_F64, k, .dim = parts->space.dim};
    for (size_t first = 0; first < k; first += SLICE) {
        km_rows band = km_rows_slice(&centers, first, KM_MIN(SLICE, k - first));
        km_distances_all(&parts->space, &band, between);
        for (uint32_t c = (uint32_t)first; c < first + band.count; c++) {
            const double *column = between + c - first;
            if (parts->changed[c] + 1 < parts->sweep &&
                !list_near(parts, c, column, band.count, parts->reaches[c]))
                continue;
            parts->reaches[c] = 0;
            for (size_t at = groups.starts[c], end = groups.starts[c + 1]; at < end; at += SLICE) {
                double most = try_rows(parts, c, groups.members + at, KM_MIN(SLICE, end - at),
                                       column, band.count);
                parts->reaches[c] = KM_MAX(parts->reaches[c], most);
            }
        }
    }
    parts->seeder->work += (double)(4 * k * k * (centers.dim + 6));
    free(groups.starts);
    free(groups.members);
    for (size_t c = 0; c < k; c++)
        if (parts->changed[c] == parts->sweep)
            return true;
    return false;
}

/* Moves the centers to their rows' means. A cluster that is then as it was settled needs no sweep.
 */
static void begin(partition *parts, const double *distances, const km_clusters *settled)
{
    const km_rows *rows = &parts->seeder->rows;
    km_clusters *clusters = parts->clusters;
    size_t dim = rows->dim;
    double *sums = km_alloc(clusters->count * km_sums_stride(dim), sizeof *sums);
    km_sums_add_rows(&parts->space, rows, parts->labels, NULL, rows->count, sums);
    for (size_t c = 0; c < clusters->count; c++) {
        km_cluster_sums own = km_sums_of(sums, dim, c);
        for (size_t j = 0; own.weight > 0 && j < dim; j++)
            clusters->centers[c * dim + j] += km_sums_shift(own, j);
        clusters->weights[c] = own.weight;
    }
    for (size_t i = 0; i < rows->count; i++) {
        double weight = km_rows_weight(rows, i), *reach = parts->reaches + parts->labels[i];
        parts->heaviest = KM_MAX(parts->heaviest, weight);
        *reach = KM_MAX(*reach, distances[i]);
    }
    for (size_t c = 0; c < clusters->count; c++) {
        parts->changed[c] = !settled || km_distance(&parts->space, c, settled->centers + c * dim) >=
                                            1e-18 * parts->reaches[c];
        parts->reaches[c] = clusters->weights[c] > 2 * parts->heaviest
                                ? saving(clusters->weights[c], parts->heaviest, parts->reaches[c])
                                : INFINITY;
    }
    free(sums);
}

void km_hartigan(km_seeder *seeder, km_clusters *clusters)
{
    km_hartigan_near(seeder, clusters, NULL);
}

void km_hartigan_near(km_seeder *seeder, km_clusters *clusters, const km_clusters *settled)
{
    const km_rows *rows = &seeder->rows;
    size_t k = clusters->count;
    km_space space = km_clusters_space(clusters);
    km_labeling found = km_seeder_nearest(seeder, &space);
    partition parts = {seeder,
                       clusters,
                       space,
                       found.labels,
                       .changed = km_alloc(k, sizeof(uint32_t)),
                       .reaches = km_alloc(k, sizeof(double)),
                       .near = km_alloc_aligned(k, sizeof(uint32_t)),
                       .near_centers = km_alloc_aligned(k * rows->dim, sizeof(double)),
                       .rows = km_alloc_aligned(SLICE * rows->dim, sizeof(double)),
                       .distances = km_alloc_aligned(2 * k * SLICE, sizeof(double))};
    begin(&parts, found.distances, settled);
    for (parts.sweep = 2; parts.sweep <= MOST_SWEEPS && sweep(&parts, parts.distances + k * SLICE);)
        parts.sweep++;

    km_distances_own(&space, rows, found.labels, found.distances);
    clusters->objective = 0;
    for (size_t i = 0; i < rows->count; i++)
        clusters->objective += km_rows_weight(rows, i) * found.distances[i];
    free(found.labels);
    free(found.distances);
    free(parts.changed);
    free(parts.reaches);
    free(parts.near);
    free(parts.near_centers);
    free(parts.rows);
    free(parts.distances);
}
