/* First centers from rows in random order. Each function replaces what `clusters` held. */
#ifndef KM_FIT_SEED_KMEANSPP_H
#define KM_FIT_SEED_KMEANSPP_H

#include "fit/seed/seeder.h"

/* Greedy k-means++. Gives fewer than `k` centers only if there are fewer distinct rows. */
void km_kmeanspp(km_seeder *seeder, km_clusters *clusters, size_t k);

/* Rows drawn by weight alone. */
void km_random_centers(km_seeder *seeder, km_clusters *clusters, size_t k);

/* The means of a random partition. */
void km_random_partition(km_seeder *seeder, km_clusters *clusters, size_t k);

#endif
