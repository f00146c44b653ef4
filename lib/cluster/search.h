/*
 * Local search past the traps of Lloyd's algorithm, after Fritzke's breathing k-means: add centres
 * where they gain most, settle, take out as many where they are least missed, settle again, and
 * keep the outcome if it is better. The effort is bounded.
 */
#ifndef KM_CLUSTER_SEARCH_H
#define KM_CLUSTER_SEARCH_H

#include "cluster/cloud.h"

/* Improves the fit's centres, and leaves it as km_cloud_lloyd does. */
void km_search_improve(km_cloud *cloud, km_fit *fit);

/* The same from greedy k-means++. `whole` says that the cloud is the table, not a sample of it. */
void km_search(km_cloud *cloud, km_fit *fit, size_t k, bool whole);

#endif
