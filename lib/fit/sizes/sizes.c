#include "fit/sizes/sizes.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "fit/sizes/finish.h"
#include "fit/sizes/start.h"
#include "fit/sizes/steps.h"
#include "method/balanced.h"

enum {
    STEPS = 8,          /* of the centers after one pass; */
    FIRST_STEPS = 20,   /* after the first; */
    WHOLE_STEPS = 100,  /* or if that gave all rows */
    OPTIMAL_PASSES = 1, /* that change only prices; those after only repair sizes */
    MOST_PRICE_PASSES = 60,
    ENOUGH_ROWS = 100,    /* of a cluster in the sample, to move its center; */
    ROWS_PER_FEATURE = 4, /* or so many */
    WIDENING = 16,
    FEW_CLUSTERS = 32,
};

#define FAST_SLACK 0.05
#define SAMPLE_NOISE 0.25 /* the share of the objective, times a cluster's rows in the sample */
#define WIDEST 1e30       /* of borders, for rows that lie on their center */

/* The share of all weight that may be out of place when the next pass begins. */
#define CLOSELY 1e-4

/* Steps on all rows, or on exact sums, go on to this share of the tolerance: they cost little. */
#define FURTHER 0.25

/* No cluster may be empty. Without weights, sizes are whole numbers. */
static km_size_bounds bounds_of(const km_model *model, size_t k)
{
    const km_settings *settings = &model->settings;
    bool weighted = model->schema->weight_name != NULL;
    double total = weighted ? model->geometry.table.weight : (double)model->counts.rows;
    double least = settings->min_size, most = settings->max_size ? settings->max_size : total;
    if (!settings->min_size && !settings->max_size) {
        least = weighted ? total / (double)k : floor(total / (double)k);
        most = weighted ? least : ceil(total / (double)k);
    } else if (!weighted) {
        least = fmax(ceil(least), 1);
        most = floor(most);
    }
    return (km_size_bounds){least, fmin(most, total), INFINITY};
}

void km_sizes_require_possible(const km_model *model, size_t k)
{
    if (model->geometry.metric->own_variances)
        km_fail("bounds on sizes do not combine with --metric %s", model->geometry.metric->name);
    if (k > model->counts.rows)
        km_fail("%zu clusters cannot each have one of %zu rows", k, (size_t)model->counts.rows);
    km_size_bounds sizes = bounds_of(model, k);
    double total = model->geometry.table.weight, rounding = 1e-13 * total;
    const char *unit = model->schema->weight_name ? "of weight" : "rows";
    if (sizes.least * (double)k > total + rounding)
        km_fail("--min-size %.15g: %zu clusters would need more than the table's %.15g %s",
                model->settings.min_size, k, total, unit);
    if (sizes.most * (double)k < total - rounding)
        km_fail("--max-size %.15g: %zu clusters cannot hold the table's %.15g %s",
                model->settings.max_size, k, total, unit);
}

/* What counts as meeting the bounds. */
static km_size_bounds allowed_sizes(const km_model *model, km_size_bounds sizes,
                                    const km_sample *rows)
{
    double slack = 0, share = model->settings.effort == KM_FAST ? FAST_SLACK : 0;
    for (size_t rank = 0; model->schema->weight_name && rank < km_sample_size(rows); rank++)
        slack = fmax(slack, 2 * km_sample_entry_at(rows, rank)->weight);
    return (km_size_bounds){sizes.least - fmax(slack, share * (sizes.least - 1)),
                            sizes.most + fmax(slack, share * (sizes.most - 1)), INFINITY};
}

/*
 * What the prices aim at. A heavy row fills one cluster and no more, which may leave the others
 * less to share. No price could part it, so it counts only for what that cluster needs.
 */
static km_size_bounds aimed_sizes(const km_model *model, km_size_bounds sizes,
                                  const km_border_rows *border, size_t k)
{
    const km_rows *rows = &border->rows;
    double total = model->geometry.table.weight;
    bool equal = sizes.least == sizes.most, weighted = model->schema->weight_name != NULL;
    sizes.least = fmax(sizes.least, border->lightest);
    for (size_t before = 0; weighted && border->largest > sizes.least;) {
        size_t heavy = 0;
        double light = 0;
        for (size_t i = 0; i < rows->count; i++) {
            heavy += rows->weights[i] > sizes.least;
            light += rows->weights[i] > sizes.least ? 0 : rows->weights[i];
        }
        if (heavy == before || heavy >= k || light == 0)
            break;
        equal |= light < sizes.least * (double)(k - heavy);
        sizes.least = fmin(sizes.least, light / (double)(k - heavy));
        before = heavy;
    }
    sizes.cap = equal || sizes.most >= total ? sizes.least : sizes.most;
    sizes.most = equal ? sizes.least : sizes.most;
    return sizes;
}

