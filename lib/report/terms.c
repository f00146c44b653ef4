#include "report/terms.h"

#include <stdlib.h>

#include "report/contrast.h"
#include "report/format.h"
#include "table/formats/sparse.h"
#include "table/sparse/vocabulary.h"
#include "table/writer.h"

enum {
    LEADING_TERMS = 10,
    LEAST_TERMS = 5, /* shown even where they make the line too wide */
    TERMS_WIDTH = 56,
    NAME_WIDTH = 28,
    MOST_CLUSTERS = 50,
    MOST_JSON_VALUES = 1 << 24, /* of centers that are too wide to be dense */
};

/* The places within the center. */
static size_t leading(const km_sparse *center, size_t places[LEADING_TERMS])
{
    return km_largest(center->values, center->count, LEADING_TERMS, places);
}

static size_t feature_at(const km_model *model, const km_sparse *center, size_t place)
{
    return center->indexes[place] - km_indexing_base(&model->schema->indexing);
}

static void add_terms(km_tabular *table, const km_model *model, km_terms *terms,
                      const km_sparse *center, bool complete)
{
    size_t places[LEADING_TERMS], count = leading(center, places), width = 0;
    km_buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = km_terms_name(terms, feature_at(model, center, places[i]));
        width += KM_MIN(km_name_width(name), NAME_WIDTH) + strlen(", ");
        if (i >= LEAST_TERMS && width > TERMS_WIDTH && !complete)
            break;
        km_buffer_append_string(&text, i > 0 ? ", " : "");
        km_buffer_append_string(&text, km_sparse_value(center, places[i]) < 0 ? "-" : "");
        km_append_name(&text, name, NAME_WIDTH);
    }
    km_tabular_text(table, count ? km_buffer_string(&text) : "none: the center is all zeros");
    free(text.bytes);
}

