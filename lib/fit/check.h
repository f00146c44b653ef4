/* The checks that keep a lost, repeated, cut or changed shard out of a model. */
#ifndef KM_FIT_CHECK_H
#define KM_FIT_CHECK_H

#include "model/state.h"

/* Whether the state comes from a pass with exactly this model. */
bool km_check_origin(const km_model *model, const km_state *state, km_error *error);

/* Whether that pass saw the rows that the model was started on. Bare centers accept any. */
bool km_check_rows(const km_model *model, const km_state *state, km_error *error);

/* The table as a pass saw it. The caller releases the result. */
km_moments km_pass_moments(const km_model *model, const km_state *state);

/* Fails if there is no row to work with. */
void km_require_rows(km_row_counts counts);

#endif
