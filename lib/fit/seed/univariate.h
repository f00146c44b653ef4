/* The exact optimum of k-means for one feature, by dynamic programming. */
#ifndef KM_FIT_SEED_UNIVARIATE_H
#define KM_FIT_SEED_UNIVARIATE_H

#include "fit/seed/seeder.h"

/*
 * Leaves the clusters as km_seeder_lloyd does, in rising order. There are fewer than `k` only if
 * there are fewer distinct values.
 */
void km_univariate_kmeans(km_seeder *seeder, km_clusters *clusters, size_t k);

/*
 * A sample counts one value under two weights as two rows. So if there is one feature and most of
 * its values repeat, this gives a center for each, which a pass can weigh, and returns true.
 */
bool km_univariate_levels(km_seeder *seeder, km_clusters *clusters);

#endif
