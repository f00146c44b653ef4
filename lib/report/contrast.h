/* What sets clusters apart: how far each center lies from the whole table's, column by column. */
#ifndef KM_REPORT_CONTRAST_H
#define KM_REPORT_CONTRAST_H

#include "model/model.h"

typedef struct {
    size_t count, dim;          /* clusters, and features as km_pipeline_restore leaves them */
    bool measured;              /* a pass has given the fit its sizes and variances */
    uint32_t *order;            /* as km_fit_order gives it */
    double *centers;            /* count × dim, by number, in the input's units */
    double *scores;             /* their offsets from the mean, in standard deviations */
    double *means, *deviations; /* per feature, over the clusters pooled */
    double *separations;        /* per feature: the part of its variance that is between clusters */
    const km_feature *features;
} km_contrast;

/* All 0, with no order or features. */
km_contrast km_contrast_make(size_t count, size_t dim);
km_contrast km_contrast_of(const km_model *model, const km_fit *fit);
void km_contrast_release(km_contrast *contrast);

/* Whether a pass has given the fit its sizes and variances. */
bool km_fit_is_measured(const km_fit *fit);

/* Puts the indexes of the `most` values of largest size in `top`, largest first. Returns how many.
 */
size_t km_largest(const double *values, size_t count, size_t most, size_t *top);

/* The same for the features that best separate the clusters; in the table's order if all fit. */
size_t km_contrast_features(const km_contrast *contrast, size_t most, size_t *features);

#endif
