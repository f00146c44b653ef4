#include "score/scores.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/number.h"
#include "fit/check.h"
#include "fit/pass.h"
#include "kernel/sums.h"
#include "score/agreement.h"
#include "score/scorer.h"
#include "score/silhouette.h"
#include "score/stability.h"
#include "table/cache.h"
#include "table/spool.h"

enum {
    SILHOUETTE_ROWS = 10000,
    RESIDENT_BYTES = 4 << 20, /* of rows kept in memory between the scans; and of labels */
};

typedef struct {
    const km_scoring *request;
    size_t dim, block_rows;
    km_scorer **scorers;
    km_turnstile turnstile;
    km_sample *sample; /* NULL where the usual silhouette is the squared one */
    double *row;
    km_crosstab *crosstab; /* NULL without a truth */
    uint64_t unclassed;
    km_spool *labels;       /* kept for the second scan, */
    bool narrow;            /* as bytes if they fit */
    km_buffer label_places; /* in that, a uint64_t per block */
} evaluation;

static void sample_block(evaluation *job, const km_block *block)
{
    /* Hashes are uniform, and so serve as keys. */
    double threshold = km_sample_threshold(job->sample);
    const uint64_t *hashes = block->hashes;
    for (size_t i = 0, count = block->rows.count; i < count; i++) {
        double key = (double)(int64_t)(hashes[i] >> 11);
        if (key > threshold)
            continue;
        km_rows_get(&block->rows, i, job->row);
        km_sample_entry entry = {key, hashes[i], km_rows_weight(&block->rows, i), 1};
        km_sample_offer(job->sample, entry, job->row);
        threshold = km_sample_threshold(job->sample);
    }
}

static bool is_missing(const km_request *reading, km_text name)
{
    double value;
    if (reading->na_value_count > 0 && km_number_parse(name, '.', &value))
        for (size_t i = 0; i < reading->na_value_count; i++)
            if (value == reading->na_values[i])
                return true;
    return km_request_is_missing(reading, name);
}

/* `labels` has the block's rows for one fit after another. A row's only text is its truth. */
static void tabulate_block(evaluation *job, const km_block *block, const uint32_t *labels)
{
    const km_scoring *request = job->request;
    size_t count = block->rows.count;
    for (size_t row = 0; row < count; row++) {
        km_text name = km_text_trim(block->texts[row * block->text_count]);
        double *cells =
            is_missing(request->reading, name) ? NULL : km_crosstab_class(job->crosstab, name);
        job->unclassed += !cells;
        for (size_t f = 0; cells && f < request->count; cells += request->fits[f++].clusters.count)
            cells[labels[f * count + row]] += km_rows_weight(&block->rows, row);
    }
}

static void sum_block(void *context, size_t worker, const km_block *block)
{
    evaluation *job = context;
    size_t fits = job->request->count, count = block->rows.count;
    size_t size = fits * count * sizeof(uint32_t);
    uint32_t *labels = km_alloc_aligned(size, 1);
    for (size_t f = 0; f < fits; f++)
        km_scorer_sum(job->scorers[f], worker, block, labels + f * count);
    uint8_t *bytes = km_alloc_aligned(fits * count, 1);
    for (size_t i = 0, end = job->narrow ? fits * count : 0; i < end; i++)
        bytes[i] = (uint8_t)labels[i];
    km_text kept =
        job->narrow ? (km_text){(char *)bytes, fits * count} : (km_text){(char *)labels, size};
    uint64_t place = km_spool_put(job->labels, &kept, 1);
    free(bytes);
    km_turnstile_wait(&job->turnstile, block->index);
    km_buffer_append(&job->label_places, &place, sizeof place);
    if (job->sample)
        sample_block(job, block);
    if (job->crosstab)
        tabulate_block(job, block, labels);
    km_turnstile_pass(&job->turnstile);
    free(labels);
}

static void measure_block(void *context, size_t worker, const km_block *block)
{
    evaluation *job = context;
    size_t fits = job->request->count, count = block->rows.count;
    size_t size = job->narrow ? count : count * sizeof(uint32_t);
    km_buffer store = {0};
    const uint64_t *places = (const uint64_t *)job->label_places.bytes;
    const char *kept = km_spool_get(job->labels, places[block->index], fits * size, &store);
    uint32_t *labels = km_alloc_aligned(count, sizeof *labels);
    for (size_t f = 0; f < fits; f++, kept += size) {
        if (job->narrow)
            for (size_t i = 0; i < count; i++)
                labels[i] = (uint8_t)kept[i];
        else
            memcpy(labels, kept, size);
        km_scorer_measure(job->scorers[f], worker, block, labels);
    }
    free(labels);
    free(store.bytes);
}

