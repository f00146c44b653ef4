/* The rows that a picture shows: a bounded sample, in which even a tiny cluster appears. */
#ifndef KM_REPORT_PLOT_PLOTTED_ROWS_H
#define KM_REPORT_PLOT_PLOTTED_ROWS_H

#include "model/model.h"

/* The same rows give the same sample, in any order and with any pool. */
typedef struct {
    const km_model *model;
    const km_fit *fit;
    uint64_t rows;    /* in the whole input */
    uint64_t *sizes;  /* those rows per stored cluster */
    bool complete;    /* every distinct row is among the points */
    km_points points; /* in random order; the weights undo the favor shown to small clusters */
    uint32_t *labels; /* of the points, as stored indexes */
} km_plotted_rows;

/* `scan_rows` runs a scan over the model's features. */
km_plotted_rows km_plotted_rows_sample(const km_model *model, const km_fit *fit,
                                       km_row_counts (*scan_rows)(void *context, km_scan scan),
                                       void *context, km_pool *pool);
void km_plotted_rows_release(km_plotted_rows *plotted);

#endif
