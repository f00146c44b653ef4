#include "method/rank.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "method/covariance.h"

km_ranker km_ranker_make(const km_clusters *clusters, size_t depth, km_pool *pool)
{
    km_ranker ranker = {km_clusters_space(clusters), clusters->geometry->metric->factor, depth,
                        NULL, .correlated = clusters->method->matrices ? clusters : NULL};
    if (clusters->sparse)
        ranker.sparse = km_sparse_search_new(NULL, clusters->sparse, clusters->count, NULL, pool);
    if (depth == 1 || ranker.correlated || ranker.sparse)
        return ranker;
    double *penalties =
        clusters->method->penalty ? km_alloc(clusters->count, sizeof(double)) : NULL;
    for (size_t c = 0; penalties && c < clusters->count; c++)
        penalties[c] = 2 * clusters->method->penalty(clusters, c);
    ranker.top = km_top_new(&ranker.space, penalties, depth, pool);
    free(penalties);
    return ranker;
}

void km_ranker_release(km_ranker *ranker)
{
    km_top_free(ranker->top);
    km_sparse_search_free(ranker->sparse);
}

/* A method's own arithmetic may break a near tie another way. */
static void put_first(const km_ranker *ranker, km_rows row, uint32_t label, uint32_t *ranked,
                      double *distances)
{
    size_t place = 0;
    while (place + 1 < ranker->depth && ranked[place] != label)
        place++;
    memmove(ranked + 1, ranked, place * sizeof *ranked);
    memmove(distances + 1, distances, place * sizeof *distances);
    ranked[0] = label;
    km_distances_own(&ranker->space, &row, ranked, distances);
}

void km_rank_rows(const km_ranker *ranker, size_t worker, const km_rows *rows,
                  const uint32_t *labels, uint32_t *ranked, double *distances)
{
    size_t depth = ranker->depth;
    if (ranker->sparse) {
        km_sparse_search_find(ranker->sparse, worker, rows, depth, ranked, distances);
    } else if (ranker->correlated) {
        km_covariance_rank(ranker->correlated, rows, depth, ranked, distances);
    } else if (depth == 1) {
        memcpy(ranked, labels, rows->count * sizeof *ranked);
        km_distances_own(&ranker->space, rows, labels, distances);
    } else {
        km_top_find(ranker->top, worker, rows, ranked, distances);
        for (size_t i = 0; labels && i < rows->count; i++)
            if (ranked[i * depth] != labels[i])
                put_first(ranker, km_rows_slice(rows, i, 1), labels[i], ranked + i * depth,
                          distances + i * depth);
    }
    for (size_t i = 0; i < rows->count * depth; i++)
        distances[i] *= ranker->distance_factor;
}
