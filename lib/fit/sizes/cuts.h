/* Clusters that have their sizes from the outset, however skewed the rows: by repeated bisection.
 */
#ifndef KM_FIT_SIZES_CUTS_H
#define KM_FIT_SIZES_CUTS_H

#include "fit/sizes/pricing.h"

/* Sets the choices, and the centers to their means. Sizes follow those of the rows' labels. */
void km_start_by_cuts(km_pricing *job);

#endif
