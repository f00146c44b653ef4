/*
 * BIC alone would count a component that shrinks onto one row, or onto one value of a rounded
 * feature, which gains likelihood without bound. The adjusted BIC gives no credit for that.
 */
#include "fit/choose_mixture.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "fit/choose_k.h"
#include "fit/seed/lone.h"
#include "method/covariance.h"
#include "method/criteria.h"
#include "method/gmm.h"

/* A variance this many times below its floor is no measurement. */
#define COLLAPSED 1e4

/* The last component is clearly needed if it wins back its penalty this many times. */
#define CLEAR_COMPONENT 4.0

/* A smaller lead in BIC is short of very strong evidence, on the usual scale. */
#define DECISIVE_LEAD 10.0

enum { TRIAL_ITERATIONS = 12, TRIAL_FITS = 8 };

/* What all the scores of one model share. */
typedef struct {
    const km_model *model;
    const double *rounding;
    bool *collinear; /* per feature, in the whole table. It counts for nothing in a matrix */
    size_t rank;     /* how many are not */
    double copies;   /* of each distinct row, on average. A regression can fit them all at once */
} scale;

static double bic_of(const scale *self, const km_method *method, size_t count, double likelihood)
{
    const km_model *model = self->model;
    double parameters =
        method->count_parameters(count, method->matrices ? self->rank : model->geometry.dim);
    return km_criteria_of(likelihood, parameters, model->counts.rows, model->geometry.table.weight)
        .bic;
}

/*
 * Each variance, or residual variance, is raised to that of rounding. It is also widened by a share
 * of the pooled variance, which soon vanishes as there are more rows than regressions to fit.
 */
static double adjusted_bic(const scale *self, const km_clusters *clusters)
{
    size_t dim = clusters->geometry->dim;
    km_matrices matrices = clusters->method->matrices;
    double likelihood = clusters->objective, *pooled = km_clusters_pooled_variances(clusters);
    double shared_rows = 1;
    for (size_t c = 0; c < clusters->count; c++)
        shared_rows += (double)clusters->sizes[c] - self->copies;
    for (size_t c = 0; c < clusters->count; c++) {
        double rows = matrices == KM_MATRIX_SHARED ? shared_rows : (double)clusters->sizes[c];
        for (size_t j = 0; j < dim; j++) {
            double precision = clusters->parameters[c * dim + j], loss = 0;
            if (!matrices || !self->collinear[j]) {
                double spare = fmax(rows, 1) * fmax(rows, 1);
                double ratio = fmax(1 + precision * pooled[j] / (spare * spare),
                                    precision * self->rounding[j]);
                /* Once collapsed, it has not even paid for its rows' deviations. */
                loss = km_log(ratio) + (ratio > COLLAPSED);
                rows -= matrices ? self->copies : 0;
            } else if (!km_is_collinear(clusters, j)) {
                loss = km_log(precision * km_collinear_variance(clusters->geometry, j)) - 1;
            }
            likelihood -= clusters->weights[c] / 2 * loss;
        }
    }
    free(pooled);
    return bic_of(self, clusters->method, clusters->count, likelihood);
}

/* Of the table's rows from their one Gaussian: 1 per feature, less what floors have added. */
static double mean_distance(const km_clusters *one)
{
    size_t dim = one->geometry->dim;
    const double *matrix = km_covariance_of(one, 0), *factors = km_regressions_of(one, 0);
    double distance = 0;
    for (size_t j = 0; j < dim; j++) {
        double precision = one->parameters[j]; /* becomes that of the matrix's inverse */
        for (size_t i = j + 1; matrix && i < dim; i++)
            precision +=
                one->parameters[i] * factors[km_pair_count(i) + j] * factors[km_pair_count(i) + j];
        double added =
            (matrix ? matrix[j * dim + j] : one->variances[j]) - one->geometry->table.variances[j];
        if (fabs(added) <= 1e-5 * one->geometry->table.variances[j])
            distance += !km_is_collinear(one, j);
        else
            distance += 1 - added * precision;
    }
    return distance;
}

