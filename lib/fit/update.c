#include "fit/update.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "fit/check.h"
#include "fit/choose_k.h"
#include "fit/iterate.h"
#include "fit/seed/seeding.h"
#include "method/method.h"

/* Restarts whose objectives differ by less than this share are tied, and the first wins. */
#define TIED_OBJECTIVES 1e-12

typedef struct {
    double size;
    const double *center;
    size_t dim;
    uint32_t index;
} standing;

static int compare_standings(const void *left, const void *right)
{
    const standing *a = left, *b = right;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    for (size_t j = 0; j < a->dim; j++)
        if (a->center[j] != b->center[j])
            return a->center[j] < b->center[j] ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/*
 * Weighted clusters rank by weight, as they would if each row were repeated. Weights and centers
 * are compared without their last bits, which depend on the order of the rows.
 */
static void number_largest_first(const km_model *model, km_fit *fit)
{
    size_t dim = model->schema->dim;
    const km_census *census = &model->census;
    bool weighted = model->schema->weight_name != NULL;
    standing *standings = km_alloc(fit->count, sizeof *standings);
    double *centers = km_alloc(fit->count * dim, sizeof *centers);
    for (uint32_t c = 0; c < fit->count; c++) {
        for (size_t j = 0; j < dim; j++)
            centers[c * dim + j] =
                km_coarse(fit->centers[c * dim + j],
                          sqrt(census->variances[j]) + fabs(census->means[j]) * 0x1p-16);
        double size =
            weighted ? km_coarse(fit->weights[c], fit->weights[c]) : (double)fit->sizes[c];
        standings[c] = (standing){size, centers + c * dim, dim, c};
    }
    qsort(standings, fit->count, sizeof *standings, compare_standings);
    for (uint32_t rank = 0; rank < fit->count; rank++)
        fit->numbers[standings[rank].index] = rank;
    free(standings);
    free(centers);
}

static void keep_best_restarts(km_model *model)
{
    double sign = km_method_of(model)->mixture ? -1 : 1;
    size_t kept = 0;
    for (size_t i = 0; i < model->fit_count; i++) {
        km_fit fit = model->fits[i];
        km_fit *rival = kept && model->fits[kept - 1].k == fit.k ? &model->fits[kept - 1] : NULL;
        if (!rival) {
            model->fits[kept++] = fit;
        } else if (sign * (rival->objective - fit.objective) >
                   TIED_OBJECTIVES * fabs(fit.objective)) {
            km_fit_release(rival);
            *rival = fit;
        } else {
            km_fit_release(&fit);
        }
    }
    model->fit_count = kept;
}

static void finish(km_model *model, km_pool *pool)
{
    keep_best_restarts(model);
    if (model->fit_count > 1)
        km_choose_best(model, pool);
    else
        model->best_k = model->fits[0].k;
    km_points_release(&model->validation);
}

void km_update(km_model *model, const km_state *state, km_pool *pool, km_observer observer)
{
    if (km_model_finished(model))
        return;
    if (km_model_is_centers(model)) {
        km_census_release(&model->census);
        model->census = km_pass_census(model, state);
    }
    for (size_t i = 0; i < model->fit_count; i++) {
        km_fit *fit = &model->fits[i];
        size_t iterations = fit->iterations;
        if (fit->stage == KM_FINISHED)
            continue;
        if (fit->phase == KM_DRAW || fit->phase == KM_WEIGH)
            km_seeding_advance(model, fit, &state->parts[i], pool);
        else
            km_fit_advance(model, fit, &state->parts[i], pool);
        if (fit->stage == KM_FINISHED && !model->given_start)
            number_largest_first(model, fit);
        if (fit->stage == KM_FINISHED || fit->iterations > iterations)
            observer.changed(observer.context, model, fit);
    }
    model->passes++;
    if (km_model_finished(model))
        finish(model, pool);
}
