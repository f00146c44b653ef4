#include <stdlib.h>

#include "cli/models.h"
#include "cli/result.h"
#include "cli/scoring.h"
#include "model/sparse.h"
#include "report/profiles.h"
#include "report/scorecard.h"

static const km_option options[] = {
    {"clusters", 'k', "K", "score this fit alone, of a model with several k"},
    {"pending", 0, NULL, "read no rows: exit 0 while passes remain, 1 once finished"},
    {"truth", 0, "COLUMN", "compare with known classes: adjusted Rand index and NMI"},
    {"crosstab", 0, NULL, "with --truth: write the rows of each class in each cluster"},
    {"stability", 0, NULL, "add how well each cluster comes back in refits"},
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
    km_args_exclude(args, "pending", "json truth stability output");
    if (args->has_operands)
        km_fail("--pending reads no rows; name the model with -c");
    return km_open_pending(args);
}

static void evaluate(km_args *args)
{
    km_model *model = km_open_model(args);
    if (km_arg_given(args, "stability"))
        model = km_model_make_dense(model, "--stability");
    bool crosstab = km_arg_given(args, "crosstab");
    const km_fit *fit = km_args_any(args, "clusters crosstab") ? km_pick_fit(args, model) : NULL;
    if (!km_model_finished(model) && !km_model_is_centers(model) && args->verbosity >= 0)
        km_note("the model is still being fitted; these are the scores of its present centers");
    km_output *output = km_open_result(args, km_arg_given(args, "json") ? "json" : "csv", 0);
    km_scores *scores = crosstab ? NULL : km_score_inputs(args, model, fit);
    km_tabular_style style = km_output_is_terminal(output) ? KM_TABULAR_ALIGNED : KM_TABULAR_CSV;
    km_buffer text = {0};
    if (crosstab) {
        km_profile *profile = km_profile_inputs(args, model, fit, "truth");
        km_report_crosstab(&text, profile, style);
        km_profile_free(profile);
    } else if (km_arg_given(args, "json")) {
        km_scorecard_json(&text, model, scores);
    } else {
        km_scorecard_table(&text, model, scores, style);
    }
    km_output_drain(output, &text);
    km_output_commit(output);
    free(text.bytes);
    free(scores);
    km_model_free(model);
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    km_args_exclude(args, "crosstab", "json stability");
    if (km_arg_given(args, "crosstab") && !km_arg_given(args, "truth"))
        km_fail("--crosstab needs --truth COLUMN");
    int status = 0;
    if (km_arg_given(args, "pending"))
        status = is_pending(args) ? 0 : 1;
    else
        evaluate(args);
    km_args_free(args);
    return status;
}
