#include "cluster/terrain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cluster/method.h"
#include "kernel/nearest.h"

/* Rows are counted this far either side of a place, as a share of the way between two centres. */
#define REACH (1.0 / 6)

/* A flat density is no valley, however many rows make its ripples look certain. */
#define LEVEL_MARGIN 0.9

/* Centres this many times their clusters' radii apart have a valley, witnesses or none. */
#define FAR_APART 6

/* The share of its variance along an axis that halving a Gaussian takes off: 2 / pi. */
#define HALVING_GAIN 0.6366

enum { REFINEMENTS = 6, BATCH = 64 };

struct km_terrain {
    const km_fit *fit;
    const km_points *witnesses;
    km_pool *pool;
    km_space space;
    double *precisions;
    double *spreads;  /* per cluster: the mean squared distance from its centre */
    double smoothing; /* what smoothing the witnesses adds to that */
    double sum_of_squares;
    uint32_t *neighbors; /* per cluster: the nearest other */
    double *merge_costs;

    /* Made when first needed. Cluster c has the witnesses from members[starts[c]] on. */
    km_finder *finder;
    size_t *starts;
    uint32_t *members;

    double *results; /* per cluster, of the task in hand */
};

static const double *center_of(const km_terrain *terrain, size_t cluster)
{
    return terrain->space.centers + cluster * terrain->space.dim;
}

static const double *member_at(const km_terrain *terrain, size_t place)
{
    return terrain->witnesses->values + terrain->members[place] * terrain->space.dim;
}

static double weight_at(const km_terrain *terrain, size_t place)
{
    return terrain->witnesses->weights[terrain->members[place]];
}

/* Clusters with shapes of their own are compared in their pooled shape, which has no units. */
static double *shared_precisions(const km_model *model, const km_fit *fit)
{
    size_t dim = model->schema->dim;
    double *precisions = km_alloc(dim, sizeof *precisions);
    for (size_t j = 0; j < dim; j++) {
        double pooled = 0;
        for (size_t c = 0; fit->precisions && c < fit->count; c++)
            if (fit->precisions[c * dim + j] > 0)
                pooled += fit->priors[c] / fit->precisions[c * dim + j];
        precisions[j] = pooled > 0 ? 1 / pooled : model->precisions ? model->precisions[j] : 1;
    }
    return precisions;
}

static void find_neighbor(void *context, size_t worker, size_t cluster)
{
    (void)worker;
    km_terrain *terrain = context;
    const double *weights = terrain->fit->weights;
    double nearest = INFINITY, cheapest = INFINITY;
    for (uint32_t other = 0; other < terrain->space.count; other++) {
        if (other == cluster)
            continue;
        double gap = km_distance(&terrain->space, other, center_of(terrain, cluster));
        double both = weights[cluster] + weights[other];
        cheapest = fmin(cheapest, both > 0 ? weights[cluster] / both * weights[other] * gap : 0);
        if (gap <= nearest) {
            nearest = gap;
            terrain->neighbors[cluster] = other;
        }
    }
    terrain->merge_costs[cluster] = cheapest;
}

km_terrain *km_terrain_new(const km_model *model, const km_fit *fit, const km_smoothed *smoothed,
                           km_pool *pool)
{
    km_terrain *terrain = km_alloc(1, sizeof *terrain);
    *terrain = (km_terrain){
        .fit = fit,
        .witnesses = &smoothed->witnesses,
        .pool = pool,
        .space = km_fit_common_space(model, fit),
        .precisions = shared_precisions(model, fit),
        .spreads = km_alloc(fit->count, sizeof(double)),
        .neighbors = km_alloc(fit->count, sizeof(uint32_t)),
        .merge_costs = km_alloc(fit->count, sizeof(double)),
    };
    if (fit->precisions)
        terrain->space.precisions = terrain->precisions;
    size_t dim = terrain->space.dim;
    for (size_t j = 0; j < dim; j++)
        terrain->smoothing += smoothed->variances[j] * terrain->precisions[j];
    for (size_t c = 0; c < fit->count; c++) {
        for (size_t j = 0; j < dim; j++)
            terrain->spreads[c] += fit->variances[c * dim + j] * terrain->precisions[j];
        terrain->sum_of_squares += fit->weights[c] * terrain->spreads[c];
    }
    km_pool_for(pool, fit->count, find_neighbor, terrain);
    return terrain;
}

void km_terrain_free(km_terrain *terrain)
{
    if (terrain->finder)
        km_finder_free(terrain->finder);
    free(terrain->precisions);
    free(terrain->spreads);
    free(terrain->neighbors);
    free(terrain->merge_costs);
    free(terrain->starts);
    free(terrain->members);
    free(terrain);
}

