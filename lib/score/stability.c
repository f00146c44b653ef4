#include "score/stability.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "fit/pass.h"
#include "fit/seed/seeding.h"
#include "fit/update.h"

enum { RESAMPLES = 20 };

/* A row's number of copies in a bootstrap resample is Poisson, with mean 1 for each of its own. */
static uint64_t draw_copies(uint64_t copies, uint64_t salt)
{
    const uint64_t many = 64; /* beyond it, the draws stand for several copies each */
    uint64_t drawn = 0, each = copies / many + 1;
    for (uint64_t i = 0, n = 0; i < copies / each; i++) {
        double product = 1;
        while ((product *= km_draw(n++, salt)) > 1 / M_E)
            drawn += each;
    }
    return drawn;
}

static km_row_counts scan_rows(const km_table *table, km_pool *pool, const km_scan *scan)
{
    const km_rows *rows = table->state;
    (void)pool;
    for (size_t first = 0; first < rows->count; first += scan->block_rows) {
        km_block block = {first / scan->block_rows,
                          km_rows_slice(rows, first, KM_MIN(scan->block_rows, rows->count - first)),
                          .first_row = first};
        scan->visit(scan->context, 0, &block);
    }
    return (km_row_counts){.rows = rows->count};
}

static void ignore_change(void *context, const km_model *model, const km_fit *fit)
{
    (void)context, (void)model, (void)fit;
}

/* The fit that km-fit would make of these features, in the model's own geometry. */
static void refit(const km_model *model, size_t k, uint64_t seed, const km_rows *rows,
                  uint32_t *labels)
{
    km_model trial = {.settings = model->settings,
                      .schema = km_schema_new(rows->dim, NULL),
                      .geometry = model->geometry,
                      .counts.rows = rows->count};
    trial.settings.seed = seed;
    trial.settings.init = trial.settings.init ? trial.settings.init : (char *)km_seeding_find(NULL);
    trial.settings.given_start = trial.settings.keeps_clusters = false;
    km_sample *sample = km_sample_new(rows->dim, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        km_sample_entry entry = {km_draw(i, seed), km_mix(i), rows->weights[i], 1};
        km_sample_offer(sample, entry, (const double *)rows->values + i * rows->dim);
    }
    km_sample_sort(sample);
    km_fit *fit = km_model_add_fit(&trial, k, 0);
    km_seeding_begin(&trial, sample, NULL);
    km_pass *pass = km_pass_new(fit, 1, NULL);
    while (!km_model_finished(&trial)) {
        km_state *state = km_pass_run(pass, &(km_table){scan_rows, (void *)rows, NULL});
        km_update(&trial, state, NULL, (km_observer){.changed = ignore_change});
        km_state_free(state);
    }
    km_pass_free(pass);
    km_assigner assigner = km_assigner_make(&fit->clusters, NULL);
    km_assign(&assigner, 0, rows, (km_assignment){.labels = labels});
    km_assigner_release(&assigner);
    km_fit_release(fit);
    free(trial.fits);
    km_schema_free(trial.schema);
    km_sample_free(sample);
}

typedef struct {
    const km_model *model;
    const km_fit *fit;
    const km_sample *sample;
    double *overlaps; /* resamples × clusters; negative for a cluster that has no rows there */
} resampling;

/* `pairs` are each row's two clusters as one key. Sorting spares a table of k² cells. */
static void find_overlaps(km_keyed *pairs, const km_rows *rows, size_t k, double *best)
{
    if (k == 0)
        return;
    double *own = km_alloc(2 * k, sizeof *own), *other = own + k, both = 0;
    km_sort_by_key(pairs, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        own[(size_t)pairs[i].key / k] += rows->weights[pairs[i].index];
        other[(size_t)pairs[i].key % k] += rows->weights[pairs[i].index];
    }
    for (size_t i = 0; i < rows->count; i++) {
        size_t c = (size_t)pairs[i].key / k;
        both =
            (i > 0 && pairs[i].key == pairs[i - 1].key ? both : 0) + rows->weights[pairs[i].index];
        best[c] = fmax(best[c], fmin(both / (own[c] + other[(size_t)pairs[i].key % k] - both), 1));
    }
    free(own);
}

static void resample(void *context, size_t worker, size_t index)
{
    const resampling *job = context;
    size_t dim = job->model->geometry.dim, size = km_sample_size(job->sample),
           k = job->fit->clusters.count;
    uint64_t seed = km_salt(job->fit->seed, index);
    double *values = km_alloc(size, dim * sizeof *values),
           *weights = km_alloc(size, sizeof *weights);
    km_rows rows = {values, KM_F64, 0, dim, .weights = weights};
    (void)worker;
    for (size_t i = 0; i < size; i++) {
        const km_sample_entry *entry = km_sample_entry_at(job->sample, i);
        weights[rows.count] =
            entry->weight * (double)draw_copies(entry->copies, km_salt(seed, entry->hash));
        memcpy(values + rows.count * dim, km_sample_row_at(job->sample, i), dim * sizeof *values);
        rows.count += weights[rows.count] > 0;
    }
    double *best = job->overlaps + index * k;
    for (size_t c = 0; c < k; c++)
        best[c] = -1;
    uint32_t *labels = km_alloc(2 * size, sizeof *labels), *refitted = labels + size;
    km_keyed *pairs = km_alloc(size, sizeof *pairs);
    if (rows.count > 0) {
        km_assigner assigner = km_assigner_make(&job->fit->clusters, NULL);
        km_assign(&assigner, 0, &rows, (km_assignment){.labels = labels});
        km_assigner_release(&assigner);
        refit(job->model, k, seed, &rows, refitted);
    }
    for (size_t i = 0; i < rows.count; i++)
        pairs[i] = (km_keyed){(double)(labels[i] * k + refitted[i]), i};
    find_overlaps(pairs, &rows, k, best);
    free(pairs);
    free(labels);
    free(weights);
    free(values);
}

void km_stability(const km_model *model, const km_fit *fit, km_sample *sample, km_pool *pool,
                  double *stability)
{
    size_t k = fit->clusters.count;
    km_sample_sort(sample);
    resampling job = {model, fit, sample, km_alloc(RESAMPLES * k, sizeof(double))};
    km_pool_for(pool, RESAMPLES, resample, &job);
    for (size_t c = 0; c < k; c++) {
        double sum = 0, count = 0;
        for (size_t i = 0; i < RESAMPLES; i++) {
            sum += fmax(job.overlaps[i * k + c], 0);
            count += job.overlaps[i * k + c] >= 0;
        }
        stability[fit->numbers[c]] = count > 0 ? sum / count : NAN;
    }
    free(job.overlaps);
}
