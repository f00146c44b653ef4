/* The parameters are the precisions, then each matrix's regressions, then the matrices. */
#include "method/covariance.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "method/gmm.h"

/*
 * Residual variances, as shares of the variance of the terms that cancel to leave them. Below the
 * first it is rounding of the sums. Below the second in every component, it is rounding of the
 * input, and the feature is collinear until it rises above the third.
 */
#define ROUNDING 1e-13
#define COLLINEAR 1e-10
#define STILL_COLLINEAR 1e-8

/* Terms beyond this come only from sums that no rows could give. */
#define MOST_CANCELING 1e30

/*
 * Variances for a collinear feature, as shares of its variance in the table. They are the same in
 * every component and fit, so they sway nothing. The second is for the start, with no regressions.
 */
#define COLLINEAR_VARIANCE 1e-6
#define IGNORED_VARIANCE 1e4

static size_t matrix_count(const km_clusters *clusters)
{
    return clusters->method->matrices == KM_MATRIX_EACH ? clusters->count : 1;
}

static size_t own_sums(const km_clusters *clusters)
{
    return matrix_count(clusters) * km_pair_count(clusters->geometry->dim);
}

static size_t factors_length(const km_clusters *clusters)
{
    return clusters->count * clusters->geometry->dim + own_sums(clusters);
}

static void allocate(km_clusters *clusters)
{
    size_t dim = clusters->geometry->dim;
    clusters->parameters =
        km_alloc(factors_length(clusters) + matrix_count(clusters) * dim * dim, sizeof(double));
}

double *km_regressions_of(const km_clusters *clusters, size_t component)
{
    size_t dim = clusters->geometry->dim;
    if (!clusters->method->matrices)
        return NULL;
    return clusters->parameters + clusters->count * dim +
           component % matrix_count(clusters) * km_pair_count(dim);
}

double *km_covariance_of(const km_clusters *clusters, size_t component)
{
    size_t dim = clusters->geometry->dim;
    if (!clusters->method->matrices)
        return NULL;
    return clusters->parameters + factors_length(clusters) +
           component % matrix_count(clusters) * dim * dim;
}

double *km_products_of(const km_statistics *statistics, size_t component)
{
    size_t pairs = km_pair_count(statistics->dim);
    return km_statistics_likelihood(statistics) + 1 +
           (statistics->own > pairs ? component * pairs : 0);
}

double km_collinear_variance(const km_geometry *geometry, size_t feature)
{
    return COLLINEAR_VARIANCE *
           km_floor_variance(geometry, feature, geometry->table.variances[feature], 0);
}

bool km_is_collinear(const km_clusters *clusters, size_t feature)
{
    return !km_moments_vary(&clusters->geometry->table, feature) ||
           clusters->parameters[feature] == 1 / km_collinear_variance(clusters->geometry, feature);
}

/* One matrix on its way to its factors. All but `regressions` are per feature. */
typedef struct {
    const double *variances;
    const double *floors; /* of the residual variances */
    double *precisions, *regressions;
    double *shares; /* raised to the residual variance's share of the terms that cancel in it */
} factoring;

/*
 * Gaussian elimination on the correlations, in place: as step j ends, the first j + 1 entries of
 * each later row have become its regression on those features. Sets the matrix's diagonal to the
 * variances plus whatever the floors added, so that it has exactly these factors.
 */
static void factor(double *matrix, size_t dim, factoring job)
{
    double *scales = km_alloc(3 * dim, sizeof *scales), *left = scales + dim, *terms = left + dim;
    for (size_t i = 0; i < dim; i++) {
        scales[i] = 1 / sqrt(job.variances[i]);
        left[i] = 1;
        for (size_t j = 0; j < i; j++)
            job.regressions[km_pair_count(i) + j] = matrix[i * dim + j] * scales[i] * scales[j];
    }
    for (size_t j = 0; j < dim; j++) {
        double *own = job.regressions + km_pair_count(j), canceling = 1;
        for (size_t m = 0; m < j; m++)
            canceling += own[m] * own[m];
        if (!(canceling < MOST_CANCELING && isfinite(left[j]))) {
            memset(own, 0, j * sizeof *own);
            left[j] = canceling = 1;
        }
        bool vanishes = left[j] <= ROUNDING * canceling;
        double measured = fmax(left[j], 0) * job.variances[j];
        double residual =
            fmax(fmax(measured, job.floors[j]), ROUNDING * canceling * job.variances[j]);
        job.shares[j] = fmax(job.shares[j], left[j] / canceling);
        job.precisions[j] = 1 / residual;
        matrix[j * dim + j] = job.variances[j] + (residual - measured);

        memcpy(terms, own, j * sizeof *terms);
        terms[j] = 1;
        for (size_t i = j + 1; i < dim; i++) {
            double *row = job.regressions + km_pair_count(i);
            terms[i] = vanishes ? 0 : row[j];
            double multiple = terms[i] * (job.variances[j] / residual);
            row[j] = 0;
            km_subtract_multiple(row, multiple, terms, i);
            left[i] -= multiple * terms[i];
        }
        for (size_t m = 0; m < j; m++)
            own[m] *= scales[m] / scales[j];
    }
    free(scales);
}

