/* One pass: rows in, a state out. */
#ifndef KM_FIT_PASS_H
#define KM_FIT_PASS_H

#include "model/state.h"
#include "table/scan.h"

/* Runs passes for the same fits as they change, keeping what makes the next one quicker. */
typedef struct km_pass km_pass;

km_pass *km_pass_new(const km_fit *fits, size_t count, km_pool *pool);
void km_pass_free(km_pass *pass);

/* The most memory that passes over so many rows could make use of. */
size_t km_pass_cache_bytes(const km_pass *pass, uint64_t rows);

/* Promises that every pass from now on sees the same `rows` rows, and grants memory for that. */
void km_pass_remember(km_pass *pass, uint64_t rows, size_t budget);

/* Has states keep their sums exact for merging, unless they are of all the model's rows. */
void km_pass_allow_shards(km_pass *pass, const km_model *model);

/* The caller names the model in the state, if it writes that out. */
km_state *km_pass_run(km_pass *pass, const km_table *features);

#endif