/* The one Gaussian of that kind that has the mean and covariance of the whole mixture. */
static km_clusters merge_all(const km_model *model, const km_clusters *clusters,
                             const km_method *method)
{
    const km_moments *table = &model->geometry.table;
    size_t dim = model->geometry.dim;
    km_clusters one = {method, .geometry = &model->geometry};
    km_clusters_set(&one, table->means, 1);
    *one.weights = table->weight;
    *one.priors = 1;
    *one.sizes = model->counts.rows;
    memcpy(one.variances, table->variances, dim * sizeof(double));
    method->reshape(&one);
    if (method->matrices && clusters->method->matrices) {
        double *matrix = memset(km_covariance_of(&one, 0), 0, dim * dim * sizeof(double));
        double *offsets = km_alloc(dim, sizeof *offsets);
        memset(one.variances, 0, dim * sizeof(double));
        for (size_t c = 0; c < clusters->count; c++) {
            km_subtract_multiple(matrix, -clusters->priors[c], km_covariance_of(clusters, c),
                                 dim * dim);
            for (size_t i = 0; i < dim; i++) {
                offsets[i] = km_moments_vary(table, i)
                                 ? clusters->centers[c * dim + i] - table->means[i]
                                 : 0;
                km_subtract_multiple(matrix + i * dim, -clusters->priors[c] * offsets[i], offsets,
                                     i);
                one.variances[i] += clusters->priors[c] *
                                    (clusters->variances[c * dim + i] + offsets[i] * offsets[i]);
            }
        }
        free(offsets);
        /* Floors and rounding may blur what the components found to be collinear. */
        for (size_t j = 0; j < dim; j++)
            if (km_is_collinear(clusters, j))
                one.parameters[j] = clusters->parameters[j];
        method->reshape(&one);
    }
    one.objective = -table->weight * (method->penalty(&one, 0) + mean_distance(&one) / 2);
    return one;
}

static double single_gaussian_bic(const scale *self, const km_clusters *clusters)
{
    km_clusters one = merge_all(self->model, clusters, clusters->method);
    double bic = adjusted_bic(self, &one);
    km_clusters_release(&one);
    return bic;
}

static void find_collinear(scale *self)
{
    const km_model *model = self->model;
    const km_fit *fit = model->fits, *end = fit + model->fit_count;
    while (fit < end && !fit->clusters.method->matrices)
        fit++;
    if (fit == end)
        return;
    km_clusters one = merge_all(model, &fit->clusters, fit->clusters.method);
    for (size_t j = 0; j < model->geometry.dim; j++) {
        self->collinear[j] = km_is_collinear(&one, j);
        self->rank -= self->collinear[j];
    }
    km_clusters_release(&one);
}

/* The adjusted BIC that EM reaches on the validation sample, from these clusters. */
static double trial(const scale *self, const km_clusters *start, const km_method *method)
{
    const km_points *points = &self->model->validation;
    size_t count = start->count, dim = start->geometry->dim;
    km_block block = {
        .rows = {points->values, KM_F64, points->count, dim, .weights = points->weights}};
    km_clusters clusters = {method, .geometry = start->geometry};
    km_clusters_set(&clusters, start->centers, count);
    memcpy(clusters.priors, start->priors, count * sizeof(double));
    for (size_t i = 0; i < count * dim; i++)
        clusters.variances[i] = start->variances[i] + self->rounding[i % dim];
    for (size_t round = 0, last = count > 1 ? TRIAL_ITERATIONS : 1; round <= last; round++) {
        method->reshape(&clusters);
        km_assigner assigner = km_assigner_make(&clusters, NULL);
        km_statistics sums = km_statistics_make(count, dim, km_own_sums(&clusters));
        km_totals totals = km_totals_make(sums, 1);
        assigner.step->accumulate(assigner.state, 0, &block, NULL, &totals);
        km_totals_release(&totals);
        km_assigner_release(&assigner);
        double before = clusters.objective;
        clusters.objective = method->objective(&clusters, &sums);
        if (round > 1 && method->converged(&clusters, 0, before, 1e-4))
            last = round;
        if (round < last)
            method->update(&clusters, &sums, NULL);
        free(sums.sums);
    }
    /* Each parameter fits the sample's own noise, and the weights magnify that. */
    double magnified = (double)self->model->counts.rows / (double)points->count - 1;
    double bic = adjusted_bic(self, &clusters) + magnified * method->count_parameters(count, dim);
    km_clusters_release(&clusters);
    return bic;
}

/*
 * How far the best fit's BIC lies below that of fewer components with covariances of a richer
 * kind. It may use that kind too. Infinite where the sample cannot tell.
 */
static double lead_over(const scale *self, const km_fit *best, const km_method *richer)
{
    const km_model *model = self->model;
    const km_method *method = best->clusters.method;
    size_t dim = model->geometry.dim, count = best->clusters.count;
    size_t affordable = model->validation.count / (2 * dim); /* matrices */
    if (model->settings.method->variants || richer->matrices <= method->matrices || dim < 2 ||
        dim > KM_WIDEST_MATRIX || affordable < (richer->matrices == KM_MATRIX_EACH ? count : 1))
        return INFINITY;
    km_clusters one = merge_all(model, &best->clusters, method);
    double fewer = trial(self, &one, richer);
    km_clusters_release(&one);
    for (const km_fit *fit = best - KM_MIN(best - model->fits, TRIAL_FITS); fit < best; fit++)
        if (fit->clusters.count > 1 && fit->clusters.count < count)
            fewer = fmin(fewer, trial(self, &fit->clusters, richer));
    return fewer - fmin(trial(self, &best->clusters, method), trial(self, &best->clusters, richer));
}

