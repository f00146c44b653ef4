/*
 * Local search past the traps of Lloyd's algorithm, after Fritzke's breathing k-means: add centers
 * where they gain most, settle, take out as many where they are least missed, settle again, and
 * keep the outcome if it is better. The effort is bounded.
 */
#ifndef KM_FIT_SEED_BREATHING_H
#define KM_FIT_SEED_BREATHING_H

#include "fit/seed/seeder.h"

/* Improves the fit's centers, and leaves it as km_seeder_lloyd does. */
void km_breathe(km_seeder *seeder, km_clusters *clusters);

/* The same from greedy k-means++. `whole` says that the cloud is the table, not a sample of it. */
void km_breathing_kmeans(km_seeder *seeder, km_clusters *clusters, size_t k, bool whole);

#endif
