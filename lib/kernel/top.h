/*
 * Each row's few best centers, exactly: those of the least cost, which is km_distance plus the
 * center's handicap, ties to the first. The screens rule out the rest.
 */
#ifndef KM_KERNEL_TOP_H
#define KM_KERNEL_TOP_H

#include "kernel/screen.h"

typedef struct km_top km_top;

/*
 * Finds `depth` centers a row, from 1 to all. Copies what it needs. Handicaps may be infinite, or
 * NULL for none. `pool` shares the set-up and gives the number of workers.
 */
km_top *km_top_new(const km_space *space, const double *handicaps, size_t depth, km_pool *pool);
void km_top_free(km_top *top);

/* Fills in `depth` centers a row, best first, and their km_distance. Workers may call it at once.
 */
void km_top_find(km_top *top, size_t worker, const km_rows *rows, uint32_t *centers,
                 double *distances);

/*
 * At depth 1: each row's least cost among the centers but that of its label, or infinity if there
 * is none.
 */
void km_top_other(km_top *top, size_t worker, const km_rows *rows, const uint32_t *labels,
                  double *least);

/*
 * With no handicaps: each center's highest ratio of its radius plus another's to the length between
 * the two, or 0. Centers that coincide do not count.
 */
void km_top_overlaps(km_top *top, const double *radii, double *overlaps, km_pool *pool);

/* The rest is for the kernels. Scores are a tile's, and a run is this many centers. */
enum { KM_TOP_RUN = 8 };

typedef struct {
    /*
     * Takes each run's minima. Leaves limits that at least
     * `depth` scores of each row do not exceed. `lowest` is room for that many tiles of floats.
     */
    void (*survey)(const float *scores, size_t count, size_t depth, float *minima, float *lowest,
                   float *limits);

    /* Lists the scores above a row's low and up to its high, by center. Slots count from 0. */
    void (*list)(const float *scores, const float *minima, size_t count, const float *lows,
                 const float *highs, km_pairs *pairs);

    /* Takes each run's minima, and gives each row's lowest scorer and second lowest score. */
    void (*lowest)(const float *scores, size_t count, float *minima, uint32_t *centers,
                   float *seconds);

    /*
     * The first center from `from` on, or `count`, whose radius plus a row's own, squared, may
     * exceed the score times that row's bar. Such rows have their bits set in `rows`.
     */
    size_t (*next_overlap)(const float *scores, size_t from, size_t count, const float *radii,
                           const float *own, const float *bars, uint32_t *rows);
} km_top_kernels;

KM_ISA_DECLARE(km_top_kernels, km_top_kernels);

#endif
