/* The usual silhouette, from the distances between all pairs of rows in a sample. */
#ifndef KM_SCORE_SILHOUETTE_H
#define KM_SCORE_SILHOUETTE_H

#include "score/scorer.h"
#include "table/sample.h"

/*
 * Sets each fit's silhouette in `scores`, and the size of the sample. The scorers have found their
 * means, and are of one model, so all distances are shared.
 */
void km_silhouettes(km_sample *sample, km_scorer *const *scorers, km_scores *scores, km_pool *pool);

/* One row's silhouette, from its mean distance to its own cluster and to the nearest other. */
static inline double km_silhouette_of(double own, double other)
{
    return own == other ? 0 : (other - own) / (own > other ? own : other);
}

#endif
