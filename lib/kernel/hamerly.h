/*
 * Hamerly's (2010) bounds, by which most rows need no screening from one iteration to the next. A
 * row's two bounds are kept as their difference, the gap: its own center is at least that much
 * nearer than any other. By the triangle inequality, a gap closes by no more than centers drift.
 * It is stored with all the drift so far added in, so that a row which needs no work needs no write
 * either. Lengths are those of frame.h.
 */
#ifndef KM_KERNEL_HAMERLY_H
#define KM_KERNEL_HAMERLY_H

#include "kernel/screen.h"

typedef struct {
    const km_screen *screen;
    bool unset; /* no gap holds, so this pass screens every row */

    /* Per center, since the gaps were last unset, and padded to a multiple of 32. */
    float *gap_drift; /* its drift plus the greatest of any other's: what a gap may have lost */
    int32_t *limits;  /* the greatest word that this has closed */

    uint32_t label_mask;
} km_hamerly;

/* The size of a row's gap, or 0 if there can be none. */
size_t km_hamerly_row_bytes(size_t count);

void km_hamerly_init(km_hamerly *bounds, const km_screen *screen);
void km_hamerly_destroy(km_hamerly *bounds);

/* Follows a km_screen_move. The gaps hold if it kept the frame, and all were set before it. */
void km_hamerly_move(km_hamerly *bounds, bool gaps_hold);

/* Rows to label, with a word for each: the bits of its gap plus its center's gap_drift, but the
 * last are its label, which can only lower it. Such words order as the floats do. */
typedef struct {
    const km_rows *rows;
    int32_t *gaps;
    uint32_t *labels;
} km_gapped_rows;

/* Screens only the rows whose gaps have closed, and renews those. */
void km_hamerly_label(const km_hamerly *bounds, km_screen_work *work, km_gapped_rows rows);

/* What each instruction set provides, for the rows from `first` to `end`. */
typedef struct {
    /* Gives them their old labels, and lists those with closed gaps. Writes up to 16 more. */
    size_t (*list_stale)(const km_hamerly *bounds, km_gapped_rows rows, size_t first, size_t end,
                         uint32_t *stale);

    /* Gives the listed rows the labels and gaps that the screen found. */
    void (*renew)(const km_hamerly *bounds, km_gapped_rows rows, const km_screen_work *work,
                  const uint32_t *stale, size_t count);
} km_hamerly_kernels;

KM_ISA_DECLARE(km_hamerly_kernels, km_hamerly_kernels);

#endif
