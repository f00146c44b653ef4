/*
 * Hartigan's rule moves one row at a time, allowing for its own pull on both centers. Where
 * clusters have few rows for their features, that pull traps Lloyd's algorithm almost anywhere.
 */
#ifndef KM_FIT_SEED_HARTIGAN_H
#define KM_FIT_SEED_HARTIGAN_H

#include "fit/seed/seeder.h"

/* Improves the centers, and sets their weights and their sum of squares as the objective. */
void km_hartigan(km_seeder *seeder, km_clusters *clusters);

/* The same for centers of which some are those of `settled`, a result of it, at the same places. */
void km_hartigan_near(km_seeder *seeder, km_clusters *clusters, const km_clusters *settled);

#endif
