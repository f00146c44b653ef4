/* The last prices of a fit, under which whole rows give the sizes. */
#ifndef KM_FIT_SIZES_FINISH_H
#define KM_FIT_SIZES_FINISH_H

#include "fit/sizes/pricing.h"

/* Whether k loads are within the bounds, and none is empty. */
bool km_sizes_met(km_size_bounds allowed, const double *loads, size_t k);

/*
 * Looks for prices that meet the `allowed` bounds with no row on a border, or for the best estimate
 * of them that the rows give. Returns false if nothing helped. Unless `may_move`, centers stay.
 * Marks the clusters that are to win or lose rows.
 */
bool km_sizes_finish(km_pricing *job, km_size_bounds allowed, bool may_move, bool *changed);

#endif
