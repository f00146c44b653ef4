#include <stdlib.h>

#include "cli/models.h"
#include "cli/result.h"
#include "cli/scoring.h"
#include "model/sparse.h"
#include "report/profiles.h"

static const km_option options[] = {
    {"all", 'a', NULL, "leave no cluster or level out of the report"},
    {"json", 0, NULL, "write everything as JSON, unrounded"},
    {"unfinished", 0, NULL, "accept a model that is still being fitted"},
    {0},
};

static const km_tool tool = {
    .name = "km-profile",
    .usage = "-c MODEL [options] [FILE...]",
    .summary = "Describes each cluster by every column of the input, in the fit or not.",
    .example = "km-profile -c customers.km customers.csv",
    .options = options,
    .shared = KM_OPTIONS_MODEL | KM_OPTIONS_PICK | KM_OPTIONS_INPUT,
};

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    km_model *model = km_model_make_dense(km_open_model(args), "a profile");
    km_require_finished(args, model);
    const km_fit *fit = km_pick_fit(args, model);
    bool json = km_arg_given(args, "json");
    km_output *output = km_open_result(args, json ? "json" : "text", KM_HOLDS_ROWS);
    km_profile *profile = km_profile_inputs(args, model, fit, NULL);
    km_buffer text = {0};
    if (json)
        km_report_profile_json(&text, profile);
    else
        km_report_profile(&text, profile, km_arg_given(args, "all"));
    km_output_drain(output, &text);
    km_output_commit(output);
    free(text.bytes);
    km_profile_free(profile);
    km_model_free(model);
    km_args_free(args);
    return 0;
}
