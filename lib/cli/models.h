/* From options to the models and states that they name. All fail with a message. */
#ifndef KM_CLI_MODELS_H
#define KM_CLI_MODELS_H

#include "cli/args.h"
#include "model/state.h"

/* Whether input that starts with these bytes is a model, or a state: a file, or from SQL. */
enum { KM_RECOGNIZE_BYTES = 64 };
bool km_model_recognize(km_text start);
bool km_state_recognize(km_text start);

km_model *km_read_model(km_stream *stream);

/* Merges the stream's one or more states into *total, which may start as NULL. After a failure,
 * only *total is left to free. */
void km_read_states(km_stream *stream, km_state **total);

/* The model that -c names, or its file of centers under --metric. */
km_model *km_open_model(km_args *args);

/* The same from any input. */
km_model *km_open_model_from(km_args *args, km_inputs *input);

/* The same from --from. For a file of centers, also the schema of their file; the caller frees it.
 */
km_model *km_open_start(km_args *args, km_schema **as_read);

/* Whether passes remain for what -c names. */
bool km_open_pending(km_args *args);

/* Refuses a model that is still being fitted, unless --unfinished was given. A file of centers
 * passes. */
void km_require_finished(const km_args *args, const km_model *model);

/* The fit that -k picks; else the only one, or the best. */
const km_fit *km_pick_fit(const km_args *args, const km_model *model);

/* The operands as states, merged. */
km_state *km_open_states(km_args *args);

#endif
