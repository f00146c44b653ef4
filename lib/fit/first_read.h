/* The first read of a table, or of one shard: counts, moments and a sample. */
#ifndef KM_FIT_FIRST_READ_H
#define KM_FIT_FIRST_READ_H

#include "model/state.h"

/* Fills in a state from km_survey_new. `features` are prepared as far as they can be as yet. */
void km_survey_rows(km_state *state, const km_table *features, km_pool *pool);

#endif
