#include "cli/models.h"
#include "cli/plan.h"
#include "cli/reading.h"
#include "cli/result.h"

static const km_option options[] = {
    {"survey", 0, NULL, "write this shard's statistics and sample, to be merged"},
    {"centers-format", 0, "f32|f64|u8", "the centers are raw values: f32, f64 or u8"},
    {0},
};

static const km_tool tool = {
    "km-init",
    "-k K [options] [FILE...]",
    "Reads rows, or surveys of shards, and writes the model for the first pass.",
    "km-init -k 8 -o model.km data.csv",
    options,
    KM_OPTIONS_START | KM_OPTIONS_COLUMNS | KM_OPTIONS_INPUT,
};

static km_state *survey_input(km_args *args, km_planning *planning, km_progress *progress)
{
    km_require_input(args);
    if (km_state_recognize(km_inputs_peek(&args->inputs, KM_RECOGNIZE_BYTES)))
        return km_planning_open_surveys(args, planning);
    km_reader *reader = km_planning_open_rows(args, planning);
    const km_schema *schema = km_reader_schema(reader);
    km_pipeline pipeline = km_pipeline_make(schema, &planning->plan.settings.preparations);
    km_table columns = km_reader_table(reader), watched = km_progress_table(progress, &columns);
    km_table features = km_pipeline_table(&pipeline, &watched);
    km_state *survey = km_planning_survey(args, planning, &pipeline, &features);
    km_pipeline_release(&pipeline);
    km_reader_close(reader);
    return survey;
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    bool only_survey = km_arg_given(args, "survey");
    km_planning planning = km_planning_parse(args);
    km_output *output = km_open_result(args, only_survey ? "state" : "model", KM_HOLDS_ROWS);
    km_progress *progress = km_progress_start(args);

    km_state *survey = survey_input(args, &planning, progress);
    km_model *model = only_survey ? NULL : km_planning_start(args, &planning, survey, progress);
    km_progress_stop(progress);
    if (model) {
        km_model_write(model, output);
    } else {
        km_expect_rows(args, &survey->counts);
        km_state_write(survey, output);
    }
    km_output_commit(output);

    km_model_free(model);
    km_state_free(survey);
    km_planning_release(&planning);
    km_args_free(args);
    return 0;
}
