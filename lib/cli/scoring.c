#include "cli/scoring.h"

#include <inttypes.h>

#include "cli/models.h"
#include "cli/progress.h"
#include "cli/reading.h"

static void show_stage(void *context, const char *stage, km_scan *scan)
{
    km_progress_stage(context, "%s", stage);
    if (scan)
        km_progress_watch(context, scan);
}

km_scores *km_score_inputs(km_args *args, const km_model *model, const km_fit *fit)
{
    km_reader *reader = km_open_rows(args, model->schema, KM_WANT_WEIGHTS);
    km_read_options options = km_open_read_options(args, KM_WANT_WEIGHTS);
    km_request reading;
    km_request_init(&reading, &options, model->schema);
    km_progress *progress = km_progress_start(args);
    km_scoring scoring = {
        .model = model,
        .fits = fit ? fit : model->fits,
        .count = fit ? 1 : model->fit_count,
        .has_truth = km_arg_given(args, "truth"),
        .reading = &reading,
        .pool = args->pool,
        .announce = show_stage,
        .context = progress,
    };
    km_scores *scores = km_score_rows(&scoring, reader);
    km_progress_stop(progress);
    km_reader_close(reader);
    km_request_release(&reading);
    km_expect_rows(args, &scores->counts);
    km_note_skipped(args, scores->counts);
    if (scores->unclassed && args->verbosity >= 0)
        km_note("--truth: left out %" PRIu64 " row%s whose class is missing", scores->unclassed,
                km_plural(scores->unclassed));
    return scores;
}