double km_terrain_merge_cost(const km_terrain *terrain)
{
    double cheapest = INFINITY;
    for (size_t c = 0; c < terrain->space.count; c++)
        cheapest = fmin(cheapest, terrain->merge_costs[c]);
    return terrain->sum_of_squares > 0 ? cheapest / terrain->sum_of_squares : INFINITY;
}

static void group_witnesses(km_terrain *terrain)
{
    size_t count = terrain->witnesses->count, clusters = terrain->space.count;
    km_rows rows = {terrain->witnesses->values, KM_F64, count, .dim = terrain->space.dim};
    uint32_t *labels = km_alloc(count, sizeof *labels);
    terrain->finder = km_finder_new(&terrain->space, terrain->pool);
    km_finder_label(terrain->finder, 0, &rows, 0, labels);

    terrain->starts = km_alloc(clusters + 2, sizeof *terrain->starts);
    terrain->members = km_alloc(count, sizeof *terrain->members);
    for (size_t i = 0; i < count; i++)
        terrain->starts[labels[i] + 2]++;
    for (size_t c = 0; c < clusters; c++)
        terrain->starts[c + 2] += terrain->starts[c + 1];
    for (uint32_t i = 0; i < count; i++)
        terrain->members[terrain->starts[labels[i] + 1]++] = i;
    free(labels);
}

static double *for_each_cluster(km_terrain *terrain, km_task *task)
{
    if (!terrain->finder)
        group_witnesses(terrain);
    terrain->results = km_alloc(terrain->space.count, sizeof(double));
    km_pool_for(terrain->pool, terrain->space.count, task, terrain);
    return terrain->results;
}

/* The inner product of `axis` with the offset of `point` from `origin`. */
static double project(const km_terrain *terrain, const double *point, const double *origin,
                      const double *axis)
{
    double product = 0;
    for (size_t j = 0; j < terrain->space.dim; j++)
        product += (point[j] - origin[j]) * terrain->precisions[j] * axis[j];
    return product;
}

static void normalize(const km_terrain *terrain, double *axis)
{
    double squared = 0;
    for (size_t j = 0; j < terrain->space.dim; j++)
        squared += axis[j] * terrain->precisions[j] * axis[j];
    for (size_t j = 0; squared > 0 && j < terrain->space.dim; j++)
        axis[j] /= sqrt(squared);
}

/* The longest axis of every second member, by power iteration. The caller frees it. */
static double *longest_axis(const km_terrain *terrain, size_t cluster)
{
    size_t dim = terrain->space.dim, first = terrain->starts[cluster];
    const double *center = center_of(terrain, cluster);
    double *axis = km_alloc(2 * dim, sizeof *axis), *next = axis + dim;
    double unit = sqrt(terrain->spreads[cluster]) * terrain->fit->weights[cluster];
    for (size_t j = 0; j < dim; j++)
        axis[j] = member_at(terrain, first)[j] - center[j];
    normalize(terrain, axis);
    for (int round = 0; round < REFINEMENTS; round++) {
        memset(next, 0, dim * sizeof *next);
        for (size_t i = first; i < terrain->starts[cluster + 1]; i += 2) {
            const double *row = member_at(terrain, i);
            double pull = weight_at(terrain, i) * project(terrain, row, center, axis) / unit;
            for (size_t j = 0; j < dim; j++)
                next[j] += pull * (row[j] - center[j]);
        }
        memcpy(axis, next, dim * sizeof *axis);
        normalize(terrain, axis);
    }
    return axis;
}

/*
 * The variance that 2-means takes off along the longest axis. It is measured on the members that
 * did not choose the axis, as a few rows in many features always seem to have a long one.
 */
static double halving_gain(const km_terrain *terrain, size_t cluster)
{
    size_t first = terrain->starts[cluster] + 1,
           count = (terrain->starts[cluster + 1] + 1 - first) / 2;
    double *axis = longest_axis(terrain, cluster), *places = km_alloc(count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] =
            project(terrain, member_at(terrain, first + 2 * i), center_of(terrain, cluster), axis);
    double cut = 0, gain = 0;
    for (int round = 0; round < REFINEMENTS; round++) {
        double weights[2] = {0}, sums[2] = {0};
        for (size_t i = 0; i < count; i++) {
            weights[places[i] > cut] += weight_at(terrain, first + 2 * i);
            sums[places[i] > cut] += weight_at(terrain, first + 2 * i) * places[i];
        }
        if (weights[0] <= 0 || weights[1] <= 0)
            break;
        double low = sums[0] / weights[0], high = sums[1] / weights[1];
        double share = weights[0] / (weights[0] + weights[1]);
        gain = share * (1 - share) * (high - low) * (high - low);
        cut = (low + high) / 2;
    }
    free(places);
    free(axis);
    return gain;
}

