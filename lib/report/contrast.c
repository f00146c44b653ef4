#include "report/contrast.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

bool km_fit_is_measured(const km_fit *fit)
{
    for (size_t c = 0; c < fit->clusters.count; c++)
        if (fit->clusters.priors[c] > 0)
            return true;
    return false;
}

km_contrast km_contrast_of(const km_fit *fit, size_t dim)
{
    km_contrast contrast = {fit,
                            dim,
                            km_fit_order(fit),
                            km_alloc(dim, sizeof(double)),
                            km_alloc(dim, sizeof(double)),
                            km_alloc(dim, sizeof(double))};
    bool measured = km_fit_is_measured(fit);
    double equal = 1.0 / (double)fit->clusters.count;
    /* Offsets from one center keep a constant column's mean exact, and so its contrast 0. */
    for (size_t c = 0; c < fit->clusters.count; c++)
        for (size_t j = 0; j < dim; j++)
            contrast.means[j] += (measured ? fit->clusters.priors[c] : equal) *
                                 (fit->clusters.centers[c * dim + j] - fit->clusters.centers[j]);
    for (size_t j = 0; j < dim && fit->clusters.count > 0; j++)
        contrast.means[j] += fit->clusters.centers[j];
    for (size_t c = 0; c < fit->clusters.count; c++) {
        double share = measured ? fit->clusters.priors[c] : equal;
        for (size_t j = 0; j < dim; j++) {
            double offset = fit->clusters.centers[c * dim + j] - contrast.means[j];
            contrast.separations[j] += share * offset * offset;
            contrast.deviations[j] +=
                share * (offset * offset + fit->clusters.variances[c * dim + j]);
        }
    }
    for (size_t j = 0; j < dim; j++) {
        bool varies = km_varies(contrast.means[j], contrast.deviations[j]);
        contrast.separations[j] = varies ? contrast.separations[j] / contrast.deviations[j] : 0;
        contrast.deviations[j] = varies ? sqrt(contrast.deviations[j]) : 0;
    }
    return contrast;
}

void km_contrast_release(km_contrast *contrast)
{
    free(contrast->order);
    free(contrast->means);
    free(contrast->deviations);
    free(contrast->separations);
}

double km_contrast_score(const km_contrast *contrast, size_t stored, size_t feature)
{
    double offset = contrast->fit->clusters.centers[stored * contrast->dim + feature] -
                    contrast->means[feature];
    return contrast->deviations[feature] > 0 ? offset / contrast->deviations[feature] : 0;
}

void km_contrast_strengths(const km_contrast *contrast, size_t stored, double *strengths)
{
    for (size_t j = 0; j < contrast->dim; j++)
        strengths[j] = fabs(km_contrast_score(contrast, stored, j));
}

size_t km_largest(const double *values, size_t count, size_t most, size_t *top)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = kept;
        for (; at > 0 && values[i] > values[top[at - 1]]; at--)
            if (at < most)
                top[at] = top[at - 1];
        if (at < most)
            top[at] = i;
        kept = KM_MIN(kept + 1, most);
    }
    return kept;
}

size_t km_contrast_features(const km_contrast *contrast, size_t most, size_t *features)
{
    if (contrast->dim > most)
        return km_largest(contrast->separations, contrast->dim, most, features);
    for (size_t j = 0; j < contrast->dim; j++)
        features[j] = j;
    return contrast->dim;
}
