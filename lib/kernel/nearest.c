#include "kernel/nearest.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kernel/bounds.h"

struct km_finder {
    km_screen screen;
    km_bounds *bounds; /* NULL unless rows are remembered */
};

km_finder *km_finder_new(const km_space *space, km_pool *pool)
{
    km_finder *finder = km_alloc(1, sizeof *finder);
    km_screen_init(&finder->screen, space->count, space->dim, km_pool_size(pool));
    km_finder_move(finder, space, pool);
    return finder;
}

void km_finder_free(km_finder *finder)
{
    if (!finder)
        return;
    km_bounds_free(finder->bounds);
    km_screen_destroy(&finder->screen);
    free(finder);
}

size_t km_finder_appetite(size_t count, size_t dim)
{
    return km_bounds_row_bytes(count, dim);
}

size_t km_finder_remember(km_finder *finder, uint64_t row_count, size_t budget)
{
    size_t bytes;
    km_bounds_free(finder->bounds);
    finder->bounds = km_bounds_new(&finder->screen, row_count, budget, &bytes);
    return bytes;
}

void km_finder_move(km_finder *finder, const km_space *space, km_pool *pool)
{
    bool comparable = km_screen_move(&finder->screen, space, pool);
    if (finder->bounds)
        km_bounds_move(finder->bounds, comparable);
}

void km_finder_label(km_finder *finder, size_t worker, const km_rows *rows, uint64_t first_row,
                     uint32_t *labels)
{
    km_screen_work *work = km_screen_work_of(&finder->screen, worker);
    size_t done =
        finder->bounds ? km_bounds_label(finder->bounds, work, rows, first_row, labels) : 0;
    for (; done < rows->count; done += KM_BATCH) {
        km_rows rest = km_rows_slice(rows, done, rows->count - done);
        size_t count = KM_MIN(KM_BATCH, rest.count);
        km_screen_rows(&finder->screen, work, &rest, finder->screen.numbers, count);
        memcpy(labels + done, work->labels, count * sizeof *labels);
    }
}
