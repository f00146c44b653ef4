/*
 * Breathing k-means (Fritzke), which escapes local minima of Lloyd's algorithm: add centers where
 * they gain most, iterate, merge as many where that costs least, iterate again, and keep the
 * outcome if it is better. The work is bounded. With one feature, both functions give the exact
 * optimum instead.
 */
#ifndef KM_FIT_SEED_BREATHING_H
#define KM_FIT_SEED_BREATHING_H

#include "fit/seed/seeder.h"

/* Improves the clusters, and leaves them as km_seeder_lloyd does. */
void km_breathe(km_seeder *seeder, km_clusters *clusters);

/* The same from greedy k-means++. `whole` says that the rows are the table, not a sample of it. */
void km_breathing_kmeans(km_seeder *seeder, km_clusters *clusters, size_t k, bool whole);

#endif
