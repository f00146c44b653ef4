#include "fit/sizes/pricing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "fit/sizes/newton.h"

enum {
    NEAR_OPTIONS = 3,       /* a row's cheapest clusters, between which the prices decide */
    LINKS = 16,             /* random clusters, of which each row of one cluster has one */
    MOST_OPTIONS = 1 << 22, /* of all rows, where those few do not suffice */
    MOST_LISTINGS = 24,     /* for one set of centers */
    MEASURED_PAIRS = 1024,
};

/* Beside a price of this many times the usual difference between two rows' gaps, that is lost. */
#define PRECISION 1e14

/* So many times the reach, a distance has too few digits left to choose by. */
#define BEYOND_REACH 1e12

#define ADMITTED 0.25 /* of a mean cluster */

static void find_typical(km_pricing *job)
{
    const km_rows *rows = &job->border.rows;
    km_keyed pairs[MEASURED_PAIRS + 1] = {0};
    double *row = km_alloc(2 * rows->dim, sizeof *row);
    km_space other = {1, rows->dim, row + rows->dim, job->origin.precisions, 0};
    size_t count = 0;
    for (size_t i = 1; i < rows->count; i += rows->count / MEASURED_PAIRS + 1) {
        km_rows_get(rows, i, row);
        km_rows_get(rows, i - 1, row + rows->dim);
        if (job->border.labels[i] == job->border.labels[i - 1] ||
            rows->count < 4 * job->origin.count)
            pairs[count++] = (km_keyed){km_distance(&other, 0, row), i};
    }
    free(row);
    km_sort_by_key(pairs, count);
    job->typical = pairs[count / 3].key;
    job->usual_row = pairs[count / 3].index;
}

km_pricing km_pricing_make(km_clusters *clusters, const km_border_rows *border,
                           const km_statistics *statistics, km_size_bounds sizes, uint64_t seed,
                           km_pool *pool)
{
    size_t k = clusters->count, rows = border->rows.count;
    km_pricing job = {clusters,
                      *border,
                      statistics,
                      km_clusters_space(clusters),
                      {rows, k, .weights = km_alloc(rows, sizeof(double)),
                       .fixed = km_alloc(k, sizeof(double)), .loads = km_alloc(k, sizeof(double)),
                       .prices = km_alloc(k, sizeof(double))},
                      km_copy(border->labels, rows, sizeof(uint32_t)),
                      KM_MAX(rows * (NEAR_OPTIONS + 2), MOST_OPTIONS),
                      .seed = seed,
                      .pool = pool};
    job.origin.centers = km_copy(clusters->centers, k * job.origin.dim, sizeof(double));
    find_typical(&job);
    km_transport *problem = &job.problem;
    for (size_t i = 0; i < rows; i++) {
        problem->total += problem->weights[i] = KM_MIN(border->rows.weights[i], sizes.cap);
        problem->loads[border->labels[i]] += border->rows.weights[i];
    }
    for (size_t c = 0; c < k; c++) {
        if (statistics)
            problem->fixed[c] = km_statistics_of(statistics, c).weight - problem->loads[c];
        job.blind |= problem->fixed[c] > sizes.most && !border->whole;
        problem->total += problem->fixed[c] = fmin(problem->fixed[c], sizes.most);
        problem->prices[c] = 2 * clusters->method->penalty(clusters, c);
    }
    double size = fmax(problem->total / border->heaviest, (double)rows) / (double)k;
    job.reach = job.typical > 0 ? PRECISION * job.typical / size : INFINITY;
    problem->least = fmin(sizes.least, problem->total / (double)k);
    problem->most = fmax(sizes.most, problem->total / (double)k);
    return job;
}

void km_pricing_release(km_pricing *job)
{
    free((void *)job->origin.centers);
    free(job->choices);
    free(job->problem.options);
    free(job->problem.costs);
    free(job->problem.flows);
    free(job->problem.weights);
    free(job->problem.fixed);
    free(job->problem.loads);
    free(job->problem.prices);
}

void km_pricing_store(km_pricing *job)
{
    for (size_t c = 0; c < job->clusters->count; c++)
        job->clusters->parameters[c] =
            job->problem.prices[c] * job->clusters->geometry->metric->factor;
}

void km_pricing_forget(km_pricing *job)
{
    memset(job->problem.prices, 0, job->problem.clusters * sizeof(double));
    job->problem.depth = 0;
    km_pricing_store(job);
}

static size_t near_options(const km_pricing *job)
{
    return KM_MIN(NEAR_OPTIONS, job->problem.clusters);
}

/*
 * Prices that were found among a few options may make a cluster cheapest for whole distant groups,
 * which would take long to undo. So each admits only the rows that would gain most by coming, and
 * the others keep the options that they have. Marks those, and returns the weight of all that would
 * gain by a new option.
 */
static double admit(const km_pricing *job, km_cheapest cheapest, bool *refused)
{
    const km_transport *problem = &job->problem;
    km_keyed *comers = km_alloc_aligned(problem->rows, sizeof *comers);
    size_t count = 0, near = near_options(job);
    for (size_t i = 0; problem->depth && i < problem->rows; i++) {
        uint32_t best = cheapest.clusters[i * near];
        if (best == job->choices[i])
            continue;
        double lowest = INFINITY, cost = cheapest.distances[i * near] + problem->prices[best];
        for (size_t at = i * problem->depth; at < (i + 1) * problem->depth; at++)
            lowest = KM_MIN(lowest, problem->costs[at] + problem->prices[problem->options[at]]);
        if (cost < lowest)
            comers[count++] = (km_keyed){cost - lowest, i};
    }
    km_sort_by_key(comers, count);
    double *taken = km_alloc(problem->clusters, sizeof *taken), weight = 0;
    for (const km_keyed *comer = comers; comer < comers + count; comer++) {
        double *own = taken + cheapest.clusters[comer->index * near];
        refused[comer->index] = *own > ADMITTED * problem->total / (double)problem->clusters;
        *own += problem->weights[comer->index];
        weight += problem->weights[comer->index];
    }
    free(comers);
    free(taken);
    return weight;
}

