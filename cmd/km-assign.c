#include <stdlib.h>
#include <string.h>

#include "cli/models.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/result.h"
#include "cli/whole.h"
#include "fit/tree/stages.h"
#include "model/sparse.h"
#include "report/assignments.h"
#include "report/quantize.h"
#include "report/typed_listing.h"

static const km_option options[] = {
    {"distance", 0, NULL, "add the squared distance to the center (cosine: 1 - cos)"},
    {"top", 0, "N", "list each row's N best clusters"},
    {"fast", 0, NULL, "sooner at large k, but a row may miss its nearest center"},
    {"probabilities", 0, NULL, "add a mixture's memberships and log-density"},
    {"anomaly", 0, NULL, "add how strange the row is: about 1 is usual"},
    {"append", 0, NULL, "write the input's own columns, then the cluster"},
    {"name", 0, "NAME", "what to call the new column (default cluster)"},
    {"to", 0, "csv|tsv|parquet|npy", "npy holds the clusters alone (default: by -o, else csv)"},
    {"split", 0, NULL, "write a file per cluster into the directory -o"},
    {"quantize", 0, NULL, "write each row's center instead, in the input's format"},
    {"with-filename", 0, NULL, "start lines with the file's name; count rows per file"},
    {"no-output-header", 0, NULL, "leave out the header line"},
    {"spreadsheet", 0, NULL, "add a BOM, and guard all text that starts with = + - or @"},
    {"verbatim", 0, NULL, "put no apostrophe before text that reads as a formula"},
    {"unfinished", 0, NULL, "accept a model that is still being fitted"},
    {0},
};

static const km_tool tool = {
    .name = "km-assign",
    .usage = "-c MODEL [options] [FILE...]",
    .summary = "Writes each row's id (or number) and cluster as CSV, in input order.",
    .example = "km-assign -c model.km --append customers.csv > segments.csv",
    .options = options,
    .shared = KM_OPTIONS_MODEL | KM_OPTIONS_PICK | KM_OPTIONS_INPUT | KM_OPTIONS_COLUMNS,
};

#define LISTING_OPTIONS \
    "distance top probabilities anomaly append name with-filename spreadsheet split"

static km_assignment_style style_of(const km_args *args, const km_fit *fit, const char *format)
{
    km_assignment_style style = {
        .name = km_arg_given(args, "name") ? km_arg(args, "name") : "cluster",
        .top = km_arg_integer(args, "top", 1, 1, fit->clusters.count),
        .distance = km_arg_given(args, "distance"),
        .probabilities = km_arg_given(args, "probabilities"),
        .append = km_arg_given(args, "append"),
        .with_filename = km_arg_given(args, "with-filename"),
        .header = !km_arg_given(args, "no-output-header"),
        .in_place = km_result_is_input(args),
        .byte_order_mark = km_arg_given(args, "spreadsheet"),
        .quiet = args->verbosity < 0,
        .delimiter = strcmp(format, "tsv") == 0 ? '\t' : ',',
        .decimal = '.',
    };
    if (km_arg_given(args, "spreadsheet"))
        style.guard = KM_GUARD_ALL;
    else if (!km_arg_given(args, "verbatim") && !style.in_place)
        style.guard = KM_GUARD_FORMULAS;
    if (km_text_trim(km_text_of(style.name)).size == 0)
        km_arg_reject(args, "name", "a name");
    if (style.probabilities && !km_fit_is_mixture(fit))
        km_fail("--probabilities needs a mixture: a finished fit with --method gmm");
    return style;
}

/* A table that is rewritten must still read as it did. */
static void keep_dialect(const km_args *args, const km_reader *reader, km_assignment_style *style)
{
    km_encoding encoding = km_reader_encoding(reader);
    if (!encoding.format->text)
        km_fail("--append can replace text, but not its binary input; write to another file");
    /* Blanks could not show the empty cluster of a skipped row. */
    if (km_arg_given(args, "to") || encoding.delimiter == KM_BLANKS ||
        encoding.delimiter == KM_WHOLE_LINE || !encoding.delimiter)
        return;
    style->delimiter = encoding.delimiter;
    km_dialect fitted = km_reader_schema(reader)->origin.dialect;
    if (fitted.delimiter == encoding.delimiter && fitted.delimiter != ',' && fitted.decimal == ',')
        style->decimal = ',';
}

/* The file that the output will replace, or NULL. */
static const char *replaced(const km_args *args, const km_output *output)
{
    return km_output_is_file(output) ? km_arg(args, "output") : NULL;
}

static void label_rows(km_args *args, const km_model *model, km_reader *reader, km_scan scan,
                       const char *path)
{
    km_row_counts counts = km_read_rows(args, model, reader, scan);
    if (path)
        km_require_export(args, counts, path);
}

