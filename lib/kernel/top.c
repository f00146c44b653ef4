/*
 * The centers that score lowest are measured first. The last of the best among them then bounds
 * the cost, and whichever other center scores no more than that is measured too.
 */
#include "kernel/top.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Screening does not pay unless it rules out most centers. */
enum { CENTERS_PER_PLACE = 4 };

struct km_top {
    km_screen screen;
    size_t depth;
    double *handicaps, least_handicap;
    float **minima; /* per worker */
};

/* The best centers so far of a tile's rows. */
typedef struct {
    uint32_t *centers;
    double *distances;
    size_t filled[KM_MAX_TILE];
} ranking;

km_top *km_top_new(const km_space *space, const double *handicaps, size_t depth, km_pool *pool)
{
    km_top *top = km_alloc(1, sizeof *top);
    km_screen_init(&top->screen, space->count, space->dim, km_pool_size(pool));
    top->depth = depth;
    top->minima = km_alloc(km_pool_size(pool), sizeof *top->minima);
    top->handicaps = km_copy(handicaps, space->count, sizeof *handicaps);
    /* The screen's prices must be finite, and not negative. */
    double *prices = km_copy(handicaps, space->count, sizeof *prices);
    top->least_handicap = prices ? DBL_MAX : 0;
    for (size_t c = 0; prices && c < space->count; c++)
        top->least_handicap = KM_MIN(top->least_handicap, prices[c]);
    for (size_t c = 0; prices && c < space->count; c++)
        prices[c] = KM_MIN(prices[c] - top->least_handicap, DBL_MAX);
    km_screen_move(&top->screen, space, prices, pool);
    free(prices);
    return top;
}

void km_top_free(km_top *top)
{
    if (!top)
        return;
    for (size_t i = 0; i < top->screen.workers; i++)
        free(top->minima[i]);
    km_screen_destroy(&top->screen);
    free(top->minima);
    free(top->handicaps);
    free(top);
}

static double cost_of(const km_top *top, uint32_t center, double distance)
{
    return top->handicaps ? distance + top->handicaps[center] : distance;
}

static void rank(const km_top *top, ranking *best, size_t row, uint32_t center, double distance)
{
    uint32_t *centers = best->centers + row * top->depth;
    double *distances = best->distances + row * top->depth, cost = cost_of(top, center, distance);
    size_t place = best->filled[row];
    for (; place > 0; place--) {
        double other = cost_of(top, centers[place - 1], distances[place - 1]);
        if (other < cost || (other == cost && centers[place - 1] < center))
            break;
        if (place < top->depth) {
            centers[place] = centers[place - 1];
            distances[place] = distances[place - 1];
        }
    }
    if (place < top->depth) {
        centers[place] = center;
        distances[place] = distance;
    }
    best->filled[row] += best->filled[row] < top->depth;
}

static void rank_pairs(const km_top *top, km_pairs *pairs, const km_rows *rows, ranking *best)
{
    km_distances_pairs(&top->screen.space, rows, pairs->rows, pairs->centers, pairs->count,
                       pairs->distances);
    for (size_t i = 0; i < pairs->count; i++)
        rank(top, best, pairs->rows[i], pairs->centers[i], pairs->distances[i]);
}

static void rank_all(const km_top *top, km_pairs *pairs, const km_rows *rows, ranking *best)
{
    km_distances_all(&top->screen.space, rows, pairs->distances);
    for (size_t i = 0; i < rows->count; i++)
        for (uint32_t c = 0; c < top->screen.space.count; c++)
            rank(top, best, i, c, pairs->distances[c * rows->count + i]);
}

static km_tile whole_tile(const km_screen *screen, const km_rows *rows)
{
    return (km_tile){rows, screen->numbers, 0, rows->count, .known = rows->count};
}

/* Leaves lower bounds in work->scores. They are 0 for a row of which the screen knows nothing. */
static void score(const km_screen *screen, km_screen_work *work, const km_rows *rows, bool integers)
{
    km_tile tile = whole_tile(screen, rows);
    (integers ? screen->kernels->in_integers : screen->kernels->in_floats)(screen, work, &tile);
    for (size_t i = 0; i < rows->count; i++)
        for (size_t c = 0; !(work->uppers[i] < INFINITY) && c < screen->space.count; c++)
            work->scores[c * screen->kernels->tile_rows + i] = 0;
}

static float *minima_of(km_top *top, size_t worker)
{
    size_t runs = top->screen.space.count / KM_TOP_RUN + 1;
    if (!top->minima[worker])
        top->minima[worker] = km_alloc_aligned((runs + top->depth) * KM_MAX_TILE, sizeof(float));
    return top->minima[worker];
}

