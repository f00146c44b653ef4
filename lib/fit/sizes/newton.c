#include "fit/sizes/newton.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"

enum { MOST_STEPS = 16, MOST_HALVINGS = 3, MOST_GRADIENTS = 400, PRIOR_ROWS = 2 };

#define LEAST_PROGRESS 0.1
#define STIFFNESS 8 /* of a border that must stay, over all the others of its clusters */

/* Of the first sum of squares, where conjugate gradients stop: for a step, and for a correction. */
#define STEP_RESIDUAL 1e-4
#define CHANGE_RESIDUAL 1e-8

/*
 * A border's density is this times its rows' weight over their gaps' geometric mean: 0.37 if gaps
 * are uniform, and 0.56 if exponential. Each side gives half.
 */
#define DENSITY 0.25

typedef struct {
    uint32_t from, to;
    double density;
} edge;

typedef struct {
    km_transport *problem;
    uint32_t *firsts, *seconds; /* each row's cheapest clusters */
    double *gaps;               /* what the second costs more */
    edge *edges;
    size_t edge_count;
    double *degrees;  /* per cluster: the sum of its densities; 0 if its price is to stay */
    double *excesses; /* per cluster: what it should shed */
    double *changes;  /* NULL, or how each row's gap has changed, which adds to the excesses */
} borders;

/* A float64's bits are a logarithm to within 6%, in units of 2^-52 doublings. */
static double rough_log(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (double)bits * 0x1p-52;
}

static double rough_exp(double logarithm)
{
    double value;
    memcpy(&value, &(int64_t){(int64_t)(logarithm * 0x1p52)}, sizeof value);
    return value;
}

/* Returns the share of the weight that is out of place. */
static double sweep(borders *found)
{
    km_transport *problem = found->problem;
    memcpy(problem->loads, problem->fixed, problem->clusters * sizeof(double));
    for (size_t i = 0, depth = problem->depth; i < problem->rows; i++) {
        const uint32_t *options = problem->options + i * depth;
        const double *costs = problem->costs + i * depth;
        double lowest = INFINITY, next = INFINITY;
        uint32_t first = options[0], second = first;
        for (size_t at = 0; at < depth; at++) {
            double cost = costs[at] + problem->prices[options[at]];
            second = cost < lowest ? first : cost < next ? options[at] : second;
            first = cost < lowest ? options[at] : first;
            next = KM_MIN(next, KM_MAX(cost, lowest));
            lowest = KM_MIN(lowest, cost);
        }
        found->firsts[i] = first;
        found->seconds[i] = second;
        found->gaps[i] = next - lowest + 1e-12 * costs[0] + 1e-200;
        problem->loads[first] += problem->weights[i];
    }
    return km_transport_level(problem);
}

/* A border of few rows leans on its cluster's mean gap, and no tie counts for much. */
static void add_edges(borders *found, uint32_t c, const uint32_t *members, size_t count,
                      double *sums)
{
    const double *weights = found->problem->weights;
    double weight = 0, mean = 0, *logs = sums + found->problem->clusters,
           *changes = logs + found->problem->clusters;
    for (const uint32_t *i = members; i < members + count; i++) {
        weight += found->seconds[*i] != c ? weights[*i] : 0;
        mean += found->seconds[*i] != c ? weights[*i] * rough_log(found->gaps[*i]) : 0;
    }
    if (!(weight > 0))
        return;
    mean /= weight;
    edge *first = found->edges + found->edge_count;
    for (const uint32_t *i = members; i < members + count; i++) {
        uint32_t to = found->seconds[*i];
        if (to == c)
            continue;
        if (sums[to] == 0)
            found->edges[found->edge_count++] = (edge){c, to, 0};
        sums[to] += weights[*i];
        logs[to] += weights[*i] * KM_MAX(rough_log(found->gaps[*i]) - mean, -6);
        changes[to] += found->changes ? weights[*i] * found->changes[*i] : 0;
    }
    for (edge *own = first; own < found->edges + found->edge_count; own++) {
        double gap = mean + logs[own->to] / (sums[own->to] + PRIOR_ROWS * weight / (double)count);
        own->density = DENSITY * sums[own->to] / rough_exp(gap);
        found->degrees[c] += own->density;
        found->degrees[own->to] += own->density;
        found->excesses[c] += own->density * changes[own->to] / sums[own->to];
        found->excesses[own->to] -= own->density * changes[own->to] / sums[own->to];
        sums[own->to] = logs[own->to] = changes[own->to] = 0;
    }
}

