#include "fit/iterate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernel/sums.h"
#include "method/method.h"

#define LEAST_TOLERANCE 1e-24

/* The k-means that starts a mixture is seeding: it has its own, looser, limits. */
#define MIXTURE_START_TOLERANCE 1e-4
enum { MIXTURE_START_MOVES = 100 };

enum { VALUES_PER_TASK = 16384 };

typedef struct {
    const km_method *method;
    km_space space;
    km_fit *fit;
    const km_part *part;
    bool moves;
    size_t clusters_per_task;
    double *gains; /* per task */
} sweep;

static double move_center(const sweep *job, size_t c, km_cluster_sums sums, double *target)
{
    size_t dim = job->space.dim;
    double *center = job->fit->centers + c * dim, gain = 0;
    for (size_t j = 0; j < dim; j++)
        target[j] = center[j] + sums.offsets[j] / sums.weight;
    if (!km_method_project(job->method, target, dim))
        return 0;
    /* From the step really taken, so that a center which rounding holds in place gains nothing. */
    for (size_t j = 0; j < dim; j++) {
        double step = target[j] - center[j];
        gain += step * (2 * sums.offsets[j] - sums.weight * step) *
                km_space_precision(&job->space, c, j);
        center[j] = target[j];
    }
    return gain;
}

static void sweep_clusters(void *context, size_t worker, size_t task)
{
    const sweep *job = context;
    km_fit *fit = job->fit;
    size_t dim = job->space.dim, first = task * job->clusters_per_task;
    double *target = km_alloc(dim, sizeof *target), gain = 0;
    (void)worker;
    for (size_t c = first; c < KM_MIN(first + job->clusters_per_task, fit->count); c++) {
        km_cluster_sums sums = km_sums_of(job->part->sums, dim, c);
        if (!(sums.weight > 0))
            continue;
        for (size_t j = 0; j < dim; j++) {
            double shift = sums.offsets[j] / sums.weight;
            double variance = sums.squares[j] / sums.weight - shift * shift;
            fit->variances[c * dim + j] = KM_MAX(variance, 0);
        }
        if (job->moves)
            gain += move_center(job, c, sums, target);
    }
    job->gains[task] = gain;
    free(target);
}

static void take_sizes(km_fit *fit, const km_part *part, size_t dim)
{
    for (size_t c = 0; c < fit->count; c++) {
        km_cluster_sums sums = km_sums_of(part->sums, dim, c);
        fit->weights[c] = sums.weight;
        fit->sizes[c] = (uint64_t)fmin(fmax(sums.rows, 0), 0x1p63);
    }
}

static double measure(const km_model *model, km_fit *fit, const km_part *part, bool moves,
                      km_pool *pool)
{
    sweep job = {km_method_of(model), km_fit_space(model, fit), fit, part, .moves = moves};
    take_sizes(fit, part, job.space.dim);
    double weight = 0, gain = 0;
    for (size_t c = 0; c < fit->count; c++)
        weight += fit->weights[c];
    for (size_t c = 0; c < fit->count; c++)
        fit->priors[c] = weight > 0 ? fit->weights[c] / weight : 0;

    job.clusters_per_task = VALUES_PER_TASK / job.space.dim + 1;
    size_t tasks = (fit->count - 1) / job.clusters_per_task + 1;
    job.gains = km_alloc(tasks, sizeof *job.gains);
    km_pool_for(pool, tasks, sweep_clusters, &job);
    for (size_t task = 0; task < tasks; task++)
        gain += job.gains[task];
    free(job.gains);
    return gain * job.method->distance_factor;
}

double km_fit_move(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    return measure(model, fit, part, true, pool);
}

static void record(km_fit *fit, size_t dim)
{
    double mean_variance = 0;
    for (size_t c = 0; c < fit->count; c++) {
        double sum = 0;
        for (size_t j = 0; j < dim; j++)
            sum += fit->variances[c * dim + j];
        mean_variance += fit->priors[c] * sum / (double)dim;
    }
    fit->history = km_resize(fit->history, fit->iterations + 1, sizeof *fit->history);
    fit->history[fit->iterations++] = (km_iteration){fit->objective, mean_variance};
}

static void decide_stage(const km_model *model, km_fit *fit, bool converged)
{
    fit->converged = converged;
    bool over = converged || fit->iterations >= model->settings.max_iterations;
    fit->stage = over ? KM_MEASURING : KM_MOVING;
}

void km_fit_begin_moves(const km_model *model, km_fit *fit)
{
    fit->phase = KM_LLOYD;
    fit->round = 0;
    if (!km_method_of(model)->mixture)
        decide_stage(model, fit, false);
}

void km_fit_begin_mixture(const km_model *model, km_fit *fit)
{
    km_method_of(model)->reshape(model, fit);
    fit->phase = KM_EXPECT;
    fit->wants_far = false;
    decide_stage(model, fit, false);
}

static bool is_empty(const km_part *part, size_t dim, size_t c)
{
    return !(km_sums_of(part->sums, dim, c).weight > 0);
}

static bool has_empty_cluster(const km_part *part, size_t dim)
{
    for (size_t c = 0; c < part->count; c++)
        if (is_empty(part, dim, c))
            return true;
    return false;
}

