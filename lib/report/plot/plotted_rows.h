/* The rows that a picture shows: a bounded sample, in which even a tiny cluster appears. */
#ifndef KM_REPORT_PLOT_PLOTTED_ROWS_H
#define KM_REPORT_PLOT_PLOTTED_ROWS_H

#include "model/model.h"

typedef struct km_gatherer km_gatherer;

/* The same rows give the same plotted, in any order and with any pool. */
typedef struct {
    const km_model *model;
    const km_fit *fit;
    uint64_t rows;    /* in the whole input */
    uint64_t *sizes;  /* those rows per stored cluster */
    bool complete;    /* every distinct row is among the points */
    km_points points; /* in random order; the weights undo the favor shown to small clusters */
    uint32_t *labels; /* of the points, as stored indexes */
} km_plotted_rows;

km_gatherer *km_gatherer_new(const km_model *model, const km_fit *fit, km_pool *pool);

/* The scan to run over the rows. */
km_scan km_gatherer_scan(km_gatherer *gatherer);

/* Frees the gatherer. Fails if it saw no rows. */
km_plotted_rows km_gatherer_finish(km_gatherer *gatherer);

void km_plotted_rows_release(km_plotted_rows *plotted);

#endif
