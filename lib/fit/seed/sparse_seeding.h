/* First centers for sparse rows, from a sample of them. */
#ifndef KM_FIT_SEED_SPARSE_SEEDING_H
#define KM_FIT_SEED_SPARSE_SEEDING_H

#include "model/state.h"

/* Weighted rows, in random order, that stand for the table. The caller frees both arrays. */
typedef struct {
    size_t count;
    km_sparse *rows; /* in float64; their values are borrowed */
    double *weights;
    bool whole;
} km_sparse_points;

/* An empty sample for seeding up to `k` clusters; for 0, one that takes a small table whole. */
km_sparse_sample *km_sparse_seeding_sample(size_t k);

/* A row's share in that sample: its weight, and more for a long one, as in a lightweight coreset.
 */
double km_sparse_priority(const km_geometry *geometry, double weight, double length);

/* As much of a sample's rows as the fit would have drawn alone. */
km_sparse_points km_sparse_points_of(const km_fit *fit, const km_sampled_row *rows, size_t count,
                                     double threshold);

/* Gives the fit its centers. */
void km_sparse_seed(km_fit *fit, const km_settings *settings, const km_sparse_points *points,
                    km_pool *pool);

#endif
