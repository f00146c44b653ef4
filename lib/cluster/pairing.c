#include "cluster/pairing.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { SLICE = 64 };

typedef struct {
    const km_space *space;
    const double *weights;
    km_pairing *pairings;
} matching;

static void pair_slice(void *context, size_t worker, size_t index)
{
    const matching *job = context;
    const km_space *space = job->space;
    size_t first = index * SLICE;
    km_rows rows = {space->centers + first * space->dim, KM_F64,
                    KM_MIN(SLICE, space->count - first), .dim = space->dim};
    km_pairing *pairings = job->pairings + first;
    double *distances = km_alloc_aligned(space->count * rows.count, sizeof *distances);
    (void)worker;
    km_distances_all(space, &rows, distances);
    for (size_t i = 0; i < rows.count; i++)
        pairings[i] = (km_pairing){INFINITY, first + i, first + i};
    for (size_t other = 0; other < space->count; other++)
        for (size_t i = 0; i < rows.count; i++) {
            double a = job->weights[first + i], b = job->weights[other];
            double cost = a > 0 ? distances[other * rows.count + i] * a * (b / (a + b)) : 0;
            if (cost < pairings[i].cost && other != first + i)
                pairings[i] = (km_pairing){cost, first + i, other};
        }
    free(distances);
}

static int compare_pairings(const void *left, const void *right)
{
    const km_pairing *a = left, *b = right;
    return a->cost != b->cost ? (a->cost < b->cost ? -1 : 1) : (a->cluster < b->cluster ? -1 : 1);
}

km_pairing *km_pairings(const km_space *space, const double *weights, km_pool *pool)
{
    matching job = {space, weights, km_alloc(space->count, sizeof(km_pairing))};
    km_pool_for(pool, (space->count + SLICE - 1) / SLICE, pair_slice, &job);
    qsort(job.pairings, space->count, sizeof *job.pairings, compare_pairings);
    return job.pairings;
}
