#include "fit/sizes/steps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/sizes/newton.h"

enum { SLICE = 2048 };

/* The share of the weight that may be out of place while the centers move, at most and at least. */
#define ROUGHEST 3e-3
#define FINEST 2e-5

/* What that weight may be worth at the present prices, as a share of the objective. */
#define MISPLACED_WORTH 3e-3

/* Steps whose gains grow by this much are chasing the errors of the sample's estimates. */
#define DIVERGING 1.15

typedef struct {
    const km_pricing *job;
    km_space space;
    double *costs;
} costing;

static void cost_slice(void *context, size_t worker, size_t index)
{
    const costing *task = context;
    const km_transport *problem = &task->job->problem;
    size_t first = index * SLICE, count = KM_MIN(SLICE, problem->rows * problem->depth - first);
    uint32_t rows[SLICE];
    (void)worker;
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)(first + i) / (uint32_t)problem->depth;
    km_distances_pairs(&task->space, &task->job->border.rows, rows, problem->options + first, count,
                       task->costs + first);
    for (size_t at = first; at < first + count; at++)
        task->costs[at] = problem->costs[at] < INFINITY ? task->costs[at] : INFINITY;
}

/* Brings costs and prices up to date with the centers. */
static void follow_centers(km_pricing *job)
{
    size_t count = job->problem.rows * job->problem.depth;
    costing task = {job, km_clusters_space(job->clusters), km_alloc_aligned(count, sizeof(double))};
    km_pool_for(job->pool, (count - 1) / SLICE + 1, cost_slice, &task);
    km_newton_follow(&job->problem, task.costs);
    km_pricing_store(job);
    free(job->problem.costs);
    job->problem.costs = task.costs;
}

/* About `origin`: the pass's sums, corrected for the rows that have moved; or the rows' own. */
static km_statistics sums_under_flows(const km_pricing *job, const km_space *origin)
{
    const km_transport *problem = &job->problem;
    km_statistics sums = km_statistics_make(origin->count, origin->dim, 0);
    if (job->statistics)
        memcpy(sums.sums, job->statistics->sums, km_statistics_length(&sums) * sizeof(double));
    for (size_t i = 0; i < problem->rows; i++)
        for (size_t at = i * problem->depth; at < (i + 1) * problem->depth; at++) {
            const uint32_t *from = job->border.labels + i, *to = problem->options + at;
            if (problem->flows[at] == 0 || (job->statistics && *from == *to))
                continue;
            km_rows row = km_rows_slice(&job->border.rows, i, 1);
            double weight = *row.weights * (problem->flows[at] / problem->weights[i]);
            row.weights = &weight;
            km_sums_add_rows(origin, &row, to, NULL, 1, sums.sums);
            weight = -weight;
            if (job->statistics)
                km_sums_add_rows(origin, &row, from, NULL, 1, sums.sums);
        }
    return sums;
}

/*
 * A far outlier drags its cluster's mean away from the other rows, and the price that keeps those
 * would leave float64 no digits for any cluster's border. Such a center goes only part of the way
 * from the most ordinary of its rows.
 */
static void keep_within_reach(km_pricing *job, size_t c)
{
    km_space space = km_clusters_space(job->clusters);
    double reach = job->reach, nearest = INFINITY;
    if (km_clusters_spread(job->clusters, c, space.precisions) < reach)
        return;
    double *row = km_alloc(2 * space.dim, sizeof *row),
           *center = job->clusters->centers + c * space.dim;
    km_space usual = {1, space.dim, row + space.dim, space.precisions, 0};
    km_rows_get(&job->border.rows, job->usual_row, row + space.dim);
    size_t anchor = job->usual_row;
    for (size_t i = 0; i < job->problem.rows; i++) {
        if (job->choices[i] != c)
            continue;
        km_rows_get(&job->border.rows, i, row);
        double distance = km_distance(&usual, 0, row);
        anchor = distance < nearest ? i : anchor;
        nearest = fmin(nearest, distance);
    }
    km_rows_get(&job->border.rows, anchor, row);
    double distance = km_distance(&space, c, row);
    for (size_t j = 0; distance > reach && j < space.dim; j++)
        center[j] = row[j] + (center[j] - row[j]) * sqrt(reach / distance) / 16;
    free(row);
}

