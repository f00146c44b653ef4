#include "score/silhouette.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    TILE = 64,  /* rows scored by one task; fixed, so that loops over them become vector code */
    BAND = 128, /* rows that they are measured against at a time */

    /* An estimate scores at least this many rows, and more while rows × features stay in budget. */
    FEWEST_PROBES = 2048,
    PROBE_BUDGET = 1 << 18,
};

/* One fit's partition of the sample, with only the clusters that occur there. */
typedef struct {
    size_t count;
    size_t first;     /* of its clusters among those of all fits */
    uint32_t *labels; /* per row */
    double *masses;   /* per cluster, in the sample */
    double *weights;  /* per cluster, in the table */
    double *scores;   /* per probe; NaN where the sample cannot tell */
} partition;

typedef struct {
    km_rows rows;   /* distinct, in random order */
    double *masses; /* per row: the weight of all its copies, scaled to count rows */
    double *selves; /* the part of that which is the row itself */
    bool whole;     /* the sample is all of the table */
    const double *precisions;
    size_t probes; /* the first rows of the sample, which are scored */
    partition *partitions;
    size_t partition_count, cluster_count;
} comparison;

static partition make_partition(const comparison *job, const km_scorer *scorer)
{
    size_t most = KM_MIN(scorer->means.count, job->rows.count);
    partition part = {
        .first = job->cluster_count,
        .labels = km_alloc(job->rows.count, sizeof(uint32_t)),
        .masses = km_alloc(most, sizeof(double)),
        .weights = km_alloc(most, sizeof(double)),
        .scores = km_alloc(job->rows.count, sizeof(double)),
    };
    km_assign(&scorer->assigner, 0, &job->rows, (km_assignment){.labels = part.labels});
    uint32_t *numbers = km_alloc(scorer->means.count, sizeof *numbers); /* from 1 */
    for (size_t i = 0; i < job->rows.count; i++) {
        uint32_t label = part.labels[i];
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
        return job->whole ? 0 : NAN;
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
    km_rows tile = km_rows_slice(&job->rows, first, KM_MIN(TILE, job->probes - first));
    double *totals = km_alloc(job->cluster_count * TILE, sizeof *totals);
    sum_distances(job, &tile, totals);
    for (size_t p = 0; p < job->partition_count; p++) {
        const partition *part = &job->partitions[p];
        for (size_t i = 0; i < tile.count; i++)
            part->scores[first + i] =
                score_row(job, part, first + i, totals + part->first * TILE + i);
    }
    free(totals);
}

/* Each cluster's mean score counts at its weight in the table, whatever its luck in the sample. */
static double mean_score(const comparison *job, const partition *part)
{
    double *sums = km_alloc(2 * part->count, sizeof *sums), *masses = sums + part->count;
    for (size_t i = 0; i < job->probes; i++) {
        if (isnan(part->scores[i]))
            continue;
        sums[part->labels[i]] += job->masses[i] * part->scores[i];
        masses[part->labels[i]] += job->masses[i];
    }
    double total = 0, weight = 0;
    for (size_t c = 0; c < part->count; c++) {
        if (masses[c] > 0) {
            total += part->weights[c] * (sums[c] / masses[c]);
            weight += part->weights[c];
        }
    }
    free(sums);
    return part->count > 1 && weight > 0 ? total / weight : NAN;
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
    };
    uint64_t copies = 0;
    for (size_t i = 0; i < count; i++) {
        const km_sample_entry *entry = km_sample_entry_at(sample, i);
        double mass = entry->weight * scorers[scores->count - 1]->rows_per_weight;
        memcpy(values + i * dim, km_sample_row_at(sample, i), dim * sizeof *values);
        job.masses[i] = mass * (double)entry->copies;
        job.selves[i] = KM_MIN(mass, 1);
        copies += entry->copies;
    }
    job.whole = copies == scores->counts.rows;
    job.probes = job.whole ? count : KM_MIN(count, KM_MAX(FEWEST_PROBES, PROBE_BUDGET / dim));
    scores->silhouette_rows = job.whole ? 0 : count;
    for (size_t p = 0; p < scores->count; p++) {
        job.partitions[p] = make_partition(&job, scorers[p]);
        job.cluster_count += job.partitions[p].count;
    }
    km_pool_for(pool, (job.probes + TILE - 1) / TILE, score_tile, &job);
    for (size_t p = 0; p < scores->count; p++) {
        partition *part = &job.partitions[p];
        scores->fits[p].silhouette = mean_score(&job, part);
        free(part->labels);
        free(part->masses);
        free(part->weights);
        free(part->scores);
    }
    free(job.partitions);
    free(job.masses);
    free(job.selves);
    free(values);
}
