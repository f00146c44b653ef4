#include "kernel/grid.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* By features: the cells along each, and the most centers that leave a cluster enough of them. */
static const size_t sides[KM_GRID_DIM + 1] = {0, 1 << 16, 1 << 9};
static const size_t most_centers[KM_GRID_DIM + 1] = {0, 4096, 400};

/* With fewer centers, the screen is as quick. */
enum { FEWEST_CENTERS = 32 };

/* Centers further from the origin of the frame do not stretch the grid. */
#define REACH 8.0

bool km_grid_suits(const km_screen *screen)
{
    const km_space *space = &screen->space;
    return screen->kernels->tile_rows && !space->precision_stride && space->dim <= KM_GRID_DIM &&
           space->count >= FEWEST_CENTERS && space->count <= most_centers[space->dim];
}

/* Spans the centers and an eighth more each way. Returns how far apart a cell's rows can be. */
static double lay_axis(km_grid *grid, size_t j)
{
    const km_space *space = &grid->screen->space;
    const km_shift *shift = &grid->screen->frame.rows;
    double low = 0, high = 0;
    for (size_t c = 0; c < space->count; c++) {
        double z = (space->centers[c * space->dim + j] - shift->origin[j]) * shift->stretch[j];
        if (fabs(z) <= REACH) {
            low = fmin(low, z);
            high = fmax(high, z);
        }
    }
    double margin = fmax((high - low) / 8, 0x1p-10), span = high - low + 2 * margin;
    grid->low[j] = (float)(low - margin);
    grid->density[j] = (float)((double)grid->side / span);
    /* Finding a row's cell takes five roundings, none of more than 2^-24 of the span. */
    return span / (double)grid->side + span * 0x1p-20;
}

km_grid *km_grid_new(const km_screen *screen)
{
    size_t dim = screen->space.dim, side = sides[dim];
    km_grid *grid = km_alloc(1, sizeof *grid);
    *grid = (km_grid){screen, side,
                      .cells = km_alloc(dim == 1 ? side : side * side, sizeof *grid->cells)};
    double diagonal = 0;
    for (size_t j = 0; j < dim; j++)
        diagonal = hypot(diagonal, lay_axis(grid, j));
    grid->least_gap = (float)(2.001 * diagonal);
    return grid;
}

void km_grid_free(km_grid *grid)
{
    if (grid)
        free(grid->cells);
    free(grid);
}

void km_grid_label(km_grid *grid, km_screen_work *work, const km_rows *rows, size_t count,
                   uint32_t *labels)
{
    uint32_t cells[KM_BATCH], unknown[KM_BATCH];
    uint16_t *known = grid->cells;
    KM_ISA_PICK_VECTOR(km_grid_kernels)->locate(grid, work, rows, count, cells);
    size_t found = 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; i++) {
        uint32_t entry = known[cells[i]];
        labels[i] = entry - 1;
        unknown[found] = i;
        found += entry == 0;
    }
    if (found == 0)
        return;
    km_screen_rows(grid->screen, work, rows, unknown, found, found);
    for (size_t slot = 0; slot < found; slot++) {
        uint32_t cell = cells[unknown[slot]], label = work->labels[slot];
        labels[unknown[slot]] = label;
        if (cell != 0 && work->lowers[slot] - work->uppers[slot] > grid->least_gap)
            known[cell] = (uint16_t)(label + 1);
    }
}
