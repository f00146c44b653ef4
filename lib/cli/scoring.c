#include "cli/scoring.h"

#include <inttypes.h>

#include "cli/models.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "fit/check.h"
#include "score/sparse_scores.h"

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
        .stability = km_arg_given(args, "stability"),
        .reading = &reading,
        .pool = args->pool,
        .announce = show_stage,
        .context = progress,
    };
    km_scores *scores =
        (model->schema->sparse ? km_score_sparse_rows : km_score_rows)(&scoring, reader);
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

km_reader *km_open_rows_with_extras(km_args *args, const km_model *model,
                                    const char *const *options, unsigned wants)
{
    km_require_input(args);
    km_read_options reading = km_open_read_options(args, wants | KM_WANT_EXTRAS);
    for (size_t i = 0; options[i]; i++)
        reading.markings[i] = (km_marking){options[i], km_arg(args, options[i]), 0};
    return km_reader_open(&args->inputs, &reading, model->schema);
}

km_profile *km_profile_inputs(km_args *args, const km_model *model, const km_fit *fit,
                              const char *option)
{
    km_reader *reader = km_open_rows_with_extras(args, model, (const char *[]){option, NULL}, 0);
    km_profile *profile = km_profile_new(fit, km_reader_schema(reader), args->pool);
    km_require_rows(km_read_rows(args, model, reader, km_profile_scan(profile)));
    km_profile_finish(profile, km_reader_dictionary(reader));
    km_reader_close(reader);
    return profile;
}