/* With what it would cost to put the last weight in place too. */
static double objective_in_place(const km_pricing *job, const km_statistics *sums)
{
    const km_transport *problem = &job->problem;
    double objective = job->clusters->method->objective(job->clusters, sums), cost = 0;
    for (size_t c = 0; c < problem->clusters; c++) {
        double quota = km_transport_quota(problem, problem->prices[c], problem->loads[c]);
        cost += job->clusters->parameters[c] * (problem->loads[c] - quota);
    }
    return fmax(objective + cost, objective / 2);
}

double km_pricing_move(km_pricing *job)
{
    km_clusters *clusters = job->clusters;
    km_space before = km_clusters_space(clusters);
    const km_space *origin = job->statistics ? &job->origin : &before;
    km_statistics sums = sums_under_flows(job, origin);
    clusters->centers = km_copy(origin->centers, before.count * before.dim, sizeof(double));
    km_clusters_move(clusters, &sums, job->pool);
    double gain = 0, longest = 0;
    job->unrest = 0;
    for (size_t c = 0; c < before.count; c++) {
        keep_within_reach(job, c);
        double step = km_distance(&before, c, clusters->centers + c * before.dim);
        gain += clusters->weights[c] * step;
        longest = fmax(longest, step);
        double error = step + km_clusters_spread(clusters, c, before.precisions);
        job->unrest +=
            step > clusters->geometry->metric->resolution ? step / error / (double)before.count : 0;
    }
    clusters->objective = objective_in_place(job, &sums);
    if (longest > job->reach)
        km_pricing_forget(job);
    else
        follow_centers(job);
    free((void *)before.centers);
    free(sums.sums);
    return gain * clusters->geometry->metric->factor;
}

void km_pricing_center_on_choices(km_pricing *job)
{
    km_space space = km_clusters_space(job->clusters);
    const km_rows *rows = &job->border.rows;
    km_statistics sums = km_statistics_make(space.count, space.dim, 0);
    /* Sums about a far center would lose their digits. */
    for (size_t i = 0; i < rows->count; i++)
        km_rows_get(rows, i, job->clusters->centers + job->choices[i] * space.dim);
    km_sums_add_rows(&space, rows, job->choices, NULL, rows->count, sums.sums);
    km_clusters_move(job->clusters, &sums, job->pool);
    for (size_t c = 0; c < space.count; c++)
        keep_within_reach(job, c);
    free(sums.sums);
}

/*
 * The share of the weight that may be out of place while the centers move. Newton's method gets to
 * about half a row for each cluster; that is not enough if a row's place is worth very much.
 */
static double rough_tolerance(const km_pricing *job)
{
    const km_transport *problem = &job->problem;
    double worth = 0, k = (double)problem->clusters;
    for (size_t c = 0; c < problem->clusters; c++)
        worth += fabs(problem->prices[c]) * problem->total / k;
    return fmin(fmin(ROUGHEST, 0.5 * k / (double)problem->rows),
                fmax(MISPLACED_WORTH * job->clusters->objective / worth, FINEST));
}

bool km_pricing_iterate(km_pricing *job, size_t steps, double tolerance)
{
    bool converged = false;
    double least = INFINITY;
    for (size_t step = 0; !converged && step < steps; step++) {
        if (job->exact)
            km_pricing_solve(job, 0);
        else
            km_pricing_estimate(job, rough_tolerance(job), FINEST);
        double gain = km_pricing_move(job);
        if (job->statistics && gain > DIVERGING * least)
            break;
        least = fmin(least, gain);
        /* One outlier can make up the objective, whatever becomes of the other clusters. */
        converged = job->problem.depth > 0 && job->unrest <= 4 * tolerance &&
                    job->clusters->method->converged(job->clusters, gain, 0, tolerance);
    }
    return converged;
}
