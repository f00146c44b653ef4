#include "kernel/label_sums.h"
#include "kernel/simd/lanes.h"

static size_t list_moved(const uint32_t *labels, const uint16_t *previous, size_t count,
                         uint32_t *moved)
{
    size_t found = 0;
    uint32_t i = 0;
    for (; i + LANES32 <= count; i += LANES32) {
        __builtin_prefetch(previous + i + 1024, 1);
        unsigned differ = i32_bits(i32_load(labels + i) != i32_load_shorts(previous + i));
        found += list_lanes(differ, i, moved + found);
    }
    for (; i < count; i++)
        if (labels[i] != previous[i])
            moved[found++] = i;
    return found;
}

const km_label_kernels KM_ISA_SYMBOL(km_label_kernels) = {list_moved};
