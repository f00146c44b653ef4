#include "report/export.h"

#include <stdlib.h>

#include "base/memory.h"
#include "report/breaks.h"
#include "report/covariances.h"
#include "report/format.h"
#include "report/terms.h"
#include "table/writer.h"

enum { DRAIN_BYTES = 1 << 16 };

static void drain_if_full(km_output *output, km_buffer *buffer)
{
    if (buffer->size >= DRAIN_BYTES)
        km_output_drain(output, buffer);
}

/* In the input's units, and by number. The caller frees them. */
static double *centers_of(const km_model *model, const km_fit *fit)
{
    size_t dim = model->geometry.dim, count = fit->clusters.count;
    double *ordered = km_alloc(count, dim * sizeof *ordered);
    for (size_t c = 0; c < count; c++)
        memcpy(ordered + fit->numbers[c] * dim, fit->clusters.centers + c * dim,
               dim * sizeof *ordered);
    double *centers = km_pipeline_restore(&model->pipeline, ordered, count);
    free(ordered);
    return centers;
}

static void write_clusters(km_json *json, km_output *output, const km_model *model,
                           const km_fit *fit)
{
    const km_clusters *clusters = &fit->clusters;
    size_t dim = model->geometry.dim;
    uint32_t *order = km_fit_order(fit);
    km_json_begin_array(json, "sizes");
    for (size_t number = 0; number < fit->clusters.count; number++)
        km_json_count(json, NULL, fit->clusters.sizes[order[number]]);
    km_json_end(json);

    double *centers = km_pipeline_restore(&model->pipeline, clusters->centers, clusters->count);
    enum { SHARED = 4 };
    km_parameter fields[SHARED + KM_MOST_PARAMETERS] = {{"weights", clusters->weights, 0},
                                                        {"priors", clusters->priors, 0},
                                                        {"centers", centers, model->pipeline.shown},
                                                        {"variances", clusters->variances, dim}};
    const km_parameter_layout *layout = clusters->method->layout;
    size_t count = SHARED + (layout->describe ? layout->describe(clusters, fields + SHARED) : 0);
    for (size_t i = 0; i < (clusters->sparse ? 2 : count); i++) {
        km_json_begin_array(json, fields[i].name);
        for (size_t number = 0; number < fit->clusters.count; number++) {
            if (fields[i].length > 0)
                km_json_numbers(json, NULL, fields[i].values + order[number] * fields[i].length,
                                fields[i].length);
            else
                km_json_number(json, NULL, fields[i].values[order[number]]);
            drain_if_full(output, json->out);
        }
        km_json_end(json);
    }
    if (clusters->sparse)
        km_export_sparse_clusters(json, output, model, fit);
    free(centers);
    free(order);
}

static void write_fit(km_json *json, km_output *output, const km_model *model, const km_fit *fit)
{
    km_json_begin_object(json, NULL);
    km_json_count(json, "k", fit->k);
    km_json_count(json, "clusters", fit->clusters.count);
    km_json_count(json, "restart", fit->restart);
    km_json_count(json, "iterations", fit->iterations);
    km_json_bool(json, "finished", fit->stage == KM_FINISHED);
    km_json_bool(json, "converged", fit->converged);
    km_json_bool(json, "exact", model->settings.effort != KM_FAST);
    if (fit->sampled)
        km_json_count(json, "sampled_rows", fit->sampled);
    km_json_number(json, "objective", fit->clusters.objective);
    if (!isnan(fit->silhouette))
        km_json_number(json, "silhouette", fit->silhouette);
    write_clusters(json, output, model, fit);
    km_export_covariances(json, fit);
    double *breaks = km_breaks(model, fit);
    if (breaks)
        km_json_numbers(json, "breaks", breaks, fit->clusters.count - 1);
    free(breaks);
    km_json_begin_array(json, "history");
    for (size_t i = 0; i < fit->iterations; i++) {
        km_json_begin_object(json, NULL);
        km_json_number(json, "objective", fit->history[i].objective);
        km_json_number(json, "mean_variance", fit->history[i].mean_variance);
        km_json_end(json);
    }
    km_json_end(json);
    km_json_end(json);
}

void km_export_table(km_json *json, const km_schema *schema, const km_row_counts *counts,
                     const km_moments *moments)
{
    if (schema->sparse) {
        km_export_sparse_table(json, schema, counts, moments->weight);
        return;
    }
    km_json_begin_array(json, "columns");
    for (size_t j = 0; j < schema->width; j++)
        km_json_string(json, NULL, schema->names[j]);
    km_json_end(json);
    km_json_string(json, "id_column", schema->id_name);
    km_json_string(json, "weight_column", schema->weight_name);
    km_json_count(json, "rows", counts->rows);
    km_json_count(json, "skipped", counts->skipped);
    if (counts->rows == 0)
        return;
    km_json_number(json, "weight", moments->weight);
    km_json_numbers(json, "column_means", moments->means, schema->width);
    km_json_numbers(json, "column_variances", moments->variances, schema->width);
}

