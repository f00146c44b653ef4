#include "report/states.h"

#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "kernel/sums.h"
#include "report/export.h"
#include "report/format.h"
#include "report/summary.h"

enum { MOST_LINES = 30 };

static bool is_sparse(const km_state *state)
{
    for (size_t i = 0; i < state->part_count; i++)
        if (state->parts[i].statistics.sparse || state->parts[i].rows)
            return true;
    return state->survey && state->survey->schema->sparse;
}

static void note_omission(km_buffer *out, size_t shown, size_t count, const char *things)
{
    if (shown < count)
        km_buffer_printf(out, "km-show --all lists all %zu %s.\n", count, things);
}

static void write_survey(km_buffer *out, const km_state *state, bool complete)
{
    if (state->survey->schema->sparse)
        return;
    km_buffer_printf(out, "It holds a sample of %s, drawn with seed %" PRIu64 ".\n",
                     km_figure_counted(km_sample_size(state->survey->sample), "distinct row").text,
                     state->survey->seed);
    if (state->counts.rows == 0)
        return;
    km_moments moments = km_moments_of(&state->survey->observed.columns);
    size_t shown = complete ? state->dim : KM_MIN(state->dim, MOST_LINES);
    km_buffer_append_string(out, "\n");
    km_tabular *table =
        km_tabular_begin(out, KM_TABULAR_ALIGNED, "column", "mean", "standard deviation", NULL);
    for (size_t j = 0; j < shown; j++) {
        double deviation = sqrt(moments.variances[j]);
        km_tabular_text(table, state->survey->schema->names[j]);
        km_tabular_figure(table, km_figure_at(moments.means[j], deviation, 4).text);
        km_tabular_figure(table, km_figure_of(deviation, 4).text);
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
    note_omission(out, shown, state->dim, "columns");
    km_moments_release(&moments);
}

static void write_pass(km_buffer *out, const km_state *state, bool complete)
{
    km_buffer_printf(out, "It is for pass %" PRIu64 " of model %s.\n\n", state->pass + 1,
                     km_figure_id(state->model_id).text);
    size_t shown = complete ? state->part_count : KM_MIN(state->part_count, MOST_LINES);
    km_tabular *table =
        km_tabular_begin(out, KM_TABULAR_ALIGNED, "centers", "empty", "rows in the largest", NULL);
    for (const km_part *part = state->parts; part < state->parts + shown; part++) {
        if (part->statistics.count == 0)
            continue;
        size_t empty = 0;
        double largest = 0;
        for (size_t c = 0; c < part->statistics.count; c++) {
            double rows = km_statistics_of(&part->statistics, c).rows;
            empty += rows == 0;
            largest = fmax(largest, rows);
        }
        km_tabular_count(table, part->statistics.count);
        km_tabular_count(table, empty);
        km_tabular_figure(table, km_figure_at(largest, 1, 1).text);
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
    note_omission(out, shown, state->part_count, "fits");
}

void km_report_state(km_buffer *out, const km_state *state, bool complete)
{
    km_buffer_printf(out, "A %s of ", state->survey ? "survey" : "state");
    if (is_sparse(state))
        km_buffer_append_string(out, km_figure_counted(state->counts.rows, "sparse row").text);
    else
        km_report_table_size(out, state->counts, state->dim);
    km_buffer_printf(out, ", from %s.\n", km_figure_counted(state->shards, "shard").text);
    if (state->survey)
        write_survey(out, state, complete);
    else
        write_pass(out, state, complete);
}

static void write_survey_json(km_json *json, const km_state *state)
{
    km_moments moments = km_moments_of(&state->survey->observed.columns);
    km_export_table(json, state->survey->schema, &state->counts, &moments);
    km_json_count(json, "seed", state->survey->seed);
    km_json_count(json, "sampled", km_sample_size(state->survey->sample));
    km_moments_release(&moments);
}

static void write_part_json(km_json *json, const km_part *part, size_t dim)
{
    km_json_begin_object(json, NULL);
    km_json_begin_array(json, "centers");
    for (size_t c = 0; c < part->statistics.count; c++) {
        km_cluster_sums sums = km_statistics_of(&part->statistics, c);
        km_json_begin_object(json, NULL);
        km_json_number(json, "rows", sums.rows);
        km_json_number(json, "weight", sums.weight);
        if (dim > 0) {
            km_json_numbers(json, "offsets", sums.offsets, dim);
            km_json_numbers(json, "squares", sums.squares, dim);
        }
        km_json_end(json);
    }
    km_json_end(json);
    km_json_end(json);
}

static void write_pass_json(km_json *json, const km_state *state)
{
    km_json_count(json, "rows", state->counts.rows);
    km_json_count(json, "skipped", state->counts.skipped);
    km_json_string(json, "model", km_figure_id(state->model_id).text);
    km_json_count(json, "pass", state->pass + 1);
    km_json_begin_array(json, "fits");
    for (size_t i = 0; i < state->part_count; i++)
        write_part_json(json, &state->parts[i], is_sparse(state) ? 0 : state->dim);
    km_json_end(json);
}

void km_report_state_json(km_buffer *out, const km_state *state)
{
    km_json json = {.out = out};
    km_json_begin_object(&json, NULL);
    km_json_string(&json, "kind", state->survey ? "survey" : "state");
    km_json_count(&json, "shards", state->shards);
    if (!is_sparse(state))
        km_json_count(&json, "dim", state->dim);
    km_json_string(&json, "fingerprint",
                   state->fingerprinted ? km_figure_id(state->counts.fingerprint).text : NULL);
    if (state->survey)
        write_survey_json(&json, state);
    else
        write_pass_json(&json, state);
    km_json_end(&json);
}
