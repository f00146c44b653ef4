/* A new model, from a survey and the user's choices. */
#ifndef KM_FIT_START_H
#define KM_FIT_START_H

#include "base/threads.h"
#include "model/state.h"

typedef struct {
    km_settings settings;
    size_t *ks; /* rising */
    size_t k_count, restarts;
    bool ks_given, tolerance_given;
    bool survey_only;     /* so the seeding may yet be any */
    const km_model *from; /* to start from, in place of seeding; may be a file of centers */
    km_schema *from_file; /* for a file of centers: the columns of that file */
} km_recipe;

/* How many rows a survey must sample for this plan. Fails if the model would not fit in memory. */
size_t km_recipe_sample_rows(const km_recipe *plan, size_t dim);

/* Sorts the survey's sample, and leaves the rest as it is. */
km_model *km_start(const km_recipe *plan, km_state *survey, km_pool *pool);

/* A file of centers as a model of k-means that has met no table yet. Takes over `schema`. */
km_model *km_start_from_centers(km_schema *schema, const km_metric *metric, const double *centers,
                                size_t count);

/* The first of the fits with that k in what --from gave. Fails if there is none. */
const km_fit *km_given_fit(const km_model *from, size_t k);

km_settings km_default_settings(void);

#endif
