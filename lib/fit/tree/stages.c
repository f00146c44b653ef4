#include "fit/tree/stages.h"

#include <math.h>
#include <stdlib.h>

#include "fit/iterate.h"
#include "fit/tree/tree.h"
#include "method/kmeans.h"

enum {
    FEWEST_FAST_CLUSTERS = 256,
    FEWEST_CLUSTERS = 1024,
    LEAST_WORK = 1 << 17, /* for an exact label: products, and so much for each center */
    CENTER_WORK = 16,

    FEWEST_ROWS_PER_CENTER = 32,
    WHOLE_ROWS_PER_CENTER = 64, /* a table of no more is taken whole, which spares passes */
    MOST_ROWS_PER_CENTER = 256,
    USUAL_SAMPLE_BYTES = 128 << 20, /* for all fits together */

    MOST_FAST_ROUNDS = 4,
    TOLERATED_EMPTY = 4096, /* one empty cluster in so many is not worth two more passes */
    TOO_MANY_EMPTY = 16,    /* one in so many is a sign of too few distinct rows */
    MOST_ROUNDS = 12,

    LABEL_PROBES = KM_FAST_PROBES + 1, /* new rows stray further than those that made the groups */
};

/* Codes may stand in for the table unless their rounding is above this share of the error. */
#define FAITHFUL_SHARE 0.01

static bool groups_pay(size_t k, size_t dim)
{
    return k >= FEWEST_CLUSTERS && k * (dim + CENTER_WORK) >= LEAST_WORK;
}

bool km_tree_pays(size_t k, size_t dim, bool fast)
{
    return fast ? k >= FEWEST_FAST_CLUSTERS : groups_pay(k, dim);
}

static void plan_sample(const km_model *model, km_fit *fit)
{
    const km_coding *coding = &fit->clusters.groups->coding;
    size_t usual =
        USUAL_SAMPLE_BYTES / model->fit_count / km_coded_row_size(coding->dim, coding->floats);
    size_t capacity =
        KM_MIN(KM_MAX(usual, FEWEST_ROWS_PER_CENTER * fit->k), MOST_ROWS_PER_CENTER * fit->k);
    if (model->counts.rows <= WHOLE_ROWS_PER_CENTER * fit->k)
        capacity = model->counts.rows;
    double rows = (double)model->counts.rows, weight = model->geometry.table.weight / rows;
    /* The threshold keeps a shard's state to its share, and a little below the capacity in all. */
    fit->sampling = (km_sampling){
        .capacity = KM_MIN(capacity, model->counts.rows),
        .threshold = (double)capacity < rows ? 0.98 * (double)capacity / rows : INFINITY,
        .unit = km_coarse(weight, weight),
        .seed = fit->seed};
    km_fit_enter(fit, &model->settings, KM_SAMPLING);
}

void km_tree_begin(const km_model *model, km_fit *fit, const km_rows *rows,
                   const double *precisions)
{
    size_t count = KM_MIN(rows->count, KM_FRAME_ROWS), dim = rows->dim;
    double *values = km_alloc(count * dim, sizeof *values);
    for (size_t i = 0; i < count; i++)
        km_rows_get(rows, i, values + i * dim);
    km_space points = {count, dim, values, precisions, 0};
    fit->clusters.groups = km_ivf_groups_new(km_coding_around(&points, dim <= KM_FLOAT_DIM));
    km_fit_set_centers(fit, values, 1);
    free(values);
    plan_sample(model, fit);
}

static void sample_again_in_floats(const km_model *model, km_fit *fit)
{
    km_ivf_groups *old = fit->clusters.groups;
    const km_coding *coding = &old->coding;
    fit->clusters.groups =
        km_ivf_groups_new(km_coding_make(coding->dim, true, coding->origin, coding->stretch));
    km_ivf_groups_free(old);
    plan_sample(model, fit);
}

/* Exact passes cost little where groups do not pay, and other methods and metrics need them. */
static bool may_skip_exact_passes(const km_model *model, const km_fit *fit)
{
    return model->settings.effort == KM_FAST && model->settings.method == &km_kmeans &&
           !model->geometry.metric->own_variances && groups_pay(fit->k, model->geometry.dim);
}

static void finish(const km_model *model, km_fit *fit)
{
    km_fit_enter(fit, &model->settings, KM_FINISHED);
    fit->approximate = true;
    fit->wants_far = false;
}

static void go_on_exactly(const km_model *model, km_fit *fit)
{
    fit->wants_far = true;
    km_fit_begin(fit, &model->settings);
}

static double objective_at_means(const km_clusters *clusters)
{
    const km_geometry *geometry = clusters->geometry;
    double objective = 0;
    for (size_t c = 0; c < clusters->count; c++) {
        double spread = km_clusters_spread(clusters, c, geometry->precisions);
        /* Unit rows have a mean of length √(1 - spread), and the center lies beyond it. */
        if (geometry->metric->unit_length)
            spread = 2 * spread / (1 + sqrt(fmax(1 - spread, 0)));
        objective += clusters->weights[c] * spread;
    }
    return objective * geometry->metric->factor;
}

