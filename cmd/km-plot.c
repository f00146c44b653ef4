#include <stdlib.h>
#include <string.h>

#include "cli/models.h"
#include "cli/reading.h"
#include "cli/result.h"
#include "cli/scoring.h"
#include "model/sparse.h"
#include "report/plot/plot.h"
#include "report/plot/projection.h"

static const km_option options[] = {
    {"x-axis", 'x', "COLUMN", "the column to plot across (default: a principal component)"},
    {"y-axis", 'y', "COLUMN", "the column to plot upwards"},
    {"scores", 0, NULL, "plot the scores of the rows against k"},
    {"profile", 0, NULL, "plot what sets each cluster apart; reads no rows"},
    {"history", 0, NULL, "plot the objective against the iteration; reads no rows"},
    {"unfinished", 0, NULL, "accept a model that is still being fitted"},
    {0},
};

static const km_tool tool = {
    .name = "km-plot",
    .usage = "-c MODEL [OPTION...] [FILE...]",
    .summary = "Draw the clusters as an SVG picture.",
    .example = "km-plot -c customers.km -x age -y income -o clusters.svg customers.csv",
    .options = options,
    .shared = KM_OPTIONS_MODEL | KM_OPTIONS_PICK | KM_OPTIONS_INPUT,
};

/* By name or by number among the model's columns; KM_NO_COLUMN for another of the input. */
static size_t column_of(const km_args *args, const char *option, const km_schema *schema)
{
    const char *name = km_arg(args, option);
    if (!name)
        km_fail("give both -x and -y, or neither");
    size_t column = km_schema_find(schema, name);
    if (column != KM_NO_COLUMN || name[strspn(name, "0123456789")] != '\0')
        return column;
    return km_arg_integer(args, option, 0, 1, schema->width) - 1;
}

typedef struct {
    const km_args *args;
    const km_model *model;
    km_reader *reader;
} input;

static km_row_counts scan_rows(void *context, km_scan scan)
{
    const input *own = context;
    return km_read_rows(own->args, own->model, own->reader, scan);
}

static void plot_clusters(km_buffer *svg, km_args *args, const km_model *model)
{
    static const char *const axes[] = {"x-axis", "y-axis"};
    km_plotted_rows plotted = {.model = model, .fit = km_pick_fit(args, model)};
    km_default_columns(model, plotted.columns);
    const char *extras[3] = {0};
    for (size_t axis = 0, count = 0; axis < 2 && km_args_any(args, "x-axis y-axis"); axis++) {
        plotted.columns[axis] = column_of(args, axes[axis], model->schema);
        if (plotted.columns[axis] == KM_NO_COLUMN) {
            plotted.columns[axis] = model->schema->width + count;
            extras[count++] = axes[axis];
        }
    }
    input rows = {args, model,
                  *extras ? km_open_rows_with_extras(args, model, extras, 0)
                          : km_open_rows(args, model->schema, 0)};
    plotted.schema = km_reader_schema(rows.reader);
    plotted.dictionary = km_reader_dictionary(rows.reader);
    km_plotted_rows_sample(&plotted, scan_rows, &rows, args->pool);
    km_plot_clusters(svg, &plotted);
    km_plotted_rows_release(&plotted);
    km_reader_close(rows.reader);
}

static void plot_scores(km_buffer *svg, km_args *args, const km_model *model)
{
    if (model->fit_count < 2 || !km_model_finished(model))
        km_fail("--scores needs a finished model with several k, as from km-fit -k 2-10");
    km_scores *scores = km_score_inputs(args, model, NULL);
    km_plot_scores(svg, model, scores);
    free(scores);
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    km_args_exclude(args, "scores", "profile history clusters x-axis y-axis");
    km_args_exclude(args, "profile", "history x-axis y-axis");
    km_args_exclude(args, "history", "x-axis y-axis");
    km_model *model = km_open_model(args);
    if (!km_arg_given(args, "history"))
        km_require_finished(args, model);
    if (model->schema->sparse && km_arg_given(args, "profile"))
        km_fail("--profile needs each feature's variance, which a model of sparse rows lacks");
    if (!km_args_any(args, "scores history"))
        model = km_model_make_dense(model, "a plot of the clusters");
    km_output *output = km_open_result(args, "svg", 0);
    if (km_output_is_terminal(output))
        km_fail("a terminal cannot show SVG; give -o FILE.svg, or pipe it on");
    km_buffer svg = {0};
    if (km_arg_given(args, "scores"))
        plot_scores(&svg, args, model);
    else if (km_arg_given(args, "profile"))
        km_plot_profile(&svg, model, km_pick_fit(args, model));
    else if (km_arg_given(args, "history"))
        km_plot_history(&svg, model, km_pick_fit(args, model));
    else
        plot_clusters(&svg, args, model);
    km_output_drain(output, &svg);
    km_output_commit(output);
    free(svg.bytes);
    km_model_free(model);
    km_args_free(args);
    return 0;
}
