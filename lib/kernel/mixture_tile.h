/* What each instruction set does for a mixture, on a tile of up to KM_MIXTURE_ROWS rows. */
#ifndef KM_KERNEL_MIXTURE_TILE_H
#define KM_KERNEL_MIXTURE_TILE_H

#include "kernel/mixture.h"

/* A set of a tile's rows is one word. Vector code takes the features a chunk at a time. */
enum { KM_MIXTURE_ROWS = 64, KM_MIXTURE_CHUNK = 32 };

/* Squared distances stop here, so that a sum of log-densities is finite at any weights. */
#define KM_FARTHEST 1e200

/*
 * A component whose log-density is this far below the row's best gets none of the row. Its share
 * would be under 2^-53, less than the rounding of the best one's. Sums skip it, and no share is
 * ever subnormal.
 */
#define KM_NEGLIGIBLE (-37.0)

typedef struct {
    size_t count, dim;
    double *means, *precisions; /* km_sums_half(dim) to a component, padded with zeros */
    double *peaks;              /* the log of the prior times the density at the mean */
    const double *regressions;  /* or NULL; see km_mixture_correlate */
    size_t pair_stride;
} km_gaussians;

/* One component's part of a tile. Row i is bit i of a set. */
typedef struct {
    uint64_t members;   /* the rows that are not negligible to it */
    uint64_t likeliest; /* the rows that it labels */
} km_mixture_sets;

typedef struct {
    _Alignas(64) double log_densities[KM_MIXTURE_ROWS];

    /* Vector code's float64 copies of a chunk. A row's values are followed by a 1, then zeros. */
    double by_row[KM_MIXTURE_ROWS][KM_MIXTURE_CHUNK + 8];
    double by_feature[KM_MIXTURE_CHUNK][KM_MIXTURE_ROWS];

    double (*shares)[KM_MIXTURE_ROWS]; /* per component: each row's membership times its weight */
    km_mixture_sets *sets;             /* per component */

    /* For matrices, in rows of km_sums_half(dim). */
    double *wide;     /* as by_row, with all the features */
    double *scratch;  /* twice as large */
    double *products; /* a square per component; its last row comes from the 1 after the features */
} km_mixture_tile;

/* What depends on the kind of covariance. */
typedef struct {
    /* Puts the rows' squared distances in the tile's shares. */
    void (*measure)(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile);

    /* Adds the rows, in order: to all the sums but the counts, or to the products' lower halves. */
    void (*add)(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile,
                double *sums);
} km_covariance_kernels;

typedef struct {
    km_covariance_kernels diagonal;
    /* Between those two: turns the distances into the tile's log-densities, shares and sets. */
    void (*weigh)(const km_gaussians *gaussians, const km_rows *rows, km_mixture_tile *tile);
} km_mixture_kernels;

typedef struct {
    km_covariance_kernels full;
    void (*subtract)(double *values, double factor, const double *terms, size_t count);
} km_matrix_kernels;

KM_ISA_DECLARE(km_mixture_kernels, km_mixture_kernels);
KM_ISA_DECLARE(km_matrix_kernels, km_matrix_kernels);

/* Takes the first row out of a set that has one. */
static inline size_t km_take_row(uint64_t *set)
{
    size_t row = (size_t)__builtin_ctzll(*set);
    *set &= *set - 1;
    return row;
}

#endif
