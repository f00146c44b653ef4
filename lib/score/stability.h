/* Whether clusters come back when the rows are resampled: Hennig's clusterwise stability. */
#ifndef KM_SCORE_STABILITY_H
#define KM_SCORE_STABILITY_H

#include "model/state.h"

/*
 * For each cluster by number: the mean, over refits on bootstrap resamples of a sample of features,
 * of its best Jaccard overlap with a cluster of the refit. NaN for one with no sampled rows.
 */
void km_stability(const km_model *model, const km_fit *fit, km_sample *sample, km_pool *pool,
                  double *stability);

#endif
