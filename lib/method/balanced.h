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

/* Rows near borders are sampled by their weight, but by no less than this, lest keys overflow. */
#define KM_BORDER_LIGHTEST 1e-200

/* A row is near a border if its second choice costs more by less than this times its scale. */
static inline double km_border_width(const km_clusters *clusters, size_t cluster)
{
    return clusters->parameters ? clusters->parameters[clusters->count + cluster] : 0;
}

/*
 * For a row at this km_distance from a cluster of that spread. A border toward a distant group has
 * wide gaps between its rows, the more so if few have crossed it.
 */
static inline double km_border_scale(double distance, double spread)
{
    return distance > spread && spread > 0 ? distance * (distance / spread) : distance;
}

#endif
