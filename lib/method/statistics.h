/* What a pass finds for one set of clusters: flat sums, which add up over blocks and shards. */
#ifndef KM_METHOD_STATISTICS_H
#define KM_METHOD_STATISTICS_H

#include "kernel/exact_sums.h"
#include "kernel/sparse_sums.h"

/*
 * Each cluster's sums about its center, as kernel/sums.h lays them out; then the log-likelihood;
 * then `own` more, which only the method can read.
 */
typedef struct {
    size_t count, dim, own;
    double *sums;

    /*
     * In the state of a shard: NULL, or each cluster's exact sums, NULL if it has no rows there.
     * `sums` then wait for km_state_round.
     */
    km_exact_sums **exact;

    /* Those of sparse rows, as a reference; else NULL. `sums` then have only weights and counts. */
    km_sparse_sums *sparse;
} km_statistics;

/* All zero. The caller frees `sums`. */
km_statistics km_statistics_make(size_t count, size_t dim, size_t own);

/* Allocates `sums` if there are none. Only those that follow the clusters' are zeroed. */
void km_statistics_reserve(km_statistics *statistics);

static inline size_t km_statistics_length(const km_statistics *statistics)
{
    return statistics->count * km_sums_stride(statistics->dim) + 1 + statistics->own;
}

static inline km_cluster_sums km_statistics_of(const km_statistics *statistics, size_t cluster)
{
    return km_sums_of(statistics->sums, statistics->dim, cluster);
}

/* The method's own sums follow it. */
static inline double *km_statistics_likelihood(const km_statistics *statistics)
{
    return statistics->sums + statistics->count * km_sums_stride(statistics->dim);
}

static inline bool km_statistics_empty(const km_statistics *statistics, size_t cluster)
{
    return !(km_statistics_of(statistics, cluster).weight > 0);
}

/* Of a cluster that is not empty: how far its mean lies from its center, in one feature. */
static inline double km_sums_shift(km_cluster_sums sums, size_t feature)
{
    return sums.offsets[feature] / sums.weight;
}

/* The variance about that mean. */
static inline double km_sums_variance(km_cluster_sums sums, size_t feature)
{
    double shift = km_sums_shift(sums, feature);
    double variance = sums.squares[feature] / sums.weight - shift * shift;
    /* Any less is the rounding of the two terms. */
    return variance > shift * shift * 0x1p-48 ? variance : 0;
}

#endif
