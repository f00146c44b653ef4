#include "kernel/screen.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Values of centers worth a task of their own; and the longest that integers are left untried. */
enum { TASK_VALUES = 16384, MOST_BACKOFF = 256 };

/* With fewer features, gamma has no share to spare for scoring in integers. */
enum { LEAST_INTEGER_DEPTH = 8 };

/* Close calls wait while their rows come from memory, but not until those leave the cache. */
enum { WAITING_PAIRS = 1024, WAITING_VALUES = 1 << 14 };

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
        .drifts = km_alloc(KM_ROUND_UP(count, KM_MAX_TILE), sizeof(float)),
        .prices = km_alloc(KM_ROUND_UP(count, KM_MAX_TILE), sizeof(double)),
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
    free(screen->words);
    free(screen->offsets);
    free(screen->dominant_weights);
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
    free(work->listed);
    free(work);
}

void km_screen_destroy(km_screen *screen)
{
    for (size_t i = 0; i < screen->workers; i++)
        free_work(screen->work[i]);
    free(screen->work);
    free(screen->centers);
    free(screen->drifts);
    free(screen->prices);
    free(screen->numbers);
    free_weights(screen);
    km_frame_destroy(&screen->frame);
}

km_screen_work *km_screen_work_of(km_screen *screen, size_t worker)
{
    if (screen->work[worker])
        return screen->work[worker];
    size_t pairs = KM_MAX_TILE * padded_count(screen) + WAITING_PAIRS + KM_MAX_TILE;
    size_t width = KM_ROUND_UP(screen->space.dim, KM_FRAME_PADDING), tile = KM_MAX_TILE * width;
    km_screen_work *work = km_alloc_zeroed_aligned(1, sizeof *work);
    work->scores = km_alloc_aligned(pairs, sizeof(float));
    work->pairs.rows = km_alloc_aligned(3 * pairs, sizeof(uint32_t));
    work->pairs.slots = work->pairs.rows + pairs;
    work->pairs.centers = work->pairs.slots + pairs;
    work->pairs.distances = km_alloc_aligned(pairs, sizeof(double));
    work->features =
        km_alloc_aligned(4 * tile + (4 + KM_MOST_DOMINANT) * (size_t)KM_MAX_TILE, sizeof(float));
    work->ratios = work->features + 2 * tile;
    work->integers = work->ratios + tile;
    work->spare = km_alloc_aligned(2 * width, sizeof(double));
    work->listed = km_alloc_aligned(2 * (padded_count(screen) + KM_MAX_TILE), sizeof(uint32_t));
    work->groups = work->listed + padded_count(screen) + KM_MAX_TILE;
    return screen->work[worker] = work;
}

/* For a core that does two vector products a cycle, and gets 6 bytes a cycle from memory. */
km_costs km_screen_costs(size_t count, size_t depth)
{
    const km_screen_kernels *kernels = KM_ISA_PICK(km_screen_kernels);
    size_t tile = kernels->tile_rows,
           speeds[] = {0, km_isa_has_dot() ? 4 : 0, kernels->short_speed};
    if (!tile)
        return (km_costs){0};
    km_costs costs = {.floats = (count * (depth + 3) + 12 * depth) / tile,
                      .integers = SIZE_MAX / 8,
                      .copied = SIZE_MAX / 8,
                      .pair = 16 + 8 * depth / tile,
                      .integer_size = 2};
    for (size_t size = 1; size <= 2 && depth >= LEAST_INTEGER_DEPTH; size++) {
        if (!speeds[size])
            continue;
        size_t scoring = count * (depth / speeds[size] + 10) / tile;
        size_t close_calls = size == 1 ? costs.pair + depth / 4 : 0;
        /* Where there are many centers, bounds spare about half of them. */
        size_t kept = count < 2 * tile ? scoring : scoring / 2;
        size_t copied = KM_MAX(kept, depth * size / 6) + close_calls + 8;
        if (copied >= costs.copied)
            continue;
        costs.integer_size = size;
        costs.copied = copied;
        costs.integers = scoring + close_calls / 2 + 18 * depth / tile;
    }
    costs.screen = 5 * costs.integers < 4 * costs.floats ? costs.integers : costs.floats;
    return costs;
}

size_t km_tile_rows(void)
{
    return KM_ISA_PICK(km_screen_kernels)->tile_rows;
}

size_t km_tile_copy_size(size_t depth, size_t integer_size, size_t dominant_count)
{
    return (4 + dominant_count + (depth + 3) / 4 * integer_size) * km_tile_rows() * sizeof(int32_t);
}

