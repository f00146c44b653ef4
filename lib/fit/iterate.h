/* One fit's step from the sums of a pass to its next centers. */
#ifndef KM_FIT_ITERATE_H
#define KM_FIT_ITERATE_H

#include "base/threads.h"
#include "model/state.h"

/*
 * Sets sizes, weights, priors and variances from the part, and moves each center that has rows to
 * their mean. Returns what that takes off the objective.
 */
double km_fit_move(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool);

/* Moves the clusters with no weight in `part` to its farthest rows, as far as those go round. */
void km_fit_restart_empty(const km_model *model, km_fit *fit, const km_part *part);

/* Enters the phase KM_LLOYD, from centers that seeding or the user has chosen. */
void km_fit_begin_moves(const km_model *model, km_fit *fit);

/* Enters the phase KM_EXPECT, from the fit's means, variances and priors. */
void km_fit_begin_mixture(const km_model *model, km_fit *fit);

/* All that follows a KM_LLOYD or KM_EXPECT pass: restarts, the move, history and stopping. */
void km_fit_advance(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool);

#endif
