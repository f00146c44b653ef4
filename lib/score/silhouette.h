/* The usual silhouette, from the distances between all pairs of rows in a sample. */
#ifndef KM_SCORE_SILHOUETTE_H
#define KM_SCORE_SILHOUETTE_H

#include "base/threads.h"
#include "kernel/distance.h"

/* Distinct rows, in random order. Weights are scaled so that they count rows. */
typedef struct {
    size_t count, dim;
    double *values;
    double *masses; /* of all the row's copies */
    double *selves; /* the part of that which is the row itself, and not its company */
    bool whole;     /* the sample is all of the table */
} km_silhouette_sample;

/* One way to cluster the sample. */
typedef struct {
    size_t clusters;
    const uint32_t *labels;
    const double *weights; /* of each cluster in the whole table */
    double silhouette;     /* the result; NaN with fewer than two clusters */
} km_grouping;

/* Scores groupings that share `precisions`, which may be NULL, and so share all distances. */
void km_silhouettes(const km_silhouette_sample *sample, const double *precisions,
                    km_grouping *groupings, size_t count, km_pool *pool);

/* One row's silhouette, from its mean distance to its own cluster and to the nearest other. */
static inline double km_silhouette_of(double own, double other)
{
    return own == other ? 0 : (other - own) / (own > other ? own : other);
}

#endif
