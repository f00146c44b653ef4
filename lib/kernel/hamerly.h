/* Labels rows by Hamerly's bounds (see bounds.h): only those whose gaps have closed are screened.
 */
#ifndef KM_KERNEL_HAMERLY_H
#define KM_KERNEL_HAMERLY_H

#include "kernel/bounds.h"

typedef struct {
    /* Labels up to KM_BATCH rows from `first` on. */
    void (*label_batch)(const km_bounded_rows *span, size_t first, size_t count);
} km_hamerly_kernels;

KM_ISA_DECLARE(km_hamerly_kernels, km_hamerly_kernels);

void km_hamerly_label(const km_bounded_rows *span, size_t first, size_t end);

#endif
