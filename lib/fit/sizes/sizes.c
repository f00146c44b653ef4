#include "fit/sizes/sizes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "fit/seed/kmeanspp.h"
#include "fit/sizes/borders.h"
#include "fit/sizes/transport.h"
#include "method/kmeans.h"

enum {
    NEAR_OPTIONS = 4,       /* a row's cheapest clusters, between which the prices decide */
    MOST_OPTIONS = 1 << 22, /* of all rows, where those few do not suffice */
    MOST_LISTINGS = 24,     /* of options, for one set of centers */
    STEPS = 4,              /* of the centers after one pass; */
    WHOLE_STEPS = 100,      /* or if that gave all rows */
    START_ROWS = 1024,
    START_ROWS_PER_CLUSTER = 16,
    START_STEPS = 12,
    START_WORK = 1 << 29,
    MOST_STARTS = 8,
    MOST_PRICE_PASSES = 30,
    FEWEST_ATTEMPTS = 12, /* to get equal or tied rows off the borders */
    MOST_ATTEMPTS = 400,
    ATTEMPTED_ROWS = 1 << 22,
};

#define START_TOLERANCE 1e-4
#define FAST_SLACK 0.05

/* The share of all weight that may be out of place while the centers still move. */
#define ROUGHLY 2e-4

typedef struct {
    double least, most;
} bounds;

/* No cluster may be empty. Without weights, sizes are whole numbers. */
static bounds bounds_of(const km_model *model, size_t k)
{
    const km_settings *settings = &model->settings;
    bool weighted = model->schema->weight_name != NULL;
    double total = weighted ? model->geometry.table.weight : (double)model->counts.rows;
    bounds sizes = {settings->min_size, settings->max_size ? settings->max_size : INFINITY};
    if (!settings->min_size && !settings->max_size)
        sizes = (bounds){total / (double)k, total / (double)k};
    else if (!weighted)
        sizes = (bounds){ceil(sizes.least), floor(sizes.most)};
    if (!weighted)
        sizes = (bounds){floor(sizes.least), ceil(sizes.most)};
    return (bounds){fmax(sizes.least, total / (double)model->counts.rows), fmin(sizes.most, total)};
}

void km_sizes_require_possible(const km_model *model, size_t k)
{
    if (model->geometry.metric->own_variances)
        km_fail("bounds on sizes do not combine with --metric %s", model->geometry.metric->name);
    if (k > model->counts.rows)
        km_fail("%zu clusters cannot each have one of %zu rows", k, (size_t)model->counts.rows);
    bounds sizes = bounds_of(model, k);
    double total = model->geometry.table.weight, rounding = 1e-13 * total;
    const char *unit = model->schema->weight_name ? "of weight" : "rows";
    if (sizes.least * (double)k > total + rounding)
        km_fail("--min-size %.15g: %zu clusters would need more than the table's %.15g %s",
                model->settings.min_size, k, total, unit);
    if (sizes.most * (double)k < total - rounding)
        km_fail("--max-size %.15g: %zu clusters cannot hold the table's %.15g %s",
                model->settings.max_size, k, total, unit);
}

typedef struct {
    km_clusters *clusters;
    const km_statistics *statistics;
    km_space origin; /* the centers of the pass, about which its sums are */
    km_border_rows border;
    km_transport problem;
    size_t room;    /* for options */
    bounds allowed; /* what counts as meeting the bounds */
    uint64_t seed, draws;
    km_pool *pool;
} update;

static bool are_allowed(const update *job, const double *loads)
{
    for (size_t c = 0; c < job->clusters->count; c++)
        if (!(loads[c] >= job->allowed.least && loads[c] <= job->allowed.most && loads[c] > 0))
            return false;
    return true;
}

static double priced(const km_transport *problem, uint32_t cluster, double distance)
{
    return distance + problem->prices[cluster];
}

static void store_prices(update *job)
{
    for (size_t c = 0; c < job->clusters->count; c++)
        job->clusters->parameters[c] =
            job->problem.prices[c] * job->clusters->geometry->metric->factor;
}

/* Whether no row has a cheaper cluster than the one that it was given. */
static bool is_optimal(const km_transport *problem, km_cheapest cheapest)
{
    for (size_t i = 0, near = problem->depth - 1; i < problem->rows; i++) {
        size_t at = km_transport_choice(problem, i);
        bool listed = false;
        for (size_t option = i * problem->depth; option < (i + 1) * problem->depth; option++)
            listed |= problem->options[option] == cheapest.clusters[i * near] &&
                      problem->costs[option] < INFINITY;
        if (!listed && priced(problem, cheapest.clusters[i * near], cheapest.distances[i * near]) <
                           priced(problem, problem->options[at], problem->costs[at]))
            return false;
    }
    return true;
}

