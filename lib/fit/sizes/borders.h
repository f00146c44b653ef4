/*
 * The rows near the borders between clusters, which are all that a change of prices can move. A
 * pass samples them by priority: a row's key is a random number below 1 times its remoteness, over
 * its weight. So with a threshold t, the sample has every row whose remoteness per weight is up to
 * t, which makes small changes exact, and a share of the others, from which large ones are
 * estimated.
 */
#ifndef KM_FIT_SIZES_BORDERS_H
#define KM_FIT_SIZES_BORDERS_H

#include "model/state.h"

typedef struct km_borders km_borders;

/* Will fill `sample`. Workers may offer rows at once. */
km_borders *km_borders_new(const km_clusters *clusters, km_sample *sample, km_pool *pool);
void km_borders_offer(km_borders *borders, size_t worker, const km_rows *rows);
void km_borders_free(km_borders *borders);

/* What a whole pass sampled. Equal rows are one, and weigh what they stand for. By label. */
typedef struct {
    km_rows rows;
    uint32_t *labels; /* in the pass */
    bool *estimated;  /* per row: it stands for others too */
    bool whole;       /* the rows are the table */
    double heaviest;  /* of single rows */
    double lightest;
    double largest; /* the most weight that equal rows are known to have */
} km_border_rows;

/* The clusters must be as the pass had them. */
km_border_rows km_border_rows_of(const km_clusters *clusters, const km_part *part, km_pool *pool);
void km_border_rows_release(km_border_rows *border);

/* Each row's `depth` cheapest clusters, as km_top_find gives them. */
typedef struct {
    uint32_t *clusters;
    double *distances;
} km_cheapest;

km_cheapest km_cheapest_clusters(const km_clusters *clusters, const km_rows *rows, size_t depth,
                                 km_pool *pool);
void km_cheapest_release(km_cheapest *cheapest);

#endif
