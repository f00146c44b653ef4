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

/* Centers this many times their clusters' radii apart have a valley, however few rows show it. */
#define FAR_APART 6

/* The share of its variance along an axis that halving a Gaussian takes off: 2 / pi. */
#define HALVING_GAIN 0.6366

enum { REFINEMENTS = 6, BATCH = 64 };

typedef struct {
    const km_clusters *clusters;
    const km_points *validation;
    km_space space;
    double *precisions;
    double smoothing; /* what smoothing adds to a squared distance */
    km_finder *finder;
    km_groups groups;                  /* of the validation sample */
    double *spreads, *gains, *valleys; /* per cluster; a spread is a mean squared distance */
} job;

static const double *center_of(const job *self, size_t cluster)
{
    return self->space.centers + cluster * self->space.dim;
}

static const double *member_at(const job *self, size_t place)
{
    return self->validation->values + self->groups.members[place] * self->space.dim;
}

static double weight_at(const job *self, size_t place)
{
    return self->validation->weights[self->groups.members[place]];
}

/* Clusters with shapes of their own are compared in their pooled shape, which has no units. */
static double *shared_precisions(const km_clusters *clusters)
{
    const km_geometry *geometry = clusters->geometry;
    km_space own = km_clusters_space(clusters), common = km_clusters_common_space(clusters);
    double *precisions = km_clusters_pooled_variances(clusters);
    for (size_t j = 0; j < own.dim; j++) {
        double pooled =
            clusters->method->matrices && geometry->precisions[j] > 0 ? precisions[j] : 0;
        for (size_t c = 0; own.precision_stride && c < own.count; c++)
            if (km_space_precision(&own, c, j) > 0)
                pooled += clusters->priors[c] / km_space_precision(&own, c, j);
        precisions[j] = pooled > 0 ? 1 / pooled : km_space_precision(&common, 0, j);
    }
    return precisions;
}

/* The inner product of `axis` with the offset of `point` from `origin`. */
static double project(const job *self, const double *point, const double *origin,
                      const double *axis)
{
    double product = 0;
    for (size_t j = 0; j < self->space.dim; j++)
        product += (point[j] - origin[j]) * self->precisions[j] * axis[j];
    return product;
}

static void normalize(const job *self, double *axis)
{
    double squared = 0;
    for (size_t j = 0; j < self->space.dim; j++)
        squared += axis[j] * self->precisions[j] * axis[j];
    for (size_t j = 0; squared > 0 && j < self->space.dim; j++)
        axis[j] /= sqrt(squared);
}

/* The longest axis of every second member, by power iteration. The caller frees it. */
static double *longest_axis(const job *self, size_t cluster)
{
    size_t dim = self->space.dim, first = self->groups.starts[cluster];
    const double *center = center_of(self, cluster);
    double *axis = km_alloc(2 * dim, sizeof *axis), *next = axis + dim;
    double unit = sqrt(self->spreads[cluster]) * self->clusters->weights[cluster];
    for (size_t j = 0; j < dim; j++)
        axis[j] = member_at(self, first)[j] - center[j];
    normalize(self, axis);
    for (int round = 0; round < REFINEMENTS; round++) {
        memset(next, 0, dim * sizeof *next);
        for (size_t i = first; i < self->groups.starts[cluster + 1]; i += 2) {
            const double *row = member_at(self, i);
            double pull = weight_at(self, i) * project(self, row, center, axis) / unit;
            for (size_t j = 0; j < dim; j++)
                next[j] += pull * (row[j] - center[j]);
        }
        memcpy(axis, next, dim * sizeof *axis);
        normalize(self, axis);
    }
    return axis;
}

/*
 * The variance that 2-means takes off along the longest axis. It is measured on the members that
 * did not choose the axis, as a few rows in many features always seem to have a long one.
 */
