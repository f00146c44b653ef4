/*
 * Bounds that rows keep from one iteration to the next, so that most need no screening. By the
 * triangle inequality, the length from a row to a center changes by no more than the center drifts.
 *
 * Every row has Hamerly's (2010) two bounds, kept as their difference, the gap: its own center is
 * at least that much nearer than any other. Where it pays, rows also have Elkan's (2003): an upper
 * bound, and a lower bound per center. Each is stored with all the drift so far added in, so that
 * a row which needs no work needs no write either. Lengths are those of frame.h.
 */
#ifndef KM_KERNEL_BOUNDS_H
#define KM_KERNEL_BOUNDS_H

#include "kernel/screen.h"

/* Takes in the rounding of a few float32 operations. */
#define KM_SLACK 0x1p-21F

/* Elkan's lower bounds have 16 bits, and this many steps make a length of 1. */
#define KM_ELKAN_UNIT 2048.0F

/* A row's lower bounds are padded to a multiple of this, with UINT16_MAX. */
enum { KM_ELKAN_PADDING = 32 };

typedef struct {
    const km_screen *screen;
    uint64_t rows, elkan_rows; /* the first `elkan_rows` have Elkan's bounds too */
    bool unset;                /* no bound holds, so this pass screens every row */
    atomic_bool labeled;       /* since the last move */

    /* Per center, totals since the bounds were last unset, none less than the truth. */
    float *drift;
    float *gap_drift; /* its drift plus the greatest of any other's: what a gap may have lost */
    int32_t *limits;  /* the greatest km_gap_word that this has closed */
    uint16_t *drift_down, *drift_up; /* in KM_ELKAN_UNITs: for writing bounds, and for reading */

    /* Per row. */
    int32_t *gaps; /* see km_gap_word */
    uint32_t label_mask;
    float *uppers;    /* on the length to its center, less that center's drift */
    uint16_t *lowers; /* `stride` of them, plus drift; its own center's is UINT16_MAX */
    size_t stride;
} km_bounds;

/* What a row takes if the budget allows. */
size_t km_bounds_row_bytes(size_t count, size_t dim);

/* Returns NULL if bounds would not pay. `bytes` gets what they take, which is within `budget`. */
km_bounds *km_bounds_new(const km_screen *screen, uint64_t rows, size_t budget, size_t *bytes);
void km_bounds_free(km_bounds *bounds);

/* Follows a km_screen_move, whose result is `comparable`. */
void km_bounds_move(km_bounds *bounds, bool comparable);

/* Rows to label, of which the first is number `first_row` in the bounds. */
typedef struct {
    const km_bounds *bounds;
    km_screen_work *work;
    const km_rows *rows;
    uint64_t first_row;
    uint32_t *labels;
} km_bounded_rows;

/* Floats that are not negative order as their bits do, and negative ones lie below them all. */
static inline int32_t km_float_bits(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A gap plus its center's gap_drift. The label replaces the last bits, which can only lower it. */
static inline int32_t km_gap_word(const float *gap_drift, uint32_t label_mask, uint32_t label,
                                  float gap)
{
    return (int32_t)(((uint32_t)km_float_bits(gap + gap_drift[label]) & ~label_mask) | label);
}

/* Gives `count` rows from `first` on their old labels, and lists those whose gaps have closed. */
static inline size_t km_list_stale(const km_bounded_rows *span, size_t first, size_t count,
                                   uint32_t *stale)
{
    const km_bounds *bounds = span->bounds;
    if (bounds->unset) {
        for (size_t i = 0; i < count; i++)
            stale[i] = (uint32_t)(first + i);
        return count;
    }
    const int32_t *limits = bounds->limits, *gaps = bounds->gaps + span->first_row;
    uint32_t *labels = span->labels, mask = bounds->label_mask;
    size_t found = 0;
#pragma GCC unroll 8
    for (size_t i = first; i < first + count; i++) {
        int32_t gap = gaps[i];
        uint32_t label = (uint32_t)gap & mask;
        labels[i] = label;
        stale[found] = (uint32_t)i;
        found += gap <= limits[label];
    }
    return found;
}

#endif
