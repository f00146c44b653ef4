/*
 * Labels rows that have marks (see bounds.h). A row whose lead has worn away is measured against
 * its own centre, and its rivals are the centres whose marks do not exceed that. A few rivals are
 * measured. Rows with many share a heat, among all the rivals of any of them.
 */
#ifndef KM_KERNEL_MARKS_H
#define KM_KERNEL_MARKS_H

#include "kernel/leads.h"

/* Marks have 16 bits, and this many make a length of 1 in the frame. */
#define KM_MARKS_PER_UNIT 2048.0F

/* A row's marks are padded to a multiple of this, with UINT16_MAX. */
enum { KM_MARK_PADDING = 32 };

typedef struct {
    /* The least of marks[c] - drifts[c], and not below 0. */
    unsigned (*least)(const uint16_t *marks, const uint16_t *drifts, size_t count);

    /* Sets a bit for each centre for which that is at most `limit`. Returns how many there are. */
    size_t (*within)(const uint16_t *marks, const uint16_t *drifts, size_t count, unsigned limit,
                     uint32_t *bits);

    /* Makes marks of a tile's scores, adding `drifts`. Writes up to 7 more, which mean nothing. */
    void (*record)(const float *scores, const uint16_t *drifts, size_t count,
                   uint16_t *const marks[KM_MAX_TILE]);
} km_mark_kernels;

KM_ISA_DECLARE(km_mark_kernels, km_mark_kernels);

void km_marks_label(const km_span *span, size_t count);

#endif
