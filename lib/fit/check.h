/* The checks that keep a lost, repeated, cut or changed shard out of a model. */
#ifndef KM_FIT_CHECK_H
#define KM_FIT_CHECK_H

#include "model/state.h"

/* Fails unless the state comes from a pass with exactly this model. */
void km_check_origin(const km_model *model, const km_state *state);

/* Fails unless that pass saw the rows that the model was started on. A file of centers accepts any.
 */
void km_check_rows(const km_model *model, const km_state *state);

/* The table as a pass saw it. The caller releases the result. */
km_moments km_pass_moments(const km_model *model, const km_state *state);

/* Fails if there is no row to work with. */
void km_require_rows(km_row_counts counts);

#endif
