#include <stdlib.h>
#include <string.h>

#include "cli/models.h"
#include "cli/reading.h"
#include "cli/result.h"
#include "report/export.h"
#include "report/guard.h"
#include "report/states.h"
#include "report/summary.h"
#include "report/terms.h"
#include "table/sparse/vocabulary.h"

static const km_option options[] = {
    {"all", 'a', NULL, "leave no cluster or column out of the report"},
    {"json", 0, NULL, "write everything as JSON, unrounded"},
    {"centers", 0, NULL, "write the centers: column names, then a line per cluster"},
    {"to", 0, "csv|npy|parquet|libsvm", "the format of the centers (default: by -o, else csv)"},
    {"type", 0, "f64|f32", "the type of binary centers (default f64)"},
    {"names", 0, "FILE", "the features' names, one on each line"},
    {"history", 0, NULL, "write the objective and mean variance of each iteration"},
    {"spreadsheet", 0, NULL, "make CSV safe to open in a spreadsheet"},
    {"verbatim", 0, NULL, "put no apostrophe before a name that reads as a formula"},
    {"model", 'c', "MODEL", "name the model as for the other tools"},
    {0},
};

static const km_tool tool = {
    .name = "km-show",
    .usage = "[OPTION...] [MODEL | STATE...]",
    .summary = "Describe a model's clusters, or a state.",
    .example = "km-fit -k 3 customers.csv | km-show",
    .options = options,
    .shared = KM_OPTIONS_PICK,
};

static km_type centers_type(const km_args *args)
{
    const char *name = km_arg(args, "type");
    if (name && strcmp(name, "f32") != 0 && strcmp(name, "f64") != 0)
        km_arg_reject(args, "type", "f64 or f32");
    return name && strcmp(name, "f32") == 0 ? KM_F32 : KM_F64;
}

static const char *chosen_format(const km_args *args)
{
    km_args_exclude(args, "json", "centers to type history");
    km_args_exclude(args, "centers to type", "history");
    km_args_exclude(args, "verbatim", "spreadsheet");
    const char *format = km_arg_given(args, "history") ? "csv" : "text";
    if (km_args_any(args, "centers to type"))
        format = km_result_format(args, (const char *[]){"csv", "npy", "parquet", "libsvm", NULL});
    if (km_arg_given(args, "type") && strcmp(format, "csv") == 0)
        km_fail("--type needs --to npy or --to parquet");
    if (km_arg_given(args, "spreadsheet") && strcmp(format, "csv") != 0)
        km_fail("--spreadsheet needs CSV output: --centers or --history");
    if (km_arg_given(args, "model") && args->has_operands)
        km_fail("name the model with -c or as an operand, not both");
    return km_arg_given(args, "json") ? "json" : format;
}

static bool given_states(km_args *args)
{
    if (km_arg_given(args, "model"))
        return false;
    km_require_input(args);
    km_text start = km_inputs_peek(&args->inputs, KM_RECOGNIZE_BYTES);
    if (start.size == 0)
        km_fail("%s is empty: there is no model or state to show", args->inputs.first->name);
    return km_state_recognize(start);
}

static void show_state(km_args *args, km_buffer *text)
{
    if (km_args_any(args, "centers to type history clusters"))
        km_fail("%s is a state; -k, --centers and --history need a model",
                args->inputs.first->name);
    km_state *state = km_open_states(args);
    if (km_arg_given(args, "json"))
        km_report_state_json(text, state);
    else
        km_report_state(text, state, km_arg_given(args, "all") || args->verbosity > 0);
    km_state_free(state);
}

/* What -c needs, beside these centers, to give the model's labels. */
static void note_metric(const km_model *model)
{
    const km_metric *metric = model->settings.metric;
    if (model->settings.preparations.count > 0)
        km_note("these centers are in the input's units; to label rows, give -c the model itself");
    else if (km_method_has_likelihood(model->settings.method))
        km_note("these are a mixture's means; to label rows as it does, give -c the model itself");
    else if (metric->standardizes)
        km_note("these centers need --metric %s and the table's spread; to label rows, give -c "
                "the model itself",
                metric->name);
    else if (metric->unit_length)
        km_note("these centers need --metric %s when given to -c or --from", metric->name);
}

static void give_names(km_model *model, const char *path)
{
    km_pipeline *pipeline = &model->pipeline;
    if (pipeline->features != pipeline->columns)
        km_fail(
            "--names: this model's features are made from its columns; give --names to the fit");
    char *vocabulary = km_vocabulary_read(path);
    km_vocabulary_give(model->schema, vocabulary);
    for (size_t j = 0; j < pipeline->width; j++)
        pipeline->columns[j].name = model->schema->names[j];
    free(vocabulary);
}

static void show_model(km_args *args, km_output *output, const char *format, km_buffer *text)
{
    if (args->inputs.count > 1)
        km_fail("give one model at a time");
    km_model *model =
        km_arg_given(args, "model") ? km_open_model(args) : km_open_model_from(args, &args->inputs);
    if (km_arg_given(args, "names"))
        give_names(model, km_arg(args, "names"));
    if (strcmp(format, "parquet") == 0)
        model = km_model_make_dense(model, "Parquet");
    bool centers = km_args_any(args, "centers to type");
    const km_fit *fit = centers || km_arg_given(args, "clusters") ? km_pick_fit(args, model) : NULL;
    km_tabular_style style = KM_TABULAR_CSV;
    if (km_arg_given(args, "spreadsheet"))
        style = KM_TABULAR_SPREADSHEET;
    else if (!centers && km_output_is_terminal(output))
        style = KM_TABULAR_ALIGNED;
    else if (km_arg_given(args, "verbatim"))
        style = KM_TABULAR_VERBATIM;

    size_t guarded = 0;
    if (centers && strcmp(format, "csv") != 0)
        (model->schema->sparse ? km_export_sparse_centers_as : km_export_centers_as)(
            output, model, fit, km_encoding_of(format, centers_type(args)));
    else if (centers)
        guarded = (model->schema->sparse ? km_export_sparse_centers
                                         : km_export_centers)(text, output, model, fit, style);
    else if (km_arg_given(args, "history"))
        km_export_history(text, model, fit, style);
    else if (km_arg_given(args, "json"))
        km_export_json(text, output, model, fit);
    else
        km_report_summary(text, model, fit, km_arg_given(args, "all") || args->verbosity > 0);
    km_output_drain(output, text);
    if (centers && args->verbosity >= 0) {
        note_metric(model);
        km_guard_note(style == KM_TABULAR_CSV ? guarded : 0);
    }
    km_model_free(model);
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    const char *format = chosen_format(args);
    km_output *output = km_open_result(args, format, 0);
    km_buffer text = {0};
    if (given_states(args))
        show_state(args, &text);
    else
        show_model(args, output, format, &text);
    km_output_drain(output, &text);
    km_output_commit(output);
    free(text.bytes);
    km_args_free(args);
    return 0;
}
