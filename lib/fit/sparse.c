#include "fit/sparse.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"
#include "fit/choose_k.h"
#include "fit/iterate.h"
#include "fit/seed/sparse_seeding.h"
#include "fit/suggest.h"
#include "method/sparse_kmeans.h"

enum {
    ENTRY_BYTES = 80,   /* for each value of a center: it, its sum, its index and their copies */
    FEATURE_BYTES = 10, /* for each feature, in each fit's index */
};

static void require_memory(const km_model *model)
{
    double width = (double)km_model_width(model), bytes = 0, centers = 0;
    for (const km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++) {
        centers += (double)fit->k;
        bytes += FEATURE_BYTES * width +
                 ENTRY_BYTES * fmin((double)fit->k * width, (double)model->schema->indexing.values);
    }
    char *what = km_format("a model of %.0f centers with %.0f sparse features", centers, width);
    km_require_memory(bytes, what);
    free(what);
}

static void project_all(const km_fit *fit)
{
    for (size_t c = 0; c < fit->clusters.count; c++)
        if (!km_sparse_project(fit->clusters.geometry, &fit->clusters.sparse[c]))
            km_fail("center %zu is a zero vector, which has no direction", c + 1);
}

/* libsvm beside libsvm is numbered alike, whatever few centers may show. */
static size_t base_of_centers(const km_indexing *given, const km_indexing *table)
{
    bool follows = given->base == KM_OPEN_BASE && table->as_written && !given->has_zero;
    return follows ? table->base : km_indexing_base(given);
}

static void inherit(km_model *model, km_fit *fit, const km_model *from, const km_fit *given)
{
    km_indexing *table = &model->schema->indexing;
    const km_indexing *other = &from->schema->indexing;
    size_t width = km_model_width(from), count = given->clusters.count;
    bool exact = !from->schema->sparse || other->stated;
    if (exact ? width < km_model_width(model) || (table->stated && width != table->stated)
              : table->stated && width > table->stated)
        km_fail("--from: the centers have %zu feature%s but the input has %zu", width,
                km_plural(width), km_model_width(model));
    if (exact)
        table->end = table->base + width;
    km_sparse *centers = km_alloc(count, sizeof *centers);
    for (size_t c = 0; c < count; c++) {
        centers[c] = given->clusters.sparse
                         ? km_sparse_scaled(&given->clusters.sparse[c], 1)
                         : km_sparse_of_dense(given->clusters.centers + c * width, width, 0);
        for (size_t i = 0; i < centers[c].count; i++)
            ((uint32_t *)centers[c].indexes)[i] +=
                (uint32_t)(table->base - base_of_centers(other, table));
    }
    km_fit_take_sparse(fit, centers, count);
    memcpy(fit->numbers, given->numbers, count * sizeof *fit->numbers);
    project_all(fit);
}

static void take_validation(km_model *model, const km_sparse_points *sample)
{
    size_t dim = km_model_validation_dim(model);
    size_t count =
        KM_MIN(sample->count, km_validation_rows(dim, model->fits[model->fit_count - 1].k));
    km_points *points = &model->validation;
    km_points_release(points);
    *points =
        (km_points){count, km_alloc(count * dim, sizeof(double)), km_alloc(count, sizeof(double))};
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += sample->weights[i];
    for (size_t i = 0; i < count; i++) {
        km_model_spread(model, &sample->rows[i], dim, points->values + i * dim);
        points->weights[i] = sample->weights[i] / total * model->geometry.table.weight;
    }
}

typedef struct {
    km_model *model;
    const km_sampled_row *rows;
    size_t count;
    double threshold;
    km_pool *pool;
} seeding;

static void seed_fit(void *context, size_t worker, size_t index)
{
    const seeding *job = context;
    km_model *model = job->model;
    km_fit *fit = &model->fits[model->fit_count - 1 - index];
    km_sparse_points points = km_sparse_points_of(fit, job->rows, job->count, job->threshold);
    (void)worker;
    if (index == 0 && fit->k != model->fits->k)
        take_validation(model, &points);
    if (!model->settings.given_start)
        km_sparse_seed(fit, &model->settings, &points, job->pool);
    fit->wants_far = false;
    km_fit_begin(fit, &model->settings);
    free(points.rows);
    free(points.weights);
}

static void seed_fits(seeding job, km_pool *pool)
{
    size_t fits = job.model->fit_count;
    bool across_fits = fits >= km_pool_size(pool) && fits > 1;
    job.pool = across_fits ? NULL : pool;
    km_pool_for(across_fits ? pool : NULL, fits, seed_fit, &job);
}

void km_sparse_take_sample(km_model *model, km_sparse_sample *sample, km_pool *pool)
{
    seeding job = {model, .threshold = 0};
    job.rows = km_sparse_sample_rows(sample, &job.count);
    if (job.count == 0)
        km_fail("the state's sample is empty");
    job.threshold = km_sparse_sample_threshold(sample);
    seed_fits(job, pool);
}

/* The survey's order depends on the base, so the rows get a random one that does not. */
static void seed_from_table(km_model *model, const km_sampled_row *rows, size_t count,
                            km_pool *pool)
{
    km_keyed *order = km_alloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        km_rows row = {.weights = &rows[i].entry.weight, .sparse = &rows[i].row};
        uint64_t hash = km_sparse_sample_hash(&row, 0, model->schema->indexing.base);
        order[i] = (km_keyed){
            km_survey_key(model->settings.seed, km_salt(hash, rows[i].entry.copies), *row.weights),
            i};
    }
    km_sort_by_key(order, count);
    km_sampled_row *sorted = km_alloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = rows[order[i].index];
    seed_fits((seeding){model, sorted, count, .threshold = INFINITY}, pool);
    free(sorted);
    free(order);
}