static double halving_gain(const job *self, size_t cluster)
{
    size_t first = self->groups.starts[cluster] + 1,
           count = (self->groups.starts[cluster + 1] + 1 - first) / 2;
    double *axis = longest_axis(self, cluster), *places = km_alloc(count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = project(self, member_at(self, first + 2 * i), center_of(self, cluster), axis);
    double cut = 0, gain = 0;
    for (int round = 0; round < REFINEMENTS; round++) {
        double weights[2] = {0}, sums[2] = {0};
        for (size_t i = 0; i < count; i++) {
            weights[places[i] > cut] += weight_at(self, first + 2 * i);
            sums[places[i] > cut] += weight_at(self, first + 2 * i) * places[i];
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

/* What splitting the cluster would take off the sum of squares. */
static double split_gain(const job *self, size_t cluster)
{
    size_t dim = self->space.dim;
    double weight = self->clusters->weights[cluster], gain = 0;
    for (size_t j = 0; j < dim; j++)
        gain = fmax(gain, HALVING_GAIN * self->clusters->variances[cluster * dim + j] *
                              self->precisions[j]);
    if (gain > 0 && weight > 0 && self->groups.starts[cluster + 1] > self->groups.starts[cluster])
        gain = fmax(gain, halving_gain(self, cluster));
    return weight * fmin(gain, self->spreads[cluster]);
}

/* The validation rows around one place between two centers. */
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
static approach count_approach(const job *self, size_t worker, size_t own, size_t other)
{
    const km_space *space = &self->space;
    const double *from = center_of(self, own), *to = center_of(self, other);
    double gap = km_distance(space, own, to), rows = fmax(1, (double)self->clusters->sizes[own]);
    double *slid = km_alloc(BATCH * space->dim, sizeof *slid);
    approach result = {{0, 0}, {0, 0}};
    for (size_t next = self->groups.starts[own], end = self->groups.starts[own + 1]; next < end;) {
        stretch *stretches[BATCH];
        double weights[BATCH];
        uint32_t labels[BATCH];
        km_rows batch = {slid, KM_F64, 0, .dim = space->dim};
        for (; next < end && batch.count < BATCH; next++) {
            const double *row = member_at(self, next);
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
            weights[batch.count++] = weight_at(self, next);
        }
        km_finder_label(self->finder, worker, &batch, 0, labels);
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

static size_t nearest_other(const job *self, size_t cluster)
{
    size_t nearest = 0;
    double least = INFINITY;
    for (size_t other = 0; other < self->space.count; other++) {
        double gap = km_distance(&self->space, other, center_of(self, cluster));
        if (other != cluster && gap <= least) {
            least = gap;
            nearest = other;
        }
    }
    return nearest;
}

static double valley(const job *self, size_t worker, size_t cluster)
{
    size_t other = nearest_other(self, cluster);
    uint64_t fewer = KM_MIN(self->clusters->sizes[cluster], self->clusters->sizes[other]);
    double gap = sqrt(km_distance(&self->space, other, center_of(self, cluster)));
    if (fewer < 2 || gap <= 0)
        return 0; /* a lone row is no evidence either way */
    if (gap > FAR_APART * (sqrt(self->spreads[cluster] + self->smoothing) +
                           sqrt(self->spreads[other] + self->smoothing)))
        return sqrt((double)fewer);
    approach ours = count_approach(self, worker, cluster, other);
    approach theirs = count_approach(self, worker, other, cluster);
    stretch level = harmonic_mean(ours.end, theirs.end);
    double dip = LEVEL_MARGIN * level.weight - ours.middle.weight - theirs.middle.weight;
    double variance = level.variance + ours.middle.variance + theirs.middle.variance;
    return variance > 0 ? dip / sqrt(variance) : 0;
}

static void measure_cluster(void *context, size_t worker, size_t cluster)
{
    const job *self = context;
    self->gains[cluster] = split_gain(self, cluster);
    self->valleys[cluster] = valley(self, worker, cluster);
}

km_separation km_separation_of(const km_clusters *clusters, const km_points *validation,
                               const double *smoothing, km_pool *pool)
{
    size_t count = clusters->count, dim = clusters->geometry->dim;
    job self = {clusters,
                validation,
                km_clusters_common_space(clusters),
                shared_precisions(clusters),
                .spreads = km_alloc(2 * count, sizeof(double)),
                .valleys = km_alloc(count, sizeof(double))};
    self.gains = self.spreads + count;
    if (clusters->parameters)
        self.space.precisions = self.precisions;
    for (size_t j = 0; j < dim; j++)
        self.smoothing += smoothing[j] * self.precisions[j];
    double squares = 0, best_gain = 0;
    for (size_t c = 0; c < count; c++) {
        self.spreads[c] = km_clusters_spread(clusters, c, self.precisions);
        squares += clusters->weights[c] * self.spreads[c];
    }

    km_rows rows = {validation->values, KM_F64, validation->count, .dim = dim};
    uint32_t *labels = km_alloc(rows.count, sizeof *labels);
    self.finder = km_finder_new(&self.space, pool);
    km_finder_label(self.finder, 0, &rows, 0, labels);
    self.groups = km_group_by_label(labels, rows.count, count);
    km_pool_for(pool, count, measure_cluster, &self);
    for (size_t c = 0; c < count; c++)
        best_gain = fmax(best_gain, self.gains[c]);
    km_merge *merges = km_ward_merges(&self.space, clusters->weights, pool);
    km_separation result = {squares > 0 ? merges->cost / squares : INFINITY,
                            best_gain > 0 ? best_gain / squares : 0, self.valleys};

    free(merges);
    free(labels);
    km_finder_free(self.finder);
    free(self.groups.starts);
    free(self.groups.members);
    free(self.precisions);
    free(self.spreads);
    return result;
}