/*
 * A cluster's border takes in the quarter of its weight that is nearest to leaving. The last errors
 * in the sizes will be where the last repairs were, so clusters that have `changed` get wider ones.
 */
static void set_border_widths(km_pricing *job, const bool *changed)
{
    const km_transport *problem = &job->problem;
    km_groups groups = km_group_by_label(job->choices, problem->rows, problem->clusters);
    double widened = 1;
    for (size_t c = 0; c < problem->clusters; c++)
        widened += changed[c];
    /* So that they take no more than half of the sample. */
    double widening = fmin(fmax((double)problem->clusters / widened, 1), WIDENING);
    km_keyed *gaps = km_alloc(problem->rows, sizeof *gaps);
    for (size_t c = 0; c < problem->clusters; c++) {
        size_t count = groups.starts[c + 1] - groups.starts[c];
        double left = 0, spread = km_clusters_spread(job->clusters, c, job->origin.precisions);
        for (size_t rank = 0; rank < count; rank++) {
            size_t i = groups.members[groups.starts[c] + rank],
                   own = km_transport_choice(problem, i);
            double next = INFINITY;
            for (size_t at = i * problem->depth; at < (i + 1) * problem->depth; at++)
                if (at != own)
                    next = KM_MIN(next, problem->costs[at] + problem->prices[problem->options[at]]);
            double gap = next - (problem->costs[own] + problem->prices[problem->options[own]]);
            gaps[rank] = (km_keyed){
                fmin(fmax(gap / km_border_scale(problem->costs[own], spread), 0), WIDEST), i};
            left += problem->weights[i] / 4;
        }
        km_sort_by_key(gaps, count);
        for (size_t rank = 0; rank < count && left > 0; rank++) {
            job->clusters->parameters[problem->clusters + c] =
                gaps[rank].key * (changed[c] ? widening : 1);
            left -= problem->weights[gaps[rank].index];
        }
    }
    km_groups_release(&groups);
    free(gaps);
}

static _Noreturn void give_up(size_t k, km_size_bounds sizes, bool equal_rows)
{
    km_fail("k %zu: found no way to give clusters sizes from %.10g to %.10g: %s", k, sizes.least,
            sizes.most,
            equal_rows ? "equal rows stay together; widen the bounds with --min-size and --max-size"
                       : "rows tie, or groups lie too far apart for float64 to tell their rows "
                         "apart; see --clip and --log");
}

/* On rows that stand for the table. Returns whether the centers have converged. */
static bool iterate_on_rows(km_pricing *job, bool starts, double tolerance)
{
    const km_statistics *statistics = job->statistics;
    double objective = job->clusters->objective;
    job->statistics = NULL;
    if (starts)
        km_sizes_start(job);
    bool whole = job->border.whole;
    /* Smaller gains fit the sample rather than the table. */
    double noise = SAMPLE_NOISE * (double)job->problem.clusters / (double)job->problem.rows;
    bool converged = km_pricing_iterate(job, whole ? WHOLE_STEPS : FIRST_STEPS,
                                        whole ? tolerance : fmax(tolerance, noise));
    job->exact = whole && converged;
    if (job->exact)
        converged = km_pricing_iterate(job, WHOLE_STEPS, FURTHER * tolerance);
    job->statistics = statistics;
    job->clusters->objective = objective;
    return whole && converged;
}

/* Many clusters settle slowly: the more of them and of passes, the more another must gain. */
static bool has_stalled(const km_fit *fit, double gain, double tolerance)
{
    size_t factor = KM_MIN(STEPS, fit->k / FEW_CLUSTERS) * fit->iterations;
    return fit->iterations > 1 && gain <= tolerance * (double)factor * fit->clusters.objective;
}

