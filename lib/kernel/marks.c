#include "kernel/marks.h"

#include "base/memory.h"

/* Rows that are measured together, while they are in the cache. */
enum { GROUP = KM_MAX_TILE };

enum { WORD_BITS = 32 };

typedef struct {
    km_span span;
    const km_mark_kernels *kernels;
    float *uppers;
    uint32_t waiting[KM_MAX_TILE + GROUP]; /* rows that will share a heat */
    size_t waiting_count;
} marker;

static uint16_t *marks_of(const marker *self, size_t row)
{
    const km_bounds *bounds = self->span.bounds;
    return bounds->marks + (self->span.first_row + row) * bounds->stride;
}

static void set_mark(const marker *self, size_t row, uint32_t center, double distance)
{
    const km_bounds *bounds = self->span.bounds;
    float mark = km_frame_below(&bounds->screen->frame, distance) * KM_MARKS_PER_UNIT;
    unsigned total = (unsigned)KM_MIN(mark, UINT16_MAX) + bounds->drift_down[center];
    marks_of(self, row)[center] = (uint16_t)KM_MIN(total, UINT16_MAX);
}

static void mark_pairs(const marker *self)
{
    const km_pairs *pairs = &self->span.work->pairs;
    for (size_t i = 0; i < pairs->count; i++)
        set_mark(self, pairs->rows[i], pairs->centers[i], pairs->distances[i]);
}

static float upper_of(const marker *self, size_t row)
{
    return (self->uppers[row] + self->span.bounds->drift[self->span.labels[row]]) * (1 + KM_SLACK);
}

static void set_upper(const marker *self, size_t row, float upper)
{
    float drift = self->span.bounds->drift[self->span.labels[row]];
    self->uppers[row] = upper * (1 + KM_SLACK) - drift * (1 - KM_SLACK);
}

/* Renews the row's lead from its marks. Returns whether it has one. */
static bool renew_lead(const marker *self, size_t row)
{
    const km_bounds *bounds = self->span.bounds;
    unsigned least = self->kernels->least(marks_of(self, row), bounds->drift_up, bounds->stride);
    float lead = (float)least / KM_MARKS_PER_UNIT - upper_of(self, row);
    bounds->standings[self->span.first_row + row] =
        km_standing(bounds->wear, bounds->label_mask, self->span.labels[row], lead);
    return lead > 0;
}

static void conclude(const marker *self, size_t row, uint32_t label, float upper)
{
    self->span.labels[row] = label;
    marks_of(self, row)[label] = UINT16_MAX;
    set_upper(self, row, upper);
    renew_lead(self, row);
}

/* Adds the row's rivals to work->rivals, and returns how many it has: SIZE_MAX if any could be. */
static size_t add_rivals(const marker *self, size_t row)
{
    const km_bounds *bounds = self->span.bounds;
    float limit = upper_of(self, row) * KM_MARKS_PER_UNIT;
    if (limit >= UINT16_MAX)
        return SIZE_MAX;
    return self->kernels->within(marks_of(self, row), bounds->drift_up, bounds->stride,
                                 (unsigned)limit, self->span.work->rivals);
}

static void clear_rivals(const marker *self)
{
    memset(self->span.work->rivals, 0, self->span.bounds->stride / 8);
}

static size_t list_rivals(const marker *self, uint32_t *centers)
{
    const uint32_t *bits = self->span.work->rivals;
    size_t count = 0;
    for (uint32_t word = 0; word < self->span.bounds->stride / WORD_BITS; word++)
        for (uint32_t rest = bits[word]; rest; rest &= rest - 1)
            centers[count++] = word * WORD_BITS + (uint32_t)__builtin_ctz(rest);
    return count;
}

/* Narrows a heat to the centres of its rows and their rivals, unless that leaves out too few. */
static void choose_centers(const marker *self, km_heat *heat)
{
    km_screen_work *work = self->span.work;
    clear_rivals(self);
    for (size_t slot = 0; slot < heat->count; slot++) {
        uint32_t row = heat->which[slot], label = self->span.labels[row];
        work->rivals[label / WORD_BITS] |= 1U << label % WORD_BITS;
        if (add_rivals(self, row) == SIZE_MAX)
            return;
    }
    size_t count = list_rivals(self, work->lineup);
    if (KM_ROUND_UP(count, KM_PANEL) > heat->center_count * 3 / 4)
        return;
    for (uint32_t c = 0; count % KM_PANEL != 0; c++)
        if (!(work->rivals[c / WORD_BITS] >> c % WORD_BITS & 1))
            work->lineup[count++] = c;
    heat->centers = work->lineup;
    heat->center_count = count;
}

static void record_all(const marker *self, const km_heat *heat)
{
    const km_bounds *bounds = self->span.bounds;
    uint16_t *marks[KM_MAX_TILE];
    for (size_t slot = 0; slot < KM_MAX_TILE; slot++)
        marks[slot] = marks_of(self, heat->which[KM_MIN(slot, heat->count - 1)]);
    self->kernels->record(self->span.work->scores, bounds->drift_down, heat->center_count, marks);
    for (size_t slot = 0; slot < heat->count; slot++)
        for (size_t c = heat->center_count; c < bounds->stride; c++)
            marks[slot][c] = UINT16_MAX;
}

