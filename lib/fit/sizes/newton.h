/*
 * Prices that nearly solve a transportation problem, in a few sweeps over its rows however many of
 * them must move. The loads' derivative by the prices is a Laplacian, in which two clusters are
 * joined by the density of rows on their border; so Newton's method applies, as in Kitagawa,
 * Mérigot and Thibert's for a continuous density.
 */
#ifndef KM_FIT_SIZES_NEWTON_H
#define KM_FIT_SIZES_NEWTON_H

#include "fit/sizes/transport.h"

/*
 * Changes the prices until no more than `tolerance` of the weight is out of place, or until that
 * stops helping, as it does where no row is near a border that must be crossed. Returns that share.
 */
double km_newton_prices(km_transport *problem, double tolerance);

/*
 * Before the problem gets new `costs`: changes the prices so that the borders stay about where they
 * are. A small step of a center that serves a distant group could otherwise win or lose all of
 * that.
 */
void km_newton_follow(km_transport *problem, const double *costs);

/*
 * Takes the prices back toward those `before`, as far as the rows that have left their `labels`
 * allow: borders that no row has crossed go back to about where they were.
 */
void km_newton_restore(km_transport *problem, const double *before, const uint32_t *labels);

#endif
