/* The usual silhouette, from the distances between all pairs of rows in a sample. */
#ifndef KM_SCORE_SILHOUETTE_H
#define KM_SCORE_SILHOUETTE_H

#include "fit/suggest.h"
#include "score/scorer.h"
#include "table/sample.h"

/*
 * Sets each fit's silhouette in `scores`, and the size of the sample. The scorers have found their
 * means, and are of one model.
 */
void km_silhouettes(km_sample *sample, km_scorer *const *scorers, km_scores *scores, km_pool *pool);

#endif
