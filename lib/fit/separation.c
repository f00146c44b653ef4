#include "fit/separation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "fit/seed/ward.h"
#include "kernel/nearest.h"

/* Rows are counted this far either side of a place, as a share of the way between two centers. */
#define REACH (1.0 / 6)

/* A flat density is no valley, however many rows make its ripples look certain. */
#define LEVEL_MARGIN 0.9

/* Centers this many times their clusters' radii apart have a valley, witnesses or none. */
#define FAR_APART 6

/* The share of its variance along an axis that halving a Gaussian takes off: 2 / pi. */
#define HALVING_GAIN 0.6366

enum { REFINEMENTS = 6, BATCH = 64 };

struct km_separation {
    const km_clusters *clusters;
    const km_points *validation;
    km_pool *pool;
    km_space space;
    double *precisions;
    double *spreads;  /* per cluster: the mean squared distance from its center */
    double smoothing; /* what smoothing the witnesses adds to that */
    double sum_of_squares;
    uint32_t *neighbors; /* per cluster: the nearest other */

    /* Made when first needed. */
    km_finder *finder;
    km_groups groups;

    double *results; /* per cluster, of the task in hand */
};

static const double *center_of(const km_separation *separation, size_t cluster)
{
    return separation->space.centers + cluster * separation->space.dim;
}

static const double *member_at(const km_separation *separation, size_t place)
{
    return separation->validation->values +
           separation->groups.members[place] * separation->space.dim;
}

static double weight_at(const km_separation *separation, size_t place)
{
    return separation->validation->weights[separation->groups.members[place]];
}

/* Clusters with shapes of their own are compared in their pooled shape, which has no units. */
static double *shared_precisions(const km_clusters *clusters)
{
    km_space own = km_clusters_space(clusters), common = km_clusters_common_space(clusters);
    double *precisions = km_alloc(own.dim, sizeof *precisions);
    for (size_t j = 0; j < own.dim; j++) {
        double pooled = 0;
        for (size_t c = 0; own.precision_stride && c < own.count; c++)
            if (km_space_precision(&own, c, j) > 0)
                pooled += clusters->priors[c] / km_space_precision(&own, c, j);
        precisions[j] = pooled > 0 ? 1 / pooled : km_space_precision(&common, 0, j);
    }
    return precisions;
}

static void find_neighbor(void *context, size_t worker, size_t cluster)
{
    (void)worker;
    km_separation *separation = context;
    double nearest = INFINITY;
    for (uint32_t other = 0; other < separation->space.count; other++) {
        if (other == cluster)
            continue;
        double gap = km_distance(&separation->space, other, center_of(separation, cluster));
        if (gap <= nearest) {
            nearest = gap;
            separation->neighbors[cluster] = other;
        }
    }
}

km_separation *km_separation_new(const km_fit *fit, const km_smoothed *smoothed, km_pool *pool)
{
    km_separation *separation = km_alloc(1, sizeof *separation);
    *separation = (km_separation){
        .clusters = &fit->clusters,
        .validation = &smoothed->validation,
        .pool = pool,
        .space = km_clusters_common_space(&fit->clusters),
        .precisions = shared_precisions(&fit->clusters),
        .spreads = km_alloc(fit->clusters.count, sizeof(double)),
        .neighbors = km_alloc(fit->clusters.count, sizeof(uint32_t)),
    };
    if (fit->clusters.parameters)
        separation->space.precisions = separation->precisions;
    size_t dim = separation->space.dim;
    for (size_t j = 0; j < dim; j++)
        separation->smoothing += smoothed->variances[j] * separation->precisions[j];
    for (size_t c = 0; c < fit->clusters.count; c++) {
        separation->spreads[c] = km_clusters_spread(&fit->clusters, c, separation->precisions);
        separation->sum_of_squares += fit->clusters.weights[c] * separation->spreads[c];
    }
    km_pool_for(pool, fit->clusters.count, find_neighbor, separation);
    return separation;
}