size_t km_tile_bounds_size(size_t count)
{
    return (km_tile_rows() + KM_ROUND_UP(count, 16)) * sizeof(float);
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
    screen->integer_gamma =
        own_precisions ? screen->gamma : fminf(screen->gamma, (0.3F * (float)dim + 64) * 0x1p-24F);
    screen->precisions = km_alloc_aligned(own_precisions ? count * dim : dim, sizeof(double));
    screen->weight_stride = stride_for(screen->depth);
    screen->costs = km_screen_costs(screen->space.count, screen->depth);
    screen->word_stride = stride_for((screen->depth * screen->costs.integer_size + 3) / 4);
    screen->weights = km_alloc_aligned(count * screen->weight_stride, sizeof(float));
    screen->biases = km_alloc_aligned(5 * count, sizeof(float));
    screen->steps = screen->biases + count;
    screen->lengths = screen->steps + count;
    screen->errors = screen->lengths + count;
    screen->integer_biases = screen->errors + count;
    screen->offsets = km_alloc_aligned(count, sizeof(int32_t));
    screen->dominant_weights = km_alloc_aligned(count * KM_MOST_DOMINANT, sizeof(float));
    screen->words = NULL;
    if (screen->wants_integers || screen->costs.screen < screen->costs.floats)
        screen->words = km_alloc_aligned(count * screen->word_stride, sizeof(int32_t));
}

typedef struct {
    km_screen *screen;
    const km_space *from;
    const double *prices;
    size_t share; /* centers per task */
    bool comparable;
} move_job;

/* In a space of just these centers, since loads stray beyond one and the next may be changing. */
static void measure_drifts(const move_job *job, size_t first, size_t count)
{
    km_screen *screen = job->screen;
    const km_space *from = job->from;
    size_t at = first * from->dim;
    km_space before = {count, from->dim, screen->centers + at, screen->space.precisions, 0};
    km_rows after = {from->centers + at, KM_F64, .count = count, .dim = from->dim};
    double distances[KM_MAX_TILE];
    km_distances_own(&before, &after, screen->numbers, distances);
    for (size_t c = first; c < first + count; c++) {
        /* The two roots round by less than this margin. */
        double old = sqrt(screen->prices[c]), new = job->prices ? sqrt(job->prices[c]) : 0;
        double step = fabs(new - old) + (new + old) * 0x1p-52;
        screen->drifts[c] = km_frame_above(&screen->frame, distances[c - first] + step * step);
    }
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
            measure_drifts(job, first, count);
        for (size_t c = first; c < first + count; c++)
            screen->prices[c] = job->prices ? job->prices[c] : 0;
        if (from != &screen->space)
            memcpy(screen->centers + at, from->centers + at, bytes);
        if (screen->space.precision_stride)
            memcpy(screen->precisions + at, from->precisions + at, bytes);
        if (screen->kernels->tile_rows)
            screen->kernels->prepare(screen, km_screen_work_of(screen, worker), first);
    }
}

static void take_centers(km_screen *screen, const km_space *from, const double *prices,
                         bool comparable, km_pool *pool)
{
    move_job job = {screen, from, prices,
                    KM_ROUND_UP(TASK_VALUES / KM_MAX(from->dim, 1) + 1, KM_MAX_TILE), comparable};
    km_pool_for(pool, (from->count + job.share - 1) / job.share, move_share, &job);
}

void km_screen_want_integers(km_screen *screen, km_pool *pool)
{
    screen->wants_integers = true;
    if (screen->words)
        return;
    screen->words = km_alloc_aligned(padded_count(screen) * screen->word_stride, sizeof(int32_t));
    take_centers(screen, &screen->space, screen->prices, false, pool);
}

bool km_screen_move(km_screen *screen, const km_space *space, const double *prices, km_pool *pool)
{
    size_t stride = space->precisions ? space->precision_stride : 0;
    bool first = screen->depth == 0;
    if (screen->depth != space->dim + stride) {
        allocate_weights(screen, stride != 0);
        screen->frame.scale = 0;
    }
    screen->space.precisions = space->precisions ? screen->precisions : NULL;
    screen->space.precision_stride = stride;
    if (space->precisions && !stride)
        memcpy(screen->precisions, space->precisions, space->dim * sizeof(double));
    bool same_frame = km_frame_fit(&screen->frame, space);
    if (first && !stride)
        screen->dominant_count =
            km_frame_dominant(&screen->frame, space, screen->dominant, KM_MOST_DOMINANT);
    take_centers(screen, space, prices, same_frame, pool);
    return same_frame;
}