/*
 * Starts each row at its cheapest cluster. Its last option is none at first. `Again`, it is where
 * the row last went, so that no solution is lost; or if there was none, a random cluster, which
 * links groups of clusters that lie far apart.
 */
static void list_options(update *job, km_cheapest cheapest, bool again, bool solved)
{
    km_transport *problem = &job->problem;
    const km_rows *rows = &job->border.rows;
    size_t depth = problem->depth, near = depth - 1;
    uint32_t *extras = km_alloc(rows->count, sizeof *extras);
    double *distances = km_alloc(rows->count, sizeof *distances);
    for (size_t i = 0; again && i < rows->count; i++)
        extras[i] = solved ? problem->options[km_transport_choice(problem, i)]
                           : (uint32_t)(km_salt(job->seed, job->draws++) % problem->clusters);
    km_space space = km_clusters_space(job->clusters);
    if (again)
        km_distances_own(&space, rows, extras, distances);
    for (size_t c = 0; c < problem->clusters; c++)
        problem->loads[c] = km_statistics_of(job->statistics, c).weight;
    memset(problem->flows, 0, rows->count * depth * sizeof(double));
    for (size_t i = 0; i < rows->count; i++) {
        uint32_t *options = memcpy(problem->options + i * depth, cheapest.clusters + i * near,
                                   near * sizeof *options);
        memcpy(problem->costs + i * depth, cheapest.distances + i * near, near * sizeof(double));
        bool useful = again;
        for (size_t place = 0; place < near; place++)
            useful &= options[place] != extras[i];
        options[near] = extras[i];
        problem->costs[i * depth + near] = useful ? distances[i] : INFINITY;
        problem->flows[i * depth] = rows->weights[i];
        if (options[0] != job->border.labels[i]) {
            problem->loads[job->border.labels[i]] -= rows->weights[i];
            problem->loads[options[0]] += rows->weights[i];
        }
    }
    free(extras);
    free(distances);
}

/* Sets the prices for the present centers. If `thorough`, they hold for options not listed too. */
static void set_prices(update *job, bool thorough, double tolerance)
{
    km_transport *problem = &job->problem;
    bool solved = false, done = false;
    problem->depth = KM_MIN(NEAR_OPTIONS, problem->clusters) + 1;
    for (size_t listing = 0; !done && listing < MOST_LISTINGS; listing++) {
        if (listing > 0 && !solved)
            problem->depth = KM_MIN(4 * problem->depth,
                                    KM_MIN(problem->clusters + 1, job->room / problem->rows));
        km_cheapest cheapest =
            km_cheapest_clusters(job->clusters, &job->border.rows, problem->depth - 1, job->pool);
        done = solved && is_optimal(problem, cheapest);
        if (!done) {
            list_options(job, cheapest, listing > 0, solved);
            solved = km_transport_solve(problem, tolerance);
            store_prices(job);
            done = problem->depth > problem->clusters || (solved && !thorough && listing == 0);
        }
        free(cheapest.clusters);
        free(cheapest.distances);
    }
}

/* To the means that the pass would have found with the flows. Returns the gain in the objective. */
static double move_centers(update *job)
{
    const km_transport *problem = &job->problem;
    km_clusters *clusters = job->clusters;
    km_statistics moved = km_statistics_make(clusters->count, job->origin.dim, 0);
    memcpy(moved.sums, job->statistics->sums, km_statistics_length(&moved) * sizeof(double));
    for (size_t at = 0; at < problem->rows * problem->depth; at++) {
        const uint32_t *from = job->border.labels + at / problem->depth,
                       *to = problem->options + at;
        if (problem->flows[at] == 0 || *from == *to)
            continue;
        km_rows row = km_rows_slice(&job->border.rows, at / problem->depth, 1);
        row.weights = problem->flows + at;
        km_sums_add_rows(&job->origin, &row, to, NULL, 1, moved.sums);
        row.weights = &(double){-problem->flows[at]};
        km_sums_add_rows(&job->origin, &row, from, NULL, 1, moved.sums);
    }
    km_space before = km_clusters_space(clusters);
    clusters->centers = km_copy(job->origin.centers, before.count * before.dim, sizeof(double));
    km_clusters_move(clusters, &moved, job->pool);
    double gain = 0;
    for (size_t c = 0; c < before.count; c++)
        gain += clusters->weights[c] * km_distance(&before, c, clusters->centers + c * before.dim);
    free((void *)before.centers);
    free(moved.sums);
    return gain * clusters->geometry->metric->factor;
}

