#include "kernel/screen.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Values of centers worth a task of their own; and the longest that bytes are left untried. */
enum { TASK_VALUES = 16384, MOST_BACKOFF = 256 };

const km_screen_kernels km_screen_kernels_scalar = {0};

static size_t padded_count(const km_screen *screen)
{
    return KM_ROUND_UP(screen->space.count, KM_MAX_TILE);
}

void km_screen_init(km_screen *screen, size_t count, size_t dim, size_t workers)
{
    *screen = (km_screen){
        .kernels = KM_ISA_PICK(km_screen_kernels),
        .space = {.count = count, .dim = dim},
        .centers = km_alloc_aligned(count * dim, sizeof(double)),
        .drifts = km_alloc(count, sizeof(double)),
        .workers = workers,
        .work = km_alloc(workers, sizeof(km_screen_work *)),
    };
    screen->space.centers = screen->centers;
    size_t numbered = KM_MAX(padded_count(screen), KM_BATCH);
    screen->numbers = km_alloc_aligned(numbered, sizeof(uint32_t));
    for (uint32_t i = 0; i < numbered; i++)
        screen->numbers[i] = i;
    km_frame_init(&screen->frame, dim);
}

static void free_weights(km_screen *screen)
{
    free(screen->precisions);
    free(screen->weights);
    free(screen->biases);
    free(screen->quads);
    free(screen->offsets);
}

static void free_work(km_screen_work *work)
{
    if (!work)
        return;
    free(work->scores);
    free(work->pairs.rows);
    free(work->pairs.distances);
    free(work->features);
    free(work->spare);
    free(work->candidates);
    free(work->tile_lowers);
    free(work);
}

void km_screen_destroy(km_screen *screen)
{
    for (size_t i = 0; i < screen->workers; i++)
        free_work(screen->work[i]);
    free(screen->work);
    free(screen->centers);
    free(screen->drifts);
    free(screen->numbers);
    free_weights(screen);
    km_frame_destroy(&screen->frame);
}

km_screen_work *km_screen_work_of(km_screen *screen, size_t worker)
{
    if (screen->work[worker])
        return screen->work[worker];
    size_t pairs = KM_MAX_TILE * padded_count(screen) + 1;
    size_t width = KM_ROUND_UP(screen->space.dim, KM_FRAME_PADDING), tile = KM_MAX_TILE * width;
    km_screen_work *work = km_alloc_zeroed_aligned(1, sizeof *work);
    work->scores = km_alloc_aligned(pairs, sizeof(float));
    work->pairs.rows = km_alloc_aligned(3 * pairs, sizeof(uint32_t));
    work->pairs.slots = work->pairs.rows + pairs;
    work->pairs.centers = work->pairs.slots + pairs;
    work->pairs.distances = km_alloc_aligned(pairs, sizeof(double));
    work->features = km_alloc_aligned(4 * tile, sizeof(float));
    work->ratios = work->features + 2 * tile;
    work->quads = (int32_t *)(work->ratios + tile);
    work->spare = km_alloc_aligned(2 * width, sizeof(double));
    work->candidates = km_alloc_aligned(3 * padded_count(screen), sizeof(uint32_t));
    work->candidate_bits = work->candidates + padded_count(screen);
    work->groups = work->candidate_bits + padded_count(screen);
    work->tile_lowers = km_alloc_aligned(pairs + padded_count(screen), sizeof(uint16_t));
    work->tile_centers = screen->space.count;
    return screen->work[worker] = work;
}

/* For a core that does two vector products a cycle. */
km_costs km_screen_costs(size_t count, size_t depth)
{
    const km_screen_kernels *kernels = KM_ISA_PICK(km_screen_kernels);
    size_t tile = kernels->tile_rows, speed = kernels->byte_speed;
    if (!tile)
        return (km_costs){0};
    km_costs costs = {.floats = (count * (depth + 3) + 6 * depth) / tile,
                      .pair = 16 + 8 * depth / tile};
    costs.bytes =
        speed ? (count * (depth / speed + 10) + 12 * depth) / tile + costs.pair : costs.floats;
    costs.screen = 5 * costs.bytes < 4 * costs.floats ? costs.bytes : costs.floats;
    return costs;
}

