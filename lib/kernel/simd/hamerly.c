/*
 * Hamerly's bounds, a batch of rows at a time. AVX-512 can look up a small table, and pack and
 * unpack lanes, in an instruction each. Without those, vectors are slower at this than plain C.
 */
#include "kernel/hamerly.h"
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

/* What the loops need of a span, copied so that no store can seem to change it. */
typedef struct {
    const int32_t *limits;
    const float *gap_drift;
    size_t centers;
    int32_t label_mask, *gaps;
    uint32_t *labels;
} tables;

INLINE tables tables_of(const km_bounded_rows *span)
{
    const km_bounds *bounds = span->bounds;
    return (tables){bounds->limits,
                    bounds->gap_drift,
                    bounds->screen->space.count,
                    (int32_t)bounds->label_mask,
                    bounds->gaps + span->first_row,
                    span->labels};
}

/* The stale rows among `lanes` of the vector that starts at `first`. Gives all their labels. */
INLINE __mmask16 find_stale(const tables *at, size_t first, __mmask16 lanes, i32v *labels)
{
    __m512i gap = _mm512_maskz_loadu_epi32(lanes, at->gaps + first);
    *labels = (i32v)gap & at->label_mask;
    i32v limits = look_up(at->limits, at->centers, *labels);
    return _mm512_mask_cmple_epi32_mask(lanes, gap, (__m512i)limits);
}

static size_t list_in_lanes(const km_bounded_rows *span, size_t first, size_t end, uint32_t *stale)
{
    const tables at = tables_of(span);
    size_t found = 0;
    for (; first < end; first += LANES32) {
        i32v labels, rows = i32_lane_numbers() + (int32_t)first;
        __mmask16 lanes = lanes_before(first, end), chosen = find_stale(&at, first, lanes, &labels);
        _mm512_mask_storeu_epi32(at.labels + first, lanes, (__m512i)labels);
        _mm512_storeu_si512(stale + found, _mm512_maskz_compress_epi32(chosen, (__m512i)rows));
        found += (size_t)__builtin_popcount(chosen);
    }
    return found;
}

/* Finds the stale rows again, and deals them their results as km_gap_word would. */
static void renew_in_lanes(const km_bounded_rows *span, size_t first, size_t end)
{
    const tables at = tables_of(span);
    const km_screen_work *work = span->work;
    bool unset = span->bounds->unset;
    for (size_t slot = 0; first < end; first += LANES32) {
        i32v old, labels = i32_load(work->labels + slot);
        __mmask16 chosen = lanes_before(first, end);
        if (!unset)
            chosen = find_stale(&at, first, chosen, &old);
        f32v margins = f32_load(work->lowers + slot) - f32_load(work->uppers + slot);
        i32v gaps = (i32v)(margins + (f32v)look_up(at.gap_drift, at.centers, labels));
        gaps = (gaps & ~at.label_mask) | labels;
        gaps = (i32v)_mm512_maskz_expand_epi32(chosen, (__m512i)gaps);
        _mm512_mask_storeu_epi32(at.gaps + first, chosen, (__m512i)gaps);
        _mm512_mask_storeu_epi32(at.labels + first, chosen, (__m512i)(gaps & at.label_mask));
        slot += (size_t)__builtin_popcount(chosen);
    }
}
#endif

static void label_batch(const km_bounded_rows *span, size_t first, size_t count)
{
    const km_bounds *bounds = span->bounds;
    const km_screen_work *work = span->work;
    uint32_t stale[KM_BATCH + LANES32];
#if VECTOR_BYTES == 64
    if (bounds->screen->space.count <= MOST_CENTERS) {
        size_t found = bounds->unset ? km_list_stale(span, first, count, stale)
                                     : list_in_lanes(span, first, first + count, stale);
        km_screen_rows(bounds->screen, span->work, span->rows, stale, found);
        renew_in_lanes(span, first, first + count);
        return;
    }
#endif
    size_t found = km_list_stale(span, first, count, stale);
    if (found == 0)
        return;
    km_screen_rows(bounds->screen, span->work, span->rows, stale, found);
    int32_t *gaps = bounds->gaps + span->first_row;
    uint32_t *labels = span->labels, mask = bounds->label_mask;
    const float *gap_drift = bounds->gap_drift;
    for (size_t slot = 0; slot < found; slot++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it loses count of `found` */
        uint32_t row = stale[slot], label = work->labels[slot];
        gaps[row] = km_gap_word(gap_drift, mask, label, work->lowers[slot] - work->uppers[slot]);
        labels[row] = label;
    }
}

const km_hamerly_kernels KM_ISA_SYMBOL(km_hamerly_kernels) = {label_batch};
