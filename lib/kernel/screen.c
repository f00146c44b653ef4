#include "kernel/screen.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Values of centres worth a task of their own; and the longest that bytes are left untried. */
enum { TASK_VALUES = 16384, MOST_PATIENCE = 256 };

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
    free(work->staged);
    free(work->spare);
    free(work);
}

void km_screen_destroy(km_screen *screen)
{
    for (size_t i = 0; i < screen->workers; i++)
        free_work(screen->work[i]);
    free(screen->work);
    free(screen->centers);
    free(screen->drifts);
    free_weights(screen);
    km_frame_destroy(&screen->frame);
}

km_screen_work *km_screen_work_of(km_screen *screen, size_t worker)
{
    if (screen->work[worker])
        return screen->work[worker];
    size_t pairs = KM_MAX_TILE * padded_count(screen);
    size_t width = KM_ROUND_UP(screen->space.dim, KM_FRAME_PADDING), tile = KM_MAX_TILE * width;
    km_screen_work *work = km_alloc_aligned(1, sizeof *work);
    work->scores = km_alloc_aligned(pairs, sizeof(float));
    work->pairs.rows = km_alloc_aligned(3 * pairs, sizeof(uint32_t));
    work->pairs.slots = work->pairs.rows + pairs;
    work->pairs.centers = work->pairs.slots + pairs;
    work->pairs.distances = km_alloc_aligned(pairs, sizeof(double));
    work->staged = km_alloc_aligned(5 * tile, sizeof(float));
    work->features = work->staged + tile;
    work->ratios = work->features + 2 * tile;
    work->quads = (int32_t *)(work->ratios + tile);
    work->spare = km_alloc_aligned(2 * width, sizeof(double));
    work->float_tiles = work->patience = 0;
    return screen->work[worker] = work;
}

/* For a core that does two vector products a cycle. Only the ratios matter, and only for speed. */
static void estimate_costs(km_screen *screen)
{
    size_t tile = screen->kernels->tile, speed = screen->kernels->byte_speed;
    size_t count = screen->space.count, depth = screen->depth;
    screen->pair_cost = 16 + 8 * depth / tile;
    screen->float_cost = (count * (depth + 3) + 6 * depth) / tile;
    screen->byte_cost = screen->float_cost;
    if (speed)
        screen->byte_cost = (count * (depth / speed + 10) + 12 * depth) / tile + screen->pair_cost;
}

static void allocate_weights(km_screen *screen, bool own_precisions)
{
    size_t dim = screen->space.dim, count = padded_count(screen);
    free_weights(screen);
    screen->depth = own_precisions ? 2 * dim : dim;
    screen->balance = ldexpf(1, ilogb((double)dim) / 2 - 2);
    screen->gamma = (2.5F * (float)screen->depth + 40) * 0x1p-24F;
    screen->precisions = km_alloc_aligned(own_precisions ? count * dim : dim, sizeof(double));
    screen->weights = km_alloc_aligned(count * screen->depth, sizeof(float));
    screen->biases = km_alloc_aligned(4 * count, sizeof(float));
    screen->steps = screen->biases + count;
    screen->lengths = screen->steps + count;
    screen->errors = screen->lengths + count;
    screen->offsets = km_alloc_aligned(count, sizeof(int32_t));
    screen->quads = NULL;
    if (!screen->kernels->tile)
        return;
    estimate_costs(screen);
    if (5 * screen->byte_cost < 4 * screen->float_cost)
        screen->quads = km_alloc_aligned(count, KM_ROUND_UP(screen->depth, 4));
}

typedef struct {
    km_screen *screen;
    const km_space *from;
    size_t share; /* centres per task */
    bool comparable;
} move_job;

static void measure_drifts(km_screen *screen, const km_space *from, size_t first, size_t count)
{
    uint32_t numbers[KM_MAX_TILE];
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint32_t)(first + i);
    km_rows moved = {from->centers, KM_F64, .count = from->count, .dim = from->dim};
    km_distances_pairs(&screen->space, &moved, numbers, numbers, count, screen->drifts + first);
}

