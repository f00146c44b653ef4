/* One pass: rows in, a state out. */
#ifndef KM_FIT_PASS_H
#define KM_FIT_PASS_H

#include "base/threads.h"
#include "model/state.h"

/* The rows in a block. Sums round block by block, so this is part of the result's definition. */
size_t km_block_rows(size_t dim);

/* Runs passes for one model as it changes, keeping what makes the next one quicker. */
typedef struct km_pass km_pass;

km_pass *km_pass_new(km_pool *pool);
void km_pass_free(km_pass *pass);

/* Promises that every pass from now on sees the same `rows` rows, and grants memory for that. */
void km_pass_remember(km_pass *pass, uint64_t rows, size_t budget);

/* The most that passes for this model could make use of. */
size_t km_pass_cache_bytes(const km_model *model, uint64_t rows);

/*
 * Returns the scan to run over the rows; `model` may not change until km_pass_end. A caller with
 * more to do per block may wrap the scan's `visit` in its own.
 */
km_scan km_pass_begin(km_pass *pass, const km_model *model);

/* The state's `model_id` is left for a caller that writes it out. */
km_state *km_pass_end(km_pass *pass, km_row_counts counts);

#endif
