/*
 * Prices that give the clusters their sizes, on rows in memory. Each row has a short list of
 * options, which is drawn up anew as prices and centers change.
 */
#ifndef KM_FIT_SIZES_PRICING_H
#define KM_FIT_SIZES_PRICING_H

#include "fit/sizes/borders.h"
#include "fit/sizes/transport.h"

typedef struct {
    double least, most;
    double cap; /* no row counts for more */
} km_size_bounds;

typedef struct {
    km_clusters *clusters;
    km_border_rows border;
    const km_statistics *statistics; /* of the pass; NULL if the rows are to stand for the table */
    km_space origin;                 /* the centers of the pass, about which its sums are */
    km_transport problem;
    uint32_t *choices; /* where each row last went */
    size_t room;       /* for options */
    size_t usual_row;  /* one that is no outlier */
    double reach;   /* the km_distance from a center to its rows at which prices drown the gaps */
    double unrest;  /* of the last move: the mean share of a cluster's error that it took off */
    double typical; /* a usual km_distance between rows of one cluster */
    bool blind;     /* some cluster has too much weight, and no row in the sample to stand for it */
    bool exact;     /* while the centers move, too */
    uint64_t seed, draws;
    km_pool *pool;
} km_pricing;

/* Borrows its arguments. */
km_pricing km_pricing_make(km_clusters *clusters, const km_border_rows *border,
                           const km_statistics *statistics, km_size_bounds sizes, uint64_t seed,
                           km_pool *pool);
void km_pricing_release(km_pricing *job);

/* Gives the clusters the problem's prices. */
void km_pricing_store(km_pricing *job);

/* For centers that have little to do with the last: starts from no prices and no options. */
void km_pricing_forget(km_pricing *job);

/* Lists options under the present centers and prices. */
void km_pricing_list(km_pricing *job);

/*
 * Sets the prices, flows and choices, with at most `tolerance` of the weight out of place. Returns
 * false if it did not get that far.
 */
bool km_pricing_solve(km_pricing *job, double tolerance);

/*
 * The same among the options of one listing, if they suffice. Where Newton's method gets nowhere
 * near `tolerance`, the fault lies between groups and is costly, so it goes on to `finer`.
 */
void km_pricing_estimate(km_pricing *job, double tolerance, double finer);

#endif
