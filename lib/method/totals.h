/*
 * Statistics that many workers add to in block order, so that they round the same way for any
 * number of workers. They are cut into stripes with a turnstile each, so that workers follow each
 * other through them.
 */
#ifndef KM_METHOD_TOTALS_H
#define KM_METHOD_TOTALS_H

#include "base/threads.h"
#include "method/statistics.h"

typedef struct {
    km_statistics statistics;
    size_t stripes, workers;
    km_turnstile *turnstiles;
    double **private_sums;
} km_totals;

/* Adds to the sums of `statistics`, which it does not own. */
km_totals km_totals_make(km_statistics statistics, size_t workers);
void km_totals_release(km_totals *totals);

/* A worker's own statistics, all zero, for one block. */
km_statistics km_totals_private(km_totals *totals, size_t worker);

/* Adds those to the totals, after the blocks before. */
void km_totals_fold(km_totals *totals, size_t worker, uint64_t block);

#endif