void km_separation_free(km_separation *separation)
{
    if (separation->finder)
        km_finder_free(separation->finder);
    free(separation->precisions);
    free(separation->spreads);
    free(separation->neighbors);

    free(separation->groups.starts);
    free(separation->groups.members);
    free(separation);
}

double km_separation_merge_cost(const km_separation *separation)
{
    km_merge *merges =
        km_ward_merges(&separation->space, separation->clusters->weights, separation->pool);
    double cheapest = merges->cost;
    free(merges);
    return separation->sum_of_squares > 0 ? cheapest / separation->sum_of_squares : INFINITY;
}

static void group_witnesses(km_separation *separation)
{
    size_t count = separation->validation->count;
    km_rows rows = {separation->validation->values, KM_F64, count, .dim = separation->space.dim};
    uint32_t *labels = km_alloc(count, sizeof *labels);
    separation->finder = km_finder_new(&separation->space, separation->pool);
    km_finder_label(separation->finder, 0, &rows, 0, labels);

    separation->groups = km_group_by_label(labels, count, separation->space.count);
    free(labels);
}

static double *for_each_cluster(km_separation *separation, km_task *task)
{
    if (!separation->finder)
        group_witnesses(separation);
    separation->results = km_alloc(separation->space.count, sizeof(double));
    km_pool_for(separation->pool, separation->space.count, task, separation);
    return separation->results;
}

/* The inner product of `axis` with the offset of `point` from `origin`. */
static double project(const km_separation *separation, const double *point, const double *origin,
                      const double *axis)
{
    double product = 0;
    for (size_t j = 0; j < separation->space.dim; j++)
        product += (point[j] - origin[j]) * separation->precisions[j] * axis[j];
    return product;
}

static void normalize(const km_separation *separation, double *axis)
{
    double squared = 0;
    for (size_t j = 0; j < separation->space.dim; j++)
        squared += axis[j] * separation->precisions[j] * axis[j];
    for (size_t j = 0; squared > 0 && j < separation->space.dim; j++)
        axis[j] /= sqrt(squared);
}

/* The longest axis of every second member, by power iteration. The caller frees it. */
static double *longest_axis(const km_separation *separation, size_t cluster)
{
    size_t dim = separation->space.dim, first = separation->groups.starts[cluster];
    const double *center = center_of(separation, cluster);
    double *axis = km_alloc(2 * dim, sizeof *axis), *next = axis + dim;
    double unit = sqrt(separation->spreads[cluster]) * separation->clusters->weights[cluster];
    for (size_t j = 0; j < dim; j++)
        axis[j] = member_at(separation, first)[j] - center[j];
    normalize(separation, axis);
    for (int round = 0; round < REFINEMENTS; round++) {
        memset(next, 0, dim * sizeof *next);
        for (size_t i = first; i < separation->groups.starts[cluster + 1]; i += 2) {
            const double *row = member_at(separation, i);
            double pull = weight_at(separation, i) * project(separation, row, center, axis) / unit;
            for (size_t j = 0; j < dim; j++)
                next[j] += pull * (row[j] - center[j]);
        }
        memcpy(axis, next, dim * sizeof *axis);
        normalize(separation, axis);
    }
    return axis;
}

/*
 * The variance that 2-means takes off along the longest axis. It is measured on the members that
 * did not choose the axis, as a few rows in many features always seem to have a long one.
 */
