#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/memory.h"
#include "cli/models.h"
#include "cli/narrate.h"
#include "cli/plan.h"
#include "cli/reading.h"
#include "cli/result.h"
#include "cli/whole.h"
#include "fit/loop.h"
#include "report/summary.h"
#include "table/replay.h"
#include "table/sparse/cache.h"

/* Of the 64 MB that a fit may use beyond --memory, what its passes leave unused. */
enum { SPARE_BYTES = 44 << 20 };

static const km_option options[] = {
    {"memory", 0, "SIZE", "for caches; changes speed only (default: at most 512M)"},
    {"map", 0, "COMMAND", "with -c: run each pass by a command that prints states"},
    {"retries", 0, "N", "repeat a failed --map pass up to N times"},
    {0},
};

static const km_tool tool = {
    "km-fit",
    "-k K | --from FILE | -c MODEL [options] [FILE...]",
    "Clusters rows and writes the finished model; on a terminal, its report.",
    "km-fit -k 3 customers.csv | km-show",
    options,
    KM_OPTIONS_START | KM_OPTIONS_MODEL | KM_OPTIONS_COLUMNS | KM_OPTIONS_INPUT,
};

static km_model *open_unfinished(km_args *args)
{
    km_args_refuse(args, "-c, which continues a model as it was set up; --from starts anew",
                   KM_START_OPTION_NAMES " " KM_COLUMN_OPTION_NAMES);
    km_model *model = km_open_model(args);
    if (km_model_finished(model))
        km_fail("%s is finished; to refit from its centers, give it to --from",
                km_arg(args, "model"));
    /* Every pass is held to the model's own count. A file of centers has none until the first. */
    km_expect_rows(args, km_model_is_centers(model) ? NULL : &model->counts);
    return model;
}

static void check_table(void *narrator, km_state *state)
{
    const km_args *args = ((km_narrator *)narrator)->args;
    km_require_whole(args, state->counts, &state->findings);
    if (!km_arg_given(args, "map"))
        km_require_most_rows(args, state->counts);
    km_note_skipped(args, state->counts);
}

static km_model *fit_by_command(km_args *args, km_fitting *fitting, const km_output *output)
{
    if (!km_arg_given(args, "model") || args->has_operands)
        km_fail("--map needs -c MODEL, as km-init writes it, and takes no FILE");
    km_model *model = open_unfinished(args);
    char *directory = km_output_directory(output);
    fitting->engine = km_map_passes(km_arg(args, "map"), directory);
    km_fit_model(model, fitting);
    fitting->engine->release(fitting->engine);
    free(directory);
    return model;
}

static km_model *start(km_args *args, km_planning *planning, const km_pipeline *pipeline,
                       km_table features, km_progress *progress)
{
    km_state *survey = km_planning_survey(args, planning, pipeline, &features);
    km_model *model = km_planning_start(args, planning, survey, progress);
    km_state_free(survey);
    return model;
}

static km_model *fit_here(km_args *args, km_fitting *fitting, km_progress *progress)
{
    size_t memory = km_arg_size(args, "memory", km_default_memory());
    km_model *model = km_arg_given(args, "model") ? open_unfinished(args) : NULL;
    km_planning planning = model ? (km_planning){0} : km_planning_parse(args);
    km_reader *reader = model ? km_open_rows(args, model->schema, KM_WANT_WEIGHTS)
                              : km_planning_open_rows(args, &planning);
    const km_schema *schema = km_reader_schema(reader);
    km_pipeline unlearned = km_pipeline_make(schema, &planning.plan.settings.preparations);

    /* Rows are kept as features. Gaps alone are quicker filled on every pass than kept twice. */
    const km_pipeline *pipeline = model ? &model->pipeline : &unlearned;
    bool ready = km_pipeline_ready(pipeline), surveys = !model;
    bool twice = !ready && !km_pipeline_is_plain(pipeline), late = !ready && !twice;
    km_table read = km_reader_table(reader);
    km_replay *replay = twice ? km_replay_new(read, memory) : NULL;
    km_table columns = twice ? km_replay_table(replay) : read;
    km_table watched = km_progress_table(progress, &columns), uncached = {0};
    if (twice) {
        model = start(args, &planning, pipeline, km_pipeline_table(pipeline, &watched), progress);
        pipeline = &model->pipeline;
        uncached = km_pipeline_table(pipeline, &watched);
        read = km_replay_last_table(replay, memory / 4);
        memory -= memory / 4;
    }
    /* The cache of dense rows then only holds the share of the memory that labels may take. */
    km_table sparse = {0};
    if (schema->sparse) {
        sparse = km_sparse_cache_new(km_pipeline_table(pipeline, &read), memory - memory / 8);
        memory /= 8;
    }
    km_cache *cache =
        km_cache_new(late ? read : km_pipeline_table(pipeline, &read), memory, SPARE_BYTES);
    km_table cached = sparse.scan ? sparse : km_cache_table(cache),
             kept = km_progress_table(progress, &cached);
    if (!model)
        model = start(args, &planning, pipeline, late ? km_pipeline_table(pipeline, &kept) : kept,
                      progress);
    km_table features = late ? km_pipeline_table(&model->pipeline, &kept) : kept;
    fitting->engine = km_local_passes(model, cache, &features, twice ? &uncached : NULL, args->pool,
                                      surveys && !twice);
    km_fit_model(model, fitting);
    km_cache_verify(cache);
    fitting->engine->release(fitting->engine);
    km_cache_free(cache);
    km_sparse_cache_free(sparse);
    km_replay_free(replay);
    km_pipeline_release(&unlearned);
    km_reader_close(reader);
    km_planning_release(&planning);
    return model;
}

static void write_result(const km_model *model, km_output *output)
{
    if (!km_output_is_terminal(output)) {
        km_model_write(model, output);
        return;
    }
    km_buffer report = {0};
    km_report_summary(&report, model, NULL, false);
    km_buffer_append_string(&report, "\nTo keep the model for km-assign, add -o FILE.\n");
    km_output_drain(output, &report);
    free(report.bytes);
}

int main(int argc, char **argv)
{
    km_args *args = km_args_parse(&tool, argc, argv);
    if (km_arg_given(args, "retries") && !km_arg_given(args, "map"))
        km_fail("--retries needs --map");
    km_output *output = km_open_result(args, "model", KM_SHOWS_REPORT);
    km_output_hold(output);
    char *checkpoint =
        km_output_is_file(output) ? km_format("%s.checkpoint", km_arg(args, "output")) : NULL;
    km_narrator narrator = {args, km_progress_start(args)};
    km_fitting fitting = {.pool = args->pool,
                          .observer = km_narrate(&narrator),
                          .retries = km_arg_integer(args, "retries", 0, 0, 1000000),
                          .started = km_clock(),
                          .checkpoint = checkpoint,
                          .result = output,
                          .readers = km_open_readers(args),
                          .starting_pass = km_narrate_pass,
                          .check_table = check_table};

    km_model *model = km_arg_given(args, "map") ? fit_by_command(args, &fitting, output)
                                                : fit_here(args, &fitting, narrator.progress);
    km_progress_stop(narrator.progress);
    km_expect_rows(args, &model->counts);
    if (!km_output_is_terminal(output))
        km_narrate_choice(args, model);
    write_result(model, output);
    km_output_commit(output);
    if (checkpoint)
        unlink(checkpoint);

    free(checkpoint);
    km_model_free(model);
    km_args_free(args);
    return 0;
}