static void announce(const evaluation *job, const char *stage, km_scan *scan)
{
    if (job->request->announce)
        job->request->announce(job->request->context, stage, scan);
}

static km_row_counts scan_table(evaluation *job, const km_table *table, const char *stage,
                                km_scan scan)
{
    scan.block_rows = job->block_rows;
    scan.context = job;
    announce(job, stage, &scan);
    km_turnstile_init(&job->turnstile);
    km_row_counts counts = km_table_scan(table, job->request->pool, &scan);
    km_turnstile_destroy(&job->turnstile);
    return counts;
}

static km_row_counts scan_twice(evaluation *job, km_reader *reader, const km_pipeline *pipeline)
{
    km_table columns = km_reader_table(reader);
    km_cache *cache = km_cache_new(km_pipeline_table(pipeline, &columns), RESIDENT_BYTES, 0);
    km_table table = km_cache_table(cache);
    km_row_counts counts = scan_table(job, &table, "finding means",
                                      (km_scan){.visit = sum_block, .hashes = job->sample != NULL});
    km_require_rows(counts);
    for (size_t f = 0; f < job->request->count; f++)
        km_scorer_find_means(job->scorers[f], counts.rows);
    scan_table(job, &table, "scoring", (km_scan){.visit = measure_block});
    km_cache_free(cache);
    return counts;
}

static evaluation begin_evaluation(const km_scoring *request)
{
    size_t dim = request->model->geometry.dim, workers = km_pool_size(request->pool), clusters = 0;
    for (size_t f = 0; f < request->count; f++)
        clusters += request->fits[f].clusters.count;
    km_require_memory((double)clusters * (double)(km_sums_stride(dim) * sizeof(double)) *
                          (double)(workers + 2),
                      "scoring this model");
    evaluation job = {
        .request = request,
        .dim = dim,
        .block_rows = km_block_rows(dim),
        .scorers = km_alloc(request->count, sizeof(km_scorer *)),
        .row = km_alloc(dim, sizeof(double)),
        .crosstab = request->has_truth ? km_crosstab_new(clusters) : NULL,
        .labels = km_spool_new(RESIDENT_BYTES),
        .narrow = true,
    };
    /* Between unit rows 1 - cos is half the squared distance, so the two silhouettes are one. */
    if (!request->model->geometry.metric->unit_length || request->stability)
        job.sample = km_sample_new(dim, SILHOUETTE_ROWS);
    for (size_t f = 0; f < request->count; f++) {
        job.scorers[f] = km_scorer_new(&request->fits[f], request->pool);
        job.narrow &= request->fits[f].clusters.count <= UINT8_MAX + 1;
    }
    return job;
}

static void end_evaluation(evaluation *job)
{
    for (size_t f = 0; f < job->request->count; f++)
        km_scorer_free(job->scorers[f]);
    km_sample_free(job->sample);
    km_crosstab_free(job->crosstab);
    km_spool_free(job->labels);
    free(job->label_places.bytes);
    free(job->scorers);
    free(job->row);
}

km_scores *km_score_rows(const km_scoring *scoring, km_reader *reader)
{
    evaluation job = begin_evaluation(scoring);
    size_t clusters = 0;
    for (size_t f = 0; scoring->stability && f < scoring->count; f++)
        clusters += scoring->fits[f].clusters.count;
    km_scores *scores =
        km_alloc(1, sizeof *scores + scoring->count * sizeof(km_score) + clusters * sizeof(double));
    scores->count = scoring->count;
    scores->mixture = km_method_has_likelihood(scoring->model->settings.method);
    scores->has_truth = scoring->has_truth;
    scores->counts = scan_twice(&job, reader, &scoring->model->pipeline);
    announce(&job, "comparing a sample's rows", NULL);
    for (size_t f = 0, first = 0; f < scores->count; first += job.scorers[f++]->means.count) {
        scores->fits[f] = km_scorer_result(job.scorers[f], scores->counts.rows);
        if (job.crosstab)
            km_crosstab_agreement(job.crosstab, first, job.scorers[f]->means.count,
                                  job.scorers[scores->count - 1]->rows_per_weight,
                                  &scores->fits[f]);
    }
    if (!scoring->model->geometry.metric->unit_length)
        km_silhouettes(job.sample, job.scorers, scores, scoring->pool);
    double *stability = (double *)(scores->fits + scores->count);
    for (size_t f = 0; scoring->stability && f < scores->count; f++) {
        announce(&job, "refitting on resamples", NULL);
        km_stability(scoring->model, &scoring->fits[f], job.sample, scoring->pool, stability);
        scores->fits[f].stability = stability;
        stability += scores->fits[f].clusters = scoring->fits[f].clusters.count;
    }
    scores->unclassed = job.unclassed;
    end_evaluation(&job);
    return scores;
}
