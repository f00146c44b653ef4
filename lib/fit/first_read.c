#include "fit/first_read.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/pass.h"
#include "kernel/sums.h"

typedef struct {
    km_state *moments;
    uint32_t *zeros, *chosen;
    double *origin, *row, *sums;
} workspace;

struct km_surveyor {
    km_state *state;
    /* Workers share one sample, so that its cap holds for any number of them. */
    pthread_mutex_t sample_lock;
    _Atomic double threshold;
    size_t block_rows, workers;
    workspace workspaces[];
};

/* Sums about a light row that lies far out would lose the spread of all the others. */
static size_t heaviest_row(const km_rows *rows)
{
    size_t heaviest = 0;
    for (size_t i = 1; rows->weights && i < rows->count; i++)
        if (rows->weights[i] > rows->weights[heaviest])
            heaviest = i;
    return heaviest;
}

static void add_whole_rows(workspace *work, const km_rows *rows)
{
    km_survey *survey = work->moments->survey;
    km_rows_get(rows, heaviest_row(rows), work->origin);
    km_space space = {.count = 1, .dim = rows->dim, .centers = work->origin};
    memset(work->sums, 0, km_sums_stride(rows->dim) * sizeof *work->sums);
    km_sums_add_rows(&space, rows, work->zeros, NULL, rows->count, work->sums);
    km_cluster_sums sums = km_sums_of(work->sums, rows->dim, 0);
    km_survey_add_weight(survey, sums.weight);
    for (size_t j = 0; j < rows->dim; j++)
        km_survey_add_moments(survey, j, sums.weight, work->origin[j], sums.offsets[j],
                              sums.squares[j]);
}

/* Gaps give each feature its own weight and its own first value. */
static void add_rows_with_gaps(workspace *work, const km_rows *rows)
{
    size_t dim = rows->dim;
    double *weights = memset(work->sums, 0, 3 * dim * sizeof *work->sums);
    double *offsets = weights + dim, *squares = offsets + dim, total = 0;
    for (size_t i = 0; i < rows->count; i++) {
        double weight = km_rows_weight(rows, i);
        km_rows_get(rows, i, work->row);
        total += weight;
        for (size_t j = 0; j < dim; j++) {
            if (isnan(work->row[j]))
                continue;
            if (weights[j] == 0)
                work->origin[j] = work->row[j];
            double offset = work->row[j] - work->origin[j];
            weights[j] += weight;
            offsets[j] += weight * offset;
            squares[j] += weight * offset * offset;
        }
    }
    km_survey_add_weight(work->moments->survey, total);
    for (size_t j = 0; j < dim; j++)
        if (weights[j] > 0)
            km_survey_add_moments(work->moments->survey, j, weights[j], work->origin[j], offsets[j],
                                  squares[j]);
}

static void sample_rows_of(km_surveyor *surveyor, workspace *work, const km_block *block)
{
    km_survey *survey = surveyor->state->survey;
    km_rows rows = block->rows;
    rows.scales = NULL;
    uint64_t seed = survey->seed;
    double threshold = surveyor->threshold;
    size_t count = 0;
    for (uint32_t i = 0; i < rows.count; i++)
        if (km_survey_key(seed, block->hashes[i], km_rows_weight(&rows, i)) <= threshold)
            work->chosen[count++] = i;
    if (count == 0)
        return;
    pthread_mutex_lock(&surveyor->sample_lock);
    for (const uint32_t *i = work->chosen; i < work->chosen + count; i++) {
        km_sample_entry entry = {0, block->hashes[*i], km_rows_weight(&rows, *i), 1};
        entry.key = km_survey_key(seed, entry.hash, entry.weight);
        if (entry.key > km_sample_threshold(survey->sample))
            continue;
        km_rows_get(&rows, *i, work->row);
        km_sample_offer(survey->sample, entry, work->row);
    }
    surveyor->threshold = km_sample_threshold(survey->sample);
    pthread_mutex_unlock(&surveyor->sample_lock);
}

static void visit(void *context, size_t worker, const km_block *block)
{
    km_surveyor *surveyor = context;
    const km_schema *schema = surveyor->state->survey->schema;
    workspace *work = &surveyor->workspaces[worker];
    if (!work->moments)
        *work = (workspace){
            .moments = km_survey_new(km_schema_copy(schema), 0, 0),
            .zeros = km_alloc(surveyor->block_rows, sizeof *work->zeros),
            .chosen = km_alloc(surveyor->block_rows, sizeof *work->chosen),
            .origin = km_alloc_aligned(schema->dim, sizeof(double)),
            .row = km_alloc_aligned(schema->dim, sizeof(double)),
            .sums = km_alloc_aligned(2 * km_sums_stride(schema->dim), sizeof(double)),
        };
    if (schema->missing == KM_MISSING_MEAN && !km_rows_inspect(&block->rows, NULL))
        add_rows_with_gaps(work, &block->rows);
    else
        add_whole_rows(work, &block->rows);
    sample_rows_of(surveyor, work, block);
}

km_surveyor *km_survey_begin(const km_schema *schema, uint64_t seed, size_t sample_rows,
                             size_t workers, km_scan *scan)
{
    km_surveyor *surveyor = km_alloc(1, sizeof *surveyor + workers * sizeof(workspace));
    surveyor->state = km_survey_new(km_schema_copy(schema), seed, sample_rows);
    pthread_mutex_init(&surveyor->sample_lock, NULL);
    atomic_init(&surveyor->threshold, INFINITY);
    surveyor->block_rows = km_block_rows(schema->dim);
    surveyor->workers = workers;
    *scan = (km_scan){surveyor->block_rows, .hashes = true, .visit = visit, .context = surveyor,
                      .findings = &surveyor->state->findings};
    return surveyor;
}

km_state *km_survey_end(km_surveyor *surveyor, km_row_counts counts)
{
    km_state *state = surveyor->state;
    state->counts = counts;
    km_state_identify(state);
    for (size_t i = 0; i < surveyor->workers; i++) {
        workspace *work = &surveyor->workspaces[i];
        if (work->moments)
            km_survey_merge_moments(state->survey, work->moments->survey);
        km_state_free(work->moments);
        free(work->zeros);
        free(work->chosen);
        free(work->origin);
        free(work->row);
        free(work->sums);
    }
    pthread_mutex_destroy(&surveyor->sample_lock);
    free(surveyor);
    return state;
}
