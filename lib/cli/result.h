/* From -o to the output that it names. Each call fails rather than lose a file or misname one. */
#ifndef KM_CLI_RESULT_H
#define KM_CLI_RESULT_H

#include "base/output.h"
#include "cli/args.h"
#include "report/cluster_files.h"

/* What a result is, beyond its format. */
enum {
    KM_HOLDS_ROWS = 1,    /* so it is no more readable than the input. True of every state */
    KM_EXTENDS_TABLE = 2, /* it has all of its one input, and so may replace it */
    KM_SHOWS_REPORT = 4,  /* a terminal will get text in place of this binary format */
};

/*
 * -o or stdout, for a `format`: "model", "state" (surveys too), "text", "json", "svg", "sql",
 * "tsv", or one that --format takes. Refuses an input, a name that promises another format, a file
 * of rows in place of a model or state, and binary on a terminal.
 */
km_output *km_open_result(const km_args *args, const char *format, unsigned traits);

/* Of `formats`, which end in NULL: the one that --to names, or else -o, or else the first. */
const char *km_result_format(const km_args *args, const char *const *formats);

/* Whether the output is one of the operands. */
bool km_result_is_input(const km_args *args);

/*
 * Before the commit of an output that replaces its table: fails unless it has as many lines of text
 * as the table, beside `added` new ones.
 */
void km_require_all_lines(const km_args *args, const km_output *output, size_t added);

/* For --split. Fails if one of the files would replace an input. */
km_cluster_files *km_open_cluster_files(const km_args *args, const char *format, size_t clusters,
                                        bool hold_rows);

#endif
