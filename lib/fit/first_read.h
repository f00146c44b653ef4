/* The first read of a table, or of one shard: counts, moments and a sample. */
#ifndef KM_FIT_FIRST_READ_H
#define KM_FIT_FIRST_READ_H

#include "model/state.h"

/* Fills in a state from km_survey_new. `features` are those of `pipeline`, which may not be ready.
 */
void km_survey_rows(km_state *state, const km_pipeline *pipeline, const km_table *features,
                    km_dictionary *dictionary, km_pool *pool);

#endif
