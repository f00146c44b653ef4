#include "kernel/nearest.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kernel/elkan.h"
#include "kernel/grid.h"
#include "kernel/hamerly.h"

/* Rows that a worker labels before it lays a grid; and that make a grid quicker than bounds. */
enum { ROWS_BEFORE_GRID = 1 << 15, GRID_ROWS = 1 << 19 };

typedef struct {
    size_t rows; /* labeled since the last move */
    km_grid *grid;
} worker_grid;

struct km_finder {
    km_screen screen;
    km_bounds *bounds;  /* NULL unless rows are remembered */
    worker_grid *grids; /* one per worker */
};

km_finder *km_finder_new(const km_space *space, km_pool *pool)
{
    km_finder *finder = km_alloc(1, sizeof *finder);
    km_screen_init(&finder->screen, space->count, space->dim, km_pool_size(pool));
    finder->grids = km_alloc(km_pool_size(pool), sizeof *finder->grids);
    km_finder_move(finder, space, pool);
    return finder;
}

static void drop_grids(km_finder *finder)
{
    for (size_t i = 0; i < finder->screen.workers; i++) {
        km_grid_free(finder->grids[i].grid);
        finder->grids[i] = (worker_grid){0};
    }
}

void km_finder_free(km_finder *finder)
{
    if (!finder)
        return;
    km_bounds_free(finder->bounds);
    drop_grids(finder);
    free(finder->grids);
    km_screen_destroy(&finder->screen);
    free(finder);
}

size_t km_finder_cache_bytes(size_t count, size_t dim)
{
    return km_bounds_row_bytes(count, dim);
}

size_t km_finder_remember(km_finder *finder, uint64_t row_count, size_t budget)
{
    size_t bytes;
    km_bounds_free(finder->bounds);
    if (km_grid_suits(&finder->screen) && row_count / finder->screen.workers >= GRID_ROWS)
        budget = 0;
    finder->bounds = km_bounds_new(&finder->screen, row_count, budget, &bytes);
    return bytes;
}

void km_finder_move(km_finder *finder, const km_space *space, km_pool *pool)
{
    bool comparable = km_screen_move(&finder->screen, space, pool);
    drop_grids(finder);
    if (finder->bounds)
        km_bounds_move(finder->bounds, comparable);
}

/* How many of `count` rows from `first` on lie before `end`. */
static size_t overlap(uint64_t first, size_t count, uint64_t end)
{
    return first < end ? (size_t)KM_MIN(count, end - first) : 0;
}

/* Labels as many of the first rows as are remembered, and returns how many that is. */
static size_t label_by_bounds(km_bounds *bounds, km_screen_work *work, const km_rows *rows,
                              uint64_t first_row, uint32_t *labels)
{
    size_t count = overlap(first_row, rows->count, bounds->rows);
    size_t elkan_rows = overlap(first_row, count, bounds->elkan_rows);
    if (count == 0)
        return 0;
    if (!bounds->labeled)
        bounds->labeled = true;
    km_bounded_rows span = {bounds, work, rows, first_row, labels};
    if (elkan_rows > 0)
        km_elkan_label(&span, elkan_rows);
    km_hamerly_label(&span, elkan_rows, count);
    return count;
}

/* Labels up to KM_BATCH rows of which nothing is remembered. */
static void label_afresh(km_finder *finder, size_t worker, const km_rows *rows, size_t count,
                         uint32_t *labels)
{
    km_screen *screen = &finder->screen;
    km_screen_work *work = km_screen_work_of(screen, worker);
    worker_grid *own = &finder->grids[worker];
    if (!own->grid && km_grid_suits(screen) && (own->rows += count) > ROWS_BEFORE_GRID)
        own->grid = km_grid_new(screen);
    if (own->grid && !rows->scales) {
        km_grid_label(own->grid, work, rows, count, labels);
        return;
    }
    km_screen_rows(screen, work, rows, screen->numbers, count);
    memcpy(labels, work->labels, count * sizeof *labels);
}

void km_finder_label(km_finder *finder, size_t worker, const km_rows *rows, uint64_t first_row,
                     uint32_t *labels)
{
    km_screen_work *work = km_screen_work_of(&finder->screen, worker);
    size_t done =
        finder->bounds ? label_by_bounds(finder->bounds, work, rows, first_row, labels) : 0;
    for (; done < rows->count; done += KM_BATCH) {
        km_rows rest = km_rows_slice(rows, done, rows->count - done);
        label_afresh(finder, worker, &rest, KM_MIN(KM_BATCH, rest.count), labels + done);
    }
}
