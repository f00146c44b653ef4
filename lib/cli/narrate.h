/* What km-update and km-fit say on stderr as a model changes. */
#ifndef KM_CLI_NARRATE_H
#define KM_CLI_NARRATE_H

#include "cli/progress.h"
#include "fit/update.h"

typedef struct {
    const km_args *args;
    km_progress *progress;
} km_narrator;

/* Tells of iterations under -v, and of any fit that ends short of what was asked. */
km_observer km_narrate(km_narrator *narrator);

/* Names the coming pass in the progress line. `context` is the narrator. */
void km_narrate_pass(void *context, const km_model *model);

/* Once a model is finished: which of several k is best, and any remarks on its clusters. */
void km_narrate_choice(const km_args *args, const km_model *model);

#endif
