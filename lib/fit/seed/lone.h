/* Under --clip Z,robust a start gives no cluster to one stray row, though that lowers the SSE. */
#ifndef KM_FIT_SEED_LONE_H
#define KM_FIT_SEED_LONE_H

#include "fit/seed/seeder.h"

/* Whether the model asks for that, and a finished fit has such a cluster. */
bool km_has_lone_row(const km_model *model, const km_fit *fit);

/* If such a row is alone in `found`, looks for centers from which Lloyd's algorithm leaves none. */
void km_avoid_lone_rows(const km_model *model, km_seeder *seeder, km_clusters *found, bool whole);

#endif