/* Whole quads; and not a multiple of 1 KiB, which would crowd a panel into a few cache sets. */
static size_t stride_for(size_t words)
{
    size_t stride = KM_ROUND_UP(words, 4);
    return stride % 256 ? stride : stride + 16;
}

static void allocate_weights(km_screen *screen, bool own_precisions)
{
    size_t dim = screen->space.dim, count = padded_count(screen);
    free_weights(screen);
    screen->depth = own_precisions ? 2 * dim : dim;
    screen->balance = ldexpf(1, ilogb((double)dim) / 2 - 2);
    screen->gamma = (2.5F * (float)screen->depth + 40) * 0x1p-24F;
    screen->precisions = km_alloc_aligned(own_precisions ? count * dim : dim, sizeof(double));
    screen->weight_stride = stride_for(screen->depth);
    screen->quad_stride = stride_for((screen->depth + 3) / 4);
    screen->weights = km_alloc_aligned(count * screen->weight_stride, sizeof(float));
    screen->biases = km_alloc_aligned(4 * count, sizeof(float));
    screen->steps = screen->biases + count;
    screen->lengths = screen->steps + count;
    screen->errors = screen->lengths + count;
    screen->offsets = km_alloc_aligned(count, sizeof(int32_t));
    screen->quads = NULL;
    screen->costs = km_screen_costs(screen->space.count, screen->depth);
    if (screen->costs.screen < screen->costs.floats)
        screen->quads = km_alloc_aligned(count * screen->quad_stride, sizeof(int32_t));
}

typedef struct {
    km_screen *screen;
    const km_space *from;
    size_t share; /* centers per task */
    bool comparable;
} move_job;

/* In a space of just these centers, since loads stray beyond one and the next may be changing. */
static void measure_drifts(km_screen *screen, const km_space *from, size_t first, size_t count)
{
    size_t at = first * from->dim;
    km_space before = {count, from->dim, screen->centers + at, screen->space.precisions, 0};
    km_rows after = {from->centers + at, KM_F64, .count = count, .dim = from->dim};
    km_distances_own(&before, &after, screen->numbers, screen->drifts + first);
}

static void move_share(void *context, size_t worker, size_t index)
{
    const move_job *job = context;
    km_screen *screen = job->screen;
    const km_space *from = job->from;
    size_t tile = screen->kernels->tile_rows ? screen->kernels->tile_rows : KM_MAX_TILE;
    size_t end = KM_MIN((index + 1) * job->share, from->count);
    for (size_t first = index * job->share; first < end; first += tile) {
        size_t count = KM_MIN(tile, end - first);
        size_t at = first * from->dim, bytes = count * from->dim * sizeof(double);
        if (job->comparable)
            measure_drifts(screen, from, first, count);
        memcpy(screen->centers + at, from->centers + at, bytes);
        if (screen->space.precision_stride)
            memcpy(screen->precisions + at, from->precisions + at, bytes);
        if (screen->kernels->tile_rows)
            screen->kernels->prepare(screen, km_screen_work_of(screen, worker), first);
    }
}

bool km_screen_move(km_screen *screen, const km_space *space, km_pool *pool)
{
    size_t stride = space->precisions ? space->precision_stride : 0;
    bool same_kind = screen->depth == space->dim + stride;
    if (!same_kind) {
        allocate_weights(screen, stride != 0);
        screen->frame.scale = 0;
    }
    screen->space.precisions = space->precisions ? screen->precisions : NULL;
    screen->space.precision_stride = stride;
    if (space->precisions && !stride)
        memcpy(screen->precisions, space->precisions, space->dim * sizeof(double));
    move_job job = {screen, space, KM_ROUND_UP(TASK_VALUES / space->dim + 1, KM_MAX_TILE),
                    km_frame_fit(&screen->frame, space)};
    km_pool_for(pool, (space->count + job.share - 1) / job.share, move_share, &job);
    return job.comparable;
}