/* The marks come out in the heat's order, and are then dealt to their centres. */
static void record_some(const marker *self, const km_heat *heat)
{
    size_t count = heat->center_count;
    const uint32_t *centers = heat->centers;
    uint16_t *drifts = self->span.work->loose_marks, *loose[KM_MAX_TILE];
    for (size_t slot = 0; slot < KM_MAX_TILE; slot++)
        loose[slot] = drifts + (slot + 1) * count;
    for (size_t place = 0; place < count; place++)
        drifts[place] = self->span.bounds->drift_down[centers[place]];
    self->kernels->record(self->span.work->scores, drifts, count, loose);
    for (size_t slot = 0; slot < heat->count; slot++) {
        uint16_t *marks = marks_of(self, heat->which[slot]);
#pragma GCC unroll 4
        for (size_t place = 0; place < count; place++)
            marks[centers[place]] = loose[slot][place];
    }
}

static void run_heat(const marker *self, size_t count)
{
    const km_screen *screen = self->span.bounds->screen;
    km_screen_work *work = self->span.work;
    km_heat heat = {self->span.rows, self->waiting, 0, count, NULL, screen->space.count};
    if (!self->span.bounds->blank)
        choose_centers(self, &heat);
    if (count == screen->kernels->tile)
        work->heat_size = heat.center_count;
    km_screen_heat(screen, work, &heat);
    if (heat.centers)
        record_some(self, &heat);
    else
        record_all(self, &heat);
    mark_pairs(self);
    for (size_t i = 0; i < work->pairs.count; i++) {
        uint32_t slot = work->pairs.slots[i];
        work->uppers[slot] = km_frame_above(&screen->frame, work->nearest[slot]);
    }
    for (size_t slot = 0; slot < count; slot++)
        conclude(self, self->waiting[slot], work->labels[slot], work->uppers[slot]);
}

static void run_heats(marker *self, size_t fewest_rows)
{
    while (self->waiting_count >= fewest_rows) {
        size_t count = KM_MIN(self->waiting_count, self->span.bounds->screen->kernels->tile);
        run_heat(self, count);
        self->waiting_count -= count;
        memmove(self->waiting, self->waiting + count, self->waiting_count * sizeof(uint32_t));
    }
}

/* How many rivals cost as much to measure as a place in a heat like the last. */
static size_t affordable_rivals(const marker *self)
{
    size_t centers = self->span.work->heat_size;
    km_costs costs = km_screen_costs(centers, self->span.rows->dim);
    /* A rival comes from a farther cache than the estimate allows for, and costs about twice. */
    return (costs.screen + centers / 2) / (2 * costs.pair);
}

/* Measures up to GROUP rows against their own centres, and then against their rivals if few. */
static void challenge(marker *self, const uint32_t *which, size_t count)
{
    const km_screen *screen = self->span.bounds->screen;
    km_screen_work *work = self->span.work;
    km_pairs *pairs = &work->pairs;
    for (size_t slot = 0; slot < count; slot++)
        work->labels[slot] = self->span.labels[which[slot]];
    km_distances_pairs(&screen->space, self->span.rows, which, work->labels, count, work->nearest);
    size_t kept[GROUP], kept_count = 0, most = affordable_rivals(self);
    pairs->count = 0;
    for (size_t slot = 0; slot < count; slot++) {
        uint32_t row = which[slot];
        set_upper(self, row, km_frame_above(&screen->frame, work->nearest[slot]));
        clear_rivals(self);
        if (add_rivals(self, row) > most) {
            self->waiting[self->waiting_count++] = row;
            continue;
        }
        for (size_t i = 0, rivals = list_rivals(self, work->lineup); i < rivals; i++)
            km_pairs_add(pairs, row, slot, work->lineup[i]);
        set_mark(self, row, work->labels[slot], work->nearest[slot]);
        kept[kept_count++] = slot;
    }
    km_screen_settle(screen, work, self->span.rows, 0);
    mark_pairs(self);
    for (size_t i = 0; i < kept_count; i++)
        conclude(self, which[kept[i]], work->labels[kept[i]],
                 km_frame_above(&screen->frame, work->nearest[kept[i]]));
}

static void label_group(marker *self, size_t first, size_t count)
{
    if (self->span.bounds->blank) {
        self->waiting_count +=
            km_list_worn(&self->span, first, count, self->waiting + self->waiting_count);
        return;
    }
    uint32_t worn[GROUP] = {0};
    size_t worn_count = km_list_worn(&self->span, first, count, worn), doubtful = 0;
    for (size_t i = 0; i < worn_count; i++) {
        worn[doubtful] = worn[i];
        doubtful += !renew_lead(self, worn[i]);
    }
    if (doubtful > 0)
        challenge(self, worn, doubtful);
}

void km_marks_label(const km_span *span, size_t count)
{
    marker self = {*span, KM_ISA_PICK_VECTOR(km_mark_kernels),
                   .uppers = span->bounds->uppers + span->first_row};
    for (size_t first = 0; first < count; first += GROUP) {
        label_group(&self, first, KM_MIN(GROUP, count - first));
        run_heats(&self, span->bounds->screen->kernels->tile);
    }
    run_heats(&self, 1);
}
