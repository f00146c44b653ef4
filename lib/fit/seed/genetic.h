/*
 * The search of --best: a genetic algorithm in which every child is taken to a local minimum, as in
 * HG-means (Gribel and Vidal).
 */
#ifndef KM_FIT_SEED_GENETIC_H
#define KM_FIT_SEED_GENETIC_H

#include "fit/seed/seeder.h"

/*
 * --best fits each k this many times in the same passes. Restart 0 is the default's, so that the
 * result is never worse, and restart 1 is searched for. The others serve where the search can only
 * estimate the objective: on a sample, or for clusters with variances of their own.
 */
enum { KM_SEARCHED_RESTART = 1, KM_BEST_RESTARTS = 8 };

/*
 * Improves on the `clusters` that km_breathing_kmeans has just found with this seeder. On a sample,
 * that is unless `whole`, it does a fixed multiple of that work.
 */
void km_evolve(km_seeder *seeder, km_clusters *clusters, const km_metric *metric, bool whole);

#endif
