#include "method/method.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "method/balanced.h"
#include "method/gmm.h"

/*
 * The pooled variance is 0 where the clusters split a feature perfectly. This share of the
 * feature's whole variance is then the floor; it is just above the rounding of a mean.
 */
#define LEAST_WHOLE_SHARE 1e-26

/*
 * For the 0/1 feature of a level. With less, splitting a cluster by a column of pure noise would
 * gain more likelihood than the ln 2 a row that a split costs.
 */
#define LEAST_LEVEL_VARIANCE 0.5

/* Keeps precisions finite. */
#define LEAST_VARIANCE 1e-280

static const km_method *const methods[] = {
    &km_kmeans, &km_balanced, &km_gmm, &km_gmm_full, &km_gmm_tied, &km_gmm_spherical, &km_gmm_auto};

const km_method *km_method_named(const char *name)
{
    km_buffer names = {0};
    for (size_t i = 0; i < KM_LENGTH(methods); i++)
        if (!name || strcmp(name, methods[i]->name) == 0)
            return methods[i];
    for (size_t i = 0; i < KM_LENGTH(methods); i++)
        if (i == 0 || strcmp(methods[i]->name, methods[i - 1]->name) != 0)
            km_buffer_printf(&names, "%s%s", i ? ", " : "", methods[i]->name);
    km_fail("--method: \"%s\" is not one of %s", name, km_buffer_string(&names));
}

const km_method *km_method_with(const km_method *method, const char *covariance)
{
    if (!covariance)
        return method;
    if (!method->covariance)
        km_fail("--covariance is for --method gmm");
    for (size_t i = 0; i < KM_LENGTH(methods); i++)
        if (methods[i]->covariance && strcmp(covariance, methods[i]->covariance) == 0)
            return methods[i];
    km_fail("--covariance: \"%s\" is not one of diag, full, tied, spherical, auto", covariance);
}

const km_method *km_method_variant(const km_method *method, size_t index, size_t dim)
{
    const km_method *variant = method->variants ? method->variants[index] : index ? NULL : method;
    return method->variants && variant && variant->matrices && dim > KM_WIDEST_MATRIX ? NULL
                                                                                      : variant;
}

const km_metric *km_metric_named(const km_method *method, const char *name)
{
    for (const km_metric *metric = method->metrics; metric->name; metric++)
        if (!name || strcmp(name, metric->name) == 0)
            return metric;
    km_buffer names = {0};
    for (const km_metric *metric = km_kmeans_metrics; metric->name; metric++) {
        if (strcmp(name, metric->name) == 0)
            km_fail("--method %s does not combine with --metric %s%s", method->name, name,
                    method->metrics->standardizes ? " under this --covariance" : "");
        km_buffer_printf(&names, "%s%s", names.size ? ", " : "", metric->name);
    }
    km_fail("--metric: \"%s\" is not one of %s", name, km_buffer_string(&names));
}

km_assigner km_assigner_make(const km_clusters *clusters, km_pool *pool)
{
    const km_assignment_step *step = clusters->method->assignment;
    return (km_assigner){step, step->prepare(clusters, NULL, pool)};
}

void km_assigner_release(km_assigner *assigner)
{
    if (assigner->state)
        assigner->step->release(assigner->state);
    *assigner = (km_assigner){0};
}

double km_floor_variance(const km_geometry *geometry, size_t feature, double variance,
                         double lowest)
{
    double least = fmax(LEAST_WHOLE_SHARE * geometry->table.variances[feature], LEAST_VARIANCE);
    least = fmax(least, km_rounding_variance(geometry->table.means[feature]));
    if (geometry->features && (geometry->features[feature].marks & KM_MARK_CATEGORY))
        least = LEAST_LEVEL_VARIANCE;
    if (geometry->features)
        least = fmax(least, geometry->features[feature].least_variance);
    return fmax(variance, fmax(lowest, least));
}

static km_space precision_space(const km_clusters *clusters)
{
    km_space space = km_clusters_common_space(clusters);
    if (clusters->parameters) {
        space.precisions = clusters->parameters;
        space.precision_stride = space.dim;
    }
    return space;
}

static size_t describe_precisions(const km_clusters *clusters,
                                  km_parameter list[KM_MOST_PARAMETERS])
{
    list[0] = (km_parameter){"precisions", clusters->parameters, clusters->geometry->dim};
    return clusters->parameters != NULL;
}

static void wire_precisions(km_wire *wire, km_clusters *clusters)
{
    size_t count = clusters->count * clusters->geometry->dim;
    if (km_wire_present(wire, clusters->parameters))
        clusters->parameters = km_wire_not_negative(wire, clusters->parameters, count);
    km_wire_require(wire, clusters->parameters || !km_method_has_likelihood(clusters->method));
}

const km_parameter_layout km_precision_layout = {precision_space, describe_precisions,
                                                 wire_precisions};