/* Components that only trace the outline of one cloud gain less and less; real ones stop short. */
static bool stops_short(const scale *self, const km_fit *best, double single, double lead)
{
    const km_model *model = self->model;
    const km_method *method = best->clusters.method;
    const km_fit *previous = best > model->fits ? best - 1 : NULL;
    double gain = fmin(single - best->adjusted_bic, lead);
    for (const km_fit *fit = model->fits; fit < best; fit++)
        gain = fmin(gain, fit->adjusted_bic - best->adjusted_bic);
    double penalty = bic_of(self, method, best->clusters.count, 0) -
                     bic_of(self, method, previous ? previous->clusters.count : 1, 0);
    return best + 1 < model->fits + model->fit_count && gain + penalty >= CLEAR_COMPONENT * penalty;
}

static bool is_better(const km_model *model, const km_fit *fit, const km_fit *rival)
{
    if (km_has_lone_row(model, fit) != km_has_lone_row(model, rival))
        return km_has_lone_row(model, rival);
    return fit->adjusted_bic < rival->adjusted_bic - 1e-10 * fabs(fit->adjusted_bic);
}

/* Components that share a shape may take two to trace what one with its own matrix covers. */
static const km_fit *fewer_with_own_shapes(const km_model *model, const km_fit *best)
{
    for (const km_fit *fit = model->fits; fit < best; fit++)
        if (fit->variant == &km_gmm_full && best->variant != &km_gmm_full &&
            fit->adjusted_bic < best->adjusted_bic + DECISIVE_LEAD &&
            fit->silhouette > best->silhouette && !km_has_lone_row(model, fit))
            return fit;
    return best;
}

static const char *choose_k(km_model *model, const scale *self, double single, km_pool *pool)
{
    const km_fit *best = model->fits;
    for (const km_fit *fit = best; fit < model->fits + model->fit_count; fit++)
        best = is_better(model, fit, best) ? fit : best;
    const km_fit *lowest = best;
    best = fewer_with_own_shapes(model, best);
    if (best->clusters.count > 1) {
        if (single <= best->adjusted_bic)
            return "a single Gaussian has a lower BIC";
        double lead =
            fmin(lead_over(self, best, &km_gmm_tied), lead_over(self, best, &km_gmm_full));
        if (lead < 0)
            return best->clusters.method != &km_gmm
                       ? "other shapes explain the extra components; try --covariance full or auto"
                       : "correlated columns explain the extra components; try --covariance full "
                         "or auto";
        if (!stops_short(self, best, single, lead) &&
            !km_has_valleys(model, best, self->rounding, pool))
            return "BIC falls only as more components trace the shape of the same groups";
    }
    model->best_k = best->k;
    return best == lowest
               ? "it has the lowest BIC, adjusted for the rounding of values"
               : "its BIC is within 10 of the lowest, and its clusters lie further apart";
}

const char *km_choose_mixture(km_model *model, const double *rounding, double copies, km_pool *pool)
{
    size_t dim = model->geometry.dim, kept = 0;
    scale self = {model, rounding, km_alloc(dim, sizeof(bool)), dim, copies};
    find_collinear(&self);
    double single = INFINITY;
    for (size_t i = 0, least_k = model->fits->k; i < model->fit_count; i++) {
        km_fit fit = model->fits[i], *rival = &model->fits[kept - (kept > 0)];
        /* With so few rows a matrix is singular, and its likelihood comes from the floors. */
        if (fit.variant && fit.variant->matrices &&
            (double)model->counts.rows < copies * (double)(dim + fit.k)) {
            km_fit_release(&fit);
            continue;
        }
        fit.adjusted_bic = adjusted_bic(&self, &fit.clusters);
        if (fit.k == least_k)
            single = fmin(single, single_gaussian_bic(&self, &fit.clusters));
        if (kept == 0 || rival->k != fit.k) {
            model->fits[kept++] = fit;
        } else if (is_better(model, &fit, rival)) {
            km_fit_release(rival);
            *rival = fit;
        } else {
            km_fit_release(&fit);
        }
    }
    model->fit_count = kept;
    model->best_k = kept == 1 ? model->fits->k : 0;
    const char *rule = kept == 1 ? NULL : choose_k(model, &self, single, pool);
    free(self.collinear);
    return rule;
}
