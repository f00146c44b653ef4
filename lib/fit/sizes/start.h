/* The first centers and prices of a fit with bounds on sizes. */
#ifndef KM_FIT_SIZES_START_H
#define KM_FIT_SIZES_START_H

#include "fit/sizes/pricing.h"

/*
 * The best start for k-means, which the job's clusters must hold, may be a poor one under bounds.
 * This replaces it by a better one if it finds any. The job has no statistics.
 */
void km_sizes_start(km_pricing *job);

#endif