/* No center of that cost or less scores higher: the square of km_frame_above. */
static inline float highest_score(const km_top *top, double cost)
{
    double rounding = 0x1p-50 * (fabs(cost) + fabs(top->least_handicap));
    double scale = top->screen.frame.scale;
    return (float)(((cost - top->least_handicap + rounding) * scale * scale + KM_FRAME_FLOOR) *
                   (1 + 0x1p-19));
}

/* Lists the centers that could still enter the ranking. */
static void rank_lowest(km_top *top, size_t worker, const km_rows *rows, bool integers,
                        ranking *best)
{
    const km_top_kernels *kernels = KM_ISA_PICK_VECTOR(km_top_kernels);
    km_screen *screen = &top->screen;
    km_screen_work *work = km_screen_work_of(screen, worker);
    size_t count = screen->space.count, runs = count / KM_TOP_RUN + 1;
    float *minima = minima_of(top, worker), lows[KM_MAX_TILE], highs[KM_MAX_TILE] = {0};
    score(screen, work, rows, integers);
    kernels->survey(work->scores, count, top->depth, minima, minima + runs * KM_MAX_TILE, highs);
    for (size_t i = 0; i < KM_MAX_TILE; i++) {
        lows[i] = i < rows->count ? -INFINITY : INFINITY;
        best->filled[i] = 0;
    }
    work->pairs.count = 0;
    kernels->list(work->scores, minima, count, lows, highs, &work->pairs);
    rank_pairs(top, &work->pairs, rows, best);

    for (size_t i = 0; i < rows->count; i++) {
        size_t last = (i + 1) * top->depth - 1;
        lows[i] = highs[i];
        highs[i] = highest_score(top, cost_of(top, best->centers[last], best->distances[last]));
    }
    work->pairs.count = 0;
    kernels->list(work->scores, minima, count, lows, highs, &work->pairs);
}

void km_top_find(km_top *top, size_t worker, const km_rows *rows, uint32_t *centers,
                 double *distances)
{
    km_screen *screen = &top->screen;
    km_screen_work *work = km_screen_work_of(screen, worker);
    size_t tile_rows = screen->kernels->tile_rows;
    bool screens = tile_rows && screen->space.count >= CENTERS_PER_PLACE * top->depth;
    size_t step = screens ? tile_rows : KM_MAX_TILE;
    for (size_t first = 0; first < rows->count; first += step) {
        km_rows tile = km_rows_slice(rows, first, KM_MIN(step, rows->count - first));
        ranking best = {centers + first * top->depth, distances + first * top->depth, {0}};
        if (!screens) {
            rank_all(top, &work->pairs, &tile, &best);
            continue;
        }
        km_tile whole = whole_tile(screen, &tile);
        bool integers = km_screen_tries_integers(screen, work, &whole);
        rank_lowest(top, worker, &tile, integers, &best);
        if (integers && km_screen_gives_up_integers(screen, work, &whole, work->pairs.count))
            rank_lowest(top, worker, &tile, false, &best);
        rank_pairs(top, &work->pairs, &tile, &best);
    }
}

/* Measures each row's lowest scorer, and lists the centers that could still cost less. */
static void measure_lowest(km_top *top, size_t worker, const km_rows *rows, bool integers,
                           const uint32_t *own, double *costs)
{
    const km_top_kernels *kernels = KM_ISA_PICK_VECTOR(km_top_kernels);
    km_screen *screen = &top->screen;
    km_screen_work *work = km_screen_work_of(screen, worker);
    float *minima = minima_of(top, worker), seconds[KM_MAX_TILE];
    float lows[KM_MAX_TILE] = {0}, highs[KM_MAX_TILE] = {0};
    uint32_t centers[KM_MAX_TILE];
    size_t stride = screen->kernels->tile_rows;
    score(screen, work, rows, integers);
    for (size_t i = 0; i < rows->count; i++)
        work->scores[own[i] * stride + i] = INFINITY;
    kernels->lowest(work->scores, screen->space.count, minima, centers, seconds);
    km_distances_own(&screen->space, rows, centers, costs);
    bool close = false;
    for (size_t i = 0; i < rows->count; i++) {
        costs[i] = centers[i] == own[i] ? INFINITY : cost_of(top, centers[i], costs[i]);
        float high = highest_score(top, costs[i]);
        if (seconds[i] > high)
            continue;
        lows[i] = -INFINITY;
        highs[i] = high;
        work->scores[centers[i] * stride + i] = INFINITY;
        close = true;
    }
    work->pairs.count = 0;
    if (close)
        kernels->list(work->scores, minima, screen->space.count, lows, highs, &work->pairs);
}

