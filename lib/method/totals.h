/*
 * Statistics that many workers add to in block order, so that they round the same way for any
 * number of workers. A block's part is added by whoever finishes the last block that it waited for.
 * The sums are cut into stripes, so that workers can follow each other through them.
 */
#ifndef KM_METHOD_TOTALS_H
#define KM_METHOD_TOTALS_H

#include "base/threads.h"
#include "method/statistics.h"

typedef struct {
    km_statistics statistics;
    size_t stripe_count, part_count;
    struct km_stripe *stripes;
    struct km_block_sums *parts; /* a ring, by block */
} km_totals;

/* Adds to the sums of `statistics`, which it does not own. */
km_totals km_totals_make(km_statistics statistics, size_t workers);
void km_totals_release(km_totals *totals);

/* One block's statistics, all zero. It may wait for earlier blocks to be folded. */
km_statistics km_totals_part(km_totals *totals, uint64_t block);

/* Has those added to the totals, after the blocks before. */
void km_totals_fold(km_totals *totals, uint64_t block);

#endif
