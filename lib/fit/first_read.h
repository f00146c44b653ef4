/* The first read of a table, or of one shard: counts, moments and a sample. */
#ifndef KM_FIT_FIRST_READ_H
#define KM_FIT_FIRST_READ_H

#include "model/state.h"

typedef struct km_surveyor km_surveyor;

/* Sets `scan` to what must be run over the rows. */
km_surveyor *km_survey_begin(const km_schema *schema, uint64_t seed, size_t sample_rows,
                             size_t workers, km_scan *scan);

/* Frees the surveyor. */
km_state *km_survey_end(km_surveyor *surveyor, km_row_counts counts);

#endif