void km_export_choice(km_json *json, const km_model *model)
{
    if (model->best_k)
        km_json_count(json, "best_k", model->best_k);
    else
        km_json_string(json, "best_k", NULL);
    km_json_string(json, "best_rule", model->best_rule);
}

/* Only a model that has one gets this member. */
static void write_preparation(km_json *json, const km_model *model)
{
    const km_choices *choices = &model->settings.preparations;
    if (choices->count == 0 && model->schema->missing != KM_MISSING_MEDIAN)
        return;
    km_json_begin_object(json, "preparation");
    km_json_string(json, "missing", km_missing_name(model->schema->missing));
    for (size_t i = 0; i < choices->count; i++)
        km_json_string(json, choices->items[i].name, choices->items[i].value);
    km_json_end(json);
}

void km_export_json(km_buffer *out, km_output *output, const km_model *model, const km_fit *fit)
{
    km_json json = {.out = out};
    km_json_begin_object(&json, NULL);
    km_json_string(&json, "kind", "model");
    km_json_string(&json, "id", km_figure_id(km_model_id(model)).text);
    km_json_string(&json, "method", model->settings.method->name);
    km_json_string(&json, "metric", model->settings.metric->name);
    km_json_string(&json, "init", model->settings.init);
    km_json_count(&json, "seed", model->settings.seed);
    km_json_count(&json, "max_iter", model->settings.max_iterations);
    km_json_number(&json, "tol", model->settings.tolerance);
    if (model->settings.min_size)
        km_json_number(&json, "min_size", model->settings.min_size);
    if (model->settings.max_size)
        km_json_number(&json, "max_size", model->settings.max_size);
    km_schema *shown = km_pipeline_shown_schema(&model->pipeline, model->schema);
    km_moments table = model->geometry.table;
    table.means = km_pipeline_restore(&model->pipeline, table.means, 1);
    km_export_table(&json, shown, &model->counts, &table);
    km_schema_free(shown);
    free(table.means);
    write_preparation(&json, model);
    km_json_count(&json, "passes", model->passes);
    km_json_bool(&json, "finished", km_model_finished(model));
    km_export_choice(&json, model);
    if (model->fits->k != model->fits[model->fit_count - 1].k)
        km_json_count(&json, "suggested_k", km_model_suggested_k(model));
    km_json_begin_array(&json, "fits");
    for (size_t i = 0; i < model->fit_count; i++)
        if (!fit || fit == &model->fits[i])
            write_fit(&json, output, model, &model->fits[i]);
    km_json_end(&json);
    km_json_end(&json);
}

void km_export_history(km_buffer *out, const km_model *model, const km_fit *fit,
                       km_tabular_style style)
{
    km_tabular *table =
        km_tabular_begin(out, style, "k", "iteration", "objective", "mean_variance", NULL);
    for (const km_fit *each = model->fits; each < model->fits + model->fit_count; each++) {
        for (size_t i = 0; i < each->iterations && (!fit || fit == each); i++) {
            km_tabular_count(table, each->k);
            km_tabular_count(table, i + 1);
            km_tabular_number(table, each->history[i].objective);
            km_tabular_number(table, each->history[i].mean_variance);
            km_tabular_end_row(table);
        }
    }
    km_tabular_end(table);
}

size_t km_export_centers(km_buffer *out, km_output *output, const km_model *model,
                         const km_fit *fit, km_tabular_style style)
{
    size_t dim = model->pipeline.shown;
    double *centers = centers_of(model, fit);
    km_tabular *table = km_tabular_begin(out, style, NULL);
    for (size_t j = 0; j < dim; j++)
        km_tabular_name(table, model->pipeline.features[j].name);
    km_tabular_end_row(table);
    for (size_t number = 0; number < fit->clusters.count; number++) {
        for (size_t j = 0; j < dim; j++)
            km_tabular_number(table, centers[number * dim + j]);
        km_tabular_end_row(table);
        drain_if_full(output, out);
    }
    free(centers);
    return km_tabular_end(table);
}

void km_export_centers_as(km_output *output, const km_model *model, const km_fit *fit,
                          km_encoding encoding)
{
    km_rows rows = {centers_of(model, fit), KM_F64, fit->clusters.count,
                    .dim = model->pipeline.shown};
    km_schema *schema = km_pipeline_shown_schema(&model->pipeline, model->schema);
    km_write_options options = {encoding, schema, .rounds = true, .rows = rows.count};
    km_writer *writer = km_writer_open(output, &options);
    km_buffer encoded = {0};
    km_writer_encode(writer, &rows, NULL, &encoded);
    km_writer_put(writer, &encoded, rows.count);
    km_writer_close(writer);
    km_schema_free(schema);
    free(encoded.bytes);
    free((void *)rows.values);
}
