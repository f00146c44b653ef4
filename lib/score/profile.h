/* What each cluster's rows hold in every column, in memory that does not grow with them. */
#ifndef KM_SCORE_PROFILE_H
#define KM_SCORE_PROFILE_H

#include "model/state.h"

/* One column in one group of rows. */
typedef struct {
    km_levels levels;                        /* by rows; of a column that may hold text */
    uint64_t numbers, texts;                 /* cells */
    double weight, origin, offsets, squares; /* of the numbers, about the first */
    double mean, deviation, median;          /* once finished; NaN if there are none */
} km_profile_cell;

/* The groups are the clusters by number, and then all rows. */
typedef struct {
    const km_fit *fit;
    km_schema *schema; /* the model's columns, and then any others */
    size_t groups;
    uint64_t *rows;
    double *weights;
    km_profile_cell *cells; /* groups × columns */
    bool sampled;           /* some medians are of a sample */

    km_assigner assigner;
    km_turnstile turnstile;
    km_sample **samples;
} km_profile;

km_profile *km_profile_new(const km_fit *fit, const km_schema *schema, km_pool *pool);
void km_profile_free(km_profile *profile);

/* To run over the model's features. The result is the same for any pool. */
km_scan km_profile_scan(km_profile *profile);

/* Finds means and medians, and names the levels. */
void km_profile_finish(km_profile *profile, km_dictionary *dictionary);

static inline km_profile_cell *km_profile_at(const km_profile *profile, size_t group, size_t column)
{
    return &profile->cells[group * profile->schema->width + column];
}

/* Whether a column is outside the fit, and its name says that its numbers are no amounts. */
bool km_profile_has_codes(const km_profile *profile, size_t column);

/* Whether a column is told by its levels. Numbers with a stray word among them are not. */
bool km_profile_has_levels(const km_profile *profile, size_t column);

#endif
