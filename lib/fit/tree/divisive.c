/*
 * Each level shares its centers among the clusters of the level before, by their errors and across
 * all groups. A cluster's new centers start a short way from the old one, toward some of its rows.
 */
#include "fit/tree/divisive.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_PARTS = 8 /* of a cluster, at one level */, ROWS_PER_CENTER = 64 };

typedef struct {
    double error;         /* estimated for all of the group's rows */
    uint32_t rows, parts; /* among those in use; and how many clusters it will become */
} cluster;

typedef struct {
    km_coded_fit *fit;
    const size_t *starts;
    size_t groups, k, moves;
    km_coded_range *ranges; /* per group: its rows in use, and its centers */
    cluster *clusters;

    /* The level before. */
    km_coded_range *old_ranges;
    cluster *old_clusters;
    double *old_centers;
} level;

static size_t parts_at(const cluster *one, double rate)
{
    double most = KM_MIN(one->rows, MOST_PARTS), parts = one->error * rate + 0.5;
    return parts < 2 ? 1 : (size_t)KM_MIN(parts, most);
}

static size_t all_parts_at(const cluster *clusters, size_t count, double rate)
{
    size_t parts = 0;
    for (size_t c = 0; c < count; c++)
        parts += parts_at(&clusters[c], rate);
    return parts;
}

/* Shares up to `wanted` parts in proportion to the errors. Returns how many were taken. */
static size_t apportion(cluster *clusters, size_t count, size_t wanted)
{
    double low = 0x1p-1000, high = 0x1p1000;
    while (high > low * (1 + 0x1p-10)) {
        double middle = sqrt(low) * sqrt(high);
        *(all_parts_at(clusters, count, middle) > wanted ? &high : &low) = middle;
    }
    size_t total = all_parts_at(clusters, count, low);
    for (cluster *one = clusters; one < clusters + count; one++) {
        size_t parts = parts_at(one, low);
        size_t more = KM_MIN(parts_at(one, high) - parts, wanted - total);
        one->parts = (uint32_t)(parts + more);
        total += more;
    }
    return total;
}

/* Rows are taken at even steps of their cluster's running error, so a far row is seldom missed. */
static void split_clusters(const level *job, size_t group)
{
    const km_coded_fit *fit = job->fit;
    km_coded_range old = job->old_ranges[group];
    const cluster *clusters = job->old_clusters + old.first_center;
    size_t dim = fit->coding->dim, next = job->ranges[group].first_center;
    struct {
        double total, running;
        size_t first, taken;
    } *draws = km_alloc(old.centers, sizeof *draws);
    for (size_t c = 0; c < old.centers; c++) {
        draws[c].first = next;
        for (size_t part = 0; part < clusters[c].parts; part++)
            memcpy(fit->centers + next++ * dim, job->old_centers + (old.first_center + c) * dim,
                   dim * sizeof(double));
    }
    for (size_t row = old.first_row; row < old.first_row + old.rows; row++)
        draws[fit->labels[row]].total += km_coded_error(fit, row);
    for (size_t row = old.first_row; row < old.first_row + old.rows; row++) {
        size_t c = fit->labels[row], parts = clusters[c].parts;
        draws[c].running += km_coded_error(fit, row);
        if (parts > 1 && draws[c].taken < parts &&
            draws[c].running * (double)parts > draws[c].total * ((double)draws[c].taken + 0.5))
            km_coded_approach(fit->coding, fit->centers + (draws[c].first + draws[c].taken++) * dim,
                              fit->rows.codes[row]);
    }
    free(draws);
}

static void measure(const level *job, size_t group)
{
    const km_coded_fit *fit = job->fit;
    km_coded_range range = job->ranges[group];
    double stands_for = (double)(job->starts[group + 1] - range.first_row) / (double)range.rows;
    for (size_t row = range.first_row; row < range.first_row + range.rows; row++) {
        cluster *own = &job->clusters[range.first_center + fit->labels[row]];
        own->error += stands_for * km_coded_error(fit, row);
        own->rows++;
    }
}

