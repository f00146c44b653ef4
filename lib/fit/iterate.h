/* One fit's way from its first centers to its last, a pass at a time. */
#ifndef KM_FIT_ITERATE_H
#define KM_FIT_ITERATE_H

#include "model/state.h"

/* Goes on from centers that seeding or the user has chosen, by the method's start if it has one. */
void km_fit_begin(km_fit *fit, const km_settings *settings);

/* Goes on by the method itself, from the fit's centers, variances and priors. */
void km_fit_begin_shaped(km_fit *fit, const km_settings *settings);

/* All that follows a pass once seeding is over: restarts, the update, history and stopping. */
void km_fit_iterate(km_fit *fit, const km_settings *settings, const km_part *part, km_pool *pool);

/* The same for a fit with bounds on its sizes. */
void km_fit_iterate_balanced(const km_model *model, km_fit *fit, const km_part *part,
                             km_pool *pool);

/* Restarts the clusters with no weight in `part` from its farthest rows, while those last. */
void km_fit_restart_empty(km_fit *fit, const km_part *part);

#endif
