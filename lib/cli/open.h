/* From options to the models, rows, states and outputs that they name. All fail with a message. */
#ifndef KM_CLI_OPEN_H
#define KM_CLI_OPEN_H

#include "cli/args.h"
#include "model/state.h"
#include "rows/reader.h"

/* The model or bare centres that -c names. */
km_model *km_open_model(km_args *args);

/* The same from any input. */
km_model *km_open_model_from(km_args *args, km_inputs *input);

/* The same from --from. For bare centres, also the schema of their file; the caller frees it. */
km_model *km_open_start(km_args *args, km_schema **as_read);

/* Whether passes remain for what -c names. */
bool km_open_pending(km_args *args);

/* Refuses a model that is still being fitted, unless --unfinished was given. Bare centres pass. */
void km_require_finished(const km_args *args, const km_model *model);

/* The fit that -k picks; else the only one, or the best. */
const km_fit *km_pick_fit(const km_args *args, const km_model *model);

/* The input options, and --truth. `wants` is as in rows/reader.h. */
km_read_options km_open_read_options(const km_args *args, unsigned wants);

/* Fails where a tool would otherwise wait, in silence, for rows to be typed, or find none left. */
void km_require_input(const km_args *args);

/* The operands as rows. `known` may be NULL. */
km_reader *km_open_rows(km_args *args, const km_schema *known, unsigned wants);

/* The operands as states, merged. */
km_state *km_open_states(km_args *args);

/* -o or stdout. `binary` names what is written, such as "a model", to keep it off a terminal. */
km_output *km_open_output(const km_args *args, const char *binary);

/* km_reader_scan with a progress line, held to --expect-rows. */
km_tally km_read_shard(const km_args *args, km_reader *reader, km_scan scan);

void km_note_skipped(const km_args *args, km_tally tally);

/* Holds a tally to --expect-rows. With NULL, checks only the option's form. */
void km_expect_rows(const km_args *args, const km_tally *tally);

/* As km_read_shard, but says how many rows were skipped, and fails if all were. */
km_tally km_read_rows(const km_args *args, km_reader *reader, km_scan scan);

#endif
