#include "kernel/hamerly.h"

#include <stdlib.h>

#include "base/memory.h"

/* With more, a label would leave a gap too few bits. */
enum { MOST_CENTERS = 1 << 20 };

/* Rows that are listed before their batch, so that they can be fetched. */
enum { FETCHED = 3 * KM_MAX_TILE };

/* After this much drift in the frame, gaps run out of precision. */
#define MOST_DRIFT 32

size_t km_hamerly_row_bytes(size_t count)
{
    return km_tile_rows() && count <= MOST_CENTERS ? sizeof(int32_t) : 0;
}

void km_hamerly_init(km_hamerly *bounds, const km_screen *screen)
{
    size_t count = screen->space.count;
    *bounds = (km_hamerly){
        .screen = screen,
        .gap_drift = km_alloc(KM_ROUND_UP(count, 32), sizeof(float)),
        .limits = km_alloc(KM_ROUND_UP(count, 32), sizeof(int32_t)),
        .label_mask = UINT32_MAX >> __builtin_clz((uint32_t)(count - 1) | 1),
    };
}

void km_hamerly_destroy(km_hamerly *bounds)
{
    free(bounds->gap_drift);
    free(bounds->limits);
}

/* Returns the greatest total. */
static float add_drifts(km_hamerly *bounds)
{
    const float *drifts = bounds->screen->drifts;
    size_t count = bounds->screen->space.count;
    float greatest = 0, second = 0, most = 0;
    for (size_t c = 0; c < count; c++) {
        second = KM_MAX(second, KM_MIN(greatest, drifts[c]));
        greatest = KM_MAX(greatest, drifts[c]);
    }
    for (size_t c = 0; c < count; c++) {
        float loss = drifts[c] + (drifts[c] == greatest ? second : greatest);
        bounds->gap_drift[c] = (bounds->gap_drift[c] + loss) * (1 + KM_SLACK);
        most = KM_MAX(most, bounds->gap_drift[c]);
    }
    return most;
}

void km_hamerly_move(km_hamerly *bounds, bool gaps_hold)
{
    bounds->unset = !gaps_hold || add_drifts(bounds) > MOST_DRIFT;
    for (size_t c = 0; c < bounds->screen->space.count; c++) {
        if (bounds->unset)
            bounds->gap_drift[c] = 0;
        float limit = bounds->gap_drift[c] * (1 + KM_SLACK);
        memcpy(&bounds->limits[c], &limit, sizeof limit);
        bounds->limits[c] |= (int32_t)bounds->label_mask;
    }
}

static size_t list_stale(const km_hamerly *bounds, km_gapped_rows rows, size_t first, size_t end,
                         uint32_t *stale)
{
    if (!bounds->unset)
        return KM_ISA_PICK_VECTOR(km_hamerly_kernels)->list_stale(bounds, rows, first, end, stale);
    for (size_t i = first; i < end; i++)
        stale[i - first] = (uint32_t)i;
    return end - first;
}

void km_hamerly_label(const km_hamerly *bounds, km_screen_work *work, km_gapped_rows rows)
{
    /* Rows gather until they fill a batch, so that tiles are full and can be fetched ahead. */
    uint32_t stale[2 * KM_BATCH + FETCHED + 16];
    km_rows sparse = *rows.rows;
    sparse.ahead = NULL;
    size_t count = sparse.count, found = 0;
    for (size_t first = 0; first < count || found > 0;) {
        while (found < KM_BATCH + FETCHED && first < count) {
            size_t end = KM_MIN(first + KM_BATCH, count);
            found += list_stale(bounds, rows, first, end, stale + found);
            first = end;
        }
        size_t batch = KM_MIN(found, KM_BATCH);
        km_screen_rows(bounds->screen, work, &sparse, stale, batch, found);
        KM_ISA_PICK_VECTOR(km_hamerly_kernels)->renew(bounds, rows, work, stale, batch);
        found -= batch;
        memmove(stale, stale + batch, found * sizeof *stale);
    }
}
