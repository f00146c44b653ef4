#include "kernel/bounds.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Below this many cycles of screening a row, keeping its gap costs more than it saves. */
enum { LEAST_COST = 8 };

/* With more, a label would leave a gap too few bits. */
enum { MOST_CENTERS = 1 << 20 };

/* After this much drift in the frame, Elkan's bounds run out of range, and gaps of precision. */
#define MOST_DRIFT 16

size_t km_bounds_row_bytes(size_t count, size_t dim)
{
    km_costs costs = km_screen_costs(count, dim);
    size_t stride = KM_ROUND_UP(count, KM_ELKAN_PADDING);
    if (costs.screen < LEAST_COST || count > MOST_CENTERS)
        return 0;
    /* Elkan's bounds cost memory traffic and a few exact distances a row, however little centers
     * move. */
    bool elkan_pays = costs.screen >= 3 * stride + 3 * costs.pair;
    return sizeof(int32_t) + (elkan_pays ? sizeof(float) + stride * sizeof(uint16_t) : 0);
}

km_bounds *km_bounds_new(const km_screen *screen, uint64_t rows, size_t budget, size_t *bytes)
{
    size_t count = screen->space.count, stride = KM_ROUND_UP(count, KM_ELKAN_PADDING);
    size_t row_bytes = km_bounds_row_bytes(count, screen->space.dim), gap_bytes = sizeof(int32_t);
    *bytes = 0;
    rows = KM_MIN(rows, budget / gap_bytes);
    if (rows == 0 || row_bytes == 0 || screen->space.precision_stride)
        return NULL;
    size_t elkan_bytes = row_bytes - gap_bytes;
    uint64_t elkan_rows = elkan_bytes ? KM_MIN(rows, (budget - rows * gap_bytes) / elkan_bytes) : 0;
    *bytes = rows * gap_bytes + elkan_rows * elkan_bytes;
    km_bounds *bounds = km_alloc(1, sizeof *bounds);
    *bounds = (km_bounds){
        .screen = screen,
        .rows = rows,
        .elkan_rows = elkan_rows,
        .unset = true,
        .limits = km_alloc(stride, sizeof(int32_t)),
        .gap_drift = km_alloc(stride, sizeof(float)),
        .drift = km_alloc(stride, sizeof(float)),
        .drift_down = km_alloc(stride, sizeof(uint16_t)),
        .drift_up = km_alloc(stride, sizeof(uint16_t)),
        .label_mask = UINT32_MAX >> __builtin_clz((uint32_t)(count - 1) | 1),
        .gaps = km_alloc_aligned(rows, sizeof(int32_t)),
        .uppers = km_alloc_aligned(elkan_rows, sizeof(float)),
        .lowers = km_alloc_aligned(elkan_rows, stride * sizeof(uint16_t)),
        .stride = stride,
    };
    return bounds;
}

void km_bounds_free(km_bounds *bounds)
{
    if (!bounds)
        return;
    free(bounds->gap_drift);
    free(bounds->drift);
    free(bounds->drift_down);
    free(bounds->drift_up);
    free(bounds->limits);
    free(bounds->gaps);
    free(bounds->uppers);
    free(bounds->lowers);
    free(bounds);
}

/* Returns the greatest total drift. */
static float add_drifts(km_bounds *bounds)
{
    const km_screen *screen = bounds->screen;
    double greatest = 0, second = 0;
    for (size_t c = 0; c < screen->space.count; c++) {
        second = KM_MAX(second, KM_MIN(greatest, screen->drifts[c]));
        greatest = KM_MAX(greatest, screen->drifts[c]);
    }
    float most = 0;
    for (size_t c = 0; c < screen->space.count; c++) {
        double own = screen->drifts[c], other = own == greatest ? second : greatest;
        float step = km_frame_above(&screen->frame, own);
        float loss = step + km_frame_above(&screen->frame, other);
        bounds->gap_drift[c] = (bounds->gap_drift[c] + loss) * (1 + KM_SLACK);
        bounds->drift[c] = (bounds->drift[c] + step) * (1 + KM_SLACK);
        most = KM_MAX(most, bounds->drift[c]);
    }
    return most;
}

void km_bounds_move(km_bounds *bounds, bool comparable)
{
    bool known = !bounds->unset || bounds->labeled;
    bounds->unset = !known || !comparable || add_drifts(bounds) > MOST_DRIFT;
    bounds->labeled = false;
    for (size_t c = 0; c < bounds->screen->space.count; c++) {
        if (bounds->unset)
            bounds->gap_drift[c] = bounds->drift[c] = 0;
        bounds->limits[c] =
            km_float_bits(bounds->gap_drift[c] * (1 + KM_SLACK)) | (int32_t)bounds->label_mask;
        bounds->drift_down[c] = (uint16_t)(bounds->drift[c] * KM_ELKAN_UNIT);
        bounds->drift_up[c] = (uint16_t)(bounds->drift_down[c] + 1);
    }
}
