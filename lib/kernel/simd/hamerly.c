#include "kernel/hamerly.h"
#include "base/memory.h"
#include "kernel/simd/lanes.h"

/* Words that are fetched ahead of those being read. */
enum { LOOKAHEAD = 512 };

static size_t list_stale(const km_hamerly *bounds, km_gapped_rows rows, size_t first, size_t end,
                         uint32_t *stale)
{
    const int32_t *limits = bounds->limits, mask = (int32_t)bounds->label_mask;
    size_t found = 0, count = bounds->screen->space.count;
    for (; first + LANES32 <= end; first += LANES32) {
        __builtin_prefetch(rows.gaps + first + LOOKAHEAD);
        i32v words = i32_load(rows.gaps + first), labels = words & mask;
        i32_store((int32_t *)rows.labels + first, labels);
        unsigned closed = i32_bits(words <= i32_look_up(limits, count, labels));
        found += list_lanes(closed, (uint32_t)first, stale + found);
    }
    for (; first < end; first++) {
        rows.labels[first] = (uint32_t)(rows.gaps[first] & mask);
        stale[found] = (uint32_t)first;
        found += rows.gaps[first] <= limits[rows.labels[first]];
    }
    return found;
}

static void renew(const km_hamerly *bounds, km_gapped_rows rows, const km_screen_work *work,
                  const uint32_t *stale, size_t count)
{
    int32_t mask = (int32_t)bounds->label_mask, words[KM_BATCH];
    for (size_t slot = 0; slot < count; slot += LANES32) {
        i32v labels = i32_load(work->labels + slot);
        f32v drifts = (f32v)i32_look_up(bounds->gap_drift, bounds->screen->space.count, labels);
        f32v gaps = f32_load(work->lowers + slot) - f32_load(work->uppers + slot);
        i32_store(words + slot, ((i32v)(gaps + drifts) & ~mask) | labels);
    }
#pragma GCC unroll 4
    for (size_t slot = 0; slot < count; slot++) {
        uint32_t row = stale[slot];
        int32_t word = words[slot];
        rows.gaps[row] = word;
        rows.labels[row] = (uint32_t)(word & mask);
    }
}

const km_hamerly_kernels KM_ISA_SYMBOL(km_hamerly_kernels) = {list_stale, renew};
