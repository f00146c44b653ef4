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

static void pool_feature(km_contrast *self, const km_clusters *clusters, size_t j)
{
    const double *centers = clusters->centers + j, *variances = clusters->variances + j;
    double equal = 1.0 / (double)self->count, mean = 0, between = 0, total = 0;
    /* Offsets from one center keep a constant column's mean exact, and so its contrast 0. */
    for (size_t c = 0; c < self->count; c++)
        mean +=
            (self->measured ? clusters->priors[c] : equal) * (centers[c * self->dim] - *centers);
    self->means[j] = mean += *centers;
    for (size_t c = 0; c < self->count; c++) {
        double share = self->measured ? clusters->priors[c] : equal;
        double offset = centers[c * self->dim] - mean;
        between += share * offset * offset;
        total += share * (offset * offset + variances[c * self->dim]);
    }
    bool varies = km_varies(mean, total);
    self->separations[j] = varies ? between / total : 0;
    self->deviations[j] = varies ? sqrt(total) : 0;
    for (size_t number = 0, at = j; number < self->count; number++, at += self->dim) {
        self->centers[at] = centers[self->order[number] * self->dim];
        self->scores[at] = varies ? (self->centers[at] - mean) / self->deviations[j] : 0;
    }
}

km_contrast km_contrast_of(const km_fit *fit)
{
    size_t count = fit->clusters.count, dim = fit->clusters.geometry->dim;
    km_contrast self = {count, dim, km_fit_is_measured(fit), km_fit_order(fit),
                        .centers = km_alloc(2 * count + 3, dim * sizeof(double))};
    self.scores = self.centers + count * dim;
    self.means = self.scores + count * dim;
    self.deviations = self.means + dim;
    self.separations = self.deviations + dim;
    for (size_t j = 0; j < dim; j++)
        pool_feature(&self, &fit->clusters, j);
    return self;
}

void km_contrast_release(km_contrast *contrast)
{
    free(contrast->order);
    free(contrast->centers);
}

size_t km_largest(const double *values, size_t count, size_t most, size_t *top)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = kept;
        for (; at > 0 && fabs(values[i]) > fabs(values[top[at - 1]]); at--)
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
