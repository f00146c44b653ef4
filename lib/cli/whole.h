/*
 * The checks that judge a whole table, where a model or a pack is started. None applies to one
 * shard. All fail with a message, and --expect-rows lifts those about counts.
 */
#ifndef KM_CLI_WHOLE_H
#define KM_CLI_WHOLE_H

#include "cli/args.h"
#include "model/model.h"

/* No shard is missing or counted twice, and the rows are as many as declared or expected. */
void km_require_whole(const km_args *args, km_row_counts counts, km_findings *findings);

/* At most half the rows were skipped, unless --missing was given. */
void km_require_most_rows(const km_args *args, km_row_counts counts);

bool km_most_skipped(km_row_counts counts);

/* A pipe gave at least half as many rows as the model that is refitted has. */
void km_require_uncut(const km_args *args, km_row_counts counts, const km_findings *findings,
                      const km_model *from);

/* A pipe that gave no rows does not replace the file at `path`. */
void km_require_export(const km_args *args, km_row_counts counts, const char *path);

#endif
