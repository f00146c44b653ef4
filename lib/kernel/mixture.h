/* The expectation step for a Gaussian mixture, on unscaled rows. */
#ifndef KM_KERNEL_MIXTURE_H
#define KM_KERNEL_MIXTURE_H

#include "kernel/distance.h"

typedef struct km_mixture km_mixture;

/* Pairs of features i > j are listed by i and then j, so i's begin at km_pair_count(i). */
static inline size_t km_pair_count(size_t dim)
{
    return dim * (dim - 1) / 2;
}

/*
 * The space holds the means and, per component, the reciprocals of the variances, all positive.
 * A prior may be 0. Copies what it needs.
 */
km_mixture *km_mixture_new(const km_space *space, const double *priors, size_t workers);

/*
 * Gives it covariance matrices, by a factor for each pair of features: factor (i, j) times a row's
 * offset in j is added to its offset in i before that is squared. The components' factors lie
 * `stride` apart, which may be 0, and must outlive the mixture.
 */
void km_mixture_correlate(km_mixture *mixture, const double *regressions, size_t stride);

void km_mixture_free(km_mixture *mixture);

/* The log of a prior times the density at the mean. */
double km_mixture_peak(double prior, const double *precisions, size_t dim);

/*
 * Adds every row to every component's sums (see sums.h), at its weight times its membership. The
 * row is counted in its likeliest component alone, ties to the first. Returns the weighted sum of
 * the log-densities, which is finite however far the rows lie.
 * With matrices, `products` gets Σ (w·t[i])·t[j] for each pair, at the factors' stride.
 */
double km_mixture_add_rows(km_mixture *mixture, size_t worker, const km_rows *rows, double *sums,
                           double *products);

/* Each row's likeliest component, its log-density and its memberships. The last two may be NULL. */
void km_mixture_label(km_mixture *mixture, size_t worker, const km_rows *rows, uint32_t *labels,
                      double *log_densities, double *memberships /* rows × components */);

/* Squared Mahalanobis distances, in the order of km_distances_all. */
void km_mixture_distances(km_mixture *mixture, size_t worker, const km_rows *rows,
                          double *distances);

/* values[i] -= factor × terms[i]: the step of Gaussian elimination. */
void km_subtract_multiple(double *values, double factor, const double *terms, size_t count);

/* Unlike libm's, these give the same bits on every machine. */
double km_log(double value);
double km_exp(double value);

#endif
