/* Which covariance, and which of several k, is best for a mixture. */
#ifndef KM_FIT_CHOOSE_MIXTURE_H
#define KM_FIT_CHOOSE_MIXTURE_H

#include "model/model.h"

/*
 * Sets each fit's `adjusted_bic`, keeps for each k the covariance where that is lowest, and sets
 * `best_k`. Returns the reason; NULL if there is only one k. `rounding` is per feature, and
 * `copies` is how often a distinct row occurs on average.
 */
const char *km_choose_mixture(km_model *model, const double *rounding, double copies,
                              km_pool *pool);

#endif
