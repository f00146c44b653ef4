#include "score/silhouette.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"

enum {
    TILE = 64,  /* rows scored by one task; fixed, so that loops over them become vector code */
    BAND = 128, /* rows that they are measured against at a time */

    /* An estimate scores at least this many rows, and more while rows × features stay in budget. */
    FEWEST_PROBES = 256,
    PROBE_BUDGET = 1 << 15,
    PAIR_COST = 24, /* in features, of all but the measuring */
};

/* One fit's partition of the sample, with only the clusters that occur there. */
typedef struct {
    size_t count;
    size_t first;     /* of its clusters among those of all fits */
    uint32_t *labels; /* per row */
    double *masses;   /* per cluster, in the sample */
    double *weights;  /* per cluster, in the table */
    double *scores;   /* per probe */
} partition;

typedef struct {
    km_rows rows;   /* distinct, in random order */
    double *masses; /* per row: the weight of all its copies, scaled to count rows */
    double *selves; /* the part of that which is the row itself */
    const double *precisions;
    size_t *probes, probe_count; /* the rows that are scored */
    partition *partitions;
    size_t partition_count, cluster_count;
} comparison;

static partition make_partition(const comparison *job, const km_scorer *scorer,
                                const uint32_t *labels)
{
    size_t most = KM_MIN(scorer->means.count, job->rows.count);
    partition part = {
        .first = job->cluster_count,
        .labels = km_alloc(job->rows.count, sizeof(uint32_t)),
        .masses = km_alloc(most, sizeof(double)),
        .weights = km_alloc(most, sizeof(double)),
        .scores = km_alloc(job->rows.count, sizeof(double)),
    };
    uint32_t *numbers = km_alloc(scorer->means.count, sizeof *numbers); /* from 1 */
    for (size_t i = 0; i < job->rows.count; i++) {
        uint32_t label = labels[i];
        if (!numbers[label]) {
            part.weights[part.count++] = scorer->means.weights[label];
            numbers[label] = (uint32_t)part.count;
        }
        part.labels[i] = numbers[label] - 1;
        part.masses[part.labels[i]] += job->masses[i];
    }
    free(numbers);
    return part;
}

static void add_tile(double *restrict totals, const double *restrict lengths)
{
    for (size_t i = 0; i < TILE; i++)
        totals[i] += lengths[i];
}

/* totals[cluster × TILE + i] becomes the weighted sum of distances from row i to the cluster. */
static void sum_distances(const comparison *job, const km_rows *tile, double *totals)
{
    double *squares = km_alloc((size_t)BAND * TILE + TILE, sizeof *squares);
    for (size_t first = 0; first < job->rows.count; first += BAND) {
        km_space band = {KM_MIN(BAND, job->rows.count - first), job->rows.dim,
                         km_rows_slice(&job->rows, first, 0).values, job->precisions, 0};
        km_distances_all(&band, tile, squares);
        for (size_t other = first; other < first + band.count; other++) {
            /* In a short tile the last lanes hold another row's figures, which nobody reads. */
            const double *column = squares + (other - first) * tile->count;
            double lengths[TILE], mass = job->masses[other];
            for (size_t i = 0; i < TILE; i++)
                lengths[i] = mass * sqrt(column[i]);
            for (size_t p = 0; p < job->partition_count; p++) {
                const partition *part = &job->partitions[p];
                add_tile(totals + (part->first + part->labels[other]) * TILE, lengths);
            }
        }
    }
    free(squares);
}

static double score_row(const comparison *job, const partition *part, size_t row,
                        const double *totals)
{
    size_t own = part->labels[row];
    double peers = part->masses[own] - job->selves[row];
    if (peers <= 0)
        return 0;
    double other = INFINITY;
    for (size_t c = 0; c < part->count; c++)
        if (c != own)
            other = KM_MIN(other, totals[c * TILE] / part->masses[c]);
    return km_silhouette_of(totals[own * TILE] / peers, other);
}

static void score_tile(void *context, size_t worker, size_t index)
{
    (void)worker;
    const comparison *job = context;
    size_t first = index * TILE;
    size_t dim = job->rows.dim;
    double *values = km_alloc_aligned(TILE * dim, sizeof *values);
    km_rows tile = {values, KM_F64, KM_MIN(TILE, job->probe_count - first), .dim = dim};
    for (size_t i = 0; i < tile.count; i++)
        km_rows_get(&job->rows, job->probes[first + i], values + i * dim);
    double *totals = km_alloc(job->cluster_count * TILE, sizeof *totals);
    sum_distances(job, &tile, totals);
    for (size_t p = 0; p < job->partition_count; p++) {
        const partition *part = &job->partitions[p];
        for (size_t i = 0; i < tile.count; i++)
            part->scores[first + i] =
                score_row(job, part, job->probes[first + i], totals + part->first * TILE + i);
    }
    free(totals);
    free(values);
}

