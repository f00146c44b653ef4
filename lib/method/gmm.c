#include "method/gmm.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "method/covariance.h"

/* Variance floors, as shares of a feature's pooled within-cluster variance. */
#define FLOOR 1e-6
#define LEAST_FLOOR 1e-16

/* A constant feature needs some variance too: this, or the margin times that of its rounding. */
#define CONSTANT_VARIANCE 1e-6
#define ROUNDING_MARGIN 1e12

static void release(void *state)
{
    km_mixture_free(state);
}

static void *prepare(const km_clusters *clusters, void *previous, km_pool *pool)
{
    release(previous);
    km_space space = km_precision_layout.space(clusters);
    km_mixture *mixture = km_mixture_new(&space, clusters->priors, km_pool_size(pool));
    km_matrices matrices = clusters->method->matrices;
    if (matrices)
        km_mixture_correlate(mixture, km_regressions_of(clusters, 0),
                             matrices == KM_MATRIX_EACH ? km_pair_count(space.dim) : 0);
    return mixture;
}

static void assign(void *state, size_t worker, const km_rows *rows, km_assignment result)
{
    km_mixture_label(state, worker, rows, result.labels, result.log_densities, result.memberships);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other steps write labels */
static void accumulate(void *state, size_t worker, const km_block *block, uint32_t *labels,
                       km_totals *totals)
{
    km_statistics own = km_totals_part(totals, block->index);
    (void)labels;
    *km_statistics_likelihood(&own) =
        km_mixture_add_rows(state, worker, &block->rows, own.sums, km_products_of(&own, 0));
    km_totals_fold(totals, block->index);
}

const km_assignment_step km_expectation = {prepare, release, assign, .accumulate = accumulate};

double km_gmm_objective(const km_clusters *clusters, const km_statistics *statistics)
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
double *km_gmm_floor_variances(km_clusters *clusters)
{
    const km_geometry *geometry = clusters->geometry;
    size_t dim = geometry->dim;
    double *pooled = km_clusters_pooled_variances(clusters);
    double *floors = km_alloc(clusters->count * dim, sizeof *floors);
    for (size_t c = 0; c < clusters->count; c++) {
        bool shared = clusters->method->matrices == KM_MATRIX_SHARED;
        double share = floor_share(shared ? geometry->table.weight : clusters->weights[c]);
        for (size_t j = 0, at = c * dim; j < dim; j++, at++) {
            double before = clusters->parameters[at] > 0 ? 1 / clusters->parameters[at] : INFINITY;
            floors[at] = km_floor_variance(geometry, j, 0, fmin(share * pooled[j], before));
            clusters->variances[at] =
                km_moments_vary(&geometry->table, j)
                    ? fmax(clusters->variances[at], floors[at])
                    : fmax(CONSTANT_VARIANCE, ROUNDING_MARGIN * geometry->table.variances[j]);
        }
    }
    free(pooled);
    return floors;
}

void km_gmm_pool_variances(km_clusters *clusters)
{
    size_t dim = clusters->geometry->dim;
    double *pooled = km_clusters_pooled_variances(clusters);
    for (size_t c = 0; c < clusters->count; c++)
        memcpy(clusters->variances + c * dim, pooled, dim * sizeof *pooled);
    free(pooled);
}

/* The mean of the features' variances. A constant one counts as 0, unless all are. */
static void make_spherical(km_clusters *clusters, size_t component)
{
    size_t dim = clusters->geometry->dim;
    double *variances = clusters->variances + component * dim, sum = 0;
    for (size_t j = 0; j < dim; j++)
        sum += km_moments_vary(&clusters->geometry->table, j) ? variances[j] : 0;
    for (size_t j = 0; sum > 0 && j < dim; j++)
        variances[j] = sum / (double)dim;
}

static double reshape(km_clusters *clusters)
{
    size_t values = clusters->count * clusters->geometry->dim;
    if (!clusters->parameters)
        clusters->parameters = km_alloc(values, sizeof(double));
    free(km_gmm_floor_variances(clusters));
    for (size_t c = 0; clusters->method == &km_gmm_spherical && c < clusters->count; c++)
        make_spherical(clusters, c);
    for (size_t i = 0; i < values; i++)
        clusters->parameters[i] = 1 / clusters->variances[i];
    return 0;
}

void km_add_spread(const km_clusters *clusters, size_t cluster, double weight,
                   const km_statistics *statistics)
{
    size_t dim = statistics->dim;
    const km_moments *table = &clusters->geometry->table;
    double *squares = statistics->sums + cluster * km_sums_stride(dim) + km_sums_half(dim);
    /* A mixture's variance in a constant feature is made up; a sphere's comes from the others. */
    double varying = 0;
    for (size_t j = 0; j < dim; j++)
        varying += km_moments_vary(table, j);
    double share = clusters->method == &km_gmm_spherical ? weight * (double)dim / varying : weight;
    for (size_t j = 0; j < dim; j++)
        squares[j] +=
            km_moments_vary(table, j) ? share * clusters->variances[cluster * dim + j] : 0;
    for (size_t i = 0; clusters->method->matrices && i < dim; i++)
        km_subtract_multiple(km_products_of(statistics, cluster) + km_pair_count(i), -weight,
                             km_covariance_of(clusters, cluster) + i * dim, i);
}

/* A pass measures the likelihood that the update before it reached. */
bool km_gmm_converged(const km_clusters *clusters, double gain, double previous_objective,
                      double tolerance)
{
    (void)gain;
    return fabs(clusters->objective - previous_objective) <=
           tolerance * clusters->geometry->table.weight;
}

/* The halves of a Gaussian cut across one feature, which together keep its mean and covariance. */
static void halve(km_clusters *clusters, size_t whole, size_t empty, size_t along)
{
    size_t dim = clusters->geometry->dim;
    double *center = clusters->centers + whole * dim,
           *variances = clusters->variances + whole * dim;
    double *matrix = km_covariance_of(clusters, whole), *shifts = km_alloc(dim, sizeof *shifts);
    for (size_t j = 0; matrix && j < dim; j++)
        shifts[j] = matrix[along * dim + j] * sqrt(M_2_PI / variances[along]);
    shifts[along] = sqrt(M_2_PI * variances[along]);
    for (size_t j = 0; j < dim; j++) {
        clusters->centers[empty * dim + j] = center[j] + shifts[j];
        center[j] -= shifts[j];
        /* A shared matrix must go on serving the others. */
        if (clusters->method->matrices != KM_MATRIX_SHARED)
            variances[j] -= shifts[j] * shifts[j];
        clusters->variances[empty * dim + j] = variances[j];
        if (matrix && clusters->method->matrices == KM_MATRIX_EACH) {
            km_subtract_multiple(matrix + j * dim, shifts[j], shifts, dim);
            memcpy(km_covariance_of(clusters, empty) + j * dim, matrix + j * dim,
                   dim * sizeof *matrix);
        }
    }
    free(shifts);
}

/*
 * No row is far from a mixture: its components grow to cover them. So an empty one takes half of
 * the component that holds the largest share of any feature's variance.
 */
void km_gmm_split(km_clusters *clusters, size_t empty)
{
    const km_moments *table = &clusters->geometry->table;
    size_t dim = clusters->geometry->dim, widest = 0, along = 0;
    double most = 0, *variances = clusters->variances;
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
    halve(clusters, widest, empty, along);
    clusters->weights[empty] = clusters->weights[widest] /= 2;
    clusters->priors[empty] = clusters->priors[widest] /= 2;
    clusters->sizes[empty] = clusters->sizes[widest] / 2;
    clusters->sizes[widest] -= clusters->sizes[empty];
}

/* Minus the logarithm of the prior times the density at the mean. */
double km_gmm_penalty(const km_clusters *clusters, size_t component)
{
    size_t dim = clusters->geometry->dim;
    return -km_mixture_peak(clusters->priors[component], clusters->parameters + component * dim,
                            dim);
}

/* Means, variances, and priors that add up to 1. */
static double count_diagonal(size_t count, size_t dim)
{
    return (double)count * (2 * (double)dim + 1) - 1;
}

static double count_spherical(size_t count, size_t dim)
{
    return (double)count * ((double)dim + 2) - 1;
}

static const km_metric metrics[] = {
    {"euclidean", "log-likelihood", .own_variances = true, .factor = 1},
    {0},
};

#define DIAGONAL_OPERATIONS                                                        \
    KM_GMM_OPERATIONS, .layout = &km_precision_layout, .update = km_clusters_move, \
                       .reshape = reshape

const km_method km_gmm = {DIAGONAL_OPERATIONS, .covariance = "diag", .metrics = metrics,
                          .count_parameters = count_diagonal};
const km_method km_gmm_spherical = {DIAGONAL_OPERATIONS, .covariance = "spherical",
                                    .metrics = metrics, .count_parameters = count_spherical};

/* The simplest first, which wins a tie. */
static const km_method *const variants[] = {&km_gmm_spherical, &km_gmm, &km_gmm_tied, &km_gmm_full,
                                            NULL};

const km_method km_gmm_auto = {DIAGONAL_OPERATIONS, .covariance = "auto",
                               .metrics = km_unit_free_metrics, .count_parameters = count_diagonal,
                               .variants = variants};
