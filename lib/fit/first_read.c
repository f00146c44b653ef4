#include "fit/first_read.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "prepare/observe.h"

typedef struct {
    km_observations observed;
    km_batch batch;
} workspace;

typedef struct {
    km_survey *survey;
    const km_pipeline *pipeline;
    workspace *workspaces;
    /* Workers share one sample, so that its cap holds for any number of them. */
    pthread_mutex_t sample_lock;
    _Atomic double threshold;
} surveying;

static void sample_rows(surveying *job, const km_rows *rows, const uint64_t *hashes)
{
    km_sample *sample = job->survey->sample;
    uint64_t seed = job->survey->seed;
    double threshold = job->threshold;
    uint32_t *chosen = km_alloc_aligned(rows->count, sizeof *chosen), *end = chosen;
    for (uint32_t i = 0; i < rows->count; i++)
        if (km_survey_key(seed, hashes[i], km_rows_weight(rows, i)) <= threshold)
            *end++ = i;

    double *row = km_alloc(rows->dim, sizeof *row);
    pthread_mutex_lock(&job->sample_lock);
    for (const uint32_t *i = chosen; i < end; i++) {
        km_sample_entry entry = {0, hashes[*i], km_rows_weight(rows, *i), 1};
        entry.key = km_survey_key(seed, entry.hash, entry.weight);
        if (entry.key > km_sample_threshold(sample))
            continue;
        km_rows_get(rows, *i, row);
        km_sample_offer(sample, entry, row);
    }
    job->threshold = km_sample_threshold(sample);
    pthread_mutex_unlock(&job->sample_lock);
    free(row);
    free(chosen);
}

static void visit(void *context, size_t worker, const km_block *block)
{
    surveying *job = context;
    workspace *own = &job->workspaces[worker];
    if (!own->observed.columns.sums)
        own->observed = km_observations_make(job->survey->schema);
    km_observe(&own->observed, job->pipeline, block, &own->batch);
    sample_rows(job, &block->columns, block->hashes);
    for (size_t i = 0; job->survey->rows && i < block->rows.count; i++)
        km_sparse_sample_offer(job->survey->rows, 0, block->hashes[i], &block->rows, i);
}

void km_survey_rows(km_state *state, const km_pipeline *pipeline, const km_table *features,
                    km_dictionary *dictionary, km_pool *pool)
{
    surveying job = {state->survey, pipeline, km_alloc(km_pool_size(pool), sizeof(workspace)),
                     PTHREAD_MUTEX_INITIALIZER, INFINITY};
    km_scan scan = {km_block_rows(state->dim), .hashes = true, .visit = visit, .context = &job,
                    .findings = &state->findings};
    state->counts = km_table_scan(features, pool, &scan);
    km_state_identify(state);
    for (workspace *own = job.workspaces; own < job.workspaces + km_pool_size(pool); own++) {
        if (own->observed.columns.sums)
            km_observations_merge(&state->survey->observed, &own->observed);
        km_observations_release(&own->observed);
        km_batch_release(&own->batch);
    }
    km_observations_name(&state->survey->observed, dictionary);
    free(job.workspaces);
}
