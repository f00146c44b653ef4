#include "fit/start.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fit/check.h"
#include "fit/choose_k.h"
#include "fit/iterate.h"
#include "fit/points.h"
#include "fit/seed/seeding.h"
#include "fit/sizes/sizes.h"
#include "fit/sparse.h"
#include "fit/tree/stages.h"
#include "method/balanced.h"
#include "method/covariance.h"

enum {
    FEW_ROWS = 16,     /* all that is sampled where the start is given: enough to see it vary */
    COPIES_IN_USE = 8, /* of each center: model, sums, finders and files */
};

#define LEAST_RANGE 1e-100

/* The default for --fast and after a tree. Further exact passes do nothing for new rows there. */
#define LOOSE_TOLERANCE 1e-3

km_settings km_default_settings(void)
{
    const km_method *method = km_method_named(NULL);
    return (km_settings){method, method->metrics, .max_iterations = 300, .tolerance = 1e-5};
}

size_t km_recipe_sample_rows(const km_recipe *plan, size_t dim)
{
    double centers = 0;
    for (size_t i = 0; i < plan->k_count; i++)
        centers += (double)plan->ks[i] * (double)plan->restarts;
    const km_method *method = plan->settings.method, *variant;
    double values = 0;
    for (size_t i = 0; (variant = km_method_variant(method, i, dim)); i++)
        values += (double)(dim + 8) * (variant->matrices ? (double)dim : 1);
    char *what = km_format("a model of %.0f centers with %zu features%s", centers, dim,
                           method->matrices ? " and their covariances" : "");
    km_require_memory(centers * values * sizeof(double) * COPIES_IN_USE, what);
    free(what);
    if (plan->from && (plan->k_count > 1 || method->variants))
        return km_validation_rows(dim, plan->ks[plan->k_count - 1]);
    if (plan->from)
        return method->matrices ? km_collinearity_rows(dim) : FEW_ROWS;
    size_t k = plan->k_count ? plan->ks[plan->k_count - 1] : 1;
    bool by_tree = plan->k_count == 1 && km_seeding_by_tree(&plan->settings, k, dim);
    return by_tree && (plan->settings.effort == KM_FAST || !plan->survey_only)
               ? KM_FRAME_ROWS
               : km_survey_sample_rows(dim, k);
}

/* Below the limit, squared differences would vanish and every row would look alike. */
static void require_range(const km_model *model, const km_sample *sample)
{
    double range = 0;
    for (size_t j = 0; j < model->geometry.dim; j++)
        if (model->geometry.table.variances[j] >= LEAST_RANGE * LEAST_RANGE * 1e-20)
            return;
    for (size_t rank = 1; rank < km_sample_size(sample); rank++)
        for (size_t j = 0; j < model->schema->width; j++)
            range = fmax(range,
                         fabs(km_sample_row_at(sample, rank)[j] - km_sample_row_at(sample, 0)[j]));
    if (range > 0 && range < LEAST_RANGE && !model->schema->needs_direction)
        km_fail("the table varies by about %.1g, below the limit of %g; rescale it", range,
                LEAST_RANGE);
}

static void learn_from_survey(km_model *model, const km_state *state)
{
    km_geometry *geometry = &model->geometry;
    model->counts = state->counts;
    model->fingerprinted = state->fingerprinted;
    km_moments_release(&geometry->table);
    size_t width = model->schema->width;
    km_points points =
        km_columns_of_sample(state->survey->sample, width, state->counts.rows,
                             model->pipeline.count ? km_survey_sample_rows(width, 1) : 256);
    km_rows sample = {points.values, KM_F64, points.count, width, .weights = points.weights};
    km_moments table =
        km_pipeline_learn(&model->pipeline, model->schema, &state->survey->observed, &sample);
    km_points_release(&points);
    km_model_take_features(model);
    geometry->table = table;
    if (geometry->metric->standardizes)
        geometry->precisions = km_pipeline_standardize(&model->pipeline, &table);
}

static void drop_collinear(km_model *model, const km_sample *sample)
{
    km_points points =
        km_points_of_sample(model, sample, km_collinearity_rows(model->geometry.dim));
    km_drop_collinear(&model->geometry, points.values, points.count);
    km_points_release(&points);
}

/* Copies of a row are evidence too, so each is listed, as far as there is room. */
static void take_validation_sample(km_model *model, const km_sample *sample)
{
    size_t dim = model->geometry.dim;
    size_t most = km_validation_rows(dim, model->fits[model->fit_count - 1].k);
    km_points distinct = km_points_of_sample(model, sample, most), *validation = &model->validation;
    double total = 0, repeats = 0;
    for (size_t i = 0; i < distinct.count; i++) {
        total += distinct.weights[i];
        repeats += (double)(km_sample_entry_at(sample, i)->copies - 1);
    }
    double kept = fmin((double)(most - distinct.count) / fmax(repeats, 1), 1);
    *validation =
        (km_points){0, km_alloc(most * dim, sizeof(double)), km_alloc(most, sizeof(double))};
    for (size_t i = 0; i < distinct.count; i++) {
        size_t copies = 1 + (size_t)(kept * (double)(km_sample_entry_at(sample, i)->copies - 1));
        for (size_t copy = 0; copy < copies; copy++) {
            memcpy(validation->values + validation->count * dim, distinct.values + i * dim,
                   dim * sizeof(double));
            validation->weights[validation->count++] =
                distinct.weights[i] / total * model->geometry.table.weight / (double)copies;
        }
    }
    km_points_release(&distinct);
}

