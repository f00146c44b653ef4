#include "fit/update.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "fit/check.h"
#include "fit/choose_k.h"
#include "fit/iterate.h"
#include "fit/seed/lone.h"
#include "fit/seed/seeding.h"
#include "fit/sparse.h"
#include "fit/suggest.h"
#include "fit/tree/stages.h"
#include "method/balanced.h"

/* Restarts whose objectives differ by less than this share are tied, and the first wins. */
#define TIED_OBJECTIVES 1e-12

typedef struct {
    double size, first; /* the center's first feature settles most ties */
    const double *center;
    const km_geometry *geometry;
    const km_sparse *sparse;
} ranked;

static double coarse_feature(const ranked *cluster, size_t j)
{
    const km_moments *table = &cluster->geometry->table;
    return km_coarse(cluster->center[j],
                     sqrt(table->variances[j]) + fabs(table->means[j]) * 0x1p-16);
}

/* By the first feature in which they differ. */
static int compare_sparse(const km_sparse *a, const km_sparse *b)
{
    for (size_t i = 0; i < KM_MAX(a->count, b->count); i++) {
        uint32_t ours = i < a->count ? a->indexes[i] : UINT32_MAX;
        uint32_t theirs = i < b->count ? b->indexes[i] : UINT32_MAX;
        double left = ours <= theirs ? km_sparse_value(a, i) : 0;
        double right = theirs <= ours ? km_sparse_value(b, i) : 0;
        if (km_coarse(left, fabs(left)) != km_coarse(right, fabs(right)))
            return left < right ? -1 : 1;
    }
    return 0;
}

static int compare_ranks(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    int order = a->sparse ? compare_sparse(a->sparse, b->sparse) : 0;
    if (order)
        return order;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    for (size_t j = 1; j < a->geometry->dim; j++)
        if (coarse_feature(a, j) != coarse_feature(b, j))
            return coarse_feature(a, j) < coarse_feature(b, j) ? -1 : 1;
    return a->center < b->center ? -1 : 1;
}

/*
 * Weighted clusters rank by weight, as they would if each row were repeated. Weights and centers
 * are compared without their last bits, which depend on the order of the rows.
 */
static void number_largest_first(const km_model *model, km_fit *fit)
{
    size_t dim = model->geometry.dim;
    bool weighted = model->schema->weight_name != NULL;
    ranked *ranks = km_alloc(fit->clusters.count, sizeof *ranks);
    for (uint32_t c = 0; c < fit->clusters.count; c++) {
        double size = weighted ? km_coarse(fit->clusters.weights[c], fit->clusters.weights[c])
                               : (double)fit->clusters.sizes[c];
        ranks[c] = (ranked){size, 0, fit->clusters.centers + c * dim, &model->geometry,
                            fit->clusters.sparse ? &fit->clusters.sparse[c] : NULL};
        ranks[c].first = coarse_feature(&ranks[c], 0);
    }
    qsort(ranks, fit->clusters.count, sizeof *ranks, compare_ranks);
    for (uint32_t rank = 0; rank < fit->clusters.count; rank++)
        fit->numbers[(size_t)(ranks[rank].center - fit->clusters.centers) / dim] = rank;
    free(ranks);
}

static bool is_better(const km_model *model, const km_fit *fit, const km_fit *rival)
{
    if (km_has_lone_row(model, fit) != km_has_lone_row(model, rival))
        return km_has_lone_row(model, rival);
    double sign = km_method_has_likelihood(model->settings.method) ? -1 : 1;
    return sign * (rival->clusters.objective - fit->clusters.objective) >
           TIED_OBJECTIVES * fabs(fit->clusters.objective);
}

static void keep_best_restarts(km_model *model)
{
    size_t kept = 0;
    for (size_t i = 0; i < model->fit_count; i++) {
        km_fit fit = model->fits[i];
        km_fit *kept_fit = kept ? &model->fits[kept - 1] : NULL;
        if (!kept_fit || kept_fit->k != fit.k || kept_fit->variant != fit.variant) {
            model->fits[kept++] = fit;
        } else if (is_better(model, &fit, kept_fit)) {
            km_fit_release(kept_fit);
            *kept_fit = fit;
        } else {
            km_fit_release(&fit);
        }
    }
    model->fit_count = kept;
}

void km_update(km_model *model, const km_state *state, km_pool *pool, km_observer observer)
{
    if (km_model_finished(model))
        return;
    if (km_model_is_centers(model) ||
        (km_model_lacks_moments(model) && model->fits->stage > KM_PROBING)) {
        km_moments_release(&model->geometry.table);
        model->geometry.table = km_pass_moments(model, state);
    }
    if (km_model_is_centers(model)) {
        model->counts = state->counts;
        model->fingerprinted = state->fingerprinted;
    }
    bool sparse = model->schema->sparse, sampled = sparse && km_fit_is_seeding(model->fits);
    if (sampled)
        km_sparse_take_sample(model, state->parts[model->fit_count - 1].rows, pool);
    for (size_t i = 0; i < model->fit_count && !sampled; i++) {
        km_fit *fit = &model->fits[i];
        size_t iterations = fit->iterations;
        if (fit->stage == KM_FINISHED)
            continue;
        if (fit->stage <= KM_PROBING)
            km_tree_advance(model, fit, &state->parts[i], pool, observer.stages);
        else if (km_fit_is_seeding(fit))
            km_seeding_advance(model, fit, &state->parts[i], pool);
        else if (fit->clusters.method == &km_balanced)
            km_fit_iterate_balanced(model, fit, &state->parts[i], pool);
        else
            km_fit_iterate(fit, &model->settings, &state->parts[i], pool);
        if (sparse && i == 0 && fit->stage == KM_FINISHED)
            km_sparse_measure_table(model, &fit->clusters, &state->parts[i]);
        if (fit->stage == KM_FINISHED && !model->settings.given_start)
            number_largest_first(model, fit);
        if (fit->stage == KM_FINISHED || fit->iterations > iterations)
            observer.changed(observer.context, model, fit);
    }
    km_model_cover_centers(model);
    model->passes++;
    if (!km_model_finished(model))
        return;
    keep_best_restarts(model);
    if (model->fit_count == 1) {
        model->best_k = model->fits[0].k;
    } else if (sparse) {
        km_sparse_choose_best(model, pool);
    } else {
        km_measure_silhouettes(model, pool);
        km_choose_best(model, pool);
    }
    km_points_release(&model->validation);
}
