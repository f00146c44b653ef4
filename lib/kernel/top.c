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

/* Lists the centers that could still enter the ranking. */
static void rank_lowest(km_top *top, size_t worker, const km_rows *rows, bool integers,
                        ranking *best)
{
    const km_top_kernels *kernels = KM_ISA_PICK_VECTOR(km_top_kernels);
    km_screen *screen = &top->screen;
    km_screen_work *work = km_screen_work_of(screen, worker);
    size_t count = screen->space.count, runs = count / KM_TOP_RUN + 1;
    if (!top->minima[worker])
        top->minima[worker] = km_alloc_aligned((runs + top->depth) * KM_MAX_TILE, sizeof(float));
    float *minima = top->minima[worker], lows[KM_MAX_TILE], highs[KM_MAX_TILE] = {0};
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
        double cost = cost_of(top, best->centers[last], best->distances[last]);
        double rounding = 0x1p-50 * (fabs(cost) + fabs(top->least_handicap));
        float root = km_frame_above(&screen->frame, cost - top->least_handicap + rounding);
        lows[i] = highs[i];
        highs[i] = root * root;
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

km_lower_bounds km_top_bounds(km_top *top, size_t worker, const km_rows *rows)
{
    km_screen *screen = &top->screen;
    km_screen_work *work = km_screen_work_of(screen, worker);
    size_t tile_rows = screen->kernels->tile_rows;
    if (!tile_rows) {
        memset(work->scores, 0, screen->space.count * sizeof *work->scores);
        return (km_lower_bounds){1, 1, work->scores, 1};
    }
    km_rows tile = km_rows_slice(rows, 0, KM_MIN(tile_rows, rows->count));
    score(screen, work, &tile, false);
    double shrink = 1 / screen->frame.scale;
    return (km_lower_bounds){tile.count, tile_rows, work->scores, shrink * shrink * (1 - 0x1p-20)};
}
