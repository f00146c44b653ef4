#include "kernel/grid.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* By features: the cells along each, and the most centers that leave a cluster enough of them. */
static const size_t sides[KM_GRID_DIM + 1] = {0, 1 << 16, KM_GRID_LINE};
static const size_t most_centers[KM_GRID_DIM + 1] = {0, 4096, 400};

/* With fewer centers, the screen is as quick. */
enum { FEWEST_CENTERS = 8 };

/* Centers further from the origin of the frame do not stretch the grid. */
#define REACH 8.0

/* Centers beyond this are brought in to it, which leaves them too far to label a cell. */
#define FAR 0x1p40

bool km_grid_suits(const km_screen *screen)
{
    const km_space *space = &screen->space;
    return screen->kernels->tile_rows && !space->precision_stride && space->dim <= KM_GRID_DIM &&
           space->count >= FEWEST_CENTERS && space->count <= most_centers[space->dim];
}

static double coordinate(const km_screen *screen, size_t c, size_t j)
{
    const km_shift *shift = &screen->frame.rows;
    return (screen->centers[c * screen->space.dim + j] - shift->origin[j]) * shift->stretch[j];
}

/* Spans the centers and a quarter more each way. Returns how far apart a cell's rows can be. */
static double lay_axis(km_grid *grid, size_t j)
{
    double low = 0, high = 0;
    for (size_t c = 0; c < grid->screen->space.count; c++) {
        double z = coordinate(grid->screen, c, j);
        if (fabs(z) <= REACH) {
            low = fmin(low, z);
            high = fmax(high, z);
        }
    }
    double margin = fmax((high - low) / 4, 0x1p-10), span = high - low + 2 * margin;
    grid->low[j] = low - margin;
    grid->width[j] = span / (double)grid->side;
    for (size_t c = 0; c < grid->screen->space.count; c++)
        grid->centers[c][j] =
            (float)fmax(fmin(coordinate(grid->screen, c, j) - grid->low[j], FAR), -FAR);
    /* Finding a row's cell, and the lengths from its middle, take a few roundings of the span. */
    return grid->width[j] + span * 0x1p-19;
}

static void fill_line(void *context, size_t worker, size_t line)
{
    (void)worker;
    KM_ISA_PICK_VECTOR(km_grid_kernels)->fill(context, line * KM_GRID_LINE);
}

km_grid *km_grid_new(const km_screen *screen, km_pool *pool)
{
    size_t dim = screen->space.dim, side = sides[dim], count = dim == 1 ? side : side * side;
    km_grid *grid = km_alloc(1, sizeof *grid);
    *grid = (km_grid){screen, side, .centers = km_alloc(screen->space.count, sizeof *grid->centers),
                      .cells = km_alloc_aligned(count, sizeof *grid->cells)};
    double diagonal = 0, scale = screen->frame.scale;
    for (size_t j = 0; j < dim; j++)
        diagonal = hypot(diagonal, lay_axis(grid, j));
    grid->least_gap = (float)(1.001 * diagonal);
    for (size_t c = 0; c < screen->space.count; c++)
        grid->centers[c][2] = (float)fmin(screen->prices[c] * scale * scale, FAR * FAR);
    km_pool_for(pool, count / KM_GRID_LINE, fill_line, grid);
    for (size_t i = 0; i < count / side; i++)
        grid->cells[i * side] = grid->cells[i * side + side - 1] = 0;
    for (size_t i = 0; dim == 2 && i < side; i++)
        grid->cells[i] = grid->cells[count - 1 - i] = 0;
    return grid;
}

void km_grid_free(km_grid *grid)
{
    if (!grid)
        return;
    free(grid->centers);
    free(grid->cells);
    free(grid);
}

void km_grid_label(const km_grid *grid, km_screen_work *work, const km_rows *rows, uint32_t *labels)
{
    uint32_t unknown[KM_GRID_BATCH + 16];
    km_rows cached = *rows;
    cached.ahead = &(km_prefetch){0};
    size_t found = KM_ISA_PICK_VECTOR(km_grid_kernels)->look_up(grid, rows, labels, unknown);
    for (size_t first = 0; first < found; first += KM_BATCH) {
        size_t count = KM_MIN(KM_BATCH, found - first);
        km_screen_rows(grid->screen, work, &cached, unknown + first, count, count);
        for (size_t slot = 0; slot < count; slot++)
            labels[unknown[first + slot]] = work->labels[slot];
    }
}
