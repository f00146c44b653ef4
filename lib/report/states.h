/* What a state or a survey holds. */
#ifndef KM_REPORT_STATES_H
#define KM_REPORT_STATES_H

#include "model/state.h"

/* Unless `complete`, long lists are cut short. */
void km_report_state(km_buffer *out, const km_state *state, bool complete);

void km_report_state_json(km_buffer *out, const km_state *state);

#endif
