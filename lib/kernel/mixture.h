/* The expectation step for a Gaussian mixture with diagonal covariances, on unscaled rows. */
#ifndef KM_KERNEL_MIXTURE_H
#define KM_KERNEL_MIXTURE_H

#include "kernel/distance.h"

typedef struct km_mixture km_mixture;

/*
 * The space holds the means and, per component, the reciprocals of the variances, all positive.
 * A prior may be 0. Copies what it needs.
 */
km_mixture *km_mixture_new(const km_space *space, const double *priors, size_t workers);
void km_mixture_free(km_mixture *mixture);

/* The log of a prior times the density at the mean. */
double km_mixture_peak(double prior, const double *precisions, size_t dim);

/*
 * Adds every row to every component's sums (see sums.h), at its weight times its membership. The
 * row is counted in its likeliest component alone, ties to the first. Returns the weighted sum of
 * the log-densities, which is finite however far the rows lie.
 */
double km_mixture_add_rows(km_mixture *mixture, size_t worker, const km_rows *rows, double *sums);

/* Each row's likeliest component, its log-density and its memberships. The last two may be NULL. */
void km_mixture_label(km_mixture *mixture, size_t worker, const km_rows *rows, uint32_t *labels,
                      double *log_densities, double *memberships /* rows × components */);

/* Unlike libm's, these give the same bits on every machine. */
double km_log(double value);
double km_exp(double value);

#endif