/* The given feature that stood in this column of its file, or SIZE_MAX. */
static size_t feature_in_column(const km_schema *given, size_t column)
{
    for (size_t j = 0; j < given->width; j++)
        if (given->origin.features[j] == column)
            return j;
    return SIZE_MAX;
}

/*
 * For each feature of the table, its place among the given centers. They have just the features,
 * or are whole rows of the table. The caller frees it.
 */
static size_t *align(const km_schema *table, const km_recipe *plan)
{
    const km_schema *given = plan->from_file ? plan->from_file : plan->from->schema;
    bool whole_rows = plan->from_file && given->width > table->width && table->origin.features &&
                      given->origin.columns == table->origin.columns;
    if (table->width != given->width && !whole_rows)
        km_fail("--from: the centers have %zu feature%s but the input has %zu; see --columns",
                given->width, km_plural(given->width), table->width);
    size_t *places = km_alloc(table->width, sizeof *places);
    for (size_t j = 0; j < table->width; j++) {
        if (!table->named || !given->named)
            places[j] = whole_rows ? feature_in_column(given, table->origin.features[j]) : j;
        else if (strcmp(table->names[j], given->names[j]) == 0)
            places[j] = j;
        else
            places[j] = km_schema_find(given, table->names[j]);
        if (places[j] == SIZE_MAX)
            km_fail("--from: the centers have no column \"%s\"", table->names[j]);
    }
    return places;
}

/* As align, by the names that km-show gives. A level that the centers lack is at SIZE_MAX. */
static size_t *align_prepared(const km_pipeline *own, const km_model *from)
{
    const km_pipeline *given = &from->pipeline;
    size_t *places = km_alloc(own->dim, sizeof *places);
    bool by_place = !from->schema->named && km_model_is_centers(from) && given->shown == own->shown;
    for (size_t j = 0; j < own->shown; j++) {
        places[j] = by_place ? j : km_pipeline_find_feature(given, own->features[j].name, j);
        if (places[j] == SIZE_MAX && !(own->features[j].marks & KM_MARK_CATEGORY))
            km_fail("--from: the centers have no column \"%s\"", own->features[j].name);
    }
    if (own->shown < own->dim)
        places[own->shown] = given->shown < given->dim ? given->shown : SIZE_MAX;
    return places;
}

/* EM would never give rows back to a component that has none, as a hard assignment does. */
static bool has_all_shapes(const km_clusters *clusters)
{
    for (size_t c = 0; c < clusters->count; c++)
        if (clusters->priors[c] == 0)
            return false;
    return clusters->parameters != NULL;
}

static void inherit(km_model *model, km_fit *fit, const km_recipe *plan, const km_fit *given)
{
    const km_model *from = plan->from;
    const km_pipeline *own = &model->pipeline, *other = &from->pipeline;
    bool plain = km_pipeline_is_plain(own) && km_pipeline_is_plain(other);
    size_t dim = own->dim, *places = plain ? align(model->schema, plan) : align_prepared(own, from);
    bool alike = model->settings.metric == from->settings.metric ||
                 (km_fit_is_mixture(fit) && km_fit_is_mixture(given));
    bool shaped = alike && has_all_shapes(&given->clusters);
    for (size_t j = 0; j < dim; j++)
        shaped &=
            places[j] != SIZE_MAX && own->features[j].marks == other->features[places[j]].marks;
    double *restored = km_pipeline_restore(other, given->clusters.centers, given->clusters.count);
    double *centers = km_alloc(given->clusters.count, dim * sizeof *centers);
    for (size_t c = 0; c < given->clusters.count; c++) {
        for (size_t j = 0; j < own->shown; j++)
            centers[c * dim + j] =
                places[j] == SIZE_MAX ? 0 : restored[c * other->shown + places[j]];
        km_pipeline_convert(own, centers + c * dim);
    }
    km_fit_set_centers(fit, centers, given->clusters.count);
    free(restored);
    free(centers);
    for (size_t c = 0; c < fit->clusters.count; c++) {
        for (size_t j = 0; shaped && j < dim; j++)
            fit->clusters.variances[c * dim + j] =
                given->clusters.variances[c * other->dim + places[j]];
        if (!km_geometry_project(&model->geometry, fit->clusters.centers + c * dim))
            km_fail("--from: center %zu is a zero vector, which has no direction", c + 1);
        fit->clusters.priors[c] = shaped ? given->clusters.priors[c] : 0;
        fit->numbers[c] = given->numbers[c];
    }
    if (shaped)
        km_covariance_inherit(&fit->clusters, &given->clusters, places);
    free(places);
    fit->wants_far = model->fingerprinted;
    (shaped ? km_fit_begin_shaped : km_fit_begin)(fit, &model->settings);
}