static void find_edges(borders *found)
{
    size_t k = found->problem->clusters;
    km_groups groups = km_group_by_label(found->firsts, found->problem->rows, k);
    double *sums = km_alloc(3 * k, sizeof *sums);
    memset(found->degrees, 0, k * sizeof(double));
    memset(found->excesses, 0, k * sizeof(double));
    found->edge_count = 0;
    for (uint32_t c = 0; c < k; c++)
        add_edges(found, c, groups.members + groups.starts[c],
                  groups.starts[c + 1] - groups.starts[c], sums);
    free(sums);
    km_groups_release(&groups);
}

static uint32_t root_of(uint32_t *parents, uint32_t c)
{
    while (parents[c] != c)
        c = parents[c] = parents[parents[c]];
    return c;
}

/*
 * What each cluster should shed. One that is within its bounds at no price keeps that, and takes
 * what comes. A connected group with none such cannot shed its sum, and so shares it.
 */
static void find_excesses(borders *found)
{
    double *excesses = found->excesses;
    const km_transport *problem = found->problem;
    uint32_t k = (uint32_t)problem->clusters, *parents = km_alloc(k, sizeof *parents);
    double *sums = km_alloc(2 * (size_t)k, sizeof *sums), *counts = sums + k;
    for (uint32_t c = 0; c < k; c++)
        parents[c] = c;
    for (const edge *own = found->edges; own < found->edges + found->edge_count; own++) {
        uint32_t root = root_of(parents, own->from);
        parents[root_of(parents, own->to)] = root;
    }
    for (uint32_t c = 0; c < k; c++) {
        double load = problem->loads[c];
        bool stays = !problem->any_load && problem->prices[c] == 0 && load > problem->least &&
                     load < problem->most;
        excesses[c] +=
            found->changes ? 0 : load - km_transport_quota(problem, problem->prices[c], load);
        found->degrees[c] = stays ? 0 : found->degrees[c];
        sums[root_of(parents, c)] += excesses[c];
        counts[root_of(parents, c)] += stays ? INFINITY : 1;
    }
    for (uint32_t c = 0; c < k; c++) {
        double share = sums[root_of(parents, c)] / counts[root_of(parents, c)];
        excesses[c] = found->degrees[c] > 0 ? excesses[c] - share : 0;
    }
    free(parents);
    free(sums);
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The rise of each price that would shed the excesses, by conjugate gradients. */
static void find_rises(borders *found, double *rises)
{
    size_t k = found->problem->clusters;
    double *scaled = km_alloc(3 * k, sizeof *scaled), *way = scaled + k, *shed = way + k;
    double *left = found->excesses;
    find_excesses(found);
    memset(rises, 0, k * sizeof *rises);
    double enough = (found->changes ? CHANGE_RESIDUAL : STEP_RESIDUAL) * dot(left, left, k),
           before = INFINITY;
    for (size_t step = 0; step < MOST_GRADIENTS && dot(left, left, k) > enough; step++) {
        for (size_t c = 0; c < k; c++)
            scaled[c] = found->degrees[c] > 0 ? left[c] / found->degrees[c] : 0;
        double size = dot(left, scaled, k);
        for (size_t c = 0; c < k; c++)
            way[c] = scaled[c] + size / before * way[c];
        memset(shed, 0, k * sizeof *shed);
        for (const edge *own = found->edges; own < found->edges + found->edge_count; own++) {
            double flow = own->density * (way[own->from] - way[own->to]);
            shed[own->from] += flow;
            shed[own->to] -= flow;
        }
        double length = size / dot(way, shed, k);
        if (!(length > 0 && length < INFINITY))
            break;
        for (size_t c = 0; c < k; c++) {
            rises[c] += length * way[c];
            left[c] -= found->degrees[c] > 0 ? length * shed[c] : 0;
        }
        before = size;
    }
    /* Densities may differ by more than float64 can hold. */
    if (!isfinite(dot(rises, rises, k)))
        memset(rises, 0, k * sizeof *rises);
    free(scaled);
}

/* At 0 a price rests while the load goes from one bound to the other. */
static double raised(const borders *found, size_t c, double price, double rise, double load)
{
    const km_transport *problem = found->problem;
    double side = price != 0 ? price : load - problem->least, sum = price + rise;
    if ((sum > 0) == (side > 0) || found->degrees[c] == 0)
        return sum;
    return copysign(fmax(fabs(sum) - (problem->most - problem->least) / found->degrees[c], 0), sum);
}

static borders make_borders(km_transport *problem)
{
    return (borders){problem,
                     km_alloc_aligned(problem->rows, sizeof(uint32_t)),
                     km_alloc_aligned(problem->rows, sizeof(uint32_t)),
                     km_alloc_aligned(problem->rows, sizeof(double)),
                     km_alloc_aligned(2 * problem->rows, sizeof(edge)),
                     .degrees = km_alloc(problem->clusters, sizeof(double)),
                     .excesses = km_alloc(problem->clusters, sizeof(double))};
}

static void release_borders(borders *found)
{
    free(found->firsts);
    free(found->seconds);
    free(found->gaps);
    free(found->edges);
    free(found->degrees);
    free(found->excesses);
    free(found->changes);
}

double km_newton_prices(km_transport *problem, double tolerance)
{
    size_t k = problem->clusters;
    borders found = make_borders(problem);
    double *rises = km_alloc(3 * k, sizeof *rises), *prices = rises + k, *loads = prices + k;
    /* No option is so dear that a greater rise could be needed to reach it. */
    double dearest = 0;
    for (const double *cost = problem->costs;
         cost < problem->costs + problem->rows * problem->depth; cost++)
        dearest = *cost < INFINITY ? KM_MAX(dearest, *cost) : dearest;
    double off = sweep(&found), before = INFINITY;
    for (size_t step = 0;
         step < MOST_STEPS && off > tolerance && off < before * (1 - LEAST_PROGRESS); step++) {
        find_edges(&found);
        find_rises(&found, rises);
        memcpy(prices, problem->prices, k * sizeof *prices);
        memcpy(loads, problem->loads, k * sizeof *loads);
        before = off;
        double scale = 1;
        for (size_t c = 0; c < k; c++)
            scale = fmin(scale, dearest / fabs(rises[c]));
        for (size_t halvings = 0; halvings <= MOST_HALVINGS && !(off < before); halvings++) {
            for (size_t c = 0; c < k; c++)
                problem->prices[c] =
                    raised(&found, c, prices[c], rises[c] * scale / (1 << halvings), loads[c]);
            off = sweep(&found);
        }
        if (!(off < before)) {
            memcpy(problem->prices, prices, k * sizeof *prices);
            off = before;
        }
    }
    release_borders(&found);
    free(rises);
    return off;
}

void km_newton_follow(km_transport *problem, const double *costs)
{
    borders found = make_borders(problem);
    sweep(&found);
    double *rises = km_alloc(problem->clusters, sizeof *rises), *prices = problem->prices;
    found.changes = km_alloc(problem->rows, sizeof(double));
    for (size_t i = 0; i < problem->rows; i++)
        for (size_t at = i * problem->depth; at < (i + 1) * problem->depth; at++) {
            uint32_t c = problem->options[at];
            if (costs[at] < INFINITY)
                found.changes[i] += ((c == found.seconds[i]) - (c == found.firsts[i])) *
                                    (costs[at] - problem->costs[at]);
        }
    find_edges(&found);
    find_rises(&found, rises);
    for (size_t c = 0; c < problem->clusters; c++)
        prices[c] = raised(&found, c, prices[c], rises[c], problem->loads[c]);
    release_borders(&found);
    free(rises);
}

void km_newton_restore(km_transport *problem, const double *before, const uint32_t *labels)
{
    borders found = make_borders(problem);
    sweep(&found);
    size_t k = problem->clusters;
    double *rises = km_alloc(k, sizeof *rises), *prices = problem->prices;
    found.changes = km_alloc(problem->rows, sizeof(double));
    for (size_t i = 0; i < problem->rows; i++)
        found.changes[i] = (prices[found.seconds[i]] - before[found.seconds[i]]) -
                           (prices[found.firsts[i]] - before[found.firsts[i]]);
    find_edges(&found);
    double *degrees = km_copy(found.degrees, k, sizeof *degrees);
    for (size_t i = 0; i < problem->rows; i++) {
        uint32_t from = labels[i], to = found.firsts[i];
        if (from == to)
            continue;
        double density = STIFFNESS * fmax(degrees[from], degrees[to]);
        found.edges[found.edge_count++] = (edge){from, to, density};
        found.degrees[from] += density;
        found.degrees[to] += density;
    }
    find_rises(&found, rises);
    for (size_t c = 0; c < k; c++)
        prices[c] += rises[c];
    release_borders(&found);
    free(degrees);
    free(rises);
}
