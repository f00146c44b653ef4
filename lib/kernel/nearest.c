#include "kernel/nearest.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/grid.h"
#include "kernel/hamerly.h"
#include "kernel/row_order.h"

/* Rows that pay for laying a grid. */
enum { GRID_ROWS = 1 << 19 };

/* With fewer centers for each of its rows, a tile needs nearly all of them. */
enum { CENTERS_PER_ROW = 2 };

/* So few are scored as fast as rows come from memory, so Hamerly's bounds save more than copies. */
enum { FEW_CENTERS = 8 };

/* From this many features, a center's bound costs next to nothing beside its score. */
enum { WIDE = 256 };

/* An array with an item for each of the first tiles. */
typedef struct {
    char *items;
    size_t size;
    uint64_t count;
} tile_array;

struct km_finder {
    km_screen screen;
    km_grid *_Atomic grid;
    _Atomic uint64_t
        gridless_rows; /* labeled without it; once they are enough, every move lays one */

    /* Of remembered rows, the first have tiles' copies or bounds, and the next Hamerly's gaps. */
    tile_array copies, bounds;
    bool *copied;     /* per copy */
    uint32_t *orders; /* NULL, or which rows of its call each copy holds */
    uint64_t tiled_rows;
    km_row_notes gaps;
    km_hamerly hamerly;
    bool unset;          /* nothing that is remembered holds */
    atomic_bool labeled; /* since the last move */
};

km_finder *km_finder_new(const km_space *space, km_pool *pool)
{
    km_finder *finder = km_alloc(1, sizeof *finder);
    km_screen_init(&finder->screen, space->count, space->dim, km_pool_size(pool));
    km_hamerly_init(&finder->hamerly, &finder->screen);
    km_finder_move(finder, space, NULL, pool);
    return finder;
}

void km_finder_free(km_finder *finder)
{
    if (!finder)
        return;
    km_grid_free(finder->grid);
    free(finder->copies.items);
    free(finder->bounds.items);
    free(finder->copied);
    free(finder->orders);
    km_row_notes_release(&finder->gaps);
    km_hamerly_destroy(&finder->hamerly);
    km_screen_destroy(&finder->screen);
    free(finder);
}

/* Bytes per tile, or 0 where it would not pay. Hamerly's bounds spare about half the screening. */
static size_t copy_size(size_t count, size_t dim, size_t dominant)
{
    km_costs costs = km_screen_costs(count, dim);
    return count > FEW_CENTERS && 3 * costs.copied < 2 * KM_MAX(costs.floats, 4 * dim / 6)
               ? km_tile_copy_size(dim, costs.integer_size, dominant)
               : 0;
}

static size_t bounds_size(size_t count, size_t dim)
{
    size_t rows = km_tile_rows();
    bool copies = copy_size(count, dim, 0) > 0;
    bool pays = count >= (copies ? 1 : 3) * CENTERS_PER_ROW * rows ||
                (copies && dim >= WIDE && count > KM_SKETCH);
    return rows && pays ? km_tile_bounds_size(count) : 0;
}

size_t km_finder_cache_bytes(size_t count, size_t dim)
{
    size_t tile = copy_size(count, dim, KM_MOST_DOMINANT) + bounds_size(count, dim);
    return tile ? tile / km_tile_rows() + 1 + sizeof(uint32_t) : km_hamerly_row_bytes(count);
}

/* Takes items out of the budget, each with `extra` bytes more, or less if that is negative. */
static tile_array tile_array_new(size_t size, uint64_t tiles, ptrdiff_t extra, size_t *budget)
{
    size_t cost = size + 1 + (size_t)extra;
    tiles = size ? KM_MIN(tiles, *budget / cost) : 0;
    *budget -= tiles * cost;
    return (tile_array){km_alloc_aligned(tiles, size), size, tiles};
}

void km_finder_remember(km_finder *finder, km_allowance *allowance, km_pool *pool)
{
    km_screen *screen = &finder->screen;
    size_t count = screen->space.count, dim = screen->space.dim, tile = km_tile_rows();
    if (!tile || screen->space.precision_stride ||
        (km_grid_suits(screen) && allowance->rows >= 2 * (uint64_t)GRID_ROWS))
        return;
    /* What saves most for its size comes first: gaps, then bounds in their place, then copies. */
    size_t gap_size = km_hamerly_row_bytes(count);
    uint64_t rows = gap_size ? KM_MIN(allowance->rows, allowance->budget / gap_size) : 0;
    size_t left = allowance->budget - rows * gap_size;
    ptrdiff_t saved = (ptrdiff_t)(tile * gap_size), order = (ptrdiff_t)(tile * sizeof(uint32_t));
    finder->bounds = tile_array_new(bounds_size(count, dim), rows / tile, -saved, &left);
    bool bounded = finder->bounds.size > 0;
    finder->copies = tile_array_new(copy_size(count, dim, screen->dominant_count),
                                    bounded ? finder->bounds.count : rows / tile,
                                    bounded ? order : -saved, &left);
    finder->orders = bounded ? km_alloc_aligned(finder->copies.count, (size_t)order) : NULL;
    finder->copied = km_alloc(finder->copies.count, sizeof *finder->copied);
    finder->tiled_rows = KM_MAX(finder->bounds.count, finder->copies.count) * tile;
    km_allowance rest = {gap_size ? allowance->rows - finder->tiled_rows : 0,
                         (rows - finder->tiled_rows) * gap_size, allowance->spills};
    finder->gaps = km_row_notes_make(sizeof(int32_t), &rest);
    if (finder->copies.count > 0)
        km_screen_want_integers(screen, pool);
    finder->unset = true;
    finder->labeled = false;
    km_hamerly_move(&finder->hamerly, false);
    allowance->budget = left;
}

