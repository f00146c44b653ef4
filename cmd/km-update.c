#include "cli/models.h"
#include "cli/narrate.h"
#include "cli/reading.h"
#include "cli/result.h"
#include "cli/whole.h"
#include "fit/check.h"
#include "fit/decay.h"
#include "fit/iterate.h"
#include "score/drift.h"

static const km_option options[] = {
    {"decay", 0, "F", "fold in a new batch; the past keeps F (0 to 1) of its weight"},
    {"expect-rows", 0, "N", "fail unless the pass saw N rows; N- for at least N"},
    {0},
};

static const km_tool tool = {
    "km-update",
    "-c MODEL [options] [STATE...]",
    "Checks that the states cover the whole table, and writes the next model.",
    "km-step -c model.km data.csv | km-update -c model.km -o model.km",
    options,
    KM_OPTIONS_MODEL,
};

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    double decay = km_arg_number(args, "decay", 1, 0, 1);
    km_expect_rows(args, NULL);
    km_output *output = km_open_result(args, "model", 0);
    km_state *state = km_open_states(args);
    /* The model is read under the lock, so that an overlapping run's state is seen to be stale. */
    km_output_hold(output);
    km_model *model = km_open_model(args);

    km_state_name_skips(state, model->schema);
    bool batch = km_arg_given(args, "decay");
    km_check_origin(model, state);
    if (!batch)
        km_check_rows(model, state);
    km_expect_rows(args, &state->counts);
    if (batch || km_model_is_centers(model)) {
        km_require_whole(args, state->counts, &state->findings);
        if (state->counts.rows > 0)
            km_note_skipped(args, state->counts);
    }
    if (batch && state->counts.rows > 0 && km_model_finished(model) && args->verbosity >= 0) {
        km_moments moments = km_pass_moments(model, state);
        km_drift_note_batch(model, &moments, state->counts.rows);
        km_moments_release(&moments);
    }
    if (batch) {
        km_decay(model, state, decay, args->pool);
    } else if (!km_model_finished(model)) {
        km_narrator narrator = {args, km_progress_start(args)};
        km_update(model, state, args->pool, km_narrate(&narrator));
        km_progress_stop(narrator.progress);
        km_narrate_choice(args, model);
    }
    if (!km_model_finished(model))
        km_output_limit_readers(output, km_open_readers(args));
    km_model_write(model, output);
    km_output_commit(output);

    km_model_free(model);
    km_state_free(state);
    km_args_free(args);
    return 0;
}
