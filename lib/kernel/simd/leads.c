/*
 * Leads, a batch of rows at a time. AVX-512 can look up a small table, and pack and unpack lanes,
 * in an instruction each. Without those, vectors are slower at this than plain C.
 */
#include "kernel/leads.h"
#include "kernel/simd/vector.h"

#if VECTOR_BYTES == 64
enum { MOST_CENTERS = 128 };

INLINE __m512i look_up_32(const int32_t *table, i32v indexes)
{
    return _mm512_permutex2var_epi32(_mm512_loadu_si512(table), (__m512i)indexes,
                                     _mm512_loadu_si512(table + LANES32));
}

/* The table is padded to a multiple of 32 words. */
INLINE i32v look_up(const void *table, size_t count, i32v indexes)
{
    __m512i found = look_up_32(table, indexes);
    for (int32_t first = 32; (size_t)first < count; first += 32) {
        found = _mm512_mask_mov_epi32(
            found, _mm512_cmpge_epi32_mask((__m512i)indexes, _mm512_set1_epi32(first)),
            look_up_32((const int32_t *)table + first, indexes));
    }
    return (i32v)found;
}

INLINE __mmask16 lanes_before(size_t first, size_t end)
{
    return end - first >= LANES32 ? 0xffff : (__mmask16)((1U << (end - first)) - 1);
}

/* Of the rows whose standings start here, the worn ones among `lanes`. Gives all their labels. */
INLINE __mmask16 find_worn(const km_bounds *bounds, size_t centers, const int32_t *standings,
                           __mmask16 lanes, i32v *labels)
{
    __m512i standing = _mm512_maskz_loadu_epi32(lanes, standings);
    *labels = (i32v)standing & (int32_t)bounds->label_mask;
    i32v limits = look_up(bounds->limits, centers, *labels);
    return _mm512_mask_cmple_epi32_mask(lanes, standing, (__m512i)limits);
}

static size_t list_in_lanes(const km_span *span, size_t first, size_t end, uint32_t *worn)
{
    const km_bounds bounds = {.limits = span->bounds->limits,
                              .label_mask = span->bounds->label_mask};
    const int32_t *standings = span->bounds->standings + span->first_row;
    uint32_t *labels = span->labels;
    size_t found = 0, centers = span->bounds->screen->space.count;
    for (; first < end; first += LANES32) {
        i32v own, rows = i32_lane_numbers() + (int32_t)first;
        __mmask16 lanes = lanes_before(first, end);
        __mmask16 chosen = find_worn(&bounds, centers, standings + first, lanes, &own);
        _mm512_mask_storeu_epi32(labels + first, lanes, (__m512i)own);
        _mm512_storeu_si512(worn + found, _mm512_maskz_compress_epi32(chosen, (__m512i)rows));
        found += (size_t)__builtin_popcount(chosen);
    }
    return found;
}

static void renew_in_lanes(const km_span *span, size_t first, size_t end)
{
    const km_bounds bounds = {.limits = span->bounds->limits,
                              .label_mask = span->bounds->label_mask};
    const km_screen_work *work = span->work;
    const float *wear = span->bounds->wear;
    int32_t *standings = span->bounds->standings + span->first_row;
    uint32_t *labels = span->labels;
    size_t slot = 0, centers = span->bounds->screen->space.count;
    bool blank = span->bounds->blank;
    for (; first < end; first += LANES32) {
        i32v old, own = i32_load(work->labels + slot);
        __mmask16 chosen = lanes_before(first, end);
        if (!blank)
            chosen = find_worn(&bounds, centers, standings + first, chosen, &old);
        f32v lead = f32_load(work->lowers + slot) - f32_load(work->uppers + slot);
        i32v standing = (i32v)(lead + (f32v)look_up(wear, centers, own));
        standing = (standing & ~(int32_t)bounds.label_mask) | own;
        standing = (i32v)_mm512_maskz_expand_epi32(chosen, (__m512i)standing);
        _mm512_mask_storeu_epi32(standings + first, chosen, (__m512i)standing);
        _mm512_mask_storeu_epi32(labels + first, chosen,
                                 (__m512i)(standing & (int32_t)bounds.label_mask));
        slot += (size_t)__builtin_popcount(chosen);
    }
}
#endif

static void label_batch(const km_span *span, size_t first, size_t count)
{
    const km_bounds *bounds = span->bounds;
    const km_screen_work *work = span->work;
    uint32_t worn[KM_BATCH + LANES32];
#if VECTOR_BYTES == 64
    if (bounds->screen->space.count <= MOST_CENTERS) {
        size_t found = bounds->blank ? km_list_worn(span, first, count, worn)
                                     : list_in_lanes(span, first, first + count, worn);
        km_screen_rows(bounds->screen, span->work, span->rows, worn, found);
        renew_in_lanes(span, first, first + count);
        return;
    }
#endif
    size_t found = km_list_worn(span, first, count, worn);
    if (found == 0)
        return;
    km_screen_rows(bounds->screen, span->work, span->rows, worn, found);
    int32_t *standings = bounds->standings + span->first_row;
    uint32_t *labels = span->labels, mask = bounds->label_mask;
    const float *wear = bounds->wear;
    for (size_t slot = 0; slot < found; slot++) {
        uint32_t row = worn[slot], label = work->labels[slot];
        standings[row] = km_standing(wear, mask, label, work->lowers[slot] - work->uppers[slot]);
        labels[row] = label;
    }
}

const km_lead_kernels KM_ISA_SYMBOL(km_lead_kernels) = {label_batch};