const km_fit *km_given_fit(const km_model *from, size_t k)
{
    for (const km_fit *fit = from->fits; fit < from->fits + from->fit_count; fit++)
        if (fit->k == k && !km_fit_is_seeding(fit))
            return fit;
    if (km_model_is_centers(from))
        km_fail("-k %zu: --from has %zu center%s, and gives k itself", k, from->fits->k,
                km_plural(from->fits->k));
    km_fail("--from: the model has no centers for k = %zu%s", k,
            km_model_finished(from) ? "" : ", or is still seeding them");
}

static void require_matching_survey(const km_recipe *plan, const km_state *state)
{
    const km_survey *survey = state->survey;
    if (survey->schema->needs_direction != plan->settings.metric->unit_length)
        km_fail("the survey was made for another --metric; give both steps the same");
    size_t needed = survey->schema->sparse ? 1 : km_recipe_sample_rows(plan, state->dim),
           size = km_sample_size(survey->sample);
    if (size == 0)
        km_fail("the survey's sample is empty");
    if (size < needed && size == km_sample_capacity(survey->sample) && size < state->counts.rows)
        km_fail(
            "the survey sampled too few rows for k = %zu; give both steps the same -k%s and --fast",
            plan->ks[plan->k_count - 1], plan->settings.method->covariance ? ", --covariance" : "");
}

typedef struct {
    const km_model *model;
    size_t k;
} wanted_fit;

static void require_sizes(void *context)
{
    const wanted_fit *fit = context;
    if (fit->model->settings.method == &km_balanced)
        km_sizes_require_possible(fit->model, fit->k);
}

/* Of the k that km chose to try, those that bounds on sizes rule out are left out. */
static void add_fits(km_model *model, const km_recipe *plan)
{
    km_error error;
    for (size_t i = 0; i < plan->k_count; i++) {
        if (km_try(require_sizes, &(wanted_fit){model, plan->ks[i]}, &error))
            km_model_add_fits(model, plan->ks[i], plan->restarts);
        else if (plan->ks_given || (i + 1 == plan->k_count && model->fit_count == 0))
            km_fail("%s", error.text);
    }
}

km_model *km_start(const km_recipe *plan, km_state *survey, km_pool *pool)
{
    km_require_rows(survey->counts);
    require_matching_survey(plan, survey);
    km_sample *sample = survey->survey->sample;
    km_sample_sort(sample);
    km_model *model = km_model_new(km_schema_copy(survey->survey->schema), &plan->settings);
    learn_from_survey(model, survey);
    require_range(model, sample);
    bool by_tree = survey->fingerprinted && !model->schema->sparse &&
                   km_seeding_by_tree(&plan->settings, plan->ks[0], survey->dim);
    if (!plan->tolerance_given && (plan->settings.effort == KM_FAST ||
                                   (by_tree && !km_method_has_likelihood(plan->settings.method))))
        model->settings.tolerance = LOOSE_TOLERANCE;
    add_fits(model, plan);
    model->settings.given_start = plan->from != NULL;
    model->settings.keeps_clusters = plan->from && !km_model_is_centers(plan->from);
    if (model->schema->sparse) {
        km_sparse_start(model, plan, survey->survey->rows, pool);
        return model;
    }
    if (model->fits[model->fit_count - 1].clusters.method->matrices)
        drop_collinear(model, sample);
    if (model->fits->k < model->fits[model->fit_count - 1].k || model->settings.method->variants)
        take_validation_sample(model, sample);
    if (!plan->from) {
        km_seeding_begin(model, sample, pool);
        return model;
    }
    for (km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++)
        inherit(model, fit, plan, km_given_fit(plan->from, fit->k));
    return model;
}

km_model *km_start_from_centers(km_schema *schema, const km_metric *metric, const double *centers,
                                size_t count)
{
    km_settings settings = km_default_settings();
    settings.metric = metric;
    schema->needs_direction = metric->unit_length;
    km_model *model = km_model_new(schema, &settings);
    model->settings.given_start = true;
    km_fit *fit = km_model_add_fit(model, count, 0);
    km_fit_set_centers(fit, centers, count);
    for (size_t c = 0; c < count; c++)
        if (!km_geometry_project(&model->geometry, fit->clusters.centers + c * model->geometry.dim))
            km_fail("center %zu is a zero vector, which has no direction", c + 1);
    fit->wants_far = true;
    return model;
}
