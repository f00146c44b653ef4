/* A progress line on stderr, shown only on a terminal and once work has passed a second. */
#ifndef KM_CLI_PROGRESS_H
#define KM_CLI_PROGRESS_H

#include "cli/args.h"
#include "table/scan.h"

typedef struct km_progress km_progress;

/* NULL where no line would be shown. The other functions then do nothing. */
km_progress *km_progress_start(const km_args *args);

/* Names the work that begins now, and resets the count of rows. */
void km_progress_stage(km_progress *progress, const char *format, ...) KM_PRINTF(2);

/* Makes the scan report its rows. */
void km_progress_watch(km_progress *progress, km_scan *scan);

/* Erases the line and frees. */
void km_progress_stop(km_progress *progress);

/* The same rows, with their scans watched. `source` must outlive the result. */
km_table km_progress_table(km_progress *progress, const km_table *source);

#endif
