/* Weighted rows in memory, which seeding clusters in place of the table. */
#ifndef KM_FIT_SEED_SEEDER_H
#define KM_FIT_SEED_SEEDER_H

#include "base/sort.h"
#include "model/model.h"

typedef struct {
    km_rows rows;
    km_geometry geometry; /* Euclidean, with the precisions that all centers share */
    double resolution;    /* as in km_metric */
    km_pool *pool;
    uint64_t seed, draws;
    double work; /* spent so far, in multiplications. Unlike time, it is the same on every run */
} km_seeder;

/* No clusters yet, in the seeder's geometry: what the seedings fill. */
km_clusters km_seeder_clusters(const km_seeder *seeder);

/* The next random number, above 0 and below 1. */
double km_seeder_draw(km_seeder *seeder);

km_space km_seeder_space(const km_seeder *seeder, const double *centers, size_t count);

/* Each row's nearest center, and its distance from that. The caller frees both. */
typedef struct {
    uint32_t *labels;
    double *distances;
} km_labeling;

km_labeling km_seeder_nearest(km_seeder *seeder, const km_space *space);

/* The work of one Lloyd pass with that many centers. */
double km_seeder_pass_work(const km_seeder *seeder, size_t centers);

/* The pool, or NULL where such a pass is too short to share. */
km_pool *km_seeder_pool(const km_seeder *seeder, size_t centers);

/*
 * Lloyd's algorithm, for 1 to `most` iterations. Leaves the last partition's means, weights and
 * variances, and its sum of squares as the objective.
 */
void km_seeder_lloyd(km_seeder *seeder, km_clusters *clusters, size_t most, double tolerance);

#endif
