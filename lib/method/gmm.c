/* Gaussian mixtures with diagonal covariances, by EM. The parameters are the precisions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernel/mixture.h"
#include "method/kmeans.h"

/* Variance floors, as shares of a feature's pooled within-cluster variance. */
#define FLOOR 1e-6
#define LEAST_FLOOR 1e-16

/* A constant feature needs some variance too: this, or the margin times that of its rounding. */
#define CONSTANT_VARIANCE 1e-6
#define ROUNDING_MARGIN 1e12

/* A variance this many times below its floor is no measurement. */
#define COLLAPSED 1e4

static void release(void *state)
{
    km_mixture_free(state);
}

static void *prepare(const km_clusters *clusters, void *previous, km_pool *pool)
{
    release(previous);
    km_space space = km_clusters_space(clusters);
    return km_mixture_new(&space, clusters->priors, km_pool_size(pool));
}

static void assign(void *state, size_t worker, const km_rows *rows, km_assignment result)
{
    km_mixture_label(state, worker, rows, result.labels, result.log_densities, result.memberships);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other steps write labels */
static void accumulate(void *state, size_t worker, const km_block *block, uint32_t *labels,
                       km_totals *totals)
{
    km_statistics own = km_totals_private(totals, worker);
    (void)labels;
    *km_statistics_likelihood(&own) = km_mixture_add_rows(state, worker, &block->rows, own.sums);
    km_totals_fold(totals, worker, block->index);
}

static double objective(const km_clusters *clusters, const km_statistics *statistics)
{
    (void)clusters;
    return *km_statistics_likelihood(statistics);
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
    return fmax(FLOOR / fmax(weight * weight, 1), LEAST_FLOOR);
}

/* A floor stops a variance from falling but never lifts it, so the likelihood never falls. */
static double reshape(km_clusters *clusters)
{
    const km_geometry *geometry = clusters->geometry;
    size_t dim = geometry->dim;
    double *pooled = km_clusters_pooled_variances(clusters);
    if (!clusters->parameters)
        clusters->parameters = km_alloc(clusters->count * dim, sizeof(double));
    for (size_t c = 0; c < clusters->count; c++) {
        double *variances = clusters->variances + c * dim;
        double *precisions = clusters->parameters + c * dim;
        double share = floor_share(clusters->weights[c]);
        for (size_t j = 0; j < dim; j++) {
            double before = precisions[j] > 0 ? 1 / precisions[j] : INFINITY;
            variances[j] =
                km_moments_vary(&geometry->table, j)
                    ? km_floor_variance(geometry, j, variances[j], fmin(share * pooled[j], before))
                    : fmax(CONSTANT_VARIANCE, ROUNDING_MARGIN * geometry->table.variances[j]);
            precisions[j] = 1 / variances[j];
        }
    }
    free(pooled);
    return 0;
}

/* A pass measures the likelihood that the update before it reached. */
static bool converged(const km_clusters *clusters, double gain, double previous_objective,
                      double tolerance)
{
    (void)gain;
    return fabs(clusters->objective - previous_objective) <=
           tolerance * clusters->geometry->table.weight;
}

/*
 * No row is far from a mixture: its components grow to cover them. So an empty one takes half of
 * the component that holds the largest share of any feature's variance.
 */
static void split(km_clusters *clusters, size_t empty)
{
    const km_moments *table = &clusters->geometry->table;
    size_t dim = clusters->geometry->dim, widest = 0, along = 0;
    double most = 0, *centers = clusters->centers, *variances = clusters->variances;
    for (size_t c = 0; c < clusters->count; c++) {
        for (size_t j = 0; j < dim; j++) {
            double spread = clusters->weights[c] * variances[c * dim + j];
            if (km_moments_vary(table, j) && spread > most * table->variances[j]) {
                most = spread / table->variances[j];
                widest = c;
                along = j;
            }
        }
    }
    if (most == 0)
        return;
    /* The halves of a Gaussian, which together keep its mean and variance. */
    double shift = sqrt(M_2_PI * variances[widest * dim + along]);
    variances[widest * dim + along] *= 1 - M_2_PI;
    memcpy(centers + empty * dim, centers + widest * dim, dim * sizeof(double));
    memcpy(variances + empty * dim, variances + widest * dim, dim * sizeof(double));
    centers[widest * dim + along] -= shift;
    centers[empty * dim + along] += shift;
    clusters->weights[empty] = clusters->weights[widest] /= 2;
    clusters->priors[empty] = clusters->priors[widest] /= 2;
    clusters->sizes[empty] = clusters->sizes[widest] / 2;
    clusters->sizes[widest] -= clusters->sizes[empty];
}

/* Minus the logarithm of the prior times the density at the mean. */
static double penalty(const km_clusters *clusters, size_t component)
{
    size_t dim = clusters->geometry->dim;
    return -km_mixture_peak(clusters->priors[component], clusters->parameters + component * dim,
                            dim);
}

/* Means, variances, and priors that add up to 1. */
static double count_parameters(size_t count, size_t dim)
{
    return (double)count * (2 * (double)dim + 1) - 1;
}

/*
 * A component that shrinks onto one row, or one value of a rounded feature, gains likelihood
 * without bound. So it is also widened by a share of the pooled variance, which soon vanishes as it
 * gets more rows.
 */
static double floored_likelihood(const km_clusters *clusters, const double *floors)
{
    size_t dim = clusters->geometry->dim;
    double likelihood = clusters->objective, *pooled = km_clusters_pooled_variances(clusters);
    for (size_t c = 0; c < clusters->count; c++) {
        double rows = fmax((double)clusters->sizes[c], 1);
        for (size_t j = 0; j < dim; j++) {
            double variance = clusters->variances[c * dim + j];
            double ratio =
                fmax(variance + pooled[j] / (rows * rows * rows * rows), floors[j]) / variance;
            /* Once collapsed, it has not even paid for its rows' deviations. */
            likelihood -= clusters->weights[c] / 2 * (km_log(ratio) + (ratio > COLLAPSED));
        }
    }
    free(pooled);
    return likelihood;
}

static const km_metric metrics[] = {
    {"euclidean", "log-likelihood", .own_variances = true, .factor = 1},
    {0},
};

static const km_assignment_step expectation = {prepare, release, assign, .accumulate = accumulate};

const km_method km_gmm = {
    .name = "gmm",
    .metrics = metrics,
    .start = &km_kmeans,
    .assignment = &expectation,
    .layout = &km_precision_layout,
    .objective = objective,
    .measure = km_clusters_count, /* variances and priors are parameters, and stay as used */
    .update = km_clusters_move,
    .reshape = reshape,
    .converged = converged,
    .split = split,
    .penalty = penalty,
    .count_parameters = count_parameters,
    .floored_likelihood = floored_likelihood,
};