/* Moves a center from `base` in a random direction, by that share of its cluster's deviations. */
static void jitter(update *job, const double *base, size_t c, double share)
{
    km_clusters *clusters = job->clusters;
    size_t dim = job->origin.dim;
    double *pooled = km_clusters_pooled_variances(clusters);
    for (size_t j = 0, at = c * dim; j < dim; j++, at++)
        clusters->centers[at] = base[at] + share * sqrt(clusters->variances[at] + pooled[j] / 16) *
                                               (2 * km_draw(job->draws++, job->seed) - 1);
    km_geometry_project(clusters->geometry, clusters->centers + c * dim);
    free(pooled);
}

static bool moves_estimates(const update *job)
{
    const km_transport *problem = &job->problem;
    for (size_t at = 0; at < problem->rows * problem->depth; at++)
        if (problem->flows[at] > 0 && job->border.estimated[at / problem->depth] &&
            problem->options[at] != job->border.labels[at / problem->depth])
            return true;
    return false;
}

/* Far above rounding, in any engine's order of adding; and too small to move another row. */
static bool separate(update *job)
{
    km_transport *problem = &job->problem;
    double weight = 0, scale = 0;
    for (size_t c = 0; c < problem->clusters; c++) {
        weight += problem->loads[c];
        scale = fmax(scale, fabs(problem->prices[c]) * 1e-3);
    }
    scale += job->clusters->objective / weight;
    bool apart = km_transport_separate(problem, 1e-8 * scale) ||
                 km_transport_separate(problem, 1e-11 * scale);
    store_prices(job);
    return apart;
}

/*
 * Looks for prices that meet the bounds with no row on a border. For given centers the optimum
 * decides, and it may need to part rows that tie, or equal rows. Then the centers concerned are
 * moved a little, and bounds that have room are narrowed. Returns false if nothing helped.
 */
static bool set_final_prices(update *job, bool may_move)
{
    km_transport *problem = &job->problem;
    size_t k = problem->clusters,
           attempts =
               KM_MIN(KM_MAX(ATTEMPTED_ROWS / problem->rows, FEWEST_ATTEMPTS), MOST_ATTEMPTS);
    double *base = km_copy(job->clusters->centers, k * job->origin.dim, sizeof *base);
    double *exact = km_alloc(k, sizeof *exact), mean = 0, rows = 0;
    for (size_t c = 0; c < k; c++) {
        mean += km_statistics_of(job->statistics, c).weight / (double)k;
        rows += km_statistics_of(job->statistics, c).rows / (double)k;
    }
    bounds widest = {problem->least, problem->most};
    bool found = false;
    for (size_t attempt = 1; !found && attempt <= attempts; attempt++) {
        set_prices(job, true, 0);
        bool estimated = moves_estimates(job);
        memcpy(exact, problem->loads, k * sizeof *exact);
        km_transport_round(problem);
        bool allowed = are_allowed(job, problem->loads), apart = separate(job);
        found = estimated || (allowed && apart);
        for (size_t c = 0; !found && may_move && c < k; c++)
            if (!apart || problem->loads[c] != exact[c])
                jitter(job, base, c,
                       allowed ? 1e-5 * (double)attempt : fmin((double)attempt / rows, 0.25));
        double inward = allowed ? 0
                                : fmin(ceil(job->border.largest * km_draw(job->draws++, job->seed)),
                                       (double)(attempt * attempt) * job->border.heaviest);
        problem->least = fmax(widest.least, fmin(widest.least + inward, floor(mean)));
        problem->most = fmin(widest.most, fmax(widest.most - inward, ceil(mean)));
    }
    free(base);
    free(exact);
    return found;
}

