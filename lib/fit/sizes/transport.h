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
    double *weights;   /* per row */
    double *fixed;     /* per cluster: the weight of rows that are not listed */
    double *loads;     /* per cluster, with that */
    double *prices;    /* above 0 only at the most load, and below 0 only at the least */
    double least, most, total;
    bool any_load; /* within the bounds will do, whatever the price: a repair, not the optimum */
} km_transport;

/* The load that goes with a price. */
static inline double km_transport_quota(const km_transport *problem, double price, double load)
{
    price = problem->any_load ? 0 : price;
    return price > 0 || (price == 0 && load > problem->most) ? problem->most
           : price < 0 || load < problem->least              ? problem->least
                                                             : load;
}

/*
 * Adds to all prices what brings the sum of the quotas nearest to the total, which moves no row.
 * Returns the share of the weight that is then out of place, by `loads`.
 */
double km_transport_level(km_transport *problem);

/* Puts each row whole at its cheapest option, and returns as km_transport_level does. */
double km_transport_place(km_transport *problem);

/*
 * Goes from the given prices to the optimum, which may split a few rows, and sets flows and loads.
 * It stops once no more than `tolerance` of the weight is out of place. Returns false if the
 * options do not reach that far.
 */
bool km_transport_solve(km_transport *problem, double tolerance);

/* The place, among all options, of the one that has most of the row. */
size_t km_transport_choice(const km_transport *problem, size_t row);

/* Gives each split row whole to one of its clusters, so that the changes in load tend to cancel. */
void km_transport_round(km_transport *problem);

/*
 * After that, raises prices until every row is cheaper where it is than elsewhere, by a margin of
 * `share` of the two costs and `least`. Returns false, and changes nothing, if rows tie too
 * closely.
 */
bool km_transport_separate(km_transport *problem, double share, double least);

#endif
