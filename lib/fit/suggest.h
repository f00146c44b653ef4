/* What a model with several k keeps beside its best, for a suggestion where none is. */
#ifndef KM_FIT_SUGGEST_H
#define KM_FIT_SUGGEST_H

#include "model/model.h"

/* Sets each fit's silhouette, from the first of the validation rows. */
void km_measure_silhouettes(km_model *model, km_pool *pool);

/* One row's silhouette, from its mean distance to its own cluster and to the nearest other. */
static inline double km_silhouette_of(double own, double other)
{
    return own == other ? 0 : (other - own) / (own > other ? own : other);
}

#endif