/* Returns each feature's greatest `shares` among the components with rows. The caller frees it. */
static double *factor_all(km_clusters *clusters, const double *floors)
{
    size_t dim = clusters->geometry->dim, matrices = matrix_count(clusters);
    double *shares = km_alloc(2 * dim, sizeof *shares);
    for (size_t c = 0; c < matrices; c++) {
        bool empty = matrices > 1 && clusters->priors[c] == 0;
        factor(km_covariance_of(clusters, c), dim,
               (factoring){clusters->variances + c * dim, floors + c * dim,
                           clusters->parameters + c * dim, km_regressions_of(clusters, c),
                           empty ? shares + dim : shares});
    }
    for (size_t c = matrices; c < clusters->count; c++)
        memcpy(clusters->parameters + c * dim, clusters->parameters, dim * sizeof(double));
    return shares;
}

static double reshape(km_clusters *clusters)
{
    const km_geometry *geometry = clusters->geometry;
    size_t dim = geometry->dim;
    bool starting = !clusters->parameters, again = false;
    if (starting)
        allocate(clusters);
    if (clusters->method->matrices == KM_MATRIX_SHARED)
        km_gmm_pool_variances(clusters);
    double *floors = km_gmm_floor_variances(clusters), *limits = km_alloc(dim, sizeof *limits);
    for (size_t j = 0; j < dim; j++)
        limits[j] = km_is_collinear(clusters, j) ? STILL_COLLINEAR : COLLINEAR;
    double *shares = factor_all(clusters, floors);
    for (size_t j = 0; j < dim; j++) {
        bool ignored = starting && geometry->precisions && geometry->precisions[j] == 0;
        if (!km_moments_vary(&geometry->table, j) || !(ignored || shares[j] <= limits[j]))
            continue;
        again = true;
        for (size_t c = 0; c < clusters->count; c++)
            floors[c * dim + j] = ignored ? IGNORED_VARIANCE * geometry->table.variances[j]
                                          : km_collinear_variance(geometry, j);
    }
    if (again)
        free(factor_all(clusters, floors));
    free(shares);
    free(limits);
    free(floors);
    return 0;
}

void km_drop_collinear(km_geometry *geometry, const double *rows, size_t count)
{
    size_t dim = geometry->dim;
    if (count <= 2 * dim)
        return;
    /* Differences from the first row need no mean, and obey the same linear relations. */
    double *matrix = km_alloc(dim * dim + km_pair_count(dim) + 4 * dim, sizeof *matrix);
    double *variances = matrix + dim * dim, *offsets = variances + dim, *shares = offsets + dim;
    for (const double *row = rows + dim; row < rows + count * dim; row += dim) {
        for (size_t i = 0; i < dim; i++) {
            offsets[i] = (row[i] - rows[i]) * sqrt(geometry->precisions[i]);
            km_subtract_multiple(matrix + i * dim, -offsets[i], offsets, i + 1);
        }
    }
    for (size_t j = 0; j < dim; j++)
        variances[j] = matrix[j * dim + j] > 0 ? matrix[j * dim + j] : 1;
    memset(offsets, 0, dim * sizeof *offsets);
    factor(matrix, dim, (factoring){variances, offsets, shares + dim, shares + 2 * dim, shares});
    for (size_t j = 0; j < dim; j++)
        if (shares[j] <= STILL_COLLINEAR)
            geometry->precisions[j] = 0;
    free(matrix);
}

/* Off the diagonal. A constant feature's rounding is no covariance. */
static void estimate(km_clusters *clusters, const km_statistics *statistics, size_t first,
                     size_t count)
{
    size_t dim = statistics->dim;
    double *matrix = km_covariance_of(clusters, first), weight = 0;
    double *products =
        km_copy(km_products_of(statistics, first), km_pair_count(dim), sizeof(double));
    for (size_t c = first; c < first + count; c++) {
        km_cluster_sums sums = km_statistics_of(statistics, c);
        weight += sums.weight;
        for (size_t i = 0; sums.weight > 0 && i < dim; i++)
            km_subtract_multiple(products + km_pair_count(i), km_sums_shift(sums, i), sums.offsets,
                                 i);
    }
    bool *varies = km_alloc(dim, sizeof *varies);
    for (size_t i = 0; weight > 0 && i < dim; i++) {
        varies[i] = km_moments_vary(&clusters->geometry->table, i);
        for (size_t j = 0; j < i; j++)
            matrix[i * dim + j] = matrix[j * dim + i] =
                varies[i] && varies[j] ? products[km_pair_count(i) + j] / weight : 0;
    }
    free(varies);
    free(products);
}