static void fit_group(void *context, size_t worker, size_t group)
{
    const level *job = context;
    km_coded_fit *fit = job->fit;
    km_coded_range range = job->ranges[group];
    (void)worker;
    if (range.centers == 0)
        return;
    if (job->old_centers)
        split_clusters(job, group);
    km_coded_lloyd(fit, range, job->moves, job->groups == 1 ? fit->pool : NULL);
    measure(job, group);
}

/* Early levels need only some of the rows. */
static void choose_rows(level *job, size_t group)
{
    const km_coded_fit *fit = job->fit;
    km_coded_range *range = &job->ranges[group];
    range->first_row = job->starts[group];
    size_t all = job->starts[group + 1] - range->first_row;
    size_t share = KM_MAX(all * fit->count / job->k, ROWS_PER_CENTER * range->centers);
    range->rows = KM_MIN(all, share);
}

static void run_level(level *job)
{
    km_coded_fit *fit = job->fit;
    km_stage_begin(fit->stages, "splitting into %zu of %zu clusters", fit->count, job->k);
    job->clusters = km_alloc(fit->count, sizeof *job->clusters);
    for (size_t group = 0; group < job->groups; group++)
        choose_rows(job, group);
    km_pool_for(job->groups == 1 ? NULL : fit->pool, job->groups, fit_group, job);
    free(job->old_ranges);
    free(job->old_clusters);
    free(job->old_centers);
}

static void first_level(level *job)
{
    km_coded_fit *fit = job->fit;
    size_t dim = fit->coding->dim;
    job->ranges = km_alloc(job->groups, sizeof *job->ranges);
    fit->centers = km_alloc_aligned(job->groups * dim, sizeof(double));
    fit->count = 0;
    for (size_t group = 0; group < job->groups; group++) {
        bool has_rows = job->starts[group] < job->starts[group + 1];
        job->ranges[group] = (km_coded_range){.first_center = fit->count, .centers = has_rows};
        memcpy(fit->centers + fit->count * dim, fit->coding->origin, dim * sizeof(double));
        fit->count += has_rows;
    }
    run_level(job);
}

static void next_level(level *job, size_t wanted)
{
    km_coded_fit *fit = job->fit;
    job->old_ranges = job->ranges;
    job->old_clusters = job->clusters;
    job->old_centers = fit->centers;
    fit->count = apportion(job->old_clusters, fit->count, wanted);
    fit->centers = km_alloc_aligned(fit->count * fit->coding->dim, sizeof(double));
    job->ranges = km_alloc(job->groups, sizeof *job->ranges);
    for (size_t group = 0, next = 0; group < job->groups; group++) {
        km_coded_range old = job->old_ranges[group];
        job->ranges[group].first_center = next;
        for (size_t c = old.first_center; c < old.first_center + old.centers; c++)
            next += job->old_clusters[c].parts;
        job->ranges[group].centers = next - job->ranges[group].first_center;
    }
    run_level(job);
}

void km_divisive(km_coded_fit *fit, const size_t *starts, size_t groups, size_t k,
                 km_splitting effort)
{
    level job = {fit, starts, groups, KM_MIN(k, fit->rows.count), .moves = 2};
    first_level(&job);
    while (fit->count < job.k) {
        double wanted = (double)job.k;
        while (wanted > effort.growth * (double)fit->count * 1.01)
            wanted /= effort.growth;
        size_t count = KM_MAX((size_t)wanted, fit->count + 1);
        job.moves = count == job.k ? effort.last_moves : effort.moves;
        next_level(&job, count);
    }
    for (const km_coded_range *range = job.ranges; range < job.ranges + groups; range++)
        for (size_t row = range->first_row; row < range->first_row + range->rows; row++)
            fit->labels[row] += (uint32_t)range->first_center;
    free(job.ranges);
    free(job.clusters);
}