void km_fit_restart_empty(const km_model *model, km_fit *fit, const km_part *part)
{
    size_t dim = model->schema->dim, bytes = dim * sizeof(double), rank = 0;
    km_sample_sort(part->far);
    for (size_t c = 0; c < fit->count && rank < km_sample_size(part->far); c++) {
        if (!is_empty(part, dim, c))
            continue;
        double *center = memcpy(fit->centers + c * dim, km_sample_row_at(part->far, rank), bytes);
        /* The same values may follow under other weights. */
        while (rank < km_sample_size(part->far) &&
               memcmp(center, km_sample_row_at(part->far, rank), bytes) == 0)
            rank++;
        km_method_project(km_method_of(model), center, dim);
    }
}

/* Every row lies on a center, so there are fewer distinct rows than centers. */
static void drop_empty_clusters(const km_model *model, km_fit *fit, const km_part *part)
{
    size_t dim = model->schema->dim, kept = 0;
    for (size_t c = 0; c < fit->count; c++)
        if (!is_empty(part, dim, c))
            memmove(fit->centers + kept++ * dim, fit->centers + c * dim, dim * sizeof(double));
    if (model->keeps_clusters || kept == 0)
        km_fail("the input has only %zu distinct row%s, too few for the model's %zu clusters", kept,
                km_plural(kept), fit->count);
    km_fit_set_centers(fit, dim, fit->centers, kept);
}

static bool has_far_row(const km_model *model, const km_part *part)
{
    km_sample_sort(part->far);
    return km_sample_size(part->far) > 0 &&
           -km_sample_entry_at(part->far, 0)->key > km_method_of(model)->resolution;
}

/* Gives a mixture that may not move the weights and variances of the rows nearest each center. */
static void shape_in_place(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    size_t dim = model->schema->dim;
    measure(model, fit, part, false, pool);
    for (size_t c = 0; c < fit->count; c++) {
        km_cluster_sums sums = km_sums_of(part->sums, dim, c);
        for (size_t j = 0; j < dim; j++)
            fit->variances[c * dim + j] =
                sums.weight > 0 ? sums.squares[j] / sums.weight : model->census.variances[j];
    }
    km_fit_begin_mixture(model, fit);
}

static void advance_lloyd(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    const km_method *method = km_method_of(model);
    size_t dim = model->schema->dim;
    if (method->mixture && model->given_start && model->settings.max_iterations == 0) {
        shape_in_place(model, fit, part, pool);
        return;
    }
    bool empty = has_empty_cluster(part, dim), has_far = fit->wants_far;
    fit->wants_far = empty;
    /* Far rows slow a pass, so only some collect them. If this one did not, it is run again. */
    if (empty && !has_far)
        return;
    if (empty && !has_far_row(model, part)) {
        drop_empty_clusters(model, fit, part);
        return;
    }
    double gain = km_fit_move(model, fit, part, pool);
    if (empty)
        km_fit_restart_empty(model, fit, part);

    if (method->mixture) {
        bool settled = model->given_start || gain <= MIXTURE_START_TOLERANCE * fit->objective;
        if ((settled && !empty) || ++fit->round >= MIXTURE_START_MOVES)
            km_fit_begin_mixture(model, fit);
        return;
    }
    if (method->reshape)
        gain += fabs(method->reshape(model, fit));
    record(fit, dim);
    double negligible = KM_MAX(model->settings.tolerance, LEAST_TOLERANCE) * fit->objective +
                        method->resolution * model->census.weight;
    decide_stage(model, fit, !empty && gain <= negligible);
}

/* A pass measures the likelihood that the move before it reached. */
static bool likelihood_settled(const km_model *model, const km_fit *fit)
{
    double before = fit->iterations ? fit->history[fit->iterations - 1].objective : -INFINITY;
    double negligible = KM_MAX(model->settings.tolerance, LEAST_TOLERANCE) * model->census.weight;
    return fabs(fit->objective - before) <= negligible;
}

static void advance_mixture(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    bool settled = likelihood_settled(model, fit);
    km_fit_move(model, fit, part, pool);
    km_method_of(model)->reshape(model, fit);
    record(fit, model->schema->dim);
    decide_stage(model, fit, settled);
}

void km_fit_advance(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    size_t dim = model->schema->dim;
    bool soft = fit->phase == KM_EXPECT;
    fit->objective = km_fit_objective(model, fit, part);
    /* The last move may have emptied a cluster. That is no place to stop while moves remain. */
    if (fit->stage == KM_MEASURING && !soft && has_empty_cluster(part, dim))
        decide_stage(model, fit, false);

    if (fit->stage == KM_MOVING) {
        (soft ? advance_mixture : advance_lloyd)(model, fit, part, pool);
        return;
    }
    fit->converged |= soft && likelihood_settled(model, fit);
    /* A mixture's variances and priors are its parameters, and stay as they were used. */
    if (soft)
        take_sizes(fit, part, dim);
    else
        measure(model, fit, part, false, pool);
    fit->wants_far = false;
    fit->stage = KM_FINISHED;
}