static double halving_gain(const km_separation *separation, size_t cluster)
{
    size_t first = separation->groups.starts[cluster] + 1,
           count = (separation->groups.starts[cluster + 1] + 1 - first) / 2;
    double *axis = longest_axis(separation, cluster), *places = km_alloc(count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = project(separation, member_at(separation, first + 2 * i),
                            center_of(separation, cluster), axis);
    double cut = 0, gain = 0;
    for (int round = 0; round < REFINEMENTS; round++) {
        double weights[2] = {0}, sums[2] = {0};
        for (size_t i = 0; i < count; i++) {
            weights[places[i] > cut] += weight_at(separation, first + 2 * i);
            sums[places[i] > cut] += weight_at(separation, first + 2 * i) * places[i];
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
    km_separation *separation = context;
    size_t dim = separation->space.dim;
    double weight = separation->clusters->weights[cluster], gain = 0;
    for (size_t j = 0; j < dim; j++)
        gain = fmax(gain, HALVING_GAIN * separation->clusters->variances[cluster * dim + j] *
                              separation->precisions[j]);
    if (gain > 0 && weight > 0 &&
        separation->groups.starts[cluster + 1] > separation->groups.starts[cluster])
        gain = fmax(gain, halving_gain(separation, cluster));
    separation->results[cluster] = weight * fmin(gain, separation->spreads[cluster]);
}

double km_separation_split_gain(km_separation *separation)
{
    double *gains = for_each_cluster(separation, measure_split), best = 0;
    for (size_t c = 0; c < separation->space.count; c++)
        best = fmax(best, gains[c]);
    free(gains);
    return best > 0 ? best / separation->sum_of_squares : 0;
}

/* The witnesses around one place between two centers. */
typedef struct {
    double weight, variance;
} stretch;

typedef struct {
    stretch middle, end;
} approach;

/*
 * Counts the members of `own` around its center, and halfway to `other`. Only those in the prism
 * over the face that the two cells share count: a cell narrows towards its faces, which would pass
 * for a valley, while any convex section of a Gaussian or uniform cloud has a single peak.
 */
static approach survey_approach(const km_separation *separation, size_t worker, size_t own,
                                size_t other)
{
    const km_space *space = &separation->space;
    const double *from = center_of(separation, own), *to = center_of(separation, other);
    double gap = km_distance(space, own, to),
           rows = fmax(1, (double)separation->clusters->sizes[own]);
    double *slid = km_alloc(BATCH * space->dim, sizeof *slid);
    approach result = {{0, 0}, {0, 0}};
    for (size_t next = separation->groups.starts[own], end = separation->groups.starts[own + 1];
         next < end;) {
        stretch *stretches[BATCH];
        double weights[BATCH];
        uint32_t labels[BATCH];
        km_rows batch = {slid, KM_F64, 0, .dim = space->dim};
        for (; next < end && batch.count < BATCH; next++) {
            const double *row = member_at(separation, next);
            double near = km_distance(space, own, row);
            double place = 0.5 + (near - km_distance(space, other, row)) / (2 * gap);
            /*
             * A row draws its own center towards it, and draws in rows that do the same. With many
             * features that alone opens a gap, so twice the direct pull is taken back.
             */
            double fair = place + 2 * near / (gap * rows);
            if (fabs(fair) >= REACH && fabs(fair - 0.5) >= REACH)
                continue;
            for (size_t j = 0; j < space->dim; j++)
                slid[batch.count * space->dim + j] = row[j] + (0.5 - place) * (to[j] - from[j]);
            stretches[batch.count] = fair < REACH ? &result.end : &result.middle;
            weights[batch.count++] = weight_at(separation, next);
        }
        km_finder_label(separation->finder, worker, &batch, 0, labels);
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
    km_separation *separation = context;
    size_t other = separation->neighbors[cluster];
    uint64_t fewer =
        KM_MIN(separation->clusters->sizes[cluster], separation->clusters->sizes[other]);
    double gap = sqrt(km_distance(&separation->space, other, center_of(separation, cluster)));
    if (fewer < 2 || gap <= 0)
        return; /* a lone row is no evidence either way */
    if (gap > FAR_APART * (sqrt(separation->spreads[cluster] + separation->smoothing) +
                           sqrt(separation->spreads[other] + separation->smoothing))) {
        separation->results[cluster] = sqrt((double)fewer);
        return;
    }
    approach ours = survey_approach(separation, worker, cluster, other);
    approach theirs = survey_approach(separation, worker, other, cluster);
    stretch level = harmonic_mean(ours.end, theirs.end);
    double dip = LEVEL_MARGIN * level.weight - ours.middle.weight - theirs.middle.weight;
    double variance = level.variance + ours.middle.variance + theirs.middle.variance;
    if (variance > 0)
        separation->results[cluster] = dip / sqrt(variance);
}

double *km_separation_valleys(km_separation *separation)
{
    return for_each_cluster(separation, measure_valley);
}
