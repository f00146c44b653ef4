#include "kernel/elkan.h"

#include "base/memory.h"

/* Rows that are measured together, while they are in the cache. */
enum { GROUP = KM_MAX_TILE };

enum { WORD_BITS = 32 };

typedef struct {
    km_bounded_rows span;
    const km_elkan_kernels *kernels;
    float *uppers;
    uint32_t waiting[KM_MAX_TILE + GROUP]; /* rows that will share a tile */
    size_t waiting_count;
} elkan;

static uint16_t *lowers_of(const elkan *self, size_t row)
{
    const km_bounds *bounds = self->span.bounds;
    return bounds->lowers + (self->span.first_row + row) * bounds->stride;
}

static void set_lower(const elkan *self, size_t row, uint32_t center, double distance)
{
    const km_bounds *bounds = self->span.bounds;
    float lower = km_frame_below(&bounds->screen->frame, distance) * KM_ELKAN_UNIT;
    unsigned total = (unsigned)KM_MIN(lower, UINT16_MAX) + bounds->drift_down[center];
    lowers_of(self, row)[center] = (uint16_t)KM_MIN(total, UINT16_MAX);
}

static void bound_pairs(const elkan *self)
{
    const km_pairs *pairs = &self->span.work->pairs;
    for (size_t i = 0; i < pairs->count; i++)
        set_lower(self, pairs->rows[i], pairs->centers[i], pairs->distances[i]);
}

static float upper_of(const elkan *self, size_t row)
{
    return (self->uppers[row] + self->span.bounds->drift[self->span.labels[row]]) * (1 + KM_SLACK);
}

static void set_upper(const elkan *self, size_t row, float upper)
{
    float drift = self->span.bounds->drift[self->span.labels[row]];
    self->uppers[row] = upper * (1 + KM_SLACK) - drift * (1 - KM_SLACK);
}

/* Renews the row's gap from its lower bounds. Returns whether it has one. */
static bool renew_gap(const elkan *self, size_t row)
{
    const km_bounds *bounds = self->span.bounds;
    unsigned least = self->kernels->least(lowers_of(self, row), bounds->drift_up, bounds->stride);
    float gap = (float)least / KM_ELKAN_UNIT - upper_of(self, row);
    bounds->gaps[self->span.first_row + row] =
        km_gap_word(bounds->gap_drift, bounds->label_mask, self->span.labels[row], gap);
    return gap > 0;
}

static void finish_row(const elkan *self, size_t row, uint32_t label, float upper)
{
    self->span.labels[row] = label;
    lowers_of(self, row)[label] = UINT16_MAX;
    set_upper(self, row, upper);
    renew_gap(self, row);
}

/* Adds the row's candidates to work->candidate_bits, and returns how many it has: SIZE_MAX if any
 * could be. */
static size_t add_candidates(const elkan *self, size_t row)
{
    const km_bounds *bounds = self->span.bounds;
    float limit = upper_of(self, row) * KM_ELKAN_UNIT;
    if (limit >= UINT16_MAX)
        return SIZE_MAX;
    return self->kernels->within(lowers_of(self, row), bounds->drift_up, bounds->stride,
                                 (unsigned)limit, self->span.work->candidate_bits);
}

static void clear_candidates(const elkan *self)
{
    memset(self->span.work->candidate_bits, 0, self->span.bounds->stride / 8);
}

static size_t list_candidates(const elkan *self, uint32_t *centers)
{
    const uint32_t *bits = self->span.work->candidate_bits;
    size_t count = 0;
    for (uint32_t word = 0; word < self->span.bounds->stride / WORD_BITS; word++)
        for (uint32_t rest = bits[word]; rest; rest &= rest - 1)
            centers[count++] = word * WORD_BITS + (uint32_t)__builtin_ctz(rest);
    return count;
}

/* Narrows a tile to the centers of its rows and their candidates, unless that leaves out too few.
 */
static void choose_centers(const elkan *self, km_tile *tile)
{
    km_screen_work *work = self->span.work;
    clear_candidates(self);
    for (size_t slot = 0; slot < tile->count; slot++) {
        uint32_t row = tile->which[slot], label = self->span.labels[row];
        work->candidate_bits[label / WORD_BITS] |= 1U << label % WORD_BITS;
        if (add_candidates(self, row) == SIZE_MAX)
            return;
    }
    size_t count = list_candidates(self, work->candidates);
    if (KM_ROUND_UP(count, KM_PANEL) > tile->center_count * 3 / 4)
        return;
    for (uint32_t c = 0; count % KM_PANEL != 0; c++)
        if (!(work->candidate_bits[c / WORD_BITS] >> c % WORD_BITS & 1))
            work->candidates[count++] = c;
    tile->centers = work->candidates;
    tile->center_count = count;
}

static void record_all(const elkan *self, const km_tile *tile)
{
    const km_bounds *bounds = self->span.bounds;
    uint16_t *lowers[KM_MAX_TILE];
    for (size_t slot = 0; slot < KM_MAX_TILE; slot++)
        lowers[slot] = lowers_of(self, tile->which[KM_MIN(slot, tile->count - 1)]);
    self->kernels->record(self->span.work->scores, bounds->drift_down, tile->center_count, lowers);
    for (size_t slot = 0; slot < tile->count; slot++)
        for (size_t c = tile->center_count; c < bounds->stride; c++)
            lowers[slot][c] = UINT16_MAX;
}