/* For a whole sample, whose labels are as good as those of a pass. */
static void measure_on_sample(km_clusters *clusters, km_coded_fit *tree, double unit, bool copies)
{
    free(clusters->variances);
    clusters->variances = tree->variances;
    tree->variances = NULL;
    double weight = 0;
    for (size_t row = 0; row < tree->rows.count; row++) {
        clusters->sizes[tree->labels[row]] += copies ? km_code_copies(tree->rows.codes[row]) : 1;
        clusters->weights[tree->labels[row]] += tree->rows.weights[row];
        weight += tree->rows.weights[row];
    }
    for (size_t c = 0; c < clusters->count; c++) {
        clusters->priors[c] = clusters->weights[c] / weight;
        clusters->weights[c] *= unit;
    }
    clusters->objective = objective_at_means(clusters);
}

static void take_tree(const km_model *model, km_fit *fit, km_coded_fit *tree)
{
    km_rounding rounding = km_tree_rounding(tree);
    bool coarse = !(rounding.shared <= KM_COARSE_SHARE);
    if (coarse && !tree->coding->floats) {
        sample_again_in_floats(model, fit);
        return;
    }
    fit->sampled = tree->rows.count;
    km_fit_take_centers(fit, tree->centers, tree->count);
    tree->centers = NULL;
    bool crowded = tree->emptied > tree->count / TOO_MANY_EMPTY;
    bool may_finish = may_skip_exact_passes(model, fit);
    if (coarse) {
        /* The usual search for missed groups works in float64. */
        km_ivf_groups_free(fit->clusters.groups);
        fit->clusters.groups = NULL;
        fit->wants_far = true;
        km_fit_enter(fit, &model->settings, KM_DRAWING);
    } else if (may_finish && !crowded && tree->rows.whole && rounding.all <= FAITHFUL_SHARE) {
        measure_on_sample(&fit->clusters, tree, fit->sampling.unit,
                          fit->sampled < model->counts.rows);
        finish(model, fit);
    } else if (!crowded &&
               (may_finish || (!tree->rows.whole && groups_pay(fit->k, model->geometry.dim)))) {
        km_fit_enter(fit, &model->settings, KM_PROBING);
    } else {
        go_on_exactly(model, fit);
    }
}

static void after_sampling(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool,
                           km_stages stages)
{
    km_ivf_groups *groups = fit->clusters.groups;
    km_coded_fit tree = {&groups->coding, km_coded_sample_rows(part->codes, pool), &model->geometry,
                         .pool = pool, .stages = stages};
    /* Copies of rows, or uneven weights, leave fewer than the threshold was meant to. */
    if (tree.rows.count < fit->sampling.capacity / 4 && isfinite(fit->sampling.threshold)) {
        fit->sampling.threshold = INFINITY;
    } else if (tree.rows.count == 0) {
        km_fail("the states hold no sample of the rows");
    } else {
        km_tree_effort effort = tree.rows.whole ? KM_TREE_FAST : KM_TREE_START;
        km_tree_fit(&tree, groups, fit->k,
                    model->settings.effort == KM_FAST ? effort : KM_TREE_THOROUGH);
        take_tree(model, fit, &tree);
    }
    km_coded_fit_release(&tree);
}

static void after_probing(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    km_clusters *clusters = &fit->clusters;
    double objective = km_kmeans_objective(clusters, &part->statistics);
    double gain = km_clusters_move(clusters, &part->statistics, pool);
    clusters->objective = objective_at_means(clusters);
    size_t empty = 0;
    for (size_t c = 0; c < clusters->count; c++)
        empty += clusters->weights[c] == 0;
    fit->round++;
    fit->wants_far = empty > 0;
    if (may_skip_exact_passes(model, fit) &&
        (empty <= clusters->count / TOLERATED_EMPTY || fit->round == MOST_FAST_ROUNDS)) {
        finish(model, fit);
        return;
    }
    km_fit_restart_empty(fit, part);
    if (!may_skip_exact_passes(model, fit) &&
        (gain <= model->settings.tolerance * objective || fit->round == MOST_ROUNDS))
        go_on_exactly(model, fit);
}

void km_tree_advance(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool,
                     km_stages stages)
{
    if (fit->stage == KM_SAMPLING)
        after_sampling(model, fit, part, pool, stages);
    else
        after_probing(model, fit, part, pool);
}

void km_tree_label_quickly(km_clusters *clusters, km_pool *pool)
{
    km_space space = km_clusters_space(clusters);
    if (clusters->method != &km_kmeans || space.precision_stride ||
        !groups_pay(space.count, space.dim))
        return;
    if (!clusters->groups)
        clusters->groups = km_tree_groups_of(&space, pool);
    clusters->probes = clusters->groups ? LABEL_PROBES : 0;
}
