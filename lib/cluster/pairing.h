/* Which clusters can be joined at the least cost: the rise in the sum of squares (Ward). */
#ifndef KM_CLUSTER_PAIRING_H
#define KM_CLUSTER_PAIRING_H

#include "base/threads.h"
#include "kernel/distance.h"

typedef struct {
    double cost;
    size_t cluster, partner;
} km_pairing;

/* Each cluster with its cheapest partner, cheapest first. A lone cluster's cost is infinite. */
km_pairing *km_pairings(const km_space *space, const double *weights, km_pool *pool);

#endif
