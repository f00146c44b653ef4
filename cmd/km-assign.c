#include "cli/open.h"
#include "cli/output.h"
#include "cli/rows.h"
#include "report/assignments.h"
#include "report/quantize.h"

static const km_option options[] = {
    {"distance", 0, NULL, "add the squared distance to the center (cosine: 1 - cos)"},
    {"top", 0, "N", "list each row's N best clusters"},
    {"probabilities", 0, NULL, "add a mixture's memberships and log-density"},
    {"append", 0, NULL, "write the input's own columns, then the cluster"},
    {"quantize", 0, NULL, "write each row's center instead, in the input's format"},
    {"with-filename", 0, NULL, "start lines with the file's name; count rows per file"},
    {"no-output-header", 0, NULL, "leave out the header line"},
    {"spreadsheet", 0, NULL, "add a BOM, and keep text from running as a formula"},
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

static km_assignment_style style_of(const km_args *args, const km_fit *fit)
{
    km_assignment_style style = {
        .top = km_arg_integer(args, "top", 1, 1, fit->count),
        .distance = km_arg_given(args, "distance"),
        .probabilities = km_arg_given(args, "probabilities"),
        .append = km_arg_given(args, "append"),
        .with_filename = km_arg_given(args, "with-filename"),
        .header = !km_arg_given(args, "no-output-header"),
        .spreadsheet = km_arg_given(args, "spreadsheet"),
    };
    if (style.probabilities && fit->phase != KM_EXPECT)
        km_fail("--probabilities needs a mixture: a finished fit with --method gmm");
    return style;
}

static void list_clusters(km_args *args, const km_model *model, const km_fit *fit)
{
    km_assignment_style style = style_of(args, fit);
    km_output *output = km_open_output(args, NULL);
    km_reader *reader =
        km_open_rows(args, model->schema, style.append ? KM_WANT_RECORDS : KM_WANT_IDS);
    km_assignments *assignments =
        km_assignments_begin(model, fit, &style, reader, args->pool, output);
    km_read_rows(args, reader, km_assignments_scan(assignments));
    km_assignments_end(assignments);
    km_reader_close(reader);
    km_output_commit(output);
}

static void quantize(km_args *args, const km_model *model, const km_fit *fit)
{
    km_reader *reader = km_open_rows(args, model->schema, KM_WANT_IDS);
    km_encoding encoding = km_reader_encoding(reader);
    km_output *output = km_open_output(args, km_encoding_is_text(&encoding) ? NULL : "binary rows");
    km_quantizer *quantizer = km_quantizer_begin(
        model, fit, !km_arg_given(args, "no-output-header"), reader, args->pool, output);
    km_read_rows(args, reader, km_quantizer_scan(quantizer));
    km_quantizer_end(quantizer);
    km_reader_close(reader);
    km_output_commit(output);
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    km_args_exclude(args, "quantize",
                    "distance top probabilities append with-filename spreadsheet");
    km_model *model = km_open_model(args);
    km_require_finished(args, model);
    const km_fit *fit = km_pick_fit(args, model);
    if (km_arg_given(args, "quantize"))
        quantize(args, model, fit);
    else
        list_clusters(args, model, fit);
    km_model_free(model);
    km_args_free(args);
    return 0;
}
