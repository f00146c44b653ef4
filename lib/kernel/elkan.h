/*
 * Labels rows by Elkan's bounds (see bounds.h). A row whose gap has closed is measured against its
 * own center, and its candidates are the centers whose lower bounds do not exceed that. A few
 * candidates are measured. Rows with many are screened as a tile, against the union of theirs.
 */
#ifndef KM_KERNEL_ELKAN_H
#define KM_KERNEL_ELKAN_H

#include "kernel/bounds.h"

typedef struct {
    /* The least of lowers[c] - drifts[c], and not below 0. */
    unsigned (*least)(const uint16_t *lowers, const uint16_t *drifts, size_t count);

    /* Sets a bit for each center for which that is at most `limit`. Returns how many there are. */
    size_t (*within)(const uint16_t *lowers, const uint16_t *drifts, size_t count, unsigned limit,
                     uint32_t *bits);

    /* Makes lower bounds of a tile's scores, adding `drifts`. Writes up to 7 more, which mean
     * nothing. */
    void (*record)(const float *scores, const uint16_t *drifts, size_t count,
                   uint16_t *const lowers[KM_MAX_TILE]);
} km_elkan_kernels;

KM_ISA_DECLARE(km_elkan_kernels, km_elkan_kernels);

void km_elkan_label(const km_bounded_rows *span, size_t count);

#endif
