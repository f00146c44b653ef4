#include "fit/sizes/finish.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/sizes/newton.h"
#include "fit/sizes/steps.h"

enum {
    FEWEST_ATTEMPTS = 12, /* to get equal or tied rows off the borders */
    MOST_ATTEMPTS = 400,
    ATTEMPTED_ROWS = 1 << 22,
};

bool km_sizes_met(km_size_bounds allowed, const double *loads, size_t k)
{
    for (size_t c = 0; c < k; c++)
        if (!(loads[c] >= allowed.least && loads[c] <= allowed.most && loads[c] > 0))
            return false;
    return true;
}

/* Moves a center from `base` in a random direction, by that share of the usual deviations. */
static void jitter(km_pricing *job, const double *base, size_t c, double share)
{
    km_clusters *clusters = job->clusters;
    size_t dim = job->origin.dim;
    for (size_t j = 0, at = c * dim; j < dim; j++, at++) {
        double precision = km_space_precision(&job->origin, c, j);
        double typical = precision > 0 ? job->typical / precision : 0;
        double variance = fmin(clusters->variances[at], typical) + typical / (double)(32 * dim);
        clusters->centers[at] =
            base[at] + share * sqrt(variance) * (2 * km_draw(job->draws++, job->seed) - 1);
    }
    km_geometry_project(clusters->geometry, clusters->centers + c * dim);
}

/* Marks the clusters between which weight flows. Returns whether any of that is estimated. */
static bool mark_changes(const km_pricing *job, bool *changed)
{
    const km_transport *problem = &job->problem;
    bool estimated = false;
    for (size_t i = 0; i < problem->rows; i++)
        for (size_t at = i * problem->depth; at < (i + 1) * problem->depth; at++)
            if (problem->flows[at] > 0 && problem->options[at] != job->border.labels[i]) {
                changed[problem->options[at]] = changed[job->border.labels[i]] = true;
                estimated |= job->border.estimated[i];
            }
    return estimated;
}

/* From the pass's, so that whole numbers stay whole, and with all that heavy rows weigh. */
static void count_loads(const km_pricing *job, double *loads)
{
    const km_transport *problem = &job->problem;
    for (size_t c = 0; c < problem->clusters; c++)
        loads[c] = km_statistics_of(job->statistics, c).weight;
    for (size_t i = 0; i < problem->rows; i++) {
        uint32_t from = job->border.labels[i],
                 to = problem->options[km_transport_choice(problem, i)];
        loads[from] -= from != to ? job->border.rows.weights[i] : 0;
        loads[to] += from != to ? job->border.rows.weights[i] : 0;
    }
}

static double highest_price(const km_transport *problem)
{
    double price = 0;
    for (size_t c = 0; c < problem->clusters; c++)
        price = fmax(price, fabs(problem->prices[c]));
    return price;
}

/* If it can, by far more than any engine's rounding; and by too little to move another row. */
static bool separate(km_pricing *job)
{
    km_transport *problem = &job->problem;
    double price = highest_price(problem);
    static const double shares[] = {1e-8, 1e-11, 1e-13};
    bool apart = false;
    for (const double *share = shares; !apart && share < shares + KM_LENGTH(shares); share++)
        apart = km_transport_separate(problem, *share, *share * (job->typical + price) / 100);
    return apart;
}

/*
 * The solution moves borders as far as the rows in the sample allow, and so past some that are not
 * in it. This moves them no more than it must.
 */
static void spare_unseen_rows(km_pricing *job, const double *before)
{
    km_transport *problem = &job->problem;
    double *solved = km_copy(problem->prices, problem->clusters, sizeof *solved);
    km_newton_restore(problem, before, job->border.labels);
    if (!separate(job))
        memcpy(problem->prices, solved, problem->clusters * sizeof *solved);
    free(solved);
}

/*
 * For given centers the optimum decides, and it may need to part rows that tie, or equal rows. Then
 * the centers concerned are moved a little, and bounds that have room are narrowed.
 */
bool km_sizes_finish(km_pricing *job, km_size_bounds allowed, bool may_move, bool *changed)
{
    km_transport *problem = &job->problem;
    size_t k = problem->clusters;
    size_t attempts =
        KM_MIN(KM_MAX(ATTEMPTED_ROWS / problem->rows, FEWEST_ATTEMPTS), MOST_ATTEMPTS);
    double *base = km_copy(job->clusters->centers, k * job->origin.dim, sizeof *base);
    double *before = km_copy(problem->prices, k, sizeof *before);
    double *exact = km_alloc(2 * k, sizeof *exact), *loads = exact + k,
           mean = problem->total / (double)k, rows = 0;
    for (size_t c = 0; c < k; c++)
        rows += km_statistics_of(job->statistics, c).rows / (double)k;
    double least = problem->least, most = problem->most;
    bool found = false;
    for (size_t attempt = 1; !found && attempt <= attempts; attempt++) {
        /* A solution that fails has taken far longer than one that does not. */
        if (!km_pricing_solve(job, 0))
            attempts = attempt + (attempts - attempt) / 2;
        bool estimated = mark_changes(job, changed) || job->blind;
        memcpy(exact, problem->loads, k * sizeof *exact);
        km_transport_round(problem);
        count_loads(job, loads);
        bool met = km_sizes_met(allowed, loads, k), apart = separate(job);
        found = estimated || (met && apart);
        if (found && apart && problem->any_load)
            spare_unseen_rows(job, before);
        km_pricing_store(job);
        if (!found && may_move && highest_price(problem) > job->reach / 16) {
            /* A cluster that was left to an outlier has had to take other rows. */
            km_pricing_move(job);
            memcpy(base, job->clusters->centers, k * job->origin.dim * sizeof *base);
        }
        for (size_t c = 0; !found && may_move && c < k; c++)
            if (!apart || problem->loads[c] != exact[c])
                jitter(job, base, c,
                       fmin(met ? ldexp(1e-5, (int)attempt) : (double)attempt / rows, 0.25));
        problem->depth = found || !may_move ? problem->depth : 0;
        double inward = met ? 0
                            : fmin(ceil(job->border.largest * km_draw(job->draws++, job->seed)),
                                   (double)(attempt * attempt) * job->border.heaviest);
        problem->least = fmax(least, fmin(least + inward, floor(mean)));
        problem->most = fmin(most, fmax(most - inward, ceil(mean)));
    }
    free(base);
    free(before);
    free(exact);
    return found;
}
