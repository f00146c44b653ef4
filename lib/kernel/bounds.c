#include "kernel/bounds.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/marks.h"

/* Below this many cycles of screening a row, keeping its lead costs more than it saves. */
enum { LEAST_COST = 8 };

/* With more, a label would leave a lead too few bits. */
enum { MOST_CENTERS = 1 << 20 };

/* After this much drift in the frame, marks run out of range and leads of precision. */
#define MOST_DRIFT 16

size_t km_bounds_row_bytes(size_t count, size_t dim)
{
    km_costs costs = km_screen_costs(count, dim);
    size_t stride = KM_ROUND_UP(count, KM_MARK_PADDING);
    if (costs.screen < LEAST_COST || count > MOST_CENTERS)
        return 0;
    /* Marks cost memory traffic and a few exact distances a row, however little centres move. */
    bool marks_pay = costs.screen >= 3 * stride + 3 * costs.pair;
    return sizeof(int32_t) + (marks_pay ? sizeof(float) + stride * sizeof(uint16_t) : 0);
}

km_bounds *km_bounds_new(const km_screen *screen, uint64_t rows, size_t budget, size_t *bytes)
{
    size_t count = screen->space.count, stride = KM_ROUND_UP(count, KM_MARK_PADDING);
    size_t row_bytes = km_bounds_row_bytes(count, screen->space.dim), lead_bytes = sizeof(int32_t);
    *bytes = 0;
    rows = KM_MIN(rows, budget / lead_bytes);
    if (rows == 0 || row_bytes == 0 || screen->space.precision_stride)
        return NULL;
    size_t mark_bytes = row_bytes - lead_bytes;
    uint64_t marked = mark_bytes ? KM_MIN(rows, (budget - rows * lead_bytes) / mark_bytes) : 0;
    *bytes = rows * lead_bytes + marked * mark_bytes;
    km_bounds *bounds = km_alloc(1, sizeof *bounds);
    *bounds = (km_bounds){
        .screen = screen,
        .rows = rows,
        .marked_rows = marked,
        .blank = true,
        .limits = km_alloc(stride, sizeof(int32_t)),
        .wear = km_alloc(stride, sizeof(float)),
        .drift = km_alloc(stride, sizeof(float)),
        .drift_down = km_alloc(stride, sizeof(uint16_t)),
        .drift_up = km_alloc(stride, sizeof(uint16_t)),
        .label_mask = UINT32_MAX >> __builtin_clz((uint32_t)(count - 1) | 1),
        .standings = km_alloc_aligned(rows, sizeof(int32_t)),
        .uppers = km_alloc_aligned(marked, sizeof(float)),
        .marks = km_alloc_aligned(marked, stride * sizeof(uint16_t)),
        .stride = stride,
    };
    return bounds;
}

void km_bounds_free(km_bounds *bounds)
{
    if (!bounds)
        return;
    free(bounds->wear);
    free(bounds->drift);
    free(bounds->drift_down);
    free(bounds->drift_up);
    free(bounds->limits);
    free(bounds->standings);
    free(bounds->uppers);
    free(bounds->marks);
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
        bounds->wear[c] = (bounds->wear[c] + loss) * (1 + KM_SLACK);
        bounds->drift[c] = (bounds->drift[c] + step) * (1 + KM_SLACK);
        most = KM_MAX(most, bounds->drift[c]);
    }
    return most;
}

void km_bounds_move(km_bounds *bounds, bool comparable)
{
    bool known = !bounds->blank || bounds->labelled;
    bounds->blank = !known || !comparable || add_drifts(bounds) > MOST_DRIFT;
    bounds->labelled = false;
    for (size_t c = 0; c < bounds->screen->space.count; c++) {
        if (bounds->blank)
            bounds->wear[c] = bounds->drift[c] = 0;
        bounds->limits[c] =
            km_float_bits(bounds->wear[c] * (1 + KM_SLACK)) | (int32_t)bounds->label_mask;
        bounds->drift_down[c] = (uint16_t)(bounds->drift[c] * KM_MARKS_PER_UNIT);
        bounds->drift_up[c] = (uint16_t)(bounds->drift_down[c] + 1);
    }
}

static void label_by_leads(const km_span *span, size_t first, size_t end)
{
    const int32_t *standings = span->bounds->standings + span->first_row;
    size_t last = (size_t)(span->bounds->rows - span->first_row - 1);
    for (; first < end; first += KM_BATCH) {
        size_t count = KM_MIN(KM_BATCH, end - first);
        for (size_t i = 0; i < count; i += KM_CACHE_LINE / sizeof *standings)
            __builtin_prefetch(standings + KM_MIN(first + count + i, last));
        KM_ISA_PICK_VECTOR(km_lead_kernels)->label_batch(span, first, count);
    }
}

/* How many of `count` rows from `first` on lie before `end`. */
static size_t overlap(uint64_t first, size_t count, uint64_t end)
{
    return first < end ? (size_t)KM_MIN(count, end - first) : 0;
}

size_t km_bounds_label(km_bounds *bounds, km_screen_work *work, const km_rows *rows,
                       uint64_t first_row, uint32_t *labels)
{
    size_t count = overlap(first_row, rows->count, bounds->rows);
    size_t marked = overlap(first_row, count, bounds->marked_rows);
    if (count == 0)
        return 0;
    if (!bounds->labelled)
        bounds->labelled = true;
    km_span span = {bounds, work, rows, first_row, labels};
    if (marked > 0)
        km_marks_label(&span, marked);
    label_by_leads(&span, marked, count);
    return count;
}
