#include "kernel/grid.h"
#include "kernel/simd/tile.h"

static void find_cells(const km_grid *grid, km_screen_work *work, const km_rows *rows, size_t count,
                       uint32_t *cells)
{
    const km_screen *screen = grid->screen;
    km_prefetch ahead = {0};
    for (size_t first = 0; first < count; first += TILE) {
        f32v squares[TILE_VECTORS];
        load_tile(&screen->frame.rows, work, rows, screen->numbers + first,
                  KM_MIN(count - first, TILE), work->features, squares, &ahead);
        for (size_t lane = 0; lane < TILE; lane += LANES32) {
            i32v cell = {0}, inside = ~cell;
            for (size_t j = 0; j < rows->dim; j++) {
                f32v z = f32_load(work->features + j * TILE + lane);
                f32v place = (z - grid->low[j]) * grid->density[j];
                inside &= (place >= 0) & (place < (float)grid->side);
                place = (f32v)((i32v)place & inside);
                cell = cell * (int32_t)grid->side + __builtin_convertvector(place, i32v);
            }
            i32_store((int32_t *)cells + first + lane, cell & inside);
        }
    }
}

const km_grid_kernels KM_ISA_SYMBOL(km_grid_kernels) = {find_cells};
