/* From a model and the state of a whole pass to the next model. */
#ifndef KM_FIT_UPDATE_H
#define KM_FIT_UPDATE_H

#include "base/stages.h"
#include "base/threads.h"
#include "model/state.h"

/* Told of each fit that has just made an iteration or finished. */
typedef struct {
    void (*changed)(void *context, const km_model *model, const km_fit *fit);
    void *context;
    km_stages stages; /* told of an update's long steps */
} km_observer;

/* `state` must have passed the checks in check.h. A finished model stays as it is. */
void km_update(km_model *model, const km_state *state, km_pool *pool, km_observer observer);

#endif
