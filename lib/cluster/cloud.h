/* Weighted rows in memory, which seeding clusters in place of the table. */
#ifndef KM_CLUSTER_CLOUD_H
#define KM_CLUSTER_CLOUD_H

#include "base/threads.h"
#include "kernel/distance.h"
#include "model/model.h"

typedef struct {
    km_rows rows;
    const double *precisions; /* shared by all centres, or NULL */
    double resolution;        /* as in km_method */
    km_pool *pool;
    uint64_t seed, draws;
    double work; /* spent so far, in multiplications. Unlike time, it is the same on every run */
} km_cloud;

/* The next random number, above 0 and below 1. */
double km_cloud_draw(km_cloud *cloud);

/* A row or a cluster, and the key that gives it its turn. */
typedef struct {
    double key;
    size_t index;
} km_ticket;

/* By rising key, ties by index, so that the order is the same with any qsort(3). */
void km_tickets_sort(km_ticket *tickets, size_t count);

km_space km_cloud_space(const km_cloud *cloud, const double *centers, size_t count);

/* Each row's nearest centre, and its distance from that. */
void km_cloud_nearest(km_cloud *cloud, const km_space *space, uint32_t *labels, double *distances);

/* The work of one Lloyd pass with that many centres. */
double km_cloud_pass_work(const km_cloud *cloud, size_t centers);

/* The pool, or NULL where such a pass is too short to share. */
km_pool *km_cloud_pool(const km_cloud *cloud, size_t centers);

/*
 * Lloyd's algorithm from the fit's centres, for 1 to `moves` moves. Leaves the last partition's
 * means, weights and variances in the fit, and its sum of squares as the objective.
 */
void km_cloud_lloyd(km_cloud *cloud, km_fit *fit, size_t moves, double tolerance);

#endif
