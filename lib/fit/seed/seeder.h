/* Weighted rows in memory, which seeding clusters in place of the table. */
#ifndef KM_FIT_SEED_SEEDER_H
#define KM_FIT_SEED_SEEDER_H

#include "base/threads.h"
#include "kernel/distance.h"
#include "model/model.h"

typedef struct {
    km_rows rows;
    const double *precisions; /* shared by all centers, or NULL */
    double resolution;        /* as in km_method */
    km_pool *pool;
    uint64_t seed, draws;
    double work; /* spent so far, in multiplications. Unlike time, it is the same on every run */
} km_seeder;

/* The next random number, above 0 and below 1. */
double km_seeder_draw(km_seeder *seeder);

/* A row or a cluster, and the key that gives it its turn. */
typedef struct {
    double key;
    size_t index;
} km_keyed;

/* By rising key, ties by index, so that the order is the same with any qsort(3). */
void km_sort_by_key(km_keyed *tickets, size_t count);

km_space km_seeder_space(const km_seeder *seeder, const double *centers, size_t count);

/* Each row's nearest center, and its distance from that. */
void km_seeder_nearest(km_seeder *seeder, const km_space *space, uint32_t *labels,
                       double *distances);

/* The work of one Lloyd pass with that many centers. */
double km_seeder_pass_work(const km_seeder *seeder, size_t centers);

/* The pool, or NULL where such a pass is too short to share. */
km_pool *km_seeder_pool(const km_seeder *seeder, size_t centers);

/*
 * Lloyd's algorithm from the fit's centers, for 1 to `moves` moves. Leaves the last partition's
 * means, weights and variances in the fit, and its sum of squares as the objective.
 */
void km_seeder_lloyd(km_seeder *seeder, km_fit *fit, size_t moves, double tolerance);

#endif
