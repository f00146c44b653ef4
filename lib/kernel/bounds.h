/*
 * Bounds that rows keep from one move of the centres to the next, so that most need no screening.
 * By the triangle inequality, a length to a centre changes by no more than the centre drifts.
 *
 * Every row has its lead: how much nearer its centre is than any other (Hamerly, 2010). Where it
 * pays, rows also have a lower bound per centre (Elkan, 2003). Each is stored together with all the
 * drift so far, so that a row which needs no work needs no write either.
 */
#ifndef KM_KERNEL_BOUNDS_H
#define KM_KERNEL_BOUNDS_H

#include "kernel/screen.h"

/* Per-centre bounds are 16-bit marks, this many to a length of 1 in the frame. */
#define KM_MARKS_PER_UNIT 2048.0F

/* A row's marks are padded to a multiple of this, with UINT16_MAX. */
enum { KM_MARK_PADDING = 32 };

typedef struct {
    /* The least of marks[c] - drifted[c], and not below 0. */
    unsigned (*least)(const uint16_t *marks, const uint16_t *drifted, size_t count);

    /* Lists the centres for which that is at most `limit`, but stops soon after `most` of them. */
    size_t (*within)(const uint16_t *marks, const uint16_t *drifted, size_t count, unsigned limit,
                     size_t most, uint32_t *centers);

    /* Makes marks of a tile's scores, adding `drifted`, for each of the tile's rows. */
    void (*record)(const float *scores, const uint16_t *drifted, size_t count,
                   uint16_t *const *marks);
} km_bound_kernels;

KM_ISA_DECLARE(km_bound_kernels, km_bound_kernels);

typedef struct km_bounds km_bounds;

/* What a row takes if the budget allows. */
size_t km_bounds_row_bytes(size_t count, size_t dim);

/* Returns NULL if bounds would not pay. `bytes` gets what they take, which is within `budget`. */
km_bounds *km_bounds_new(const km_screen *screen, uint64_t rows, size_t budget, size_t *bytes);
void km_bounds_free(km_bounds *bounds);

/* Follows a km_screen_move, whose result is `comparable`. */
void km_bounds_move(km_bounds *bounds, bool comparable);

/* Labels as many of the first rows as are remembered, and returns how many that is. */
size_t km_bounds_label(km_bounds *bounds, km_screen_work *work, const km_rows *rows,
                       uint64_t first_row, uint32_t *labels);

#endif