/* A cluster's border takes in the quarter of its weight that is nearest to leaving. */
static void set_border_widths(update *job)
{
    const km_transport *problem = &job->problem;
    km_keyed *gaps = km_alloc(problem->rows, sizeof *gaps);
    double *left = km_alloc(problem->clusters, sizeof *left);
    for (size_t i = 0; i < problem->rows; i++) {
        size_t own = km_transport_choice(problem, i);
        double next = INFINITY;
        for (size_t at = i * problem->depth; at < (i + 1) * problem->depth; at++)
            if (at != own)
                next = fmin(next, priced(problem, problem->options[at], problem->costs[at]));
        gaps[i] =
            (km_keyed){next - priced(problem, problem->options[own], problem->costs[own]), own};
        left[problem->options[own]] += problem->flows[own] / 4;
    }
    km_sort_by_key(gaps, problem->rows);
    for (const km_keyed *gap = gaps; gap < gaps + problem->rows; gap++) {
        uint32_t c = problem->options[gap->index];
        if (left[c] > 0)
            job->clusters->parameters[problem->clusters + c] = fmax(gap->key, 0);
        left[c] -= problem->flows[gap->index];
    }
    free(gaps);
    free(left);
}

static void begin_update(update *job, const km_part *part, bounds sizes)
{
    km_clusters *clusters = job->clusters;
    size_t k = clusters->count, depth = KM_MIN(k, NEAR_OPTIONS) + 1;
    job->origin = km_clusters_space(clusters);
    job->origin.centers = km_copy(clusters->centers, k * job->origin.dim, sizeof(double));
    job->border = km_border_rows_of(clusters, part, job->pool);
    size_t rows = job->border.rows.count;
    job->room = KM_MAX(rows * depth, KM_MIN(rows * (k + 1), MOST_OPTIONS));
    job->problem = (km_transport){rows,
                                  k,
                                  depth,
                                  km_alloc(job->room, sizeof(uint32_t)),
                                  km_alloc(job->room, sizeof(double)),
                                  km_alloc(job->room, sizeof(double)),
                                  km_alloc(k, sizeof(double)),
                                  km_alloc(k, sizeof(double)),
                                  sizes.least,
                                  sizes.most};
    for (size_t c = 0; c < k; c++)
        job->problem.prices[c] = 2 * clusters->method->penalty(clusters, c);
}

static void end_update(update *job)
{
    km_clusters_measure(job->clusters, job->statistics, job->pool);
    km_border_rows_release(&job->border);
    free((void *)job->origin.centers);
    free(job->problem.options);
    free(job->problem.costs);
    free(job->problem.flows);
    free(job->problem.loads);
    free(job->problem.prices);
}

static _Noreturn void give_up(const update *job, size_t k, bounds sizes)
{
    const km_border_rows *border = &job->border;
    km_fail("k %zu: found no way to give clusters sizes from %.10g to %.10g: %s", k, sizes.least,
            sizes.most,
            border->heaviest > sizes.most ? "one row weighs more than that"
            : border->largest > border->heaviest || job->clusters->count < k
                ? "equal rows stay together; widen the bounds with --min-size and --max-size"
                : "rows tie, or some lie too far out for float64 to tell the rest apart; see "
                  "--clip and --log");
}

static bounds allowed_sizes(const km_model *model, bounds sizes, const km_sample *rows)
{
    double slack = 0, share = model->settings.effort == KM_FAST ? FAST_SLACK : 0;
    for (size_t rank = 0; model->schema->weight_name && rank < km_sample_size(rows); rank++)
        slack = fmax(slack, 2 * km_sample_entry_at(rows, rank)->weight);
    return (bounds){sizes.least - fmax(slack, share * (sizes.least - 1)),
                    sizes.most + fmax(slack, share * (sizes.most - 1))};
}

/* Returns whether the centers have converged. */
static bool iterate(update *job, size_t steps, double tolerance)
{
    km_clusters *clusters = job->clusters;
    bool whole = job->border.whole, converged = false;
    for (size_t step = 0; !converged && step < steps; step++) {
        set_prices(job, false, whole ? 0 : ROUGHLY);
        double gain = move_centers(job);
        /* Later steps on a sample settle on its estimates, and say nothing of the table. */
        converged =
            (whole || step == 0) && clusters->method->converged(clusters, gain, 0, tolerance);
    }
    return converged;
}

/* The first `count` rows as a table of their own, with the bounds in proportion. */
static update part_of(const update *job, size_t count, km_statistics *sums)
{
    update part = *job;
    part.border.rows.count = part.problem.rows = count;
    part.border.whole = true;
    part.statistics = sums;
    km_sums_add_rows(&job->origin, &part.border.rows, job->border.labels, NULL, count, sums->sums);
    double own = 0, all = 0;
    for (size_t c = 0; c < sums->count; c++) {
        own += km_statistics_of(sums, c).weight;
        all += km_statistics_of(job->statistics, c).weight;
    }
    part.problem.least *= own / all;
    part.problem.most *= own / all;
    return part;
}