/* Relabels each slot whose `nearest` is beaten by one of the pairs. */
static void measure_pairs(const km_screen *screen, km_screen_work *work, const km_rows *rows)
{
    km_pairs *pairs = &work->pairs;
    km_distances_pairs(&screen->space, rows, pairs->rows, pairs->centers, pairs->count,
                       pairs->distances);
    for (size_t i = 0; i < pairs->count; i++) {
        uint32_t slot = pairs->slots[i], center = pairs->centers[i], label = work->labels[slot];
        double distance = pairs->distances[i] + screen->prices[center],
               nearest = work->nearest[slot];
        uint32_t wins = (distance < nearest) | ((distance == nearest) & (center < label));
        work->labels[slot] = label ^ ((label ^ center) & -wins);
        work->nearest[slot] = KM_MIN(distance, nearest);
    }
    pairs->count = 0;
}

/* Close calls first meet the centers that scored best, which rules out some other candidates. */
void km_screen_settle(const km_screen *screen, km_screen_work *work, const km_tile *tile)
{
    size_t count = work->close_count;
    if (count == 0)
        return;
    uint32_t rows[KM_BATCH], guesses[KM_BATCH];
    double distances[KM_BATCH];
    for (size_t i = 0; i < count; i++) {
        rows[i] = tile->which[work->close[i]];
        guesses[i] = work->labels[work->close[i]];
    }
    km_distances_pairs(&screen->space, tile->rows, rows, guesses, count, distances);
    for (size_t i = 0; i < count; i++) {
        uint32_t slot = work->close[i];
        work->nearest[slot] = distances[i] + screen->prices[guesses[i]];
        /* An infinite upper says that the row's scores mean nothing. */
        if (work->uppers[slot] < INFINITY)
            work->uppers[slot] = km_frame_above(&screen->frame, work->nearest[slot]);
    }
    km_pairs *pairs = &work->pairs;
    size_t listed = pairs->count;
    pairs->count = work->close_count = 0;
    for (size_t i = 0; i < listed; i++) {
        float upper = work->uppers[pairs->slots[i]];
        km_pairs_add(pairs, pairs->rows[i], pairs->slots[i], pairs->centers[i]);
        pairs->count -= pairs->distances[i] > upper * upper;
    }
    measure_pairs(screen, work, tile->rows);
}

bool km_screen_tries_integers(const km_screen *screen, km_screen_work *work, const km_tile *tile)
{
    if (work->float_tiles == 0)
        return tile->copy || screen->costs.screen < screen->costs.floats;
    work->float_tiles--;
    return false;
}

bool km_screen_gives_up_integers(const km_screen *screen, km_screen_work *work, const km_tile *tile,
                                 size_t pairs)
{
    km_costs costs = screen->costs;
    size_t cost = pairs * costs.pair / screen->kernels->tile_rows;
    size_t saved = costs.floats - KM_MIN(tile->copy ? costs.copied : costs.integers, costs.floats);
    if (cost <= saved * work->scored / screen->space.count + 2 * costs.pair) {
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
    bool integers = km_screen_tries_integers(screen, work, tile);
    size_t waiting = work->pairs.count;
    uint32_t close = 0;
    if (integers && (close = kernels->in_integers(screen, work, tile)))
        kernels->list_candidates(screen, work, tile, close);
    /* Most candidates fall away once their row's guess is measured. */
    size_t measured = (size_t)__builtin_popcount(close) + (work->pairs.count - waiting) / 4;
    /* A second scoring takes the drifts off the tile's gaps again, which is safe. */
    if (!integers || km_screen_gives_up_integers(screen, work, tile, measured)) {
        work->pairs.count = waiting;
        if ((close = kernels->in_floats(screen, work, tile)))
            kernels->list_candidates(screen, work, tile, close);
    }
    for (; close; close &= close - 1)
        work->close[work->close_count++] = (uint32_t)tile->first + (uint32_t)__builtin_ctz(close);
    if (work->pairs.count > WAITING_PAIRS || work->close_count * screen->depth > WAITING_VALUES)
        km_screen_settle(screen, work, tile);
}

/* The definition: every center is measured. */
static void measure_all(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                        uint32_t row, size_t slot)
{
    work->labels[slot] = 0;
    work->nearest[slot] = INFINITY;
    for (size_t c = 0; c < screen->space.count; c++)
        km_pairs_add(&work->pairs, row, slot, c);
    measure_pairs(screen, work, rows);
}

void km_screen_rows(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                    const uint32_t *which, size_t count, size_t known)
{
    size_t tile_rows = screen->kernels->tile_rows;
    km_tile tile = {rows, which, 0, count, .known = known};
    if (!tile_rows)
        for (size_t slot = 0; slot < count; slot++)
            measure_all(screen, work, rows, which[slot], slot);
    else
        for (; tile.first < count; tile.first += tile_rows)
            km_screen_tile(screen, work, &tile);
    km_screen_settle(screen, work, &tile);
}