void km_finder_move(km_finder *finder, const km_space *space, const double *prices, km_pool *pool)
{
    bool same_frame = km_screen_move(&finder->screen, space, prices, pool);
    km_grid_free(finder->grid);
    finder->grid = NULL;
    if (km_grid_suits(&finder->screen) && finder->gridless_rows >= GRID_ROWS)
        finder->grid = km_grid_new(&finder->screen, pool);
    else
        finder->gridless_rows = 0;
    finder->unset = !same_frame || !finder->labeled;
    finder->labeled = false;
    if (finder->unset && finder->copied)
        memset(finder->copied, 0, finder->copies.count * sizeof *finder->copied);
    km_hamerly_move(&finder->hamerly, !finder->unset);
}

static void *item_of(tile_array array, uint64_t tile)
{
    return tile < array.count ? array.items + tile * array.size : NULL;
}

/* `which` lists `count` of the rows, for the tiles from `index` on. */
static void label_batch(km_finder *finder, km_screen_work *work, const km_rows *rows,
                        const uint32_t *which, size_t count, uint64_t index, uint32_t *labels)
{
    km_tile tile = {rows, which, 0, count, count, .unset = finder->unset};
    for (size_t step = km_tile_rows(); tile.first < count; tile.first += step, index++) {
        tile.bounds = item_of(finder->bounds, index);
        tile.copy = item_of(finder->copies, index);
        tile.copied = tile.copy ? finder->copied + index : NULL;
        km_screen_tile(&finder->screen, work, &tile);
    }
    km_screen_settle(&finder->screen, work, &tile);
    if (which == finder->screen.numbers)
        memcpy(labels, work->labels, count * sizeof *labels);
    for (size_t slot = 0; which != finder->screen.numbers && slot < count; slot++)
        labels[which[slot]] = work->labels[slot];
}

static void label_in_order(km_finder *finder, km_screen_work *work, const km_rows *rows,
                           uint64_t first_row, uint32_t *labels)
{
    uint32_t *order = finder->orders + first_row;
    if (finder->unset)
        km_order_rows(&finder->screen, work, rows, order);
    for (size_t first = 0; first < rows->count; first += KM_BATCH)
        label_batch(finder, work, rows, order + first, KM_MIN(KM_BATCH, rows->count - first),
                    (first_row + first) / km_tile_rows(), labels);
}

static void label_by_gaps(km_finder *finder, km_screen_work *work, const km_rows *rows,
                          uint64_t first, uint32_t *labels)
{
    int32_t *gaps = km_row_notes_open(&finder->gaps, first, rows->count);
    km_hamerly_label(&finder->hamerly, work, (km_gapped_rows){rows, gaps, labels});
    km_row_notes_close(&finder->gaps, first, rows->count, gaps);
}

static void label_afresh(km_finder *finder, size_t worker, const km_rows *rows, uint32_t *labels)
{
    km_screen *screen = &finder->screen;
    km_screen_work *work = km_screen_work_of(screen, worker);
    const km_grid *grid = finder->grid;
    if (grid && !rows->scales) {
        km_grid_label(grid, work, rows, labels);
        return;
    }
    if (!grid && km_grid_suits(screen)) {
        /* The worker that passes the mark lays the grid, while the others go on. */
        uint64_t before = atomic_fetch_add(&finder->gridless_rows, rows->count);
        if (before < GRID_ROWS && before + rows->count >= GRID_ROWS)
            finder->grid = km_grid_new(screen, NULL);
    }
    km_screen_rows(screen, work, rows, screen->numbers, rows->count, rows->count);
    memcpy(labels, work->labels, rows->count * sizeof *labels);
}

void km_finder_label(km_finder *finder, size_t worker, const km_rows *rows, uint64_t first_row,
                     uint32_t *labels)
{
    km_screen_work *work = km_screen_work_of(&finder->screen, worker);
    /* Centers that have come to own precisions are beyond all that is remembered. */
    bool plain = !finder->screen.space.precision_stride;
    uint64_t tiled = plain ? finder->tiled_rows : 0, gapped = plain ? tiled + finder->gaps.rows : 0;
    uint64_t ordered = plain && finder->orders ? finder->copies.count * km_tile_rows() : 0;
    if (first_row < gapped && !finder->labeled)
        finder->labeled = true;
    for (size_t done = 0; done < rows->count;) {
        uint64_t row = first_row + done;
        uint64_t most = row < ordered                   ? ordered - row
                        : row < tiled                   ? KM_MIN(KM_BATCH, tiled - row)
                        : row < gapped                  ? gapped - row
                        : finder->grid && !rows->scales ? KM_GRID_BATCH
                                                        : KM_BATCH;
        km_rows some = km_rows_slice(rows, done, (size_t)KM_MIN(most, rows->count - done));
        if (row < ordered)
            label_in_order(finder, work, &some, row, labels + done);
        else if (row < tiled)
            label_batch(finder, work, &some, finder->screen.numbers, some.count,
                        row / km_tile_rows(), labels + done);
        else if (row < gapped)
            label_by_gaps(finder, work, &some, row - tiled, labels + done);
        else
            label_afresh(finder, worker, &some, labels + done);
        done += some.count;
    }
}
