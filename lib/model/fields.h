/*
 * Runs of fields that every format version has had. None may change: a version that needs another
 * layout moves the function to the reader of old files.
 */
#ifndef KM_MODEL_FIELDS_H
#define KM_MODEL_FIELDS_H

#include "model/state.h"

void km_wire_settings(km_wire *wire, km_settings *settings);
void km_wire_table(km_wire *wire, km_model *model);
void km_wire_fit_results(km_wire *wire, km_fit *fit);
void km_wire_choice_of_k(km_wire *wire, km_model *model);

void km_wire_state_counts(km_wire *wire, km_state *state);
void km_wire_observations(km_wire *wire, km_survey *survey, size_t dim);
void km_wire_part_sums(km_wire *wire, km_part *part);

#endif