static double place_unit(const km_model *model)
{
    const km_geometry *geometry = &model->geometry;
    if (geometry->dim != 3 || model->pipeline.shown != 2 || geometry->metric->own_variances ||
        geometry->metric->unit_length)
        return 0;
    return geometry->precisions ? geometry->precisions[0] : 1;
}

static void list_clusters(km_args *args, const km_model *model, const km_fit *fit,
                          const char *format)
{
    km_assignment_style style = style_of(args, fit, format);
    km_anomaly anomaly =
        km_arg_given(args, "anomaly") ? km_anomaly_make(model, fit) : (km_anomaly){0};
    style.anomaly = anomaly.pipeline ? &anomaly : NULL;
    style.place_unit = place_unit(model);
    bool parquet = strcmp(format, "parquet") == 0;
    if (parquet)
        km_args_refuse(args, "Parquet", "spreadsheet no-output-header");
    km_output *output = NULL;
    if (km_arg_given(args, "split"))
        style.files = km_open_cluster_files(args, format, fit->clusters.count, style.append);
    else
        output = km_open_result(
            args, format, style.append ? KM_HOLDS_ROWS | (parquet ? 0 : KM_EXTENDS_TABLE) : 0);
    km_reader *reader = km_open_rows(args, model->schema,
                                     (style.append ? KM_WANT_RECORDS : KM_WANT_IDS) |
                                         (parquet ? KM_WANT_TYPES : 0));
    if (style.in_place && !km_output_is_file(output))
        km_fail("the output is also the input, and cannot be replaced; name the file itself");
    if (style.in_place)
        keep_dialect(args, reader, &style);
    km_typed_listing *typed =
        parquet ? km_typed_listing_new(&style, reader, fit->clusters.count) : NULL;
    km_output *lines = typed && output ? km_output_scratch() : output;
    km_assignments *assignments = km_assignments_begin(fit, &style, reader, args->pool, lines);
    char *first = style.files ? km_cluster_files_path(style.files) : NULL;
    label_rows(args, model, reader, km_assignments_scan(assignments),
               first ? first : replaced(args, output));
    km_assignments_end(assignments);
    km_anomaly_release(&anomaly);
    if (style.in_place)
        km_require_all_lines(args, output, style.header && !km_reader_encoding(reader).header);
    if (style.files)
        km_cluster_files_commit(style.files, typed);
    else if (typed)
        km_typed_listing_write(typed, lines, output);
    km_typed_listing_free(typed);
    km_reader_close(reader);
    if (output)
        km_output_commit(output);
    free(first);
}

static void write_array(km_args *args, const km_model *model, const km_fit *fit)
{
    km_args_refuse(args, "npy, which holds the clusters alone", LISTING_OPTIONS);
    km_output *output = km_open_result(args, "npy", 0);
    km_reader *reader = km_open_rows(args, model->schema, 0);
    km_quantizer *array = km_label_array_begin(fit, args->pool, output);
    label_rows(args, model, reader, km_quantizer_scan(array), replaced(args, output));
    km_quantizer_end(array);
    km_reader_close(reader);
    km_output_commit(output);
}

static void quantize(km_args *args, const km_model *model, const km_fit *fit)
{
    km_reader *reader = km_open_rows(args, model->schema, KM_WANT_IDS);
    km_encoding encoding = km_quantizer_encoding(reader);
    km_output *output = km_open_result(
        args, encoding.delimiter == '\t' ? "tsv" : encoding.format->name, KM_HOLDS_ROWS);
    km_quantizer *quantizer = km_quantizer_begin(
        model, fit, !km_arg_given(args, "no-output-header"), reader, args->pool, output);
    label_rows(args, model, reader, km_quantizer_scan(quantizer), replaced(args, output));
    km_quantizer_end(quantizer);
    km_reader_close(reader);
    km_output_commit(output);
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    km_args_exclude(args, "quantize", "to " LISTING_OPTIONS);
    km_args_exclude(args, "verbatim", "spreadsheet");
    const char *format =
        km_result_format(args, (const char *[]){"csv", "tsv", "parquet", "npy", NULL});
    km_model *model = km_open_model(args);
    km_require_finished(args, model);
    if (km_args_any(args, "anomaly quantize"))
        model =
            km_model_make_dense(model, km_arg_given(args, "anomaly") ? "--anomaly" : "--quantize");
    const km_fit *fit = km_pick_fit(args, model);
    if (km_arg_given(args, "fast") && !model->schema->sparse) {
        km_progress *progress = km_progress_start(args);
        km_progress_stage(progress, "grouping the centers");
        km_tree_label_quickly(&model->fits[fit - model->fits].clusters, args->pool);
        km_progress_stop(progress);
    }
    if (km_arg_given(args, "quantize"))
        quantize(args, model, fit);
    else if (strcmp(format, "npy") == 0)
        write_array(args, model, fit);
    else
        list_clusters(args, model, fit, format);
    km_model_free(model);
    km_args_free(args);
    return 0;
}
