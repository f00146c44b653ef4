/* Mini-batch updates, with forgetting. */
#ifndef KM_FIT_DECAY_H
#define KM_FIT_DECAY_H

#include "base/threads.h"
#include "model/state.h"

/*
 * Folds the state of a new batch into a finished model, whose past counts `decay` times what it
 * did. Uses up `batch`, which must have passed km_check_origin. Fails on a recent batch.
 */
void km_decay(km_model *model, km_state *batch, double decay, km_pool *pool);

#endif
