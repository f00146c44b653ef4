#include "method/totals.h"

#include <stdlib.h>

#include "base/memory.h"

/* The fewest doubles worth a turnstile. */
enum { STRIPE_LENGTH = 1 << 11, MOST_STRIPES = 64 };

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
    km_totals totals = {statistics, stripes, workers,
                        km_alloc_aligned(stripes, sizeof(km_turnstile)),
                        km_alloc(workers, sizeof(double *))};
    for (size_t stripe = 0; stripe < stripes; stripe++)
        km_turnstile_init(&totals.turnstiles[stripe]);
    return totals;
}

void km_totals_release(km_totals *totals)
{
    for (size_t stripe = 0; stripe < totals->stripes; stripe++)
        km_turnstile_destroy(&totals->turnstiles[stripe]);
    for (size_t i = 0; i < totals->workers; i++)
        free(totals->private_sums[i]);
    free(totals->turnstiles);
    free(totals->private_sums);
    *totals = (km_totals){0};
}

km_statistics km_totals_private(km_totals *totals, size_t worker)
{
    km_statistics own = totals->statistics;
    if (!totals->private_sums[worker])
        totals->private_sums[worker] = km_statistics_make(own.count, own.dim, own.own).sums;
    own.sums = totals->private_sums[worker];
    return own;
}

void km_totals_fold(km_totals *totals, size_t worker, uint64_t block)
{
    size_t length = km_statistics_length(&totals->statistics);
    size_t share = KM_ROUND_UP(length / totals->stripes + 1, KM_CACHE_LINE / sizeof(double));
    for (size_t stripe = 0; stripe < totals->stripes; stripe++) {
        size_t first = KM_MIN(stripe * share, length);
        km_turnstile_wait(&totals->turnstiles[stripe], block);
        km_sums_fold(totals->statistics.sums + first, totals->private_sums[worker] + first,
                     KM_MIN(share, length - first));
        km_turnstile_pass(&totals->turnstiles[stripe]);
    }
}
