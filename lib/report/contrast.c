#include "report/contrast.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "prepare/place.h"

bool km_fit_is_measured(const km_fit *fit)
{
    for (size_t c = 0; c < fit->clusters.count; c++)
        if (fit->clusters.priors[c] > 0)
            return true;
    return false;
}

typedef struct {
    double mean, between, total; /* the last two are variances */
} pooled;

static pooled pool_feature(const km_clusters *clusters, bool measured, size_t j)
{
    const double *centers = clusters->centers + j, *variances = clusters->variances + j;
    size_t dim = clusters->geometry->dim;
    double equal = 1.0 / (double)clusters->count;
    pooled all = {0};
    /* Offsets from one center keep a constant column's mean exact, and so its contrast 0. */
    for (size_t c = 0; c < clusters->count; c++)
        all.mean += (measured ? clusters->priors[c] : equal) * (centers[c * dim] - *centers);
    all.mean += *centers;
    for (size_t c = 0; c < clusters->count; c++) {
        double share = measured ? clusters->priors[c] : equal, offset = centers[c * dim] - all.mean;
        all.between += share * offset * offset;
        all.total += share * (offset * offset + variances[c * dim]);
    }
    return km_varies(all.mean, all.total) ? all : (pooled){all.mean, 0, 0};
}

km_contrast km_contrast_make(size_t count, size_t dim)
{
    km_contrast self = {count, dim, .centers = km_alloc(2 * count + 3, dim * sizeof(double))};
    self.scores = self.centers + count * dim;
    self.means = self.scores + count * dim;
    self.deviations = self.means + dim;
    self.separations = self.deviations + dim;
    return self;
}

/* Scores are those of the features, but for a place, whose degrees are no features. */
km_contrast km_contrast_of(const km_model *model, const km_fit *fit)
{
    const km_pipeline *pipeline = &model->pipeline;
    const km_clusters *clusters = &fit->clusters;
    km_contrast self = km_contrast_make(clusters->count, pipeline->shown);
    self.measured = km_fit_is_measured(fit);
    self.order = km_fit_order(fit);
    self.features = pipeline->features;
    pooled *all = km_alloc(pipeline->dim, sizeof *all), place = {0};
    double *means = km_alloc(pipeline->dim, sizeof *means);
    for (size_t j = 0; j < pipeline->dim; j++) {
        all[j] = pool_feature(clusters, self.measured, j);
        means[j] = all[j].mean;
        if (self.features[j].marks & KM_MARK_PLACE)
            place = (pooled){0, place.between + all[j].between / 2, place.total + all[j].total / 2};
    }
    double *centers = km_pipeline_restore(pipeline, clusters->centers, self.count);
    double *middle = km_pipeline_restore(pipeline, means, 1);
    for (size_t j = 0; j < self.dim; j++) {
        unsigned marks = self.features[j].marks;
        pooled own = marks & KM_MARK_PLACE ? place : all[j];
        double deviation = sqrt(own.total);
        self.means[j] = middle[j];
        self.separations[j] = own.total > 0 ? own.between / own.total : 0;
        self.deviations[j] = marks & KM_MARK_PLACE ? deviation / KM_EARTH_RADIUS * 180 / M_PI
                             : marks & KM_MARK_LOG ? fmin(deviation, 1) * (1 + fabs(middle[j]))
                                                   : deviation;
        for (size_t number = 0; number < self.count; number++) {
            size_t stored = self.order[number], at = number * self.dim + j;
            self.centers[at] = centers[stored * self.dim + j];
            if (deviation > 0)
                self.scores[at] =
                    marks & KM_MARK_PLACE
                        ? remainder(self.centers[at] - middle[j], 360) / self.deviations[j]
                        : (clusters->centers[stored * pipeline->dim + j] - own.mean) / deviation;
        }
    }
    free(middle);
    free(centers);
    free(means);
    free(all);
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
