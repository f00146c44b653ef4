#include "kernel/bounds.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Below this many cycles of screening a row, keeping its lead costs more than it saves. */
enum { LEAST_COST = 8 };

/* With more, a label would leave a lead too few bits. */
enum { MOST_CENTERS = 1 << 20 };

/* Rows that are measured against their doubtful centres together, while they are in the cache. */
enum { GROUP = KM_MAX_TILE };

/* After this much drift in the frame, marks run out of range and leads of precision. */
#define MOST_DRIFT 16

/* Takes in the rounding of a few float32 operations. */
#define SLACK 0x1p-21F

struct km_bounds {
    const km_screen *screen;
    const km_bound_kernels *kernels;
    uint64_t rows, marked_rows; /* the first `marked_rows` have marks too */
    bool blank;                 /* nothing is known, so this pass screens every row */
    atomic_bool labelled;       /* since the last move */

    /* Per centre, totals since the blank pass, none less than the truth. */
    int32_t *limits; /* the greatest standing that is worn away */
    float *wear;     /* its drift plus the greatest of any other's: what a lead may have lost */
    float *drift;    /* its own drift */
    uint16_t *drift_down; /* the same in marks, rounded down for writing and up for reading */
    uint16_t *drift_up;

    /* Per row. */
    uint32_t label_mask;
    int32_t *standings; /* the bits of its lead plus its label's wear, the last ones the label */
    float *uppers;      /* on the length to its centre, less that centre's drift */
    uint16_t *marks;    /* `stride` of them, plus drift; its own centre's is UINT16_MAX */
    size_t stride;
};

const km_bound_kernels km_bound_kernels_scalar = {0};

size_t km_bounds_row_bytes(size_t count, size_t dim)
{
    km_costs costs = km_screen_costs(count, dim);
    size_t stride = KM_ROUND_UP(count, KM_MARK_PADDING);
    if (costs.screen < LEAST_COST || count > MOST_CENTERS)
        return 0;
    /* Marks cost memory traffic and a few exact distances a row, however little the centres move.
     */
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
        .kernels = KM_ISA_PICK(km_bound_kernels),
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

/* Floats that are not negative order as their bits do, and negative ones lie below them all. */
static int32_t bits_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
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
        bounds->wear[c] = (bounds->wear[c] + loss) * (1 + SLACK);
        bounds->drift[c] = (bounds->drift[c] + step) * (1 + SLACK);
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
        bounds->limits[c] = bits_of(bounds->wear[c] * (1 + SLACK)) | (int32_t)bounds->label_mask;
        bounds->drift_down[c] = (uint16_t)(bounds->drift[c] * KM_MARKS_PER_UNIT);
        bounds->drift_up[c] = (uint16_t)(bounds->drift_down[c] + 1);
    }
}

/* The memory of the rows in one call, indexed as they are. */
typedef struct {
    const km_bounds *bounds;
    km_screen_work *work;
    const km_rows *rows;
    uint32_t *labels;
    int32_t *standings;
    float *uppers;
    uint16_t *marks;
    uint64_t rows_left; /* that are remembered, from this call's first on */
} span;

/* Gives `count` rows from `first` on their old labels, and lists those whose leads have worn away.
 */