/* What a row stands for: its cluster counts at its weight in the table, whatever its luck here. */
static double share_of(const comparison *job, const partition *part, size_t row)
{
    size_t own = part->labels[row];
    return part->weights[own] * (job->masses[row] / part->masses[own]);
}

static void score_probes(comparison *job, km_pool *pool)
{
    km_pool_for(pool, (job->probe_count + TILE - 1) / TILE, score_tile, job);
}

static double exact_score(const comparison *job, const partition *part)
{
    double total = 0, weight = 0;
    for (size_t i = 0; i < job->rows.count; i++) {
        total += share_of(job, part, i) * part->scores[i];
        weight += share_of(job, part, i);
    }
    return total / weight;
}

/*
 * Stratified sampling: probes are taken at even steps of the rows' shares, in the order of their
 * squared silhouettes, so that a few hundred do nearly as well as all. A row with no peer in the
 * sample tells nothing.
 */
static double estimate(comparison job, partition part, const km_scorer *scorer,
                       const uint32_t *labels)
{
    size_t count = job.rows.count, ranked = 0;
    double *squared = km_alloc(2 * count, sizeof *squared), weight = 0, running = 0, total = 0;
    km_scorer_silhouettes(scorer, 0, &job.rows, labels, squared, squared + count);
    km_keyed *order = km_alloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        if (part.masses[part.labels[i]] > job.selves[i]) {
            order[ranked++] = (km_keyed){squared[i], i};
            weight += share_of(&job, &part, i);
        }
    }
    km_sort_by_key(order, ranked);
    size_t wanted = KM_MAX(FEWEST_PROBES, PROBE_BUDGET / (job.rows.dim + PAIR_COST) / TILE * TILE);
    job.probe_count = 0;
    for (const km_keyed *row = order; row < order + ranked; row++) {
        running += share_of(&job, &part, row->index) / weight;
        while (job.probe_count < wanted && running * (double)wanted > (double)job.probe_count + 0.5)
            job.probes[job.probe_count++] = row->index;
    }
    part.first = 0;
    job.partitions = &part;
    job.partition_count = 1;
    job.cluster_count = part.count;
    score_probes(&job, scorer->pool);
    for (size_t i = 0; i < job.probe_count; i++)
        total += part.scores[i];
    free(order);
    free(squared);
    return job.probe_count ? total / (double)job.probe_count : NAN;
}

void km_silhouettes(km_sample *sample, km_scorer *const *scorers, km_scores *scores, km_pool *pool)
{
    km_sample_sort(sample);
    size_t count = km_sample_size(sample), dim = scorers[0]->geometry.dim;
    double *values = km_alloc_aligned(count * dim, sizeof *values);
    comparison job = {
        .rows = {values, KM_F64, count, .dim = dim},
        .masses = km_alloc(count, sizeof(double)),
        .selves = km_alloc(count, sizeof(double)),
        .precisions = scorers[0]->geometry.precisions,
        .partitions = km_alloc(scores->count, sizeof(partition)),
        .partition_count = scores->count,
        .probes = km_alloc(count, sizeof(size_t)),
        .probe_count = count,
    };
    uint64_t copies = 0;
    for (size_t i = 0; i < count; i++) {
        const km_sample_entry *entry = km_sample_entry_at(sample, i);
        double mass = entry->weight * scorers[scores->count - 1]->rows_per_weight;
        memcpy(values + i * dim, km_sample_row_at(sample, i), dim * sizeof *values);
        job.masses[i] = mass * (double)entry->copies;
        job.selves[i] = KM_MIN(mass, 1);
        copies += entry->copies;
        job.probes[i] = i;
    }
    bool whole = copies == scores->counts.rows;
    scores->silhouette_rows = whole ? 0 : count;
    uint32_t *labels = km_alloc(count, sizeof *labels);
    for (size_t p = 0; p < scores->count; p++) {
        km_assign(&scorers[p]->assigner, 0, &job.rows, (km_assignment){.labels = labels});
        partition part = job.partitions[p] = make_partition(&job, scorers[p], labels);
        job.cluster_count += part.count;
        scores->fits[p].silhouette =
            whole || part.count < 2 ? NAN : estimate(job, part, scorers[p], labels);
    }
    if (whole)
        score_probes(&job, pool);
    for (size_t p = 0; p < scores->count; p++) {
        partition *part = &job.partitions[p];
        if (whole && part->count > 1)
            scores->fits[p].silhouette = exact_score(&job, part);
        free(part->labels);
        free(part->masses);
        free(part->weights);
        free(part->scores);
    }
    free(labels);
    free(job.probes);
    free(job.partitions);
    free(job.masses);
    free(job.selves);
    free(values);
}
