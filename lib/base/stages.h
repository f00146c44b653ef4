/* A way for long work to say what it is doing. */
#ifndef KM_BASE_STAGES_H
#define KM_BASE_STAGES_H

#include "base/error.h"

/* A zeroed one tells nobody. */
typedef struct {
    void (*begin)(void *context, const char *stage);
    void *context;
} km_stages;

void km_stage_begin(km_stages stages, const char *format, ...) KM_PRINTF(2);

#endif
