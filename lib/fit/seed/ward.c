#include "fit/seed/ward.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { SLICE = 64 };

typedef struct {
    const km_space *space;
    double *inverse_weights; /* 1 / weight: a merger costs its distance over the sum of two */
    km_merge *merges;
} matching;

static void pair_slice(void *context, size_t worker, size_t index)
{
    const matching *job = context;
    size_t first = index * SLICE, count = job->space->count, dim = job->space->dim;
    km_rows rows = {job->space->centers + first * dim, KM_F64, KM_MIN(SLICE, count - first),
                    .dim = dim};
    km_merge *merges = job->merges + first;
    const double *inverse_weights = job->inverse_weights + first;
    double distances[SLICE * SLICE];
    (void)worker;
    for (size_t i = 0; i < rows.count; i++)
        merges[i] = (km_merge){INFINITY, first + i, first + i};
    for (size_t start = 0; start < count; start += SLICE) {
        km_space others = *job->space;
        others.count = KM_MIN(SLICE, count - start);
        others.centers += start * dim;
        if (others.precisions)
            others.precisions += start * others.precision_stride;
        km_distances_all(&others, &rows, distances);
        for (size_t other = start; other < start + others.count; other++)
            for (size_t i = 0; i < rows.count; i++) {
                double distance = distances[(other - start) * rows.count + i];
                double divisor = inverse_weights[i] + job->inverse_weights[other];
                if (!(distance >= merges[i].cost * divisor) && other != first + i)
                    merges[i] = (km_merge){distance / divisor, first + i, other};
            }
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
                    km_alloc(space->count, sizeof(km_merge))};
    for (size_t c = 0; c < space->count; c++)
        job.inverse_weights[c] = 1 / weights[c];
    km_pool_for(pool, (space->count + SLICE - 1) / SLICE, pair_slice, &job);
    qsort(job.merges, space->count, sizeof *job.merges, compare_merges);
    free(job.inverse_weights);
    return job.merges;
}
