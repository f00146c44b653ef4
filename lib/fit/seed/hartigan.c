#include "fit/seed/hartigan.h"

#include <stdlib.h>

#include "base/memory.h"

enum { SLICE = 64, MOST_SWEEPS = 30 };

typedef struct {
    km_clusters *clusters;
    km_space space;
    double *row;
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
static void add_row(partition *parts, size_t cluster, double weight)
{
    double *center = parts->clusters->centers + cluster * parts->space.dim;
    parts->clusters->weights[cluster] += weight;
    double share = weight / parts->clusters->weights[cluster];
    for (size_t j = 0; j < parts->space.dim; j++)
        center[j] += share * (parts->row[j] - center[j]);
}

/* `distances` date from the start of the slice, so they only propose. Returns whether it moved. */
static bool try_row(partition *parts, const km_rows *rows, size_t i, const double *distances,
                    uint32_t *label)
{
    const double *weights = parts->clusters->weights;
    double weight = km_rows_weight(rows, i);
    size_t from = *label, to = from;
    double least = saving(weights[from], weight, distances[from * rows->count + i]);
    for (size_t c = 0; c < parts->space.count; c++) {
        double price = cost(weights[c], weight, distances[c * rows->count + i]);
        if (price < least && c != from) {
            least = price;
            to = c;
        }
    }
    if (to == from)
        return false;
    km_rows_get(rows, i, parts->row);
    if (cost(weights[to], weight, km_distance(&parts->space, to, parts->row)) >=
        saving(weights[from], weight, km_distance(&parts->space, from, parts->row)))
        return false;
    add_row(parts, from, -weight);
    add_row(parts, to, weight);
    *label = (uint32_t)to;
    return true;
}

void km_hartigan(km_seeder *seeder, km_clusters *clusters)
{
    size_t count = seeder->rows.count;
    partition parts = {clusters, km_clusters_space(clusters),
                       km_alloc(seeder->rows.dim, sizeof(double))};
    /* Labels, and then the means and weights that go with exactly those labels. */
    km_labeling found = km_seeder_nearest(seeder, &parts.space);
    double *distances = km_resize(found.distances, SLICE * clusters->count, sizeof *distances);
    for (size_t c = 0; c < clusters->count; c++)
        clusters->weights[c] = 0;
    for (size_t i = 0; i < count; i++) {
        km_rows_get(&seeder->rows, i, parts.row);
        add_row(&parts, found.labels[i], km_rows_weight(&seeder->rows, i));
    }

    bool moved = true;
    for (size_t sweep = 0; moved && sweep < MOST_SWEEPS; sweep++) {
        moved = false;
        for (size_t first = 0; first < count; first += SLICE) {
            km_rows rows = km_rows_slice(&seeder->rows, first, KM_MIN(SLICE, count - first));
            km_distances_all(&parts.space, &rows, distances);
            for (size_t i = 0; i < rows.count; i++)
                moved |= try_row(&parts, &rows, i, distances, &found.labels[first + i]);
        }
        seeder->work += km_seeder_pass_work(seeder, 4 * clusters->count);
    }
    free(found.labels);
    free(parts.row);
    free(distances);
    km_seeder_lloyd(seeder, clusters, 2, 0);
}
