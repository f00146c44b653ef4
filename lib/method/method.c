#include "method/method.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernel/mixture.h"
#include "kernel/sums.h"

/* Variance floors, as shares of a feature's pooled within-cluster variance. */
#define SHAPE_FLOOR 0.1
#define MIXTURE_FLOOR 1e-6
#define LEAST_MIXTURE_FLOOR 1e-16

/*
 * The pooled variance is 0 where the clusters split a feature perfectly. This share of the
 * feature's whole variance is then the floor; it is just above the rounding of a mean.
 */
#define LEAST_WHOLE_SHARE 1e-26

/* A mixture needs some variance even in a constant feature. It is the same in every component. */
#define CONSTANT_VARIANCE 1e-6

/* Where such a feature's rounding is large, its variance is this many times that of the rounding.
 */
#define ROUNDING_MARGIN 1e12

/* Keeps precisions finite. */
#define LEAST_VARIANCE 1e-280

/* A standard deviation of 16 to 32 units in the last place, as a long calculation can leave. */
static double rounding_variance(double mean)
{
    return mean * mean * 0x1p-96;
}

bool km_varies(double mean, double variance)
{
    return isnormal(variance) && variance > rounding_variance(mean);
}

bool km_feature_varies(const km_model *model, size_t feature)
{
    return km_varies(model->census.means[feature], model->census.variances[feature]);
}

double km_coarse(double value, double scale)
{
    /* Round scales are common, so the step changes away from the powers of two. */
    double step = scale > 0 ? ldexp(1, ilogb(scale * M_2_SQRTPI) - 28) : 0;
    return step > 0 ? value - remainder(value, step) : value;
}

double *km_fit_pooled_variances(const km_model *model, const km_fit *fit)
{
    size_t dim = model->schema->dim;
    double *pooled = km_alloc(dim, sizeof *pooled);
    for (size_t c = 0; c < fit->count; c++)
        for (size_t j = 0; j < dim; j++)
            pooled[j] += fit->priors[c] * fit->variances[c * dim + j];
    return pooled;
}

static double floored(const km_model *model, size_t feature, double variance, double lowest)
{
    double least = KM_MAX(LEAST_WHOLE_SHARE * model->census.variances[feature], LEAST_VARIANCE);
    least = fmax(least, rounding_variance(model->census.means[feature]));
    return fmax(variance, fmax(lowest, least));
}

/*
 * Every cluster's variances get the geometric mean of the table's own, so that no cluster can gain
 * rows by growing wide, and the objective keeps one unit-free scale.
 */
static double reshape_equal_volumes(const km_model *model, km_fit *fit)
{
    size_t dim = model->schema->dim;
    const double *shared = model->precisions;
    km_space old = km_fit_space(model, fit);
    double *pooled = km_fit_pooled_variances(model, fit), gain = 0;
    double *precisions = km_alloc(fit->count * dim, sizeof *precisions);
    for (size_t c = 0; c < fit->count; c++) {
        const double *variances = fit->variances + c * dim;
        double logs = 0, varying = 0;
        for (size_t j = 0; j < dim; j++)
            if (shared[j] > 0) {
                logs +=
                    km_log(floored(model, j, variances[j], SHAPE_FLOOR * pooled[j]) * shared[j]);
                varying++;
            }
        double volume = varying > 0 ? km_exp(logs / varying) : 1;
        for (size_t j = 0; j < dim; j++) {
            double variance = floored(model, j, variances[j], SHAPE_FLOOR * pooled[j]);
            double precision = shared[j] > 0 ? volume / variance : 0;
            double before = old.precisions[c * old.precision_stride + j];
            gain += fit->weights[c] * variances[j] * (before - precision);
            precisions[c * dim + j] = precision;
        }
    }
    free(pooled);
    free(fit->precisions);
    fit->precisions = precisions;
    return gain;
}

/*
 * A few rows may lie close together by chance, but many do not: a component's floor falls with the
 * square of its weight. Otherwise one wide component, such as a handful of outliers, would raise
 * the pooled variance and with it inflate every tight one.
 */
static double floor_share(double weight)
{
    if (weight == 0) /* no rows gave these variances: they stand from before */
        return 0;
    return fmax(MIXTURE_FLOOR / fmax(weight * weight, 1), LEAST_MIXTURE_FLOOR);
}

