/*
 * The update of k-means with bounds on sizes (Bradley, Bennett and Demiriz), out of core. A pass
 * gives the sums and the rows near the borders. On those, a transportation problem sets the prices,
 * and the sums are corrected for the rows that it moves. Once the centers have settled, passes go
 * on with new prices alone until one meets the bounds.
 */
#ifndef KM_FIT_SIZES_SIZES_H
#define KM_FIT_SIZES_SIZES_H

#include "model/state.h"

/* Fails if the model's settings ask for sizes that no k clusters of its table can have. */
void km_sizes_require_possible(const km_model *model, size_t k);

/*
 * What follows a pass. While the fit is KM_ITERATING, it moves the centers and returns whether they
 * have converged. Then it returns whether the pass met the bounds, and fails if none ever will.
 */
bool km_sizes_update(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool);

#endif
