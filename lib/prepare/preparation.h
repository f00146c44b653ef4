/*
 * A preparation is a table of operations that maps rows to rows. A new one is a file and a row of
 * `preparations` in pipeline.c.
 */
#ifndef KM_PREPARE_PREPARATION_H
#define KM_PREPARE_PREPARATION_H

#include "prepare/moments.h"
#include "table/batch.h"
#include "table/scan.h"
#include "table/schema.h"

/* A preparation as one model uses it. */
typedef struct {
    const struct km_preparation *preparation;
    char *argument;     /* the value of its option, or NULL */
    size_t width;       /* of the rows that it takes */
    size_t count;       /* of `parameters`: at least `width` */
    double *parameters; /* all that `learn` found; NULL until then */
} km_transform;

typedef struct km_preparation {
    const char *name;         /* in files, and of its option */
    const char *value, *help; /* as in km_option; NULL if it has no option of its own */
    bool (*implied)(const km_schema *schema); /* optional: whether other options ask for it */

    /*
     * Optional: sets the parameters from what the survey observed. `moments` are those of the
     * rows that it takes, and must be left as those of the rows that it gives.
     */
    void (*learn)(km_transform *transform, const km_moment_sums *sums, km_moments *moments,
                  char *const *names);

    /*
     * Changes `block->rows`. `batch` starts as the same rows, and keeps new values: km_batch_own
     * gives a copy to change. Workers may call this at once.
     */
    void (*apply)(const km_transform *transform, km_block *block, km_batch *batch);

    /* Optional: takes one center back to the units of the rows that it takes. */
    void (*restore)(const km_transform *transform, double *center);
} km_preparation;

extern const km_preparation km_fill_mean, km_unit_length;

/* The preparation at `index`, in the order in which they apply; NULL past the last. */
const km_preparation *km_preparation_at(size_t index);

#endif