void km_sparse_start(km_model *model, const km_recipe *plan, km_sparse_sample *all, km_pool *pool)
{
    km_indexing_settle(&model->schema->indexing);
    require_memory(model);
    bool samples = !plan->from || plan->k_count > 1;
    for (km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++) {
        if (plan->from)
            inherit(model, fit, plan->from, km_given_fit(plan->from, fit->k));
        else
            km_fit_take_sparse(fit, km_alloc(1, sizeof(km_sparse)), 1);
        if (samples)
            km_fit_enter(fit, &model->settings, KM_DRAWING);
        else
            km_fit_begin(fit, &model->settings);
    }
    km_model_cover_centers(model);
    model->fits[model->fit_count - 1].wants_far = true;
    size_t count = 0;
    const km_sampled_row *rows = all && samples ? km_sparse_sample_rows(all, &count) : NULL;
    if (count > 0)
        seed_from_table(model, rows, count, pool);
}

km_model *km_sparse_start_from_centers(km_schema *schema, const km_metric *metric,
                                       km_sparse *centers, size_t count)
{
    km_settings settings = km_default_settings();
    settings.metric = metric;
    settings.given_start = true;
    schema->needs_direction = metric->unit_length;
    km_model *model = km_model_new(schema, &settings);
    km_fit *fit = km_model_add_fit(model, count, 0);
    km_fit_take_sparse(fit, centers, count);
    project_all(fit);
    fit->wants_far = true;
    return model;
}

void km_sparse_measure_table(km_model *model, const km_clusters *clusters, const km_part *part)
{
    km_moments *table = &model->geometry.table;
    table->means[0] = table->variances[0] = 0;
    if (model->geometry.metric->unit_length)
        return;
    size_t end = km_model_width(model) + 1;
    km_sparse *means = km_alloc(clusters->count, sizeof *means);
    for (size_t c = 0; c < clusters->count; c++) {
        means[c] = km_sparse_sums_mean(part->statistics.sparse, c);
        end = KM_MAX(end, km_sparse_end(&means[c]));
        table->variances[0] += clusters->priors[c] * clusters->variances[c];
    }
    double *mean = km_alloc(end, sizeof *mean), *weights = km_alloc(end, sizeof *weights);
    for (int step = 0; step < 2; step++) {
        for (size_t c = 0; c < clusters->count; c++) {
            const km_sparse *center = &means[c];
            for (size_t i = 0; i < center->count; i++) {
                double *own = &mean[center->indexes[i]], value = km_sparse_value(center, i);
                if (step == 0)
                    *own += clusters->priors[c] * value;
                else
                    table->variances[0] += clusters->priors[c] * (value - *own) * (value - *own);
                weights[center->indexes[i]] += step * clusters->weights[c];
            }
        }
    }
    /* The centers that lack a feature lie its mean away from it. */
    for (size_t j = 0; j < end; j++)
        if (weights[j] < table->weight * (1 - 1e-12))
            table->variances[0] += (1 - weights[j] / table->weight) * mean[j] * mean[j];
    km_sparse_free_all(means, clusters->count);
    free(mean);
    free(weights);
}

/* The sample tells how each cluster's variance is shared among the features. */
static void share_variances(km_clusters *clusters, const km_points *points)
{
    size_t dim = clusters->geometry->dim;
    uint32_t *labels = km_alloc(points->count, sizeof *labels);
    double *squares = km_alloc(clusters->count, dim * sizeof *squares);
    km_assigner assigner = km_assigner_make(clusters, NULL);
    km_assign(&assigner, 0, &(km_rows){points->values, KM_F64, points->count, .dim = dim},
              (km_assignment){.labels = labels});
    km_assigner_release(&assigner);
    for (size_t i = 0; i < points->count * dim; i++) {
        size_t place = labels[i / dim] * dim + i % dim;
        double offset = points->values[i] - clusters->centers[place];
        squares[place] += points->weights[i / dim] * offset * offset;
    }
    for (size_t c = 0; c < clusters->count; c++) {
        double total = 0, spread = km_clusters_spread(clusters, c, NULL);
        for (size_t j = 0; j < dim; j++)
            total += squares[c * dim + j];
        for (size_t j = 0; total > 0 && j < dim; j++)
            clusters->variances[c * dim + j] = spread * (squares[c * dim + j] / total);
    }
    free(squares);
    free(labels);
}

void km_sparse_choose_best(km_model *model, km_pool *pool)
{
    km_schema *schema = km_schema_new(km_model_validation_dim(model), NULL);
    schema->needs_direction = model->schema->needs_direction;
    km_model *dense = km_model_spread_all(model, schema);
    dense->validation = model->validation;
    model->validation = (km_points){0};
    for (size_t i = 0; i < dense->fit_count; i++)
        share_variances(&dense->fits[i].clusters, &dense->validation);
    km_measure_silhouettes(dense, pool);
    km_choose_best(dense, pool);
    for (size_t i = 0; i < dense->fit_count; i++)
        model->fits[i].silhouette = dense->fits[i].silhouette;
    model->best_k = dense->best_k;
    free(model->best_rule);
    model->best_rule = km_copy_string(dense->best_rule);
    km_model_free(dense);
}

void km_sparse_add_past(const km_clusters *clusters, size_t cluster, double weight, km_part *part)
{
    km_sparse_sums_add_group(part->statistics.sparse, cluster, &clusters->sparse[cluster], weight,
                             weight * clusters->variances[cluster]);
}
