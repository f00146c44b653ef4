/*
 * The transportation problem: rows go to clusters at the least cost, within bounds on each one's
 * load. Its dual is a price per cluster, under which every row is where it is cheapest.
 */
#ifndef KM_FIT_SIZES_TRANSPORT_H
#define KM_FIT_SIZES_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t rows, clusters, depth;
    uint32_t *options; /* rows × depth: the clusters that each row may go to */
    double *costs;     /* likewise, per unit of weight; infinite where there is no option */
    double *flows;     /* likewise: the weight that goes there */
    double *loads;     /* per cluster, with that of rows that are not listed */
    double *prices;    /* above 0 only at the most load, and below 0 only at the least */
    double least, most;
} km_transport;

/*
 * Each row must start whole at its first option, the cheapest under the given prices. Changes
 * flows, loads and prices to the optimum, which may split a few rows. It stops once the clusters
 * lack no more than `tolerance` of all weight. Returns false if it stops short, because the options
 * do not reach that far and must be listed anew.
 */
bool km_transport_solve(km_transport *problem, double tolerance);

/* The place, among all options, of the one that has most of the row. */
size_t km_transport_choice(const km_transport *problem, size_t row);

/* Gives each split row whole to one of its clusters, so that the changes in load tend to cancel. */
void km_transport_round(km_transport *problem);

/*
 * After that, raises prices until every row is cheaper where it is than elsewhere by `margin`.
 * Returns false, and changes nothing, if rows tie too closely for that.
 */
bool km_transport_separate(km_transport *problem, double margin);

#endif
