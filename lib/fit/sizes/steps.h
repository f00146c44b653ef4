/* Steps of the centers on rows in memory, in turn with those of the prices. */
#ifndef KM_FIT_SIZES_STEPS_H
#define KM_FIT_SIZES_STEPS_H

#include "fit/sizes/pricing.h"

/*
 * Moves the centers to the means under the flows, and returns what that gains. The clusters get the
 * objective of those flows: with statistics at the pass's centers, else at the ones just left.
 */
double km_pricing_move(km_pricing *job);

/* The same under the choices, for a job with no statistics. */
void km_pricing_center_on_choices(km_pricing *job);

/* Alternates prices and centers, up to `steps` times. Returns whether a step gained too little. */
bool km_pricing_iterate(km_pricing *job, size_t steps, double tolerance);

#endif
