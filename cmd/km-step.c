#include "cli/models.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/result.h"
#include "fit/pass.h"

static const km_tool tool = {
    "km-step",
    "-c MODEL [options] [FILE...]",
    "Runs one pass over rows, or over a shard of them, and writes a state.",
    "km-step -c model.km data.csv | km-update -c model.km -o model.km",
    NULL,
    KM_OPTIONS_MODEL | KM_OPTIONS_COLUMNS | KM_OPTIONS_INPUT,
};

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    km_model *model = km_open_model(args);
    km_output *output = km_open_result(args, "state", 0);
    km_reader *reader = km_open_rows(args, model->schema, KM_WANT_WEIGHTS);

    km_progress *progress = km_progress_start(args);
    km_table columns = km_reader_table(reader), watched = km_progress_table(progress, &columns);
    km_table features = km_pipeline_table(&model->pipeline, &watched);
    km_pass *pass = km_pass_new(model->fits, model->fit_count, args->pool);
    km_pass_allow_shards(pass, model);
    km_state *state = km_pass_run(pass, &features);
    km_progress_stop(progress);
    km_expect_rows(args, &state->counts);
    /* A state depends on the rows alone, and not on the files that they came in. */
    km_findings findings = state->findings;
    state->findings = (km_findings){0};
    km_skips_add(&state->findings.skips, &findings.skips);
    state->pass = model->passes;
    /* Any other pass is held to the model's own count and fingerprint. */
    if (km_model_finished(model) || (km_model_is_centers(model) && state->counts.rows > 1))
        km_state_identify(state);
    state->model_id = km_model_id(model);
    km_state_write(state, output);
    km_output_commit(output);

    km_findings_release(&findings);
    km_state_free(state);
    km_pass_free(pass);
    km_reader_close(reader);
    km_model_free(model);
    km_args_free(args);
    return 0;
}
