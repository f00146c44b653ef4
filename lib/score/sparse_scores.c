/* As for dense rows, one scan finds the clusters' means, and a second measures rows against them.
 */
#include "score/sparse_scores.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "fit/check.h"
#include "kernel/sparse_pairs.h"
#include "kernel/sparse_search.h"
#include "method/criteria.h"
#include "method/sparse_kmeans.h"
#include "score/agreement.h"
#include "score/silhouette.h"
#include "table/sparse/cache.h"
#include "table/sparse/sample.h"

enum { SAMPLE_ROWS = 10000, SAMPLE_VALUES = 1 << 21, PROBES = 2048, RESIDENT_BYTES = 4 << 20 };

typedef struct {
    const km_clusters *clusters;
    km_assigner assigner;
    size_t count;     /* of the clusters that have rows, to which the arrays below belong */
    uint32_t *places; /* of each cluster among those */
    km_sparse *means;
    double *weights, *variances, *radii, weight, silhouettes;
    km_sparse_search *search; /* by distance plus variance */
} scorer;

typedef struct {
    const km_scoring *request;
    scorer *scorers;
    km_scores *scores;
    km_turnstile turnstile;
    km_sparse_sample *sample;
    km_crosstab *crosstab;
    double rows_per_weight;
} evaluation;

static void tabulate(evaluation *job, const km_block *block, const uint32_t *labels)
{
    const km_scoring *request = job->request;
    for (size_t row = 0, count = block->rows.count; row < count; row++) {
        km_text name = km_text_trim(block->texts[row * block->text_count]);
        double value;
        bool missing =
            km_request_is_missing(request->reading, name) ||
            (km_number_parse(name, '.', &value) && km_request_lists_value(request->reading, value));
        double *cells = missing ? NULL : km_crosstab_class(job->crosstab, name);
        job->scores->unclassed += missing;
        for (size_t f = 0; cells && f < request->count; cells += request->fits[f++].clusters.count)
            cells[labels[f * count + row]] += km_rows_weight(&block->rows, row);
    }
}

static void sum_block(void *context, size_t worker, const km_block *block)
{
    evaluation *job = context;
    const km_rows *rows = &block->rows;
    uint32_t *labels = km_alloc_aligned(job->request->count * rows->count, sizeof *labels);
    for (size_t f = 0; f < job->request->count; f++) {
        const km_assigner *own = &job->scorers[f].assigner;
        own->step->accumulate(own->state, worker, block, labels + f * rows->count, NULL);
    }
    for (size_t i = 0; job->sample && i < rows->count; i++) {
        uint64_t hash = km_sparse_sample_hash(
            rows, i, km_indexing_base(&job->request->model->schema->indexing));
        km_sparse_sample_offer(job->sample, km_draw(hash, 0), hash, rows, i);
    }
    km_turnstile_wait(&job->turnstile, block->index);
    if (job->crosstab)
        tabulate(job, block, labels);
    km_turnstile_pass(&job->turnstile);
    free(labels);
}

static void find_means(scorer *self, km_score *score, km_pool *pool)
{
    size_t all = self->clusters->count;
    km_statistics sums = {.count = all, .dim = 1};
    self->assigner.step->end(self->assigner.state, &sums, false);
    km_clusters measured = {self->clusters->method, .geometry = self->clusters->geometry};
    km_clusters_take(&measured, km_alloc(all, sizeof(double)), all);
    measured.sparse = self->clusters->sparse;
    measured.method->measure(&measured, &sums, pool);
    score->objective = measured.objective;
    self->places = km_alloc(all, sizeof *self->places);
    self->means = km_alloc(all, sizeof *self->means);
    self->weights = km_alloc(3 * all, sizeof(double));
    self->variances = self->weights + all;
    self->radii = self->variances + all;
    for (size_t c = 0; c < all; c++) {
        if (!(measured.weights[c] > 0))
            continue;
        size_t place = self->places[c] = (uint32_t)self->count++;
        self->means[place] = km_sparse_sums_mean(sums.sparse, c);
        self->weight += self->weights[place] = measured.weights[c];
        self->variances[place] = measured.variances[c];
        score->within_ss += self->weights[place] * self->variances[place];
    }
    self->search = km_sparse_search_new(NULL, self->means, self->count, self->variances, pool);
    measured.sparse = NULL;
    km_clusters_release(&measured);
    km_sparse_sums_drop(sums.sparse);
    free(sums.sums);
}

/* A row's mean squared distance from a cluster's rows is that from their mean plus the variance. */
static void measure_row(const evaluation *job, const scorer *self, size_t worker, km_rows row,
                        uint32_t *place, double measures[2])
{
    km_assign(&self->assigner, worker, &row, (km_assignment){.labels = place});
    *place = self->places[*place];
    uint32_t nearest[2];
    double distances[2], weight = km_rows_weight(&row, 0), cluster = self->weights[*place];
    km_sparse_search_find(self->search, worker, &row, 2, nearest, distances);
    size_t other = nearest[0] == *place;
    double own = other ? distances[0] : km_sparse_search_distance(self->search, &row, 0, *place);
    double peers = cluster - KM_MIN(weight, 1 / job->rows_per_weight);
    measures[0] = weight * sqrt(own);
    if (peers > 0)
        measures[1] = weight * km_silhouette_of((own + self->variances[*place]) * (cluster / peers),
                                                distances[other] + self->variances[nearest[other]]);
}