typedef struct {
    uint32_t *options;
    double *costs;
    size_t count, room;
} option_list;

static void offer(option_list *list, uint32_t cluster, double cost)
{
    bool wanted = cost < INFINITY && list->count < list->room;
    for (size_t at = 0; at < list->count; at++)
        wanted &= list->options[at] != cluster;
    if (wanted) {
        list->options[list->count] = cluster;
        list->costs[list->count++] = cost;
    }
}

/*
 * A row has the cluster where it last went, so that no solution is lost; its cheapest; a random
 * dearer one, which links groups that lie far apart; and its earlier options as far as `depth`
 * allows. A row so far out that its distances are all rounding has no choice.
 */
static void list_options(km_pricing *job, km_cheapest cheapest, const bool *refused, size_t depth)
{
    km_transport *problem = &job->problem, old = *problem;
    size_t rows = problem->rows, k = problem->clusters, near = near_options(job);
    depth = problem->depth = KM_MIN(depth, KM_MIN(k, job->room / rows));
    uint32_t *links = km_alloc(rows, sizeof *links);
    double *distances = km_alloc(2 * rows, sizeof *distances), farthest = BEYOND_REACH * job->reach;
    uint64_t salt = km_salt(job->seed, job->draws++);
    for (size_t i = 0; i < rows; i++)
        links[i] = (uint32_t)(km_mix(salt + (uint64_t)job->choices[i] * LINKS + i % LINKS) >> 32) %
                   (uint32_t)k;
    km_space space = km_clusters_space(job->clusters);
    km_distances_own(&space, &job->border.rows, job->choices, distances);
    km_distances_own(&space, &job->border.rows, links, distances + rows);
    problem->options = km_alloc_aligned(rows * depth, sizeof(uint32_t));
    problem->costs = km_alloc_aligned(rows * depth, sizeof(double));
    problem->flows = km_resize(problem->flows, rows * depth, sizeof(double));
    for (size_t i = 0; i < rows; i++) {
        option_list list = {problem->options + i * depth, problem->costs + i * depth,
                            .room = cheapest.distances[i * near] < farthest ? depth : 1};
        for (size_t at = i * near; !refused[i] && at < (i + 1) * near; at++)
            offer(&list, cheapest.clusters[at], cheapest.distances[at]);
        offer(&list, job->choices[i], distances[i]);
        if (!refused[i] && distances[rows + i] + problem->prices[links[i]] >
                               distances[i] + problem->prices[job->choices[i]])
            offer(&list, links[i], distances[rows + i]);
        for (size_t at = i * old.depth; list.count < list.room && at < (i + 1) * old.depth; at++)
            offer(&list, old.options[at], old.costs[at]);
        for (size_t at = list.count; at < depth; at++) {
            list.options[at] = 0;
            list.costs[at] = INFINITY;
        }
    }
    free(old.options);
    free(old.costs);
    free(links);
    free(distances);
}

/* Lists them anew and returns true, unless at most `harmless` weight would gain by that. */
static bool relist(km_pricing *job, size_t depth, double harmless)
{
    km_cheapest cheapest =
        km_cheapest_clusters(job->clusters, &job->border.rows, near_options(job), job->pool);
    bool *refused = km_alloc(job->problem.rows, sizeof *refused);
    bool needed = admit(job, cheapest, refused) > harmless;
    if (needed)
        list_options(job, cheapest, refused, depth);
    km_cheapest_release(&cheapest);
    free(refused);
    return needed;
}

void km_pricing_list(km_pricing *job)
{
    relist(job, near_options(job) + 2, -1);
}

static bool solve_listed(km_pricing *job, double tolerance)
{
    bool solved = km_transport_solve(&job->problem, tolerance);
    km_pricing_store(job);
    for (size_t i = 0; i < job->problem.rows; i++)
        job->choices[i] = job->problem.options[km_transport_choice(&job->problem, i)];
    return solved;
}

bool km_pricing_solve(km_pricing *job, double tolerance)
{
    km_transport *problem = &job->problem;
    km_pricing_list(job);
    for (size_t listing = 1;; listing++) {
        if (!problem->any_load)
            km_newton_prices(problem, tolerance);
        double harmless = solve_listed(job, tolerance) ? tolerance * problem->total : -1;
        if (listing == MOST_LISTINGS)
            return false;
        if (!relist(job, problem->depth + 2, harmless))
            return true;
    }
}

void km_pricing_estimate(km_pricing *job, double tolerance, double finer)
{
    for (size_t listing = 0; listing < MOST_LISTINGS; listing++) {
        relist(job, listing ? job->problem.depth + 2 : near_options(job) + 2, -1);
        bool near = km_newton_prices(&job->problem, tolerance) <= 2 * tolerance;
        if (solve_listed(job, near ? 1 : fmin(tolerance, finer)))
            return;
    }
}