void km_screen_settle(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                      size_t first)
{
    const km_pairs *pairs = &work->pairs;
    km_distances_pairs(&screen->space, rows, pairs->rows + first, pairs->centers + first,
                       pairs->count - first, pairs->distances + first);
    for (size_t i = first; i < pairs->count; i++) {
        uint32_t slot = pairs->slots[i], center = pairs->centers[i], label = work->labels[slot];
        double distance = pairs->distances[i], nearest = work->nearest[slot];
        uint32_t wins = (distance < nearest) | ((distance == nearest) & (center < label));
        work->labels[slot] = label ^ ((label ^ center) & -wins);
        work->nearest[slot] = KM_MIN(distance, nearest);
    }
}

/*
 * Measures the close calls against the centers that scored best, which tightens their uppers, and
 * lists the candidates that are left. Returns where in work->pairs those start.
 */
static size_t find_candidates(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                              uint32_t close)
{
    km_pairs *pairs = &work->pairs;
    pairs->count = 0;
    if (!close)
        return 0;
    for (uint32_t rest = close; rest; rest &= rest - 1) {
        size_t slot = tile->first + (size_t)__builtin_ctz(rest);
        km_pairs_add(pairs, tile->which[slot], slot, work->labels[slot]);
    }
    size_t guesses = pairs->count;
    km_distances_pairs(&screen->space, tile->rows, pairs->rows, pairs->centers, guesses,
                       pairs->distances);
    for (size_t i = 0; i < guesses; i++) {
        uint32_t slot = pairs->slots[i];
        work->nearest[slot] = pairs->distances[i];
        /* An infinite upper says that the row's scores mean nothing. */
        if (work->uppers[slot] < INFINITY)
            work->uppers[slot] = km_frame_above(&screen->frame, pairs->distances[i]);
        close ^= (uint32_t)(work->lowers[slot] > work->uppers[slot]) << (slot - tile->first);
    }
    screen->kernels->list_candidates(work, tile, close);
    return guesses;
}

/*
 * Where bytes leave too many pairs to pay, floats take over for a while that doubles each time.
 * Returns whether even this tile is better scored again.
 */
static bool give_up_bytes(km_screen_work *work, km_costs costs, size_t tile)
{
    size_t cost = work->pairs.count * costs.pair / tile;
    if (costs.bytes + cost <= costs.floats + costs.pair) {
        work->backoff /= 2;
        return false;
    }
    work->float_tiles = work->backoff;
    work->backoff = KM_MIN(2 * work->backoff + 1, MOST_BACKOFF);
    return cost > costs.floats;
}

void km_screen_tile(const km_screen *screen, km_screen_work *work, const km_tile *tile)
{
    const km_screen_kernels *kernels = screen->kernels;
    bool all = !tile->centers;
    km_costs costs = all ? screen->costs : km_screen_costs(tile->center_count, screen->depth);
    bool bytes = screen->quads && costs.screen < costs.floats && work->float_tiles == 0;
    size_t candidates = 0;
    if (bytes)
        candidates = find_candidates(screen, work, tile, kernels->in_bytes(screen, work, tile));
    else if (work->float_tiles > 0)
        work->float_tiles--;
    if (!bytes || give_up_bytes(work, costs, kernels->tile_rows))
        candidates = find_candidates(screen, work, tile, kernels->in_floats(screen, work, tile));
    if (candidates < work->pairs.count)
        km_screen_settle(screen, work, tile->rows, candidates);
}

/* The definition: every center is measured. */
static void measure_all(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                        uint32_t row, size_t slot)
{
    work->labels[slot] = 0;
    work->nearest[slot] = INFINITY;
    work->pairs.count = 0;
    for (size_t c = 0; c < screen->space.count; c++)
        km_pairs_add(&work->pairs, row, slot, c);
    km_screen_settle(screen, work, rows, 0);
}

void km_screen_rows(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                    const uint32_t *which, size_t count)
{
    size_t tile_rows = screen->kernels->tile_rows;
    km_tile tile = {rows, which, 0, count, NULL, screen->space.count};
    if (!tile_rows)
        for (size_t slot = 0; slot < count; slot++)
            measure_all(screen, work, rows, which[slot], slot);
    else
        for (; tile.first < count; tile.first += tile_rows)
            km_screen_tile(screen, work, &tile);
}
