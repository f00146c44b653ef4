/* The options of preparations, and --auto, for km-init and km-fit. */
#ifndef KM_CLI_PREPARING_H
#define KM_CLI_PREPARING_H

#include "cli/args.h"
#include "model/state.h"
#include "table/request.h"

/* Checks those that were given, and puts them among `choices`. */
void km_parse_preparations(const km_args *args, km_choices *choices);

/* Whether one was given that bears on which columns are read. */
bool km_args_mark_columns(const km_args *args);

/* Has the reader choose and mark the columns that `choices` name. */
void km_mark_columns(km_read_options *options, const km_choices *choices);

/*
 * Under --auto, makes its choices from the survey of the whole table, and says which options would
 * make the same. `metric_open` says that the user chose none.
 */
void km_resolve_auto(const km_args *args, km_settings *settings, bool metric_open,
                     km_state *survey);

#endif
