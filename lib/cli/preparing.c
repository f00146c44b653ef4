#include "cli/preparing.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "fit/points.h"
#include "prepare/auto.h"

void km_parse_preparations(const km_args *args, km_choices *choices)
{
    for (size_t i = 0; km_preparation_at(i); i++) {
        const km_preparation *each = km_preparation_at(i);
        const char *value = km_arg(args, each->name);
        if (value && each->check)
            each->check(value);
        if (value)
            km_choose(choices, each->name, value);
    }
}

bool km_args_mark_columns(const km_args *args)
{
    for (size_t i = 0; km_preparation_at(i); i++)
        if (km_preparation_at(i)->marks && km_arg_given(args, km_preparation_at(i)->name))
            return true;
    return km_arg_given(args, km_auto.name);
}

void km_mark_columns(km_read_options *options, const km_choices *choices)
{
    km_marking *next = options->markings;
    for (size_t i = 0; km_preparation_at(i); i++) {
        const km_preparation *each = km_preparation_at(i);
        if (each->marks && km_chosen(choices, each->name))
            *next++ = (km_marking){each->name, km_chosen(choices, each->name), each->marks};
    }
    options->automatic = km_chosen(choices, km_auto.name);
}

/* As a shell would read it back. */
static void append_option(km_buffer *out, const char *name, const char *value)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,+-/";
    if (!value)
        return;
    const char *quote = !*value || value[strspn(value, plain)] ? "'" : "";
    km_buffer_printf(out, " --%s %s", name, quote);
    for (; *value; value++)
        km_buffer_printf(out, *value == '\'' ? "'\\'%c" : "%c", *value);
    km_buffer_append_string(out, quote);
}

/* Unlike a note, this is never cut short. */
static void tell_options(const km_args *args, const km_settings *settings, const km_state *state)
{
    const km_survey *survey = state->survey;
    static const char *const repeated[] = {"columns", "exclude", "id", "weight"};
    km_buffer line = {0};
    char *columns = km_chosen(&survey->choices, "columns")
                        ? NULL
                        : km_auto_columns(survey->schema, &survey->observed, state->counts.rows);
    append_option(&line, "columns", columns);
    free(columns);
    for (size_t i = 0; i < KM_LENGTH(repeated); i++)
        append_option(&line, repeated[i], km_chosen(&survey->choices, repeated[i]));
    if (km_method_has_likelihood(settings->method)) {
        append_option(&line, "method", settings->method->name);
        append_option(&line, "covariance", settings->method->covariance);
    }
    if (settings->method->metrics[1].name)
        append_option(&line, "metric", settings->metric->name);
    append_option(&line, "missing", km_missing_name(survey->schema->missing));
    for (size_t i = 0; km_preparation_at(i); i++) {
        const char *name = km_preparation_at(i)->name;
        append_option(&line, name, km_chosen(&settings->preparations, name));
    }
    km_text_disarm(line.bytes, line.size);
    fprintf(stderr, "%s: --auto chose:%s\n", args->tool->name, km_buffer_string(&line));
    free(line.bytes);
}

void km_resolve_auto(const km_args *args, km_settings *settings, bool metric_open, km_state *survey)
{
    if (!km_chosen(&settings->preparations, km_auto.name))
        return;
    km_schema *schema = survey->survey->schema;
    if (settings->method->covariance && !km_args_any(args, "covariance from") &&
        !km_chosen(&survey->survey->choices, "covariance")) {
        settings->method = km_method_with(settings->method, "auto");
        settings->metric = settings->method->metrics;
    }
    if (metric_open && settings->method->metrics[1].name)
        settings->metric =
            km_metric_named(settings->method, schema->needs_direction ? "cosine" : "standardized");
    km_sample_sort(survey->survey->sample);
    km_points points =
        km_columns_of_sample(survey->survey->sample, schema->width, survey->counts.rows,
                             km_survey_sample_rows(schema->width, 1));
    km_rows sample = {points.values, KM_F64, points.count, schema->width,
                      .weights = points.weights};
    km_buffer reasons = {0}, doubts[2] = {0};
    km_auto_choose(schema, &settings->preparations, &survey->survey->observed, &sample, &reasons,
                   doubts);
    size_t used = 0;
    for (size_t j = 0; j < schema->width; j++)
        used += !(km_schema_marks(schema, j) & KM_MARK_IGNORED);
    if (args->verbosity >= 0 && reasons.size > 0)
        km_note("--auto uses %zu column%s, and leaves out %s", used, km_plural(used),
                km_buffer_string(&reasons));
    if (args->verbosity >= 0)
        tell_options(args, settings, survey);
    for (size_t i = 0; i < KM_LENGTH(doubts); i++) {
        if (args->verbosity >= 0 && doubts[i].size > 0)
            km_note("%s", km_buffer_string(&doubts[i]));
        free(doubts[i].bytes);
    }
    free(reasons.bytes);
    km_points_release(&points);
}