void km_top_other(km_top *top, size_t worker, const km_rows *rows, const uint32_t *labels,
                  double *least)
{
    km_screen *screen = &top->screen;
    km_screen_work *work = km_screen_work_of(screen, worker);
    km_pairs *pairs = &work->pairs;
    size_t step = KM_MAX(screen->kernels->tile_rows, 1);
    for (size_t first = 0; first < rows->count; first += step) {
        const uint32_t *own = labels + first;
        double *costs = least + first;
        km_rows tile = km_rows_slice(rows, first, KM_MIN(step, rows->count - first));
        if (screen->kernels->tile_rows) {
            km_tile whole = whole_tile(screen, &tile);
            bool integers = km_screen_tries_integers(screen, work, &whole);
            measure_lowest(top, worker, &tile, integers, own, costs);
            if (integers && km_screen_gives_up_integers(screen, work, &whole, pairs->count))
                measure_lowest(top, worker, &tile, false, own, costs);
        } else {
            *costs = INFINITY;
            for (pairs->count = 0; pairs->count < screen->space.count;)
                km_pairs_add(pairs, 0, 0, pairs->count);
        }
        km_distances_pairs(&screen->space, &tile, pairs->rows, pairs->centers, pairs->count,
                           pairs->distances);
        for (size_t i = 0; i < pairs->count; i++) {
            double cost = cost_of(top, pairs->centers[i], pairs->distances[i]);
            if (pairs->centers[i] != own[pairs->rows[i]])
                costs[pairs->rows[i]] = KM_MIN(costs[pairs->rows[i]], cost);
        }
    }
}

typedef struct {
    km_top *top;
    const double *radii;
    float *reaches; /* the radii in the frame, rounded up */
    double *overlaps;
} overlapping;

static void raise_overlap(const overlapping *job, size_t center, size_t other)
{
    const km_space *space = &job->top->screen.space;
    km_rows row = {space->centers + center * space->dim, KM_F64, 1, .dim = space->dim};
    double distance, reach = job->radii[center] + job->radii[other];
    km_distances_own(space, &row, &(uint32_t){(uint32_t)other}, &distance);
    if (distance > 0)
        job->overlaps[center] = KM_MAX(job->overlaps[center], reach / sqrt(distance));
}

static void find_overlaps(void *context, size_t worker, size_t task)
{
    const overlapping *job = context;
    km_screen *screen = &job->top->screen;
    size_t count = screen->space.count, dim = screen->space.dim, step = screen->kernels->tile_rows;
    for (size_t other = 0; !step && other < count; other++)
        raise_overlap(job, task, other);
    if (!step)
        return;
    size_t first = task * step, pairs = 0;
    km_rows rows = {screen->space.centers + first * dim, KM_F64, KM_MIN(step, count - first),
                    .dim = dim};
    km_screen_work *work = km_screen_work_of(screen, worker);
    km_tile whole = whole_tile(screen, &rows);
    bool integers = km_screen_tries_integers(screen, work, &whole);
    score(screen, work, &rows, integers);
    float own[KM_MAX_TILE], bars[KM_MAX_TILE] = {0};
    for (size_t i = 0; i < step; i++)
        own[i] = i < rows.count ? job->reaches[first + i] : NAN;
    const km_top_kernels *kernels = KM_ISA_PICK_VECTOR(km_top_kernels);
    uint32_t hits;
    for (size_t other = 0; (other = kernels->next_overlap(work->scores, other, count, job->reaches,
                                                          own, bars, &hits)) < count;
         other++) {
        for (; hits; hits &= hits - 1, pairs++) {
            size_t i = (size_t)__builtin_ctz(hits);
            raise_overlap(job, first + i, other);
            double overlap = KM_MIN(job->overlaps[first + i], 0x1p10);
            bars[i] = overlap > 0x1p-60 ? (float)(overlap * overlap * (1 - 0x1p-18)) : 0;
        }
    }
    if (integers)
        km_screen_gives_up_integers(screen, work, &whole, pairs);
}

void km_top_overlaps(km_top *top, const double *radii, double *overlaps, km_pool *pool)
{
    size_t count = top->screen.space.count, step = KM_MAX(top->screen.kernels->tile_rows, 1);
    overlapping job = {top, radii, km_alloc(count, sizeof(float)), overlaps};
    for (size_t c = 0; c < count; c++) {
        overlaps[c] = 0;
        if (radii[c] > 0 && step > 1)
            job.reaches[c] = km_frame_above(&top->screen.frame, radii[c] * radii[c]);
    }
    km_pool_for(pool, (count + step - 1) / step, find_overlaps, &job);
    free(job.reaches);
}
