/* Cutting clusters in two, as bisecting k-means does. */
#ifndef KM_FIT_SEED_BISECT_H
#define KM_FIT_SEED_BISECT_H

#include "fit/seed/seeder.h"

/*
 * Sets `grown` to the centers after cutting up to `added` clusters: those whose sum of squares
 * falls most. Each `attempt` after 0 leaves more of the choice to chance.
 */
void km_bisect(km_seeder *seeder, const km_clusters *clusters, size_t added, size_t attempt,
               km_clusters *grown);

#endif
