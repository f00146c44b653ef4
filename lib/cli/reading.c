#include "cli/reading.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/progress.h"
#include "fit/check.h"
#include "score/drift.h"

km_read_options km_open_read_options(const km_args *args, unsigned wants)
{
    km_args_exclude(args, "header", "no-header");
    km_expect_rows(args, NULL);
    bool raw_centers_only = km_arg_given(args, "centers-format") && !km_arg_given(args, "format");
    return (km_read_options){
        .format = km_arg(args, "format"),
        .dim = raw_centers_only ? NULL : km_arg(args, "dim"),
        .delimiter = km_arg(args, "delimiter"),
        .quote = km_arg(args, "quote"),
        .decimal = km_arg(args, "decimal"),
        .skip = km_arg(args, "skip"),
        .index_base = km_arg(args, "index-base"),
        .na = km_arg(args, "na"),
        .columns = km_arg(args, "columns"),
        .exclude = km_arg(args, "exclude"),
        .id = km_arg(args, "id"),
        .weight = km_arg(args, "weight"),
        .missing = km_arg(args, "missing"),
        .truth = km_arg(args, "truth"),
        .header = km_arg_given(args, "header"),
        .no_header = km_arg_given(args, "no-header"),
        .quiet = (args->verbosity < 0),
        .verbose = (args->verbosity > 0),
        .wants = wants,
    };
}

static bool names_stdin(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0);
}

void km_require_input(const km_args *args)
{
    if (names_stdin(km_arg(args, "model")) || names_stdin(km_arg(args, "from")))
        for (size_t i = 0; i < args->inputs.count; i++)
            if (names_stdin(args->inputs.paths[i]))
                km_fail("stdin cannot hold both the centers and the input; name a FILE for one");
    if (!args->has_operands && isatty(STDIN_FILENO))
        km_fail("no input: name a FILE or pipe one in; see %s --help", args->tool->name);
}

km_readers km_open_readers(const km_args *args)
{
    km_readers readers = km_readers_of(&args->inputs);
    const char *model = km_arg(args, km_arg_given(args, "from") ? "from" : "model");
    return model ? km_readers_narrow(readers, model) : readers;
}

km_reader *km_open_rows(km_args *args, const km_schema *known, unsigned wants)
{
    km_require_input(args);
    km_read_options options = km_open_read_options(args, wants);
    return km_reader_open(&args->inputs, &options, known);
}

void km_note_skipped(const km_args *args, km_row_counts counts)
{
    if (counts.skipped > 0 && args->verbosity >= 0)
        km_note("skipped %" PRIu64 " row%s with missing values, and used %" PRIu64 "%s",
                counts.skipped, km_plural(counts.skipped), counts.rows, counts.costliest);
}

km_row_counts km_read_rows(const km_args *args, const km_model *model, km_reader *reader,
                           km_scan scan)
{
    km_progress *progress = km_progress_start(args);
    km_progress_watch(progress, &scan);
    /* A term's mean and variance say little, and a sparse model does not have them. */
    km_drift *drift =
        km_indexing_is_used(&model->schema->indexing) ? NULL : km_drift_watch(model, &scan);
    km_table columns = km_reader_table(reader),
             features = km_pipeline_table(&model->pipeline, &columns);
    km_row_counts counts = km_table_scan(&features, args->pool, &scan);
    km_progress_stop(progress);
    km_expect_rows(args, &counts);
    if (counts.skipped > 0)
        km_require_rows(counts);
    km_note_skipped(args, counts);
    if (drift)
        km_drift_finish(drift, counts.rows, km_reader_dictionary(reader), args->verbosity < 0);
    return counts;
}

void km_expect_rows(const km_args *args, const km_row_counts *counts)
{
    const char *text = km_arg(args, "expect-rows");
    if (!text)
        return;
    uint64_t expected;
    const char *end = km_scan_integer(text + strspn(text, " "), &expected);
    if (!end || (*end && strcmp(end, "-") != 0))
        km_arg_reject(args, "expect-rows", "a count of rows: N, or N- for at least N");
    uint64_t rows = counts ? counts->rows + counts->skipped + counts->weightless : expected;
    if (rows < expected || (rows > expected && !*end))
        km_fail("--expect-rows: the input has %" PRIu64 " row%s, not %s%" PRIu64, rows,
                km_plural(rows), *end ? "at least " : "", expected);
}
