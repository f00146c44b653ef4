/* The ways to choose first centers: on the survey's sample, and then in passes over the table. */
#ifndef KM_FIT_SEED_SEEDING_H
#define KM_FIT_SEED_SEEDING_H

#include "base/threads.h"
#include "model/state.h"

/* The name as the table spells it; fails if there is none such. NULL means the default. */
const char *km_seeding_find(const char *name);

/* Gives every fit its first centers and its first stage. */
void km_seeding_begin(km_model *model, km_sample *sample, km_pool *pool);

/* What follows a pass of a fit that is seeding. */
void km_seeding_advance(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool);

/* Whether such a fit starts from a tree, if its table can be sampled: SQL's cannot. */
bool km_seeding_by_tree(const km_settings *settings, size_t k, size_t dim);

#endif
