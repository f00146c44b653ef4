/* A line of CSV for every input row, formatted on all workers and written in input order. */
#ifndef KM_REPORT_ASSIGNMENTS_H
#define KM_REPORT_ASSIGNMENTS_H

#include "base/output.h"
#include "model/model.h"
#include "report/cluster_files.h"
#include "report/guard.h"
#include "score/anomaly.h"
#include "table/reader.h"

typedef struct {
    const char *name;          /* of the cluster's column */
    size_t top;                /* clusters per row: at least 1, at most all */
    bool distance;             /* each with its distance */
    bool probabilities;        /* for a mixture only */
    const km_anomaly *anomaly; /* or NULL */
    double place_unit;         /* for a model of a place alone: its distance for 1 km², else 0 */
    bool append;               /* the reader has KM_WANT_RECORDS; otherwise KM_WANT_IDS */
    bool with_filename;        /* and rows are counted within their file */
    bool in_place;             /* the output replaces the input */
    bool header, byte_order_mark, quiet;
    char delimiter, decimal;
    km_guard guard; /* for ids and names. In appended columns a signed number is never guarded */
    km_cluster_files *files; /* if set, the lines go there and not to the output */
} km_assignment_style;

typedef struct km_assignments km_assignments;

km_assignments *km_assignments_begin(const km_fit *fit, const km_assignment_style *style,
                                     const km_reader *reader, km_pool *pool, km_output *output);

/* The scan to run over the reader. */
km_scan km_assignments_scan(km_assignments *assignments);

/* Writes what remains and frees. The caller commits the output. */
void km_assignments_end(km_assignments *assignments);

#endif
