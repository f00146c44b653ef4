#include "kernel/hamerly.h"

#include "base/memory.h"

void km_hamerly_label(const km_bounded_rows *span, size_t first, size_t end)
{
    const int32_t *gaps = span->bounds->gaps + span->first_row;
    size_t last = (size_t)(span->bounds->rows - span->first_row - 1);
    for (; first < end; first += KM_BATCH) {
        size_t count = KM_MIN(KM_BATCH, end - first);
        for (size_t i = 0; i < count; i += KM_CACHE_LINE / sizeof *gaps)
            __builtin_prefetch(gaps + KM_MIN(first + count + i, last));
        KM_ISA_PICK_VECTOR(km_hamerly_kernels)->label_batch(span, first, count);
    }
}
