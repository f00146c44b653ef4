/*
 * Hartigan's method, with breathing, on sparse rows in memory. A long document lies nearest to
 * whichever center it is part of, so Lloyd's algorithm soon stops; this one takes the row out
 * first.
 */
#ifndef KM_FIT_SEED_SPARSE_HARTIGAN_H
#define KM_FIT_SEED_SPARSE_HARTIGAN_H

#include "fit/seed/sparse_seeding.h"
#include "kernel/sparse_pairs.h"

#define KM_NO_LABEL UINT32_MAX

/*
 * `labels` start with a row in each of `k` clusters, and KM_NO_LABEL for the others. `effort`
 * multiplies the work that it may do.
 */
void km_sparse_hartigan(const km_sparse_points *points, const km_sparse_pairs *pairs, size_t k,
                        bool cosine, double effort, uint64_t seed, uint32_t *labels);

#endif