static double update(km_clusters *clusters, const km_statistics *statistics, km_pool *pool)
{
    for (size_t c = 0; c < matrix_count(clusters); c++)
        estimate(clusters, statistics, c, clusters->count / matrix_count(clusters));
    return km_clusters_move(clusters, statistics, pool);
}

void km_covariance_inherit(km_clusters *clusters, const km_clusters *given, const size_t *places)
{
    size_t dim = clusters->geometry->dim, width = given->geometry->dim;
    if (!clusters->method->matrices || !given->method->matrices)
        return;
    allocate(clusters);
    for (size_t c = 0; c < clusters->count; c++) {
        const double *from = km_covariance_of(given, c);
        double *matrix = km_covariance_of(clusters, c);
        double share = matrix_count(clusters) < clusters->count ? given->priors[c] : 1;
        for (size_t i = 0; i < dim; i++) {
            clusters->variances[c * dim + i] = from[places[i] * width + places[i]];
            for (size_t j = 0; j < dim; j++)
                matrix[i * dim + j] += share * from[places[i] * width + places[j]];
        }
    }
}

void km_covariance_rank(const km_clusters *clusters, const km_rows *rows, size_t depth,
                        uint32_t *ranked, double *distances)
{
    size_t count = clusters->count;
    double *all = km_alloc(count * (rows->count + 1), sizeof *all),
           *penalties = all + count * rows->count;
    km_keyed *costs = km_alloc(count, sizeof *costs);
    km_assigner assigner = km_assigner_make(clusters, NULL);
    km_mixture_distances(assigner.state, 0, rows, all);
    for (size_t c = 0; c < count; c++)
        penalties[c] = km_gmm_penalty(clusters, c);
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t c = 0; c < count; c++)
            costs[c] = (km_keyed){all[c * rows->count + row] / 2 + penalties[c], c};
        km_sort_by_key(costs, count);
        for (size_t place = 0; place < depth; place++) {
            *ranked++ = (uint32_t)costs[place].index;
            *distances++ = all[costs[place].index * rows->count + row];
        }
    }
    km_assigner_release(&assigner);
    free(costs);
    free(all);
}

/* The file has the lower half of each matrix. */
static void wire(km_wire *wire, km_clusters *clusters)
{
    size_t dim = clusters->geometry->dim, length = factors_length(clusters);
    if (km_wire_reading(wire)) {
        if (!km_wire_require(wire, length <= wire->in.size / sizeof(double)))
            return;
        allocate(clusters);
    }
    km_wire_bytes(wire, clusters->parameters, length * sizeof(double));
    for (size_t c = 0; c < matrix_count(clusters); c++) {
        double *matrix = km_covariance_of(clusters, c);
        for (size_t i = 0; i < dim; i++) {
            km_wire_bytes(wire, matrix + i * dim, (i + 1) * sizeof *matrix);
            for (size_t j = 0; km_wire_reading(wire) && j < i; j++)
                matrix[j * dim + i] = matrix[i * dim + j];
        }
    }
    for (size_t i = 0; km_wire_reading(wire) && i < length + matrix_count(clusters) * dim * dim;
         i++)
        km_wire_require(wire, isfinite(clusters->parameters[i]) &&
                                  (i >= clusters->count * dim || clusters->parameters[i] > 0));
}

static const km_parameter_layout layout = {km_clusters_common_space, NULL, wire};

/* Means, covariances, and priors that add up to 1. */
static double count_full(size_t count, size_t dim)
{
    return (double)count * (double)(dim + km_pair_count(dim + 1) + 1) - 1;
}

static double count_tied(size_t count, size_t dim)
{
    return (double)count * (double)(dim + 1) + (double)km_pair_count(dim + 1) - 1;
}

/* The start must not depend on units either. */
const km_metric km_unit_free_metrics[] = {
    {"standardized", "log-likelihood", .standardizes = true, .own_variances = true, .factor = 1},
    {0},
};

#define MATRIX_OPERATIONS                                                                        \
    KM_GMM_OPERATIONS, .metrics = km_unit_free_metrics, .layout = &layout, .own_sums = own_sums, \
                       .update = update, .reshape = reshape

const km_method km_gmm_full = {MATRIX_OPERATIONS, .covariance = "full", .matrices = KM_MATRIX_EACH,
                               .count_parameters = count_full};
const km_method km_gmm_tied = {MATRIX_OPERATIONS, .covariance = "tied",
                               .matrices = KM_MATRIX_SHARED, .count_parameters = count_tied};