static size_t list_worn(const span *at, size_t first, size_t count, uint32_t *worn)
{
    if (at->bounds->blank) {
        for (size_t i = 0; i < count; i++)
            worn[i] = (uint32_t)(first + i);
        return count;
    }
    const int32_t *limits = at->bounds->limits, *standings = at->standings;
    uint32_t *labels = at->labels, mask = at->bounds->label_mask;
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

static inline void set_lead(const span *at, size_t row, uint32_t label, float lead)
{
    uint32_t bits = (uint32_t)bits_of(lead + at->bounds->wear[label]);
    at->standings[row] = (int32_t)((bits & ~at->bounds->label_mask) | label);
    at->labels[row] = label;
}

static void label_by_leads(const span *at, size_t first, size_t end)
{
    const km_screen_work *work = at->work;
    const km_bounds bounds = *at->bounds;
    span own = *at;
    own.bounds = &bounds;
    uint32_t worn[KM_BATCH];
    for (; first < end; first += KM_BATCH) {
        size_t count = list_worn(at, first, KM_MIN(KM_BATCH, end - first), worn);
        for (size_t i = 0; i < KM_MIN(KM_BATCH, end - first); i += KM_CACHE_LINE / sizeof(int32_t))
            __builtin_prefetch(at->standings + KM_MIN(first + KM_BATCH + i, at->rows_left - 1));
        km_screen_rows(bounds.screen, at->work, at->rows, worn, count);
        for (size_t slot = 0; slot < count; slot++)
            set_lead(&own, worn[slot], work->labels[slot], work->lowers[slot] - work->uppers[slot]);
    }
}

static uint16_t *marks_of(const span *at, size_t row)
{
    return at->marks + row * at->bounds->stride;
}

static void set_mark(const span *at, size_t row, uint32_t center, double distance)
{
    float mark = km_frame_below(&at->bounds->screen->frame, distance) * KM_MARKS_PER_UNIT;
    unsigned total = (unsigned)KM_MIN(mark, UINT16_MAX) + at->bounds->drift_down[center];
    marks_of(at, row)[center] = (uint16_t)KM_MIN(total, UINT16_MAX);
}

static void mark_pairs(const span *at)
{
    const km_pairs *pairs = &at->work->pairs;
    for (size_t i = 0; i < pairs->count; i++)
        set_mark(at, pairs->rows[i], pairs->centers[i], pairs->distances[i]);
}

/* Renews the row's lead from its marks. Returns whether it has one. */
static bool renew_lead(const span *at, size_t row, float upper)
{
    const km_bounds *bounds = at->bounds;
    unsigned least = bounds->kernels->least(marks_of(at, row), bounds->drift_up, bounds->stride);
    float lower = (float)least / KM_MARKS_PER_UNIT;
    set_lead(at, row, at->labels[row], lower - upper);
    return lower > upper;
}

static void conclude(const span *at, size_t row, uint32_t label, float upper)
{
    float drift = at->bounds->drift[label];
    at->labels[row] = label;
    at->uppers[row] = upper * (1 + SLACK) - drift * (1 - SLACK);
    marks_of(at, row)[label] = UINT16_MAX;
}

/* Screens up to a tile of rows, and gives them new marks. */
static void screen_and_mark(const span *at, const uint32_t *which, size_t count)
{
    const km_bounds *bounds = at->bounds;
    const km_screen *screen = bounds->screen;
    km_screen_work *work = at->work;
    uint16_t *marks[KM_MAX_TILE];
    for (size_t slot = 0; slot < KM_MAX_TILE; slot++)
        marks[slot] = marks_of(at, which[KM_MIN(slot, count - 1)]);
    km_screen_rows(screen, work, at->rows, which, count);
    bounds->kernels->record(work->scores, bounds->drift_down, screen->space.count, marks);
    mark_pairs(at);
    for (size_t i = 0; i < work->pairs.count; i++) {
        uint32_t slot = work->pairs.slots[i];
        work->uppers[slot] = km_frame_above(&screen->frame, work->nearest[slot]);
    }
    for (size_t slot = 0; slot < count; slot++) {
        for (size_t c = screen->space.count; c < bounds->stride; c++)
            marks[slot][c] = UINT16_MAX;
        uint32_t label = work->labels[slot];
        conclude(at, which[slot], label, work->uppers[slot]);
        set_lead(at, which[slot], label, work->lowers[slot] - work->uppers[slot]);
    }
}

/* Rows that wait for the screen until they fill a tile. */
typedef struct {
    uint32_t rows[KM_MAX_TILE + GROUP];
    size_t count;
} queue;

static void serve_queue(const span *at, queue *waiting, size_t least)
{
    while (waiting->count >= least) {
        size_t count = KM_MIN(waiting->count, at->bounds->screen->kernels->tile);
        screen_and_mark(at, waiting->rows, count);
        waiting->count -= count;
        memmove(waiting->rows, waiting->rows + count, waiting->count * sizeof(uint32_t));
    }
}

/* Lists a row's pairs with the centres that may be nearer, unless screening it would be cheaper. */
static bool list_rivals(const span *at, uint32_t row, uint32_t slot, float upper)
{
    const km_bounds *bounds = at->bounds;
    km_pairs *pairs = &at->work->pairs;
    size_t most =
        KM_MIN((bounds->screen->costs.screen + bounds->stride / 2) / bounds->screen->costs.pair,
               bounds->screen->space.count);
    float limit = upper * KM_MARKS_PER_UNIT;
    if (limit >= UINT16_MAX)
        return false;
    size_t found = bounds->kernels->within(marks_of(at, row), bounds->drift_up, bounds->stride,
                                           (unsigned)limit, most, pairs->centers + pairs->count);
    if (found > most)
        return false;
    for (; found > 0; found--, pairs->count++) {
        pairs->rows[pairs->count] = row;
        pairs->slots[pairs->count] = slot;
    }
    return true;
}

/* Measures up to GROUP rows against their own centres, and then against any rivals. */
static void challenge(const span *at, const uint32_t *which, size_t count, queue *waiting)
{
    const km_screen *screen = at->bounds->screen;
    km_screen_work *work = at->work;
    for (size_t slot = 0; slot < count; slot++)
        work->labels[slot] = at->labels[which[slot]];
    km_distances_pairs(&screen->space, at->rows, which, work->labels, count, work->nearest);
    uint32_t kept[GROUP];
    size_t kept_count = 0;
    work->pairs.count = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        double own = work->nearest[slot];
        if (list_rivals(at, which[slot], slot, km_frame_above(&screen->frame, own))) {
            set_mark(at, which[slot], work->labels[slot], own);
            kept[kept_count++] = slot;
        } else {
            waiting->rows[waiting->count++] = which[slot];
        }
    }
    km_screen_settle(screen, work, at->rows, 0);
    mark_pairs(at);
    for (size_t i = 0; i < kept_count; i++) {
        uint32_t slot = kept[i];
        float upper = km_frame_above(&screen->frame, work->nearest[slot]);
        conclude(at, which[slot], work->labels[slot], upper);
        renew_lead(at, which[slot], upper);
    }
}

static void label_by_marks(const span *at, size_t end)
{
    const km_bounds *bounds = at->bounds;
    queue waiting = {.count = 0};
    for (size_t first = 0; first < end; first += GROUP) {
        uint32_t worn[GROUP];
        size_t count = list_worn(at, first, KM_MIN(GROUP, end - first), worn), doubtful = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t row = worn[i];
            if (bounds->blank) {
                waiting.rows[waiting.count++] = row;
                continue;
            }
            float upper = (at->uppers[row] + bounds->drift[at->labels[row]]) * (1 + SLACK);
            worn[doubtful] = row;
            doubtful += !renew_lead(at, row, upper);
        }
        challenge(at, worn, doubtful, &waiting);
        serve_queue(at, &waiting, bounds->screen->kernels->tile);
    }
    serve_queue(at, &waiting, 1);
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
    span at = {bounds,
               work,
               rows,
               labels,
               bounds->standings + first_row,
               .rows_left = bounds->rows - first_row};
    if (marked > 0) {
        at.uppers = bounds->uppers + first_row;
        at.marks = bounds->marks + first_row * bounds->stride;
        label_by_marks(&at, marked);
    }
    label_by_leads(&at, marked, count);
    return count;
}