static void measure_split(void *context, size_t worker, size_t cluster)
{
    (void)worker;
    km_terrain *terrain = context;
    size_t dim = terrain->space.dim;
    double weight = terrain->fit->weights[cluster], gain = 0;
    for (size_t j = 0; j < dim; j++)
        gain = fmax(gain, HALVING_GAIN * terrain->fit->variances[cluster * dim + j] *
                              terrain->precisions[j]);
    if (gain > 0 && weight > 0 && terrain->starts[cluster + 1] > terrain->starts[cluster])
        gain = fmax(gain, halving_gain(terrain, cluster));
    terrain->results[cluster] = weight * fmin(gain, terrain->spreads[cluster]);
}

double km_terrain_split_gain(km_terrain *terrain)
{
    double *gains = for_each_cluster(terrain, measure_split), best = 0;
    for (size_t c = 0; c < terrain->space.count; c++)
        best = fmax(best, gains[c]);
    free(gains);
    return best > 0 ? best / terrain->sum_of_squares : 0;
}

/* The witnesses around one place between two centres. */
typedef struct {
    double weight, variance;
} stretch;

typedef struct {
    stretch middle, end;
} approach;

/*
 * Counts the members of `own` around its centre, and halfway to `other`. Only those in the prism
 * over the face that the two cells share count: a cell narrows towards its faces, which would pass
 * for a valley, while any convex section of a Gaussian or uniform cloud has a single peak.
 */
static approach survey_approach(const km_terrain *terrain, size_t worker, size_t own, size_t other)
{
    const km_space *space = &terrain->space;
    const double *from = center_of(terrain, own), *to = center_of(terrain, other);
    double gap = km_distance(space, own, to), rows = fmax(1, (double)terrain->fit->sizes[own]);
    double *slid = km_alloc(BATCH * space->dim, sizeof *slid);
    approach result = {{0, 0}, {0, 0}};
    for (size_t next = terrain->starts[own], end = terrain->starts[own + 1]; next < end;) {
        stretch *stretches[BATCH];
        double weights[BATCH];
        uint32_t labels[BATCH];
        km_rows batch = {slid, KM_F64, 0, .dim = space->dim};
        for (; next < end && batch.count < BATCH; next++) {
            const double *row = member_at(terrain, next);
            double near = km_distance(space, own, row);
            double place = 0.5 + (near - km_distance(space, other, row)) / (2 * gap);
            /*
             * A row draws its own centre towards it, and draws in rows that do the same. With many
             * features that alone opens a gap, so twice the direct pull is taken back.
             */
            double fair = place + 2 * near / (gap * rows);
            if (fabs(fair) >= REACH && fabs(fair - 0.5) >= REACH)
                continue;
            for (size_t j = 0; j < space->dim; j++)
                slid[batch.count * space->dim + j] = row[j] + (0.5 - place) * (to[j] - from[j]);
            stretches[batch.count] = fair < REACH ? &result.end : &result.middle;
            weights[batch.count++] = weight_at(terrain, next);
        }
        km_finder_label(terrain->finder, worker, &batch, 0, labels);
        for (size_t i = 0; i < batch.count; i++) {
            if (labels[i] == own || labels[i] == other) {
                stretches[i]->weight += weights[i];
                stretches[i]->variance += weights[i] * weights[i];
            }
        }
    }
    free(slid);
    return result;
}

/* Within one cloud, even a heavy-tailed one, the density halfway is at least this. */
static stretch harmonic_mean(stretch a, stretch b)
{
    if (a.weight <= 0 || b.weight <= 0)
        return (stretch){0, 0};
    double p = b.weight / (a.weight + b.weight), q = 1 - p;
    return (stretch){2 * p * a.weight,
                     4 * (p * p * p * p * a.variance + q * q * q * q * b.variance)};
}

static void measure_valley(void *context, size_t worker, size_t cluster)
{
    km_terrain *terrain = context;
    size_t other = terrain->neighbors[cluster];
    uint64_t fewer = KM_MIN(terrain->fit->sizes[cluster], terrain->fit->sizes[other]);
    double gap = sqrt(km_distance(&terrain->space, other, center_of(terrain, cluster)));
    if (fewer < 2 || gap <= 0)
        return; /* a lone row is no evidence either way */
    if (gap > FAR_APART * (sqrt(terrain->spreads[cluster] + terrain->smoothing) +
                           sqrt(terrain->spreads[other] + terrain->smoothing))) {
        terrain->results[cluster] = sqrt((double)fewer);
        return;
    }
    approach ours = survey_approach(terrain, worker, cluster, other);
    approach theirs = survey_approach(terrain, worker, other, cluster);
    stretch level = harmonic_mean(ours.end, theirs.end);
    double dip = LEVEL_MARGIN * level.weight - ours.middle.weight - theirs.middle.weight;
    double variance = level.variance + ours.middle.variance + theirs.middle.variance;
    if (variance > 0)
        terrain->results[cluster] = dip / sqrt(variance);
}

double *km_terrain_valleys(km_terrain *terrain)
{
    return for_each_cluster(terrain, measure_valley);
}
