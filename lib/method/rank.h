/* A row's best clusters in order, with its distance from each. */
#ifndef KM_METHOD_RANK_H
#define KM_METHOD_RANK_H

#include "kernel/sparse_search.h"
#include "kernel/top.h"
#include "method/method.h"

typedef struct {
    km_space space;
    double distance_factor;
    size_t depth;                  /* clusters per row: at least 1, at most all */
    km_top *top;                   /* for a depth above 1 */
    const km_clusters *correlated; /* if they have covariance matrices */
    km_sparse_search *sparse;      /* if their centers are */
} km_ranker;

/* The clusters must outlive the ranker. `pool` gives the number of workers. */
km_ranker km_ranker_make(const km_clusters *clusters, size_t depth, km_pool *pool);
void km_ranker_release(km_ranker *ranker);

/*
 * Fills `depth` stored indexes and distances per row. The first is the row's label; the others
 * follow by distance, or by likelihood in a mixture, ties to the first stored. Distances are the
 * metric's. For a depth above 1, NULL labels stand for the nearest clusters.
 */
void km_rank_rows(const km_ranker *ranker, size_t worker, const km_rows *rows,
                  const uint32_t *labels, uint32_t *ranked, double *distances);

#endif