/* A floor stops a variance from falling but never lifts it, so no move lowers the likelihood. */
static double reshape_gaussians(const km_model *model, km_fit *fit)
{
    size_t dim = model->schema->dim;
    double *pooled = km_fit_pooled_variances(model, fit);
    if (!fit->precisions)
        fit->precisions = km_alloc(fit->count * dim, sizeof *fit->precisions);
    for (size_t c = 0; c < fit->count; c++) {
        double *variances = fit->variances + c * dim, *precisions = fit->precisions + c * dim;
        double share = floor_share(fit->weights[c]);
        for (size_t j = 0; j < dim; j++) {
            double before = precisions[j] > 0 ? 1 / precisions[j] : INFINITY;
            double lowest = fmin(share * pooled[j], before);
            variances[j] =
                km_feature_varies(model, j)
                    ? floored(model, j, variances[j], lowest)
                    : fmax(CONSTANT_VARIANCE, ROUNDING_MARGIN * model->census.variances[j]);
            precisions[j] = 1 / variances[j];
        }
    }
    free(pooled);
    return 0;
}

/* A method's first entry gives its default metric. */
static const km_method methods[] = {
    {"kmeans", "euclidean", "sum of squares", .distance_factor = 1},
    {"kmeans", "cosine", "sum of cosine distances", .needs_direction = true, .distance_factor = 0.5,
     .resolution = 1e-29},
    {"kmeans", "standardized", "standardized sum of squares", .standardizes = true,
     .distance_factor = 1},
    {"kmeans", "mahalanobis", "sum of squared Mahalanobis distances", .standardizes = true,
     .distance_factor = 1, .reshape = reshape_equal_volumes},
    {"gmm", "euclidean", "log-likelihood", .mixture = true, .distance_factor = 1,
     .reshape = reshape_gaussians},
};

const km_method *km_method_find(const char *method, const char *metric)
{
    bool known_method = false, known_metric = false;
    method = method ? method : methods[0].method;
    for (const km_method *entry = methods; entry < methods + KM_LENGTH(methods); entry++) {
        bool same_method = strcmp(method, entry->method) == 0;
        bool same_metric = !metric || strcmp(metric, entry->metric) == 0;
        if (same_method && same_metric)
            return entry;
        known_method |= same_method;
        known_metric |= same_metric;
    }
    if (known_method && known_metric)
        km_fail("--method %s does not combine with --metric %s", method, metric);
    km_buffer names = {0};
    for (size_t i = 0; i < KM_LENGTH(methods); i++) {
        const char *name = known_method ? methods[i].metric : methods[i].method;
        if (!strstr(km_buffer_string(&names), name))
            km_buffer_printf(&names, "%s%s", i ? ", " : "", name);
    }
    km_fail("--%s: \"%s\" is not one of %s", known_method ? "metric" : "method",
            known_method ? metric : method, km_buffer_string(&names));
}

const km_method *km_method_of(const km_model *model)
{
    return km_method_find(model->settings.method, model->settings.metric);
}

km_space km_fit_common_space(const km_model *model, const km_fit *fit)
{
    return (km_space){fit->count, model->schema->dim, fit->centers, model->precisions, 0};
}

km_space km_fit_space(const km_model *model, const km_fit *fit)
{
    km_space space = km_fit_common_space(model, fit);
    if (fit->precisions) {
        space.precisions = fit->precisions;
        space.precision_stride = space.dim;
    }
    return space;
}

bool km_method_project(const km_method *method, double *center, size_t dim)
{
    if (!method->needs_direction)
        return true;
    double scale;
    km_rows_unit_scales(&(km_rows){.values = center, .count = 1, .dim = dim}, &scale);
    for (size_t j = 0; j < dim; j++)
        center[j] *= scale;
    return scale > 0;
}

double km_fit_objective(const km_model *model, const km_fit *fit, const km_part *part)
{
    km_space space = km_fit_space(model, fit);
    if (fit->phase == KM_EXPECT)
        return part->sums[km_part_length(part, space.dim) - 1];
    double total = 0;
    for (size_t c = 0; c < space.count; c++) {
        const double *squares = km_sums_of(part->sums, space.dim, c).squares;
        double sum = 0;
        for (size_t j = 0; j < space.dim; j++)
            sum += squares[j] * km_space_precision(&space, c, j);
        total += sum;
    }
    return total * km_method_of(model)->distance_factor;
}
