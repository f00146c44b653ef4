/*
 * Counts, ratings and flags have a gap after every value, which is no sign of groups. Smoothing
 * spreads each witness over those gaps, so that only wider ones remain.
 */
#ifndef KM_FIT_SMOOTH_H
#define KM_FIT_SMOOTH_H

#include "model/model.h"

typedef struct {
    km_points validation;
    double *variances; /* per feature, of the noise that was added */
} km_smoothed;

/* The noise is seeded, and the same on every machine. */
km_smoothed km_smooth_validation(const km_model *model);
void km_smoothed_release(km_smoothed *smoothed);

#endif
