/* Reading and writing the leads of bounds.h. */
#ifndef KM_KERNEL_LEADS_H
#define KM_KERNEL_LEADS_H

#include "kernel/bounds.h"

/* The rows of one call. */
typedef struct {
    const km_bounds *bounds;
    km_screen_work *work;
    const km_rows *rows;
    uint64_t first_row;
    uint32_t *labels;
} km_span;

typedef struct {
    /* Labels up to KM_BATCH rows from `first` on, screening those whose leads are worn away. */
    void (*label_batch)(const km_span *span, size_t first, size_t count);
} km_lead_kernels;

KM_ISA_DECLARE(km_lead_kernels, km_lead_kernels);

/* Floats that are not negative order as their bits do, and negative ones lie below them all. */
static inline int32_t km_float_bits(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The label takes the place of the last bits, which can only lower the lead. */
static inline int32_t km_standing(const float *wear, uint32_t label_mask, uint32_t label,
                                  float lead)
{
    return (int32_t)(((uint32_t)km_float_bits(lead + wear[label]) & ~label_mask) | label);
}

/* Gives `count` rows from `first` on their old labels, and lists those with no lead left. */
static inline size_t km_list_worn(const km_span *span, size_t first, size_t count, uint32_t *worn)
{
    const km_bounds *bounds = span->bounds;
    if (bounds->blank) {
        for (size_t i = 0; i < count; i++)
            worn[i] = (uint32_t)(first + i);
        return count;
    }
    const int32_t *limits = bounds->limits, *standings = bounds->standings + span->first_row;
    uint32_t *labels = span->labels, mask = bounds->label_mask;
    size_t found = 0;
#pragma GCC unroll 8
    for (size_t i = first; i < first + count; i++) {
        int32_t standing = standings[i];
        uint32_t label = (uint32_t)standing & mask;
        labels[i] = label;
        worn[found] = (uint32_t)i;
        found += standing <= limits[label];
    }
    return found;
}

#endif
