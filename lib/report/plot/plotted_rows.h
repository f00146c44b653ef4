/* The rows that a picture shows: a bounded sample, in which even a tiny cluster appears. */
#ifndef KM_REPORT_PLOT_PLOTTED_ROWS_H
#define KM_REPORT_PLOT_PLOTTED_ROWS_H

#include "model/model.h"

/* The same rows give the same sample, in any order and with any pool. */
typedef struct {
    const km_model *model;
    const km_fit *fit;
    const km_schema *schema; /* of the input: the model's columns, and any extras */
    km_dictionary *dictionary;
    size_t columns[2]; /* to plot across and up, or KM_NO_COLUMN */

    double *cells;    /* those two of each point */
    uint64_t rows;    /* in the whole input */
    uint64_t *sizes;  /* those rows per stored cluster */
    bool complete;    /* every distinct row is among the points */
    km_points points; /* in random order; the weights undo the favor shown to small clusters */
    uint32_t *labels; /* of the points, as stored indexes */
} km_plotted_rows;

/* Fills in the members from `cells` on. `scan_rows` runs a scan over the model's features. */
void km_plotted_rows_sample(km_plotted_rows *plotted,
                            km_row_counts (*scan_rows)(void *context, km_scan scan), void *context,
                            km_pool *pool);
void km_plotted_rows_release(km_plotted_rows *plotted);

#endif
