/*
 * k-means with bounds on the clusters' sizes. A row goes to the least distance plus a price per
 * cluster, and fit/sizes sets the prices.
 */
#ifndef KM_METHOD_BALANCED_H
#define KM_METHOD_BALANCED_H

#include "method/method.h"

/*
 * The parameters are each cluster's price, in the metric's units, and then each one's border width.
 * NULL stands for zeros.
 */
extern const km_method km_balanced;

/* A row is near a border if its second choice costs less than this much more, in km_distance. */
static inline double km_border_width(const km_clusters *clusters, size_t cluster)
{
    return clusters->parameters ? clusters->parameters[clusters->count + cluster] : 0;
}

#endif
