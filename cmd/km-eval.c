#include <stdlib.h>

#include "cli/models.h"
#include "cli/result.h"
#include "cli/scoring.h"
#include "report/scorecard.h"

static const km_option options[] = {
    {"clusters", 'k', "K", "score this fit alone, of a model with several k"},
    {"pending", 0, NULL, "read no rows: exit 0 while passes remain, 1 once finished"},
    {"truth", 0, "COLUMN", "compare with known classes: adjusted Rand index and NMI"},
    {"json", 0, NULL, "write JSON, not a table (on a terminal) or CSV"},
    {0},
};

static const km_tool tool = {
    .name = "km-eval",
    .usage = "-c MODEL [options] [FILE...]",
    .summary = "Scores a model on rows, a line per k: objective, sums of squares, silhouette,\n"
               "Calinski-Harabasz, Davies-Bouldin, and for a mixture BIC and AIC.",
    .example = "km-eval -c model.km --truth species penguins.csv",
    .options = options,
    .shared = KM_OPTIONS_MODEL | KM_OPTIONS_INPUT | KM_OPTIONS_COLUMNS,
};

static bool is_pending(km_args *args)
{
    km_args_exclude(args, "pending", "json truth output");
    if (args->has_operands)
        km_fail("--pending reads no rows; name the model with -c");
    return km_open_pending(args);
}

static void evaluate(km_args *args)
{
    km_model *model = km_open_model(args);
    const km_fit *fit = km_arg_given(args, "clusters") ? km_pick_fit(args, model) : NULL;
    if (!km_model_finished(model) && !km_model_is_centers(model) && args->verbosity >= 0)
        km_note("the model is still being fitted; these are the scores of its present centers");
    km_output *output = km_open_result(args, km_arg_given(args, "json") ? "json" : "csv", 0);
    km_scores *scores = km_score_inputs(args, model, fit);
    km_buffer text = {0};
    if (km_arg_given(args, "json"))
        km_scorecard_json(&text, model, scores);
    else
        km_scorecard_table(&text, model, scores,
                           km_output_is_terminal(output) ? KM_TABULAR_ALIGNED : KM_TABULAR_CSV);
    km_output_drain(output, &text);
    km_output_commit(output);
    free(text.bytes);
    free(scores);
    km_model_free(model);
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    int status = 0;
    if (km_arg_given(args, "pending"))
        status = is_pending(args) ? 0 : 1;
    else
        evaluate(args);
    km_args_free(args);
    return status;
}
