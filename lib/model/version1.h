/* Files of format version 1, converted on opening. Each function marks the wire bad on a fault. */
#ifndef KM_MODEL_VERSION1_H
#define KM_MODEL_VERSION1_H

#include "model/state.h"

/* Both fill in a zeroed structure, which must be freed in any case. */
void km_version1_model(km_wire *wire, km_model *model);
void km_version1_state(km_wire *wire, km_state *state);

/* `fill` may be NULL; else it gets the means that fill gaps, or NULL. The caller frees both. */
km_schema *km_version1_schema(km_wire *wire, double **fill);

#endif
