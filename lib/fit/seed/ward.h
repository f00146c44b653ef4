/* Which clusters can be joined at the least cost: the rise in the sum of squares (Ward). */
#ifndef KM_FIT_SEED_WARD_H
#define KM_FIT_SEED_WARD_H

#include "base/threads.h"
#include "kernel/distance.h"

typedef struct {
    double cost;
    size_t cluster, partner;
} km_merge;

/*
 * Each cluster with its cheapest partner, cheapest first. A lone cluster's cost is infinite. Among
 * very many clusters, only a few of the nearest are tried.
 */
km_merge *km_ward_merges(const km_space *space, const double *weights, km_pool *pool);

#endif
