#include "method/totals.h"

#include <stdlib.h>

#include "base/memory.h"

/* The fewest doubles worth a turnstile. */
enum { STRIPE_LENGTH = 1 << 11, MOST_STRIPES = 64 };

typedef struct km_stripe {
    _Alignas(KM_CACHE_LINE) pthread_mutex_t lock;
    km_turnstile folded; /* its turn is the next block */
} stripe;

typedef struct km_block_sums {
    double *sums;
    _Atomic uint64_t filled; /* the last block that filled them, plus 1 */
} block_sums;

km_statistics km_statistics_make(size_t count, size_t dim, size_t own)
{
    km_statistics statistics = {count, dim, .own = own};
    statistics.sums = km_alloc_zeroed_aligned(km_statistics_length(&statistics), sizeof(double));
    return statistics;
}

void km_statistics_reserve(km_statistics *statistics)
{
    if (statistics->sums)
        return;
    statistics->sums = km_alloc_aligned(km_statistics_length(statistics), sizeof(double));
    memset(km_statistics_likelihood(statistics), 0, (1 + statistics->own) * sizeof(double));
}

km_totals km_totals_make(km_statistics statistics, size_t workers)
{
    size_t stripes = KM_MIN(km_statistics_length(&statistics) / STRIPE_LENGTH + 1, MOST_STRIPES);
    /* With some to spare, a worker that is early need not wait for one that is late. */
    size_t parts = workers + (stripes < MOST_STRIPES ? 2 * (workers - 1) : workers / 2);
    km_totals totals = {statistics, stripes, parts, km_alloc_aligned(stripes, sizeof(stripe)),
                        km_alloc(parts, sizeof(block_sums))};
    for (stripe *each = totals.stripes; each < totals.stripes + stripes; each++) {
        pthread_mutex_init(&each->lock, NULL);
        km_turnstile_init(&each->folded);
    }
    return totals;
}

void km_totals_release(km_totals *totals)
{
    for (size_t i = 0; i < totals->stripe_count; i++) {
        pthread_mutex_destroy(&totals->stripes[i].lock);
        km_turnstile_destroy(&totals->stripes[i].folded);
    }
    for (size_t i = 0; i < totals->part_count; i++)
        free(totals->parts[i].sums);
    free(totals->stripes);
    free(totals->parts);
    *totals = (km_totals){0};
}

km_statistics km_totals_part(km_totals *totals, uint64_t block)
{
    for (size_t i = 0; block >= totals->part_count && i < totals->stripe_count; i++)
        km_turnstile_wait(&totals->stripes[i].folded, block - totals->part_count + 1);
    km_statistics own = totals->statistics;
    block_sums *part = &totals->parts[block % totals->part_count];
    if (!part->sums)
        part->sums = km_statistics_make(own.count, own.dim, own.own).sums;
    own.sums = part->sums;
    return own;
}

void km_totals_fold(km_totals *totals, uint64_t block)
{
    size_t length = km_statistics_length(&totals->statistics);
    size_t share = KM_ROUND_UP(length / totals->stripe_count + 1, KM_CACHE_LINE / sizeof(double));
    totals->parts[block % totals->part_count].filled = block + 1;
    for (size_t i = 0; i < totals->stripe_count; i++) {
        stripe *own = &totals->stripes[i];
        size_t first = KM_MIN(i * share, length);
        pthread_mutex_lock(&own->lock);
        for (uint64_t due = own->folded.turn;; due++) {
            const block_sums *next = &totals->parts[due % totals->part_count];
            if (next->filled != due + 1)
                break;
            km_sums_fold(totals->statistics.sums + first, next->sums + first,
                         KM_MIN(share, length - first));
            km_turnstile_pass(&own->folded);
        }
        pthread_mutex_unlock(&own->lock);
    }
}
