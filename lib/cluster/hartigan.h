/*
 * Hartigan's rule moves one row at a time, allowing for its own pull on both centres. Where
 * clusters have few rows for their features, that pull traps Lloyd's algorithm almost anywhere.
 */
#ifndef KM_CLUSTER_HARTIGAN_H
#define KM_CLUSTER_HARTIGAN_H

#include "cluster/cloud.h"

/* Takes and leaves a fit as km_cloud_lloyd leaves it. */
void km_hartigan(km_cloud *cloud, km_fit *fit);

#endif
