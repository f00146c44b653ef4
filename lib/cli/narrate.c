#include "cli/narrate.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/remarks.h"
#include "report/summary.h"

static void tell_iteration(const km_args *args, const km_model *model, const km_fit *fit)
{
    const km_iteration *last = &fit->history[fit->iterations - 1];
    km_note("k %zu, iteration %zu: objective %.10g, mean variance %.6g", fit->k, fit->iterations,
            last->objective, last->mean_variance);
    if (args->verbosity < 2)
        return;
    km_buffer clusters = {0};
    km_report_clusters(&clusters, model, fit);
    fputs(km_buffer_string(&clusters), stderr);
    free(clusters.bytes);
}

static void tell_end(const km_args *args, const km_model *model, const km_fit *fit)
{
    if (fit->clusters.count < fit->k && fit->restart == 0)
        km_note("k %zu: only %zu cluster%s, since the input has no more distinct rows", fit->k,
                fit->clusters.count, km_plural(fit->clusters.count));
    if (fit->approximate && fit->restart == 0)
        km_note("k %zu: --fast sampled %" PRIu64 " distinct rows of %" PRIu64
                "; sizes and objective are approximate",
                fit->k, fit->sampled, model->counts.rows);
    else if (fit->approximate)
        return;
    else if (!fit->converged || args->verbosity > 0)
        km_note("k %zu: %s after %zu iteration%s, with objective %.10g", fit->k,
                fit->converged ? "converged" : "stopped by --max-iter", fit->iterations,
                km_plural(fit->iterations), fit->clusters.objective);
}

static void changed(void *context, const km_model *model, const km_fit *fit)
{
    const km_args *args = ((km_narrator *)context)->args;
    if (fit->stage == KM_FINISHED && args->verbosity >= 0)
        tell_end(args, model, fit);
    else if (fit->stage != KM_FINISHED && args->verbosity > 0)
        tell_iteration(args, model, fit);
}

static void begin_stage(void *narrator, const char *stage)
{
    km_progress_stage(((km_narrator *)narrator)->progress, "%s", stage);
}

km_observer km_narrate(km_narrator *narrator)
{
    return (km_observer){changed, narrator, {begin_stage, narrator}};
}

void km_narrate_pass(void *context, const km_model *model)
{
    km_progress *progress = ((km_narrator *)context)->progress;
    size_t unfinished = 0;
    for (size_t i = 0; i < model->fit_count; i++)
        unfinished += model->fits[i].stage != KM_FINISHED;
    if (model->fit_count > 1)
        km_progress_stage(progress, "pass %" PRIu64 " (%zu of %zu fits left)", model->passes + 1,
                          unfinished, model->fit_count);
    else
        km_progress_stage(progress, "pass %" PRIu64, model->passes + 1);
}

static void tell_remarks(const km_model *model)
{

    km_buffer remarks = {0};
    km_report_remarks(&remarks, model, km_model_fit(model, model->best_k));
    for (const char *line = km_buffer_string(&remarks); *line; line = strchr(line, '\n') + 1)
        km_note("%.*s", (int)strcspn(line, "\n"), line);
    free(remarks.bytes);
}

void km_narrate_choice(const km_args *args, const km_model *model)
{
    if (args->verbosity < 0 || !km_model_finished(model))
        return;
    if (model->best_rule && model->best_k)
        km_note("the best k is %zu: %s", model->best_k, model->best_rule);
    else if (model->best_rule)
        km_note("no k is clearly best: %s; the suggestion is k = %zu", model->best_rule,
                km_model_suggested_k(model));
    tell_remarks(model);
}
