/* From options to the rows that they name. All fail with a message. */
#ifndef KM_CLI_READING_H
#define KM_CLI_READING_H

#include "base/readers.h"
#include "cli/args.h"
#include "model/model.h"
#include "table/reader.h"

/* The input options, and --truth. `wants` is as in rows/reader.h. */
km_read_options km_open_read_options(const km_args *args, unsigned wants);

/* Fails where a tool would otherwise wait, in silence, for rows to be typed, or find none left. */
void km_require_input(const km_args *args);

/* Who may read the operands, and the model or centers that the options name. */
km_readers km_open_readers(const km_args *args);

/* The operands as rows. `known` may be NULL. */
km_reader *km_open_rows(km_args *args, const km_schema *known, unsigned wants);

void km_note_skipped(const km_args *args, km_row_counts counts);

/* Holds counts to --expect-rows. With NULL, checks only the option's form. */
void km_expect_rows(const km_args *args, const km_row_counts *counts);

/* Scans the model's features, held to --expect-rows. Names skipped rows, and fails if all were. */
km_row_counts km_read_rows(const km_args *args, const km_model *model, km_reader *reader,
                           km_scan scan);

#endif
