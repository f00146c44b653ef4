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

/* A grouping, with only the clusters that the sample has. */
typedef struct {
    size_t count;
    size_t first;     /* of its clusters among those of all groupings */
    uint32_t *labels; /* per row */
    double *masses;   /* per cluster, in the sample */
    double *weights;  /* per cluster, in the table */
    double *scores;   /* per probe; NaN where the sample cannot tell */
} partition;

typedef struct {
    const km_silhouette_sample *sample;
    const double *precisions;
    size_t probes; /* the first rows of the sample, which are scored */
    partition *partitions;
    size_t partition_count, cluster_count;
} comparison;

static partition make_partition(const km_silhouette_sample *sample, const km_grouping *grouping)
{
    size_t most = KM_MIN(grouping->clusters, sample->count);
    partition part = {
        .labels = km_alloc(sample->count, sizeof(uint32_t)),
        .masses = km_alloc(most, sizeof(double)),
        .weights = km_alloc(most, sizeof(double)),
        .scores = km_alloc(sample->count, sizeof(double)),
    };
    uint32_t *numbers = km_alloc(grouping->clusters, sizeof *numbers); /* from 1 */
    for (size_t i = 0; i < sample->count; i++) {
        uint32_t label = grouping->labels[i];
        if (!numbers[label]) {
            part.weights[part.count++] = grouping->weights[label];
            numbers[label] = (uint32_t)part.count;
        }
        part.labels[i] = numbers[label] - 1;
        part.masses[part.labels[i]] += sample->masses[i];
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
    const km_silhouette_sample *sample = job->sample;
    double *squares = km_alloc((size_t)BAND * TILE + TILE, sizeof *squares);
    for (size_t first = 0; first < sample->count; first += BAND) {
        km_space band = {KM_MIN(BAND, sample->count - first), sample->dim,
                         sample->values + first * sample->dim, job->precisions, 0};
        km_distances_all(&band, tile, squares);
        for (size_t other = first; other < first + band.count; other++) {
            /* In a short tile the last lanes hold another row's figures, which nobody reads. */
            const double *column = squares + (other - first) * tile->count;
            double lengths[TILE], mass = sample->masses[other];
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

static double score_row(const km_silhouette_sample *sample, const partition *part, size_t row,
                        const double *totals)
{
    size_t own = part->labels[row];
    double company = part->masses[own] - sample->selves[row];
    if (company <= 0)
        return sample->whole ? 0 : NAN;
    double other = INFINITY;
    for (size_t c = 0; c < part->count; c++)
        if (c != own)
            other = KM_MIN(other, totals[c * TILE] / part->masses[c]);
    return km_silhouette_of(totals[own * TILE] / company, other);
}

static void score_tile(void *context, size_t worker, size_t index)
{
    (void)worker;
    const comparison *job = context;
    const km_silhouette_sample *sample = job->sample;
    size_t first = index * TILE;
    km_rows tile = {.values = sample->values + first * sample->dim,
                    .type = KM_F64,
                    .count = KM_MIN(TILE, job->probes - first),
                    .dim = sample->dim};
    double *totals = km_alloc(job->cluster_count * TILE, sizeof *totals);
    sum_distances(job, &tile, totals);
    for (size_t p = 0; p < job->partition_count; p++) {
        const partition *part = &job->partitions[p];
        for (size_t i = 0; i < tile.count; i++)
            part->scores[first + i] =
                score_row(sample, part, first + i, totals + part->first * TILE + i);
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
        sums[part->labels[i]] += job->sample->masses[i] * part->scores[i];
        masses[part->labels[i]] += job->sample->masses[i];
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

void km_silhouettes(const km_silhouette_sample *sample, const double *precisions,
                    km_grouping *groupings, size_t count, km_pool *pool)
{
    size_t affordable = KM_MAX(FEWEST_PROBES, PROBE_BUDGET / sample->dim);
    comparison job = {
        .sample = sample,
        .precisions = precisions,
        .probes = sample->whole ? sample->count : KM_MIN(sample->count, affordable),
        .partitions = km_alloc(count, sizeof(partition)),
        .partition_count = count,
    };
    for (size_t p = 0; p < count; p++) {
        job.partitions[p] = make_partition(sample, &groupings[p]);
        job.partitions[p].first = job.cluster_count;
        job.cluster_count += job.partitions[p].count;
    }
    km_pool_for(pool, (job.probes + TILE - 1) / TILE, score_tile, &job);
    for (size_t p = 0; p < count; p++) {
        partition *part = &job.partitions[p];
        groupings[p].silhouette = mean_score(&job, part);
        free(part->labels);
        free(part->masses);
        free(part->weights);
        free(part->scores);
    }
    free(job.partitions);
}