/*
 * On the pass's sums, corrected by the sample. Steps after the first settle on its estimates, and
 * only the next pass tells what they gained.
 */
static bool iterate_on_sums(km_pricing *job, const km_fit *fit, double tolerance)
{
    bool converged = km_pricing_iterate(job, 1, FURTHER * tolerance);
    double objective = job->clusters->objective;
    converged |=
        has_stalled(fit, fit->history[fit->iterations - 1].objective - objective, tolerance);
    if (!converged)
        km_pricing_iterate(job, STEPS - 1, FURTHER * tolerance);
    job->clusters->objective = objective;
    return converged;
}

/*
 * With few rows for its features, a center would cling to those of the sample that had moved it,
 * and they would misjudge the prices. So it goes to the mean of the pass alone.
 */
static bool step_on_sums(km_pricing *job, const km_fit *fit, double tolerance)
{
    km_pricing_list(job);
    km_transport_place(&job->problem);
    double gain = km_pricing_move(job);
    return has_stalled(fit, gain - tolerance * fit->clusters.objective, tolerance);
}

/* Returns whether the centers have converged. */
static bool move_centers(km_pricing *job, const km_settings *settings, const km_fit *fit)
{
    double tolerance = fmax(settings->tolerance, 1e-24);
    size_t needed = KM_MIN(ENOUGH_ROWS, ROWS_PER_FEATURE * job->origin.dim) * fit->k;
    if (!job->border.whole && job->problem.rows < needed)
        return step_on_sums(job, fit, tolerance);
    /* Where rounding or equal rows keep the steps from settling, more of them would gain nothing.
     */
    if (job->border.whole && fit->iterations > 1 &&
        fit->clusters.objective >= fit->history[fit->iterations - 1].objective * (1 - tolerance))
        return true;
    /* At first the clusters change too much for the pass's sums to be of any help. */
    if (fit->iterations == 0 || job->border.whole)
        return iterate_on_rows(job, fit->iterations == 0 && !settings->given_start, tolerance);
    return iterate_on_sums(job, fit, tolerance);
}

bool km_sizes_update(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    km_clusters *clusters = &fit->clusters;
    const km_settings *settings = &model->settings;
    size_t k = fit->k;
    km_size_bounds sizes = bounds_of(model, k), allowed = allowed_sizes(model, sizes, part->far);
    if (clusters->count < k)
        give_up(k, sizes, true);
    if (!clusters->parameters)
        clusters->parameters = km_alloc(2 * k, sizeof(double));
    km_clusters_count(clusters, &part->statistics, pool);
    bool iterating = fit->stage == KM_ITERATING;
    if (!iterating && km_sizes_met(allowed, clusters->weights, k)) {
        km_clusters_measure(clusters, &part->statistics, pool);
        return true;
    }
    if (k == 1)
        return km_clusters_move(clusters, &part->statistics, pool) >= 0;
    if (km_sample_size(part->far) == 0)
        km_fail("the state has none of the rows near the borders, which sizes need");

    km_border_rows border = km_border_rows_of(clusters, part, pool);
    km_clusters_measure(clusters, &part->statistics, pool);
    bool equal_rows = border.largest > border.heaviest;
    if (border.largest > allowed.most || (!iterating && ++fit->round > MOST_PRICE_PASSES))
        give_up(k, sizes, equal_rows);
    km_pricing job =
        km_pricing_make(clusters, &border, &part->statistics, aimed_sizes(model, sizes, &border, k),
                        km_salt(fit->seed, model->passes), pool);
    job.problem.any_load = !border.whole && fit->round > OPTIMAL_PASSES;
    bool converged = iterating && move_centers(&job, settings, fit);
    double objective = clusters->objective;
    bool *changed = km_alloc(k, sizeof *changed);
    if (iterating && !converged && fit->iterations + 1 < settings->max_iterations)
        km_pricing_solve(&job, CLOSELY);
    else if (!km_sizes_finish(&job, allowed, settings->max_iterations > 0, changed))
        give_up(k, sizes, equal_rows);
    clusters->objective = objective;
    km_clusters_measure(clusters, &part->statistics, pool);
    if (!border.whole)
        set_border_widths(&job, changed);
    free(changed);
    km_pricing_release(&job);
    km_border_rows_release(&border);
    return converged;
}
