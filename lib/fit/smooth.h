/*
 * Counts, ratings and flags have a gap after every value, which is no sign of groups. Smoothing
 * spreads each row of the validation sample over those gaps, so that only wider ones remain.
 */
#ifndef KM_FIT_SMOOTH_H
#define KM_FIT_SMOOTH_H

#include "model/model.h"

/* Adds seeded noise, the same on every machine. Returns its variance in each feature; free that. */
double *km_smooth_validation(km_model *model);

/* Before that. At least 1. */
size_t km_distinct_validation_rows(const km_model *model);

#endif
