#include "fit/seed/ward.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/top.h"

enum { SLICE = 64, MANY_CLUSTERS = 1024, NEIGHBORS = 16 };

typedef struct {
    const km_space *space;
    double *inverse_weights; /* 1 / weight: a merger costs its distance over the sum of two */
    km_merge *merges;
    km_top *top; /* NULL to try all pairs */
} matching;

static void consider(const matching *job, size_t cluster, size_t other, double distance)
{
    double divisor = job->inverse_weights[cluster] + job->inverse_weights[other];
    if (!(distance >= job->merges[cluster].cost * divisor) && other != cluster)
        job->merges[cluster] = (km_merge){distance / divisor, cluster, other};
}

static void pair_slice(void *context, size_t worker, size_t index)
{
    const matching *job = context;
    size_t first = index * SLICE, count = job->space->count, dim = job->space->dim;
    km_rows rows = {job->space->centers + first * dim, KM_F64, KM_MIN(SLICE, count - first),
                    .dim = dim};
    double distances[SLICE * SLICE];
    for (size_t c = first; c < first + rows.count; c++)
        job->merges[c] = (km_merge){INFINITY, c, c};
    if (job->top) {
        uint32_t others[SLICE * NEIGHBORS];
        km_top_find(job->top, worker, &rows, others, distances);
        for (size_t i = 0; i < rows.count * NEIGHBORS; i++)
            consider(job, first + i / NEIGHBORS, others[i], distances[i]);
        return;
    }
    for (size_t start = 0; start < count; start += SLICE) {
        km_space others = *job->space;
        others.count = KM_MIN(SLICE, count - start);
        others.centers += start * dim;
        if (others.precisions)
            others.precisions += start * others.precision_stride;
        km_distances_all(&others, &rows, distances);
        for (size_t other = start; other < start + others.count; other++)
            for (size_t i = 0; i < rows.count; i++)
                consider(job, first + i, other, distances[(other - start) * rows.count + i]);
    }
}

static int compare_merges(const void *left, const void *right)
{
    const km_merge *a = left, *b = right;
    return a->cost != b->cost ? (a->cost < b->cost ? -1 : 1) : (a->cluster < b->cluster ? -1 : 1);
}

km_merge *km_ward_merges(const km_space *space, const double *weights, km_pool *pool)
{
    matching job = {space, km_alloc(space->count, sizeof(double)),
                    km_alloc(space->count, sizeof(km_merge)),
                    space->count > MANY_CLUSTERS ? km_top_new(space, NULL, NEIGHBORS, pool) : NULL};
    for (size_t c = 0; c < space->count; c++)
        job.inverse_weights[c] = 1 / weights[c];
    km_pool_for(pool, (space->count + SLICE - 1) / SLICE, pair_slice, &job);
    qsort(job.merges, space->count, sizeof *job.merges, compare_merges);
    km_top_free(job.top);
    free(job.inverse_weights);
    return job.merges;
}