static void measure_block(void *context, size_t worker, const km_block *block)
{
    evaluation *job = context;
    size_t rows = block->rows.count, count = job->request->count * rows;
    uint32_t *places = km_alloc(count, sizeof *places);
    double *measures = km_alloc(count, 2 * sizeof *measures);
    for (size_t i = 0; i < count; i++)
        if (job->scorers[i / rows].count > 1)
            measure_row(job, &job->scorers[i / rows], worker,
                        km_rows_slice(&block->rows, i % rows, 1), &places[i], measures + 2 * i);
    km_turnstile_wait(&job->turnstile, block->index);
    for (size_t i = 0; i < count; i++) {
        job->scorers[i / rows].radii[places[i]] += measures[2 * i];
        job->scorers[i / rows].silhouettes += measures[2 * i + 1];
    }
    km_turnstile_pass(&job->turnstile);
    free(places);
    free(measures);
}

static km_row_counts scan_table(evaluation *job, const km_table *table, const char *stage,
                                km_scan scan)
{
    scan.block_rows = km_block_rows(1);
    scan.context = job;
    if (job->request->announce)
        job->request->announce(job->request->context, stage, &scan);
    km_turnstile_init(&job->turnstile);
    km_row_counts counts = km_table_scan(table, job->request->pool, &scan);
    km_turnstile_destroy(&job->turnstile);
    return counts;
}

static void compare_means(const evaluation *job, const scorer *self, km_score *score)
{
    km_sparse_pairs pairs = km_sparse_pairs_make(self->means, self->count);
    double *distances = km_alloc(self->count, sizeof *distances), count = (double)self->count;
    score->davies_bouldin = 0;
    for (size_t a = 0; a < self->count; a++) {
        km_sparse_pairs_from(&pairs, a, distances);
        double worst = 0;
        for (size_t b = 0; b < self->count; b++) {
            double reach = self->radii[a] / self->weights[a] + self->radii[b] / self->weights[b];
            worst = distances[b] > 0 ? fmax(worst, reach / sqrt(distances[b])) : worst;
            score->between_ss +=
                self->weights[a] / self->weight * self->weights[b] * distances[b] / 2;
        }
        score->davies_bouldin += worst / count;
    }
    score->silhouette = score->silhouette_squared = self->silhouettes / self->weight;
    if (score->within_ss > 0)
        score->calinski_harabasz = score->between_ss / score->within_ss *
                                   ((self->weight * job->rows_per_weight - count) / (count - 1));
    free(distances);
    km_sparse_pairs_release(&pairs);
}

/* The usual silhouette of the sample's first rows, as score/silhouette.c defines it. */
typedef struct {
    const evaluation *evaluation;
    const km_sampled_row *rows;
    km_sparse_pairs pairs;
    uint32_t *labels; /* fit by fit, as are the scores */
    double *masses, *scores;
    bool whole;
} comparison;

static void score_probe(void *context, size_t worker, size_t probe)
{
    const comparison *job = context;
    size_t count = job->pairs.count;
    double *distances = km_alloc(count, sizeof *distances);
    (void)worker;
    km_sparse_pairs_from(&job->pairs, probe, distances);
    for (size_t i = 0; i < count; i++)
        distances[i] = job->masses[i] * sqrt(distances[i]);
    for (size_t f = 0; f < job->evaluation->request->count; f++) {
        const uint32_t *labels = job->labels + f * count;
        size_t clusters = job->evaluation->scorers[f].count, own = labels[probe];
        double *sums = km_alloc(2 * clusters, sizeof *sums), *masses = sums + clusters,
               other = INFINITY;
        for (size_t i = 0; i < count; i++) {
            sums[labels[i]] += distances[i];
            masses[labels[i]] += job->masses[i];
        }
        for (size_t c = 0; c < clusters; c++)
            other = c != own && masses[c] > 0 ? fmin(other, sums[c] / masses[c]) : other;
        double peers =
            masses[own] - fmin(job->rows[probe].entry.weight * job->evaluation->rows_per_weight, 1);
        job->scores[f * count + probe] = other == INFINITY ? NAN
                                         : peers > 0  ? km_silhouette_of(sums[own] / peers, other)
                                         : job->whole ? 0
                                                      : NAN;
        free(sums);
    }
    free(distances);
}

static double mean_score(const comparison *job, size_t fit, size_t probes)
{
    const scorer *own = &job->evaluation->scorers[fit];
    double *sums = km_alloc(2 * own->count, sizeof *sums), *masses = sums + own->count;
    for (size_t i = 0, at = fit * job->pairs.count; i < probes; i++, at++) {
        sums[job->labels[at]] += isnan(job->scores[at]) ? 0 : job->masses[i] * job->scores[at];
        masses[job->labels[at]] += isnan(job->scores[at]) ? 0 : job->masses[i];
    }
    double total = 0, weight = 0;
    for (size_t c = 0; c < own->count; c++) {
        total += masses[c] > 0 ? own->weights[c] * (sums[c] / masses[c]) : 0;
        weight += masses[c] > 0 ? own->weights[c] : 0;
    }
    free(sums);
    return weight > 0 ? total / weight : NAN;
}

