/* The order is that of a k-d tree on a sketch: each row's scores against a few centers. */
#include "kernel/row_order.h"

#include <stdlib.h>

#include "base/memory.h"

enum { SAMPLED_ROWS = 16, LEAF_ROWS = 16, DEEPEST = 14 };

typedef struct {
    float scores[KM_SKETCH];
} sketch;

static void draw_sketches(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                          const uint32_t *numbers, sketch *sketches)
{
    uint32_t centers[KM_SKETCH];
    for (size_t i = 0; i < KM_SKETCH; i++)
        centers[i] = (uint32_t)(i * screen->space.count / KM_SKETCH);
    size_t step = km_tile_rows();
    km_tile tile = {rows, numbers, 0, rows->count, .known = rows->count};
    for (; tile.first < rows->count; tile.first += step) {
        screen->kernels->sketch(screen, work, &tile, centers);
        for (size_t lane = 0; lane < step; lane++)
            for (size_t i = 0; i < KM_SKETCH; i++)
                sketches[tile.first + lane].scores[i] = work->scores[i * step + lane];
    }
}

/* Returns the score that varies most, and gives its mean. */
static size_t widest_score(const sketch *sketches, const uint32_t *rows, size_t count, float *mean)
{
    float sums[KM_SKETCH] = {0}, squares[KM_SKETCH] = {0};
    const float *first = sketches[*rows].scores;
    for (size_t n = 0; n < SAMPLED_ROWS; n++) {
        const float *scores = sketches[rows[n * count / SAMPLED_ROWS]].scores;
        for (size_t i = 0; i < KM_SKETCH; i++) {
            sums[i] += scores[i] - first[i];
            squares[i] += (scores[i] - first[i]) * (scores[i] - first[i]);
        }
    }
    size_t widest = 0;
    for (size_t i = 0; i < KM_SKETCH; i++) {
        squares[i] -= sums[i] * sums[i] / SAMPLED_ROWS;
        widest = squares[i] > squares[widest] ? i : widest;
    }
    *mean = first[widest] + sums[widest] / SAMPLED_ROWS;
    return widest;
}

static void split(const sketch *sketches, uint32_t *rows, size_t count, size_t depth)
{
    if (count <= LEAF_ROWS || depth == DEEPEST)
        return;
    float mean;
    size_t widest = widest_score(sketches, rows, count, &mean), below = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[i];
        rows[i] = rows[below];
        rows[below] = row;
        below += sketches[row].scores[widest] < mean;
    }
    split(sketches, rows, below, depth + 1);
    split(sketches, rows + below, count - below, depth + 1);
}

void km_order_rows(const km_screen *screen, km_screen_work *work, const km_rows *rows,
                   uint32_t *order)
{
    size_t count = rows->count, step = km_tile_rows(), tiles = count / step;
    sketch *sketches = km_alloc_aligned(count, sizeof *sketches);
    uint32_t *tile_of = km_alloc_aligned(count + tiles, sizeof *tile_of), *ends = tile_of + count;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    draw_sketches(screen, work, rows, order, sketches);
    split(sketches, order, count, 0);
    for (uint32_t tile = 0; tile < tiles; tile++) {
        ends[tile] = (uint32_t)(tile * step);
        for (size_t i = ends[tile]; i < ends[tile] + step; i++)
            tile_of[order[i]] = tile;
    }
    for (uint32_t row = 0; row < count; row++)
        order[ends[tile_of[row]]++] = row;
    free(sketches);
    free(tile_of);
}