/* The bounds come out in the tile's order, and are then dealt to their centers. */
static void record_some(const elkan *self, const km_tile *tile)
{
    size_t count = tile->center_count;
    const uint32_t *centers = tile->centers;
    uint16_t *drifts = self->span.work->tile_lowers, *loose[KM_MAX_TILE];
    for (size_t slot = 0; slot < KM_MAX_TILE; slot++)
        loose[slot] = drifts + (slot + 1) * count;
    for (size_t place = 0; place < count; place++)
        drifts[place] = self->span.bounds->drift_down[centers[place]];
    self->kernels->record(self->span.work->scores, drifts, count, loose);
    for (size_t slot = 0; slot < tile->count; slot++) {
        uint16_t *lowers = lowers_of(self, tile->which[slot]);
#pragma GCC unroll 4
        for (size_t place = 0; place < count; place++)
            lowers[centers[place]] = loose[slot][place];
    }
}

static void run_tile(const elkan *self, size_t count)
{
    const km_screen *screen = self->span.bounds->screen;
    km_screen_work *work = self->span.work;
    km_tile tile = {self->span.rows, self->waiting, 0, count, NULL, screen->space.count};
    if (!self->span.bounds->unset)
        choose_centers(self, &tile);
    if (count == screen->kernels->tile_rows)
        work->tile_centers = tile.center_count;
    km_screen_tile(screen, work, &tile);
    if (tile.centers)
        record_some(self, &tile);
    else
        record_all(self, &tile);
    bound_pairs(self);
    for (size_t i = 0; i < work->pairs.count; i++) {
        uint32_t slot = work->pairs.slots[i];
        work->uppers[slot] = km_frame_above(&screen->frame, work->nearest[slot]);
    }
    for (size_t slot = 0; slot < count; slot++)
        finish_row(self, self->waiting[slot], work->labels[slot], work->uppers[slot]);
}

static void run_tiles(elkan *self, size_t fewest_rows)
{
    while (self->waiting_count >= fewest_rows) {
        size_t count = KM_MIN(self->waiting_count, self->span.bounds->screen->kernels->tile_rows);
        run_tile(self, count);
        self->waiting_count -= count;
        memmove(self->waiting, self->waiting + count, self->waiting_count * sizeof(uint32_t));
    }
}

/* How many candidates cost as much to measure as a place in a tile like the last. */
static size_t affordable_candidates(const elkan *self)
{
    size_t centers = self->span.work->tile_centers;
    km_costs costs = km_screen_costs(centers, self->span.rows->dim);
    /* A candidate comes from a farther cache than the estimate allows for, and costs about twice.
     */
    return (costs.screen + centers / 2) / (2 * costs.pair);
}

/* Measures up to GROUP rows against their own centers, and then against their candidates if few. */
static void measure_candidates(elkan *self, const uint32_t *which, size_t count)
{
    const km_screen *screen = self->span.bounds->screen;
    km_screen_work *work = self->span.work;
    km_pairs *pairs = &work->pairs;
    for (size_t slot = 0; slot < count; slot++)
        work->labels[slot] = self->span.labels[which[slot]];
    km_distances_pairs(&screen->space, self->span.rows, which, work->labels, count, work->nearest);
    size_t kept[GROUP], kept_count = 0, most = affordable_candidates(self);
    pairs->count = 0;
    for (size_t slot = 0; slot < count; slot++) {
        uint32_t row = which[slot];
        set_upper(self, row, km_frame_above(&screen->frame, work->nearest[slot]));
        clear_candidates(self);
        if (add_candidates(self, row) > most) {
            self->waiting[self->waiting_count++] = row;
            continue;
        }
        for (size_t i = 0, candidates = list_candidates(self, work->candidates); i < candidates;
             i++)
            km_pairs_add(pairs, row, slot, work->candidates[i]);
        set_lower(self, row, work->labels[slot], work->nearest[slot]);
        kept[kept_count++] = slot;
    }
    km_screen_settle(screen, work, self->span.rows, 0);
    bound_pairs(self);
    for (size_t i = 0; i < kept_count; i++)
        finish_row(self, which[kept[i]], work->labels[kept[i]],
                   km_frame_above(&screen->frame, work->nearest[kept[i]]));
}

static void label_group(elkan *self, size_t first, size_t count)
{
    if (self->span.bounds->unset) {
        self->waiting_count +=
            km_list_stale(&self->span, first, count, self->waiting + self->waiting_count);
        return;
    }
    uint32_t stale[GROUP] = {0};
    size_t stale_count = km_list_stale(&self->span, first, count, stale), doubtful = 0;
    for (size_t i = 0; i < stale_count; i++) {
        stale[doubtful] = stale[i];
        doubtful += !renew_gap(self, stale[i]);
    }
    if (doubtful > 0)
        measure_candidates(self, stale, doubtful);
}

void km_elkan_label(const km_bounded_rows *span, size_t count)
{
    elkan self = {*span, KM_ISA_PICK_VECTOR(km_elkan_kernels),
                  .uppers = span->bounds->uppers + span->first_row};
    for (size_t first = 0; first < count; first += GROUP) {
        label_group(&self, first, KM_MIN(GROUP, count - first));
        run_tiles(&self, span->bounds->screen->kernels->tile_rows);
    }
    run_tiles(&self, 1);
}
