#include "method/rank.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

km_ranker km_ranker_make(const km_clusters *clusters, size_t depth)
{
    km_ranker ranker = {km_clusters_space(clusters), clusters->geometry->metric->factor,
                        km_alloc(clusters->count, sizeof(double)), depth};
    for (size_t c = 0; depth > 1 && clusters->method->penalty && c < clusters->count; c++)
        ranker.penalties[c] = 2 * clusters->method->penalty(clusters, c);
    return ranker;
}

void km_ranker_release(km_ranker *ranker)
{
    free(ranker->penalties);
}

/* The distance to cluster c is column[c × stride]. */
static void rank_row(const km_ranker *ranker, const double *column, size_t stride, uint32_t label,
                     uint32_t *ranked, double *distances)
{
    double *costs = distances;
    size_t filled = 1;
    ranked[0] = label;
    for (uint32_t c = 0; c < ranker->space.count; c++) {
        double cost = column[c * stride] + ranker->penalties[c];
        if (c == label || (filled == ranker->depth && cost >= costs[filled - 1]))
            continue;
        size_t place = filled < ranker->depth ? filled++ : filled - 1;
        for (; place > 1 && cost < costs[place - 1]; place--) {
            costs[place] = costs[place - 1];
            ranked[place] = ranked[place - 1];
        }
        costs[place] = cost;
        ranked[place] = c;
    }
    for (size_t place = 0; place < ranker->depth; place++)
        distances[place] = column[ranked[place] * stride];
}

void km_rank_rows(const km_ranker *ranker, const km_rows *rows, const uint32_t *labels,
                  uint32_t *ranked, double *distances, double *scratch)
{
    size_t depth = ranker->depth;
    if (depth == 1) {
        memcpy(ranked, labels, rows->count * sizeof *ranked);
        km_distances_own(&ranker->space, rows, labels, distances);
    } else {
        km_distances_all(&ranker->space, rows, scratch);
        for (size_t i = 0; i < rows->count; i++)
            rank_row(ranker, scratch + i, rows->count, labels[i], ranked + i * depth,
                     distances + i * depth);
    }
    for (size_t i = 0; i < rows->count * depth; i++)
        distances[i] *= ranker->distance_factor;
}
