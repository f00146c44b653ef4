#include "kernel/nearest.h"

#include <stdlib.h>

#include "base/memory.h"

struct km_finder {
    km_space space;
    double *centers, *precisions;
};

km_finder *km_finder_new(const km_space *space, km_pool *pool)
{
    km_finder *finder = km_alloc(1, sizeof *finder);
    km_finder_move(finder, space, pool);
    return finder;
}

void km_finder_free(km_finder *finder)
{
    if (!finder)
        return;
    free(finder->centers);
    free(finder->precisions);
    free(finder);
}

size_t km_finder_remember(km_finder *finder, uint64_t row_count, size_t budget)
{
    (void)finder, (void)row_count, (void)budget;
    return 0;
}

void km_finder_move(km_finder *finder, const km_space *space, km_pool *pool)
{
    (void)pool;
    size_t size = space->count * space->dim;
    free(finder->centers);
    free(finder->precisions);
    finder->space = *space;
    finder->space.centers = finder->centers = km_copy(space->centers, size, sizeof(double));
    finder->space.precisions = finder->precisions =
        km_copy(space->precisions, space->precision_stride ? size : space->dim, sizeof(double));
}

void km_finder_label(km_finder *finder, size_t worker, const km_rows *rows, uint64_t first_row,
                     uint32_t *labels)
{
    (void)worker, (void)first_row;
    double *distances = km_alloc(finder->space.count, sizeof *distances);
    for (size_t i = 0; i < rows->count; i++) {
        km_rows row = km_rows_slice(rows, i, 1);
        km_distances_all(&finder->space, &row, distances);
        labels[i] = 0;
        for (uint32_t c = 1; c < finder->space.count; c++)
            if (distances[c] < distances[labels[i]])
                labels[i] = c;
    }
    free(distances);
}