void km_report_terms(km_buffer *out, const km_model *model, const km_fit *fit, bool complete)
{
    const km_clusters *clusters = &fit->clusters;
    size_t shown = complete ? clusters->count : KM_MIN(clusters->count, MOST_CLUSTERS);
    uint32_t *order = km_fit_order(fit);
    km_terms terms = km_terms_of(model->schema);
    km_buffer_append_string(out, "\n");
    km_tabular *table =
        km_tabular_begin(out, KM_TABULAR_ALIGNED, "cluster", "rows",
                         model->schema->weight_name ? "weight" : "share", "leading terms", NULL);
    bool measured = km_fit_is_measured(fit);
    for (size_t number = 0; number < shown; number++) {
        size_t c = order[number];
        km_tabular_count(table, number);
        km_tabular_figure(table, measured ? km_figure_count(clusters->sizes[c]).text : "-");
        km_tabular_figure(table, measured ? km_figure_share(clusters->priors[c]).text : "-");
        add_terms(table, model, &terms, &clusters->sparse[c], complete);
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
    if (shown < clusters->count)
        km_buffer_printf(out, "\nkm-show --all lists all %zu clusters.\n", clusters->count);
    km_terms_release(&terms);
    free(order);
}

void km_export_sparse_table(km_json *json, const km_schema *schema, const km_row_counts *counts,
                            double weight)
{
    size_t width = km_indexing_width(&schema->indexing);
    km_json_bool(json, "sparse", true);
    km_json_count(json, "features", width);
    if (schema->indexing.as_written)
        km_json_count(json, "index_base", km_indexing_base(&schema->indexing));
    km_json_count(json, "values", schema->indexing.values);
    if (width <= KM_MAX_FEATURES || schema->vocabulary) {
        km_terms terms = km_terms_of(schema);
        km_json_begin_array(json, "columns");
        for (size_t j = 0; j < width; j++)
            km_json_string(json, NULL, km_terms_name(&terms, j));
        km_json_end(json);
        km_terms_release(&terms);
    }
    km_json_string(json, "id_column", schema->id_name);
    km_json_string(json, "weight_column", schema->weight_name);
    km_json_count(json, "rows", counts->rows);
    km_json_count(json, "skipped", counts->skipped);
    if (counts->rows > 0)
        km_json_number(json, "weight", weight);
}

static void export_terms(km_json *json, const km_model *model, km_terms *terms,
                         const km_sparse *center)
{
    size_t places[LEADING_TERMS];
    km_json_begin_array(json, NULL);
    for (size_t i = 0, count = leading(center, places); i < count; i++) {
        size_t feature = feature_at(model, center, places[i]);
        km_json_begin_object(json, NULL);
        km_json_string(json, "name", km_terms_name(terms, feature));
        km_json_count(json, "column", feature + 1);
        km_json_number(json, "value", km_sparse_value(center, places[i]));
        km_json_end(json);
    }
    km_json_end(json);
}

void km_export_sparse_clusters(km_json *json, km_output *output, const km_model *model,
                               const km_fit *fit)
{
    const km_clusters *clusters = &fit->clusters;
    size_t width = km_model_width(model);
    uint32_t *order = km_fit_order(fit);
    if (width <= KM_MAX_FEATURES || clusters->count * width <= MOST_JSON_VALUES) {
        double *values = km_alloc(width, sizeof *values);
        km_json_begin_array(json, "centers");
        for (size_t number = 0; number < clusters->count; number++) {
            km_model_spread(model, &clusters->sparse[order[number]], width, values);
            km_json_numbers(json, NULL, values, width);
            km_output_drain(output, json->out);
        }
        km_json_end(json);
        free(values);
    }
    km_json_begin_array(json, "spreads");
    for (size_t number = 0; number < clusters->count; number++)
        km_json_number(json, NULL, clusters->variances[order[number]]);
    km_json_end(json);
    km_terms terms = km_terms_of(model->schema);
    km_json_begin_array(json, "terms");
    for (size_t number = 0; number < clusters->count; number++)
        export_terms(json, model, &terms, &clusters->sparse[order[number]]);
    km_json_end(json);
    km_terms_release(&terms);
    free(order);
}

size_t km_export_sparse_centers(km_buffer *out, km_output *output, const km_model *model,
                                const km_fit *fit, km_tabular_style style)
{
    size_t width = km_model_width(model);
    uint32_t *order = km_fit_order(fit);
    double *values = km_alloc(width, sizeof *values);
    km_terms terms = km_terms_of(model->schema);
    km_tabular *table = km_tabular_begin(out, style, NULL);
    for (size_t j = 0; j < width; j++)
        km_tabular_name(table, km_terms_name(&terms, j));
    km_tabular_end_row(table);
    for (size_t number = 0; number < fit->clusters.count; number++) {
        km_output_drain(output, out);
        km_model_spread(model, &fit->clusters.sparse[order[number]], width, values);
        for (size_t j = 0; j < width; j++)
            km_tabular_number(table, values[j]);
        km_tabular_end_row(table);
    }
    km_terms_release(&terms);
    free(values);
    free(order);
    return km_tabular_end(table);
}

void km_export_sparse_centers_as(km_output *output, const km_model *model, const km_fit *fit,
                                 km_encoding encoding)
{
    bool sparse = encoding.format->sparse;
    km_schema shape = {sparse ? 1 : km_model_width(model), .indexing = model->schema->indexing};
    km_write_options options = {encoding, &shape, .rounds = true, .rows = fit->clusters.count};
    km_writer *writer = km_writer_open(output, &options);
    uint32_t *order = km_fit_order(fit);
    double *values = km_alloc(shape.width, sizeof *values);
    km_buffer encoded = {0};
    if (sparse)
        km_libsvm_note_base(&encoded, &shape.indexing);
    for (size_t number = 0; number < fit->clusters.count; number++) {
        const km_sparse *center = &fit->clusters.sparse[order[number]];
        km_model_spread(model, center, shape.width, values);
        km_writer_encode(
            writer, &(km_rows){values, KM_F64, 1, shape.width, .sparse = sparse ? center : NULL},
            NULL, &encoded);
        km_writer_put(writer, &encoded, 1);
    }
    km_writer_close(writer);
    free(encoded.bytes);
    free(values);
    free(order);
}