static void move_share(void *context, size_t worker, size_t index)
{
    const move_job *job = context;
    km_screen *screen = job->screen;
    const km_space *from = job->from;
    size_t tile = screen->kernels->tile ? screen->kernels->tile : KM_MAX_TILE;
    size_t end = KM_MIN((index + 1) * job->share, from->count);
    for (size_t first = index * job->share; first < end; first += tile) {
        size_t count = KM_MIN(tile, end - first);
        size_t at = first * from->dim, bytes = count * from->dim * sizeof(double);
        if (job->comparable)
            measure_drifts(screen, from, first, count);
        memcpy(screen->centers + at, from->centers + at, bytes);
        if (screen->space.precision_stride)
            memcpy(screen->precisions + at, from->precisions + at, bytes);
        if (screen->kernels->tile)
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

void km_screen_settle(const km_screen *screen, km_screen_work *work, const km_rows *rows)
{
    const km_pairs *pairs = &work->pairs;
    km_distances_pairs(&screen->space, rows, pairs->rows, pairs->centers, pairs->count,
                       pairs->distances);
    for (size_t i = 0; i < pairs->count; i++) {
        uint32_t slot = pairs->slots[i], center = pairs->centers[i], label = work->labels[slot];
        double distance = pairs->distances[i], nearest = work->nearest[slot];
        uint32_t wins = (distance < nearest) | ((distance == nearest) & (center < label));
        work->labels[slot] = label ^ ((label ^ center) & -wins);
        work->nearest[slot] = KM_MIN(distance, nearest);
    }
}

static void settle_close_calls(const km_screen *screen, km_screen_work *work, const km_rows *rows)
{
    for (size_t i = 0; i < work->pairs.count; i++) {
        uint32_t slot = work->pairs.slots[i];
        work->labels[slot] = UINT32_MAX;
        work->nearest[slot] = INFINITY;
        work->lowers[slot] = 0;
    }
    km_screen_settle(screen, work, rows);
}

/*
 * Scores one tile in bytes. Where they leave too many close calls to pay, floats take over for a
 * while that doubles each time.
 */
static bool try_bytes(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                      const uint32_t *which, size_t first, size_t end)
{
    if (work->float_tiles > 0) {
        work->float_tiles--;
        return false;
    }
    screen->kernels->score(screen, work, true, rows, which, first, end);
    size_t cost = work->pairs.count * screen->pair_cost / screen->kernels->tile;
    if (screen->byte_cost + cost <= screen->float_cost + screen->pair_cost) {
        work->patience /= 2;
        return true;
    }
    work->float_tiles = work->patience;
    work->patience = KM_MIN(2 * work->patience + 1, MOST_PATIENCE);
    return cost <= screen->float_cost;
}

static void measure_all(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                        const uint32_t *which, size_t count)
{
    km_pairs *pairs = &work->pairs;
    pairs->count = screen->space.count;
    for (size_t slot = 0; slot < count; slot++) {
        for (size_t c = 0; c < pairs->count; c++) {
            pairs->rows[c] = which[slot];
            pairs->slots[c] = (uint32_t)slot;
            pairs->centers[c] = (uint32_t)c;
        }
        settle_close_calls(screen, work, rows);
    }
}

void km_screen_rows(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                    const uint32_t *which, size_t count)
{
    size_t tile = screen->kernels->tile;
    if (!tile) {
        measure_all(screen, work, rows, which, count);
        return;
    }
    for (size_t first = 0; first < count; first += tile) {
        size_t end = screen->quads ? KM_MIN(first + tile, count) : count;
        if (!screen->quads || !try_bytes(screen, work, rows, which, first, end))
            first = screen->kernels->score(screen, work, false, rows, which, first, end);
        if (work->pairs.count > 0)
            settle_close_calls(screen, work, rows);
    }
}
