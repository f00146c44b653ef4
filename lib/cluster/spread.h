/* First centres from a cloud whose rows are in random order. Each fills a zeroed or used fit. */
#ifndef KM_CLUSTER_SPREAD_H
#define KM_CLUSTER_SPREAD_H

#include "cluster/cloud.h"

/* Greedy k-means++. Gives fewer than `k` centres only if there are fewer distinct rows. */
void km_spread_plus_plus(km_cloud *cloud, km_fit *fit, size_t k);

/* Rows drawn by weight alone. */
void km_spread_random(km_cloud *cloud, km_fit *fit, size_t k);

/* The means of a random partition. */
void km_spread_partition(km_cloud *cloud, km_fit *fit, size_t k);

#endif