static void compare_sample(const evaluation *whole)
{
    size_t count, fits = whole->request->count;
    comparison job = {whole, .rows = km_sparse_sample_rows(whole->sample, &count)};
    km_sparse *vectors = km_alloc(count, sizeof *vectors);
    job.whole = km_sparse_sample_threshold(whole->sample) == INFINITY;
    job.labels = km_alloc(fits * count, sizeof *job.labels);
    job.masses = km_alloc((fits + 1) * count, sizeof(double));
    job.scores = job.masses + count;
    for (size_t i = 0; i < count; i++) {
        const km_sample_entry *entry = &job.rows[i].entry;
        vectors[i] = job.rows[i].row;
        job.masses[i] = entry->weight * whole->rows_per_weight * (double)entry->copies;
        km_rows row = {&(double){km_sparse_length(&vectors[i])}, KM_F64, 1, 1,
                       .sparse = &vectors[i]};
        for (size_t f = 0; f < fits; f++) {
            uint32_t *label = &job.labels[f * count + i];
            km_assign(&whole->scorers[f].assigner, 0, &row, (km_assignment){.labels = label});
            *label = whole->scorers[f].places[*label];
        }
    }
    job.pairs = km_sparse_pairs_make(vectors, count);
    size_t probes = job.whole ? count : KM_MIN(count, PROBES);
    km_pool_for(whole->request->pool, probes, score_probe, &job);
    for (size_t f = 0; f < fits; f++)
        whole->scores->fits[f].silhouette = mean_score(&job, f, probes);
    whole->scores->silhouette_rows = job.whole ? 0 : count;
    km_sparse_pairs_release(&job.pairs);
    free(vectors);
    free(job.labels);
    free(job.masses);
}

static void release_scorer(scorer *self)
{
    km_assigner_release(&self->assigner);
    km_sparse_search_free(self->search);
    km_sparse_free_all(self->means, self->count);
    free(self->places);
    free(self->weights);
}

km_scores *km_score_sparse_rows(const km_scoring *scoring, km_reader *reader)
{
    size_t fits = scoring->count, clusters = 0;
    km_scores *scores = km_alloc(1, sizeof *scores + fits * sizeof(km_score));
    scores->count = fits;
    scores->has_truth = scoring->has_truth;
    evaluation job = {scoring, km_alloc(fits, sizeof(scorer)), .scores = scores};
    for (size_t f = 0; f < fits; f++) {
        const km_clusters *own = &scoring->fits[f].clusters;
        if (km_fit_is_seeding(&scoring->fits[f]))
            km_fail("the model has no centers yet; its first pass gives them");
        job.scorers[f] = (scorer){own, .assigner = km_assigner_make(own, scoring->pool)};
        job.scorers[f].assigner.step->begin(job.scorers[f].assigner.state);
        km_score *score = &scores->fits[f];
        score->k = scoring->fits[f].k;
        score->silhouette = score->silhouette_squared = score->calinski_harabasz = NAN;
        score->davies_bouldin = score->adjusted_rand = score->nmi = NAN;
        score->log_likelihood = score->bic = score->aic = score->adjusted_bic = NAN;
        clusters += own->count;
    }
    job.crosstab = scoring->has_truth ? km_crosstab_new(clusters) : NULL;
    if (!scoring->model->geometry.metric->unit_length)
        job.sample = km_sparse_sample_new(PROBES, SAMPLE_ROWS, SAMPLE_VALUES);

    km_table columns = km_reader_table(reader);
    km_table table =
        km_sparse_cache_new(km_pipeline_table(&scoring->model->pipeline, &columns), RESIDENT_BYTES);
    scores->counts = scan_table(&job, &table, "finding means", (km_scan){.visit = sum_block});
    km_require_rows(scores->counts);
    for (size_t f = 0; f < fits; f++)
        find_means(&job.scorers[f], &scores->fits[f], scoring->pool);
    job.rows_per_weight = km_rows_per_weight(scores->counts.rows, job.scorers->weight);
    scan_table(&job, &table, "scoring", (km_scan){.visit = measure_block});
    km_sparse_cache_free(table);

    for (size_t f = 0, first = 0; f < fits; first += job.scorers[f++].clusters->count) {
        if (job.scorers[f].count > 1)
            compare_means(&job, &job.scorers[f], &scores->fits[f]);
        if (job.crosstab)
            km_crosstab_agreement(job.crosstab, first, job.scorers[f].clusters->count,
                                  job.rows_per_weight, &scores->fits[f]);
    }
    if (job.sample)
        compare_sample(&job);
    for (size_t f = 0; f < fits; f++)
        release_scorer(&job.scorers[f]);
    km_sparse_sample_free(job.sample);
    km_crosstab_free(job.crosstab);
    free(job.scorers);
    return scores;
}
