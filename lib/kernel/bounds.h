/*
 * Bounds that rows keep from one move of the centres to the next, so that most need no screening.
 * By the triangle inequality, a length to a centre changes by no more than the centre drifts.
 *
 * Every row has its lead: how much nearer its centre is than any other (Hamerly, 2010). Where it
 * pays, rows also have marks: a lower bound per centre (Elkan, 2003). Each is stored together with
 * all the drift so far, so that a row which needs no work needs no write either.
 */
#ifndef KM_KERNEL_BOUNDS_H
#define KM_KERNEL_BOUNDS_H

#include "kernel/screen.h"

/* Takes in the rounding of a few float32 operations. */
#define KM_SLACK 0x1p-21F

typedef struct {
    const km_screen *screen;
    uint64_t rows, marked_rows; /* the first `marked_rows` have marks too */
    bool blank;                 /* nothing is known, so this pass screens every row */
    atomic_bool labelled;       /* since the last move */

    /* Per centre, totals since the blank pass, none less than the truth. */
    float *drift;
    float *wear;     /* its drift plus the greatest of any other's: what a lead may have lost */
    int32_t *limits; /* the greatest standing that this has worn away */
    uint16_t *drift_down, *drift_up; /* the drift in marks: for writing them, and for reading */

    /* Per row. */
    int32_t
        *standings; /* the bits of its lead plus its centre's wear, but the last are its label */
    uint32_t label_mask;
    float *uppers;   /* on the length to its centre, less that centre's drift */
    uint16_t *marks; /* `stride` of them, plus drift; its own centre's is UINT16_MAX */
    size_t stride;
} km_bounds;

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