/*
 * The best start for k-means may be a poor one under bounds, and its prices are far off. So the
 * first iterations are on a few rows, and from other starts too where that is cheap. The first
 * pass, which knows no borders yet, leaves the rows in random order.
 */
static void choose_start(update *job)
{
    km_clusters *clusters = job->clusters;
    km_transport *problem = &job->problem;
    size_t k = clusters->count, dim = job->origin.dim, bytes = k * dim * sizeof(double);
    size_t count = KM_MIN(KM_MAX(START_ROWS, START_ROWS_PER_CLUSTER * k), problem->rows);
    size_t starts = KM_MIN(START_WORK / (problem->rows * k * (dim + 256)) + 1, MOST_STARTS);
    km_statistics sums = km_statistics_make(k, dim, 0);
    update few = part_of(job, count, &sums);
    km_seeder seeder = {few.border.rows,
                        {km_kmeans_metrics, dim, .precisions = clusters->geometry->precisions},
                        clusters->geometry->metric->resolution,
                        job->pool,
                        .seed = job->seed};
    km_clusters drawn = km_seeder_clusters(&seeder);
    double *centers = km_alloc(1, bytes), *prices = km_alloc(k, sizeof *prices), least = INFINITY;
    for (size_t start = 0; start < starts; start++) {
        if (start > 0) {
            km_kmeanspp(&seeder, &drawn, k);
            memcpy(clusters->centers, drawn.centers, drawn.count * dim * sizeof(double));
            memset(problem->prices, 0, k * sizeof *prices);
            store_prices(job);
        }
        iterate(&few, START_STEPS, START_TOLERANCE);
        double cost = 0;
        if (starts > 1)
            set_prices(job, true, job->border.whole ? 0 : ROUGHLY);
        for (size_t at = 0; starts > 1 && at < problem->rows * problem->depth; at++)
            cost += problem->flows[at] > 0 ? problem->flows[at] * problem->costs[at] : 0;
        if (cost < least) {
            least = cost;
            memcpy(centers, clusters->centers, bytes);
            memcpy(prices, problem->prices, k * sizeof *prices);
        }
    }
    memcpy(clusters->centers, centers, bytes);
    memcpy(problem->prices, prices, k * sizeof *prices);
    store_prices(job);
    km_clusters_release(&drawn);
    free(centers);
    free(prices);
    free(sums.sums);
}

bool km_sizes_update(const km_model *model, km_fit *fit, const km_part *part, km_pool *pool)
{
    km_clusters *clusters = &fit->clusters;
    const km_settings *settings = &model->settings;
    bounds sizes = bounds_of(model, fit->k);
    update job = {clusters, &part->statistics, .allowed = allowed_sizes(model, sizes, part->far),
                  .seed = km_salt(fit->seed, model->passes), .pool = pool};
    if (clusters->count < fit->k)
        give_up(&job, fit->k, sizes);
    if (!clusters->parameters)
        clusters->parameters = km_alloc(2 * clusters->count, sizeof(double));
    km_clusters_measure(clusters, &part->statistics, pool);
    bool iterating = fit->stage == KM_ITERATING, converged = false;
    if (!iterating && are_allowed(&job, clusters->weights))
        return true;
    if (clusters->count == 1)
        return km_clusters_move(clusters, &part->statistics, pool) >= 0;
    if (km_sample_size(part->far) == 0)
        km_fail("the state has none of the rows near the borders, which sizes need");

    begin_update(&job, part, sizes);
    if (job.border.largest > job.allowed.most || (!iterating && ++fit->round > MOST_PRICE_PASSES))
        give_up(&job, fit->k, sizes);
    if (iterating && fit->iterations == 0 && !settings->given_start)
        choose_start(&job);
    if (iterating)
        converged =
            iterate(&job, job.border.whole ? WHOLE_STEPS : STEPS, fmax(settings->tolerance, 1e-24));
    if (iterating && !converged && fit->iterations + 1 < settings->max_iterations)
        set_prices(&job, true, ROUGHLY);
    else if (!set_final_prices(&job, settings->max_iterations > 0))
        give_up(&job, fit->k, sizes);
    if (!job.border.whole)
        set_border_widths(&job);
    end_update(&job);
    return converged;
}
