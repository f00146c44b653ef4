#include "kernel/grid.h"
#include "kernel/simd/tile.h"

/* Each length is within 2^-21 of itself and of the grid's span, which least_gap allows for. */
static void fill(const km_grid *grid, size_t first)
{
    enum { VECTORS = 4 };
    size_t last = grid->screen->space.dim - 1, line = first / grid->side;
    float across = last ? (float)(((double)line + 0.5) * grid->width[0]) : 0;
    for (size_t cell = first; cell < first + KM_GRID_LINE; cell += VECTORS * LANES32) {
        f32v along[VECTORS], best[VECTORS], second[VECTORS];
        i32v labels[VECTORS] = {0};
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++) {
            i32v places = i32_lane_numbers() + (int32_t)(cell % grid->side + v * LANES32);
            along[v] = (__builtin_convertvector(places, f32v) + 0.5F) * (float)grid->width[last];
            best[v] = second[v] = f32_splat(FLT_MAX);
        }
        for (size_t c = 0; c < grid->screen->space.count; c++) {
            const float *center = grid->centers[c];
            float rest = center[2] + (last ? (across - center[0]) * (across - center[0]) : 0);
            UNROLLED
            for (size_t v = 0; v < VECTORS; v++) {
                f32v offset = along[v] - center[last];
                f32v square = f32_multiply_add(offset, offset, f32_splat(rest));
                labels[v] = i32_select(square < best[v], i32_splat((int32_t)c + 1), labels[v]);
                second[v] = f32_min(second[v], f32_max(best[v], square));
                best[v] = f32_min(best[v], square);
            }
        }
        for (size_t v = 0; v < VECTORS; v++) {
            f32v gap = f32_sqrt(second[v]) * (1 - 0x1p-19F) - f32_sqrt(best[v]) * (1 + 0x1p-19F);
            typedef uint16_t shorts __attribute__((vector_size(VECTOR_BYTES / 2), aligned(2)));
            *(shorts *)(grid->cells + cell + v * LANES32) = __builtin_convertvector(
                labels[v] & (gap > grid->least_gap) & (best[v] < 0x1p70F), shorts);
        }
    }
}

/* Gives each value's place along its feature; with two, the first of a row's gets its cell. */
INLINE void find_cells(km_type type, const km_grid *grid, const km_rows *rows, uint32_t *cells)
{
    const km_shift *shift = &grid->screen->frame.rows;
    row_array array = array_of(type, rows->values, rows->count, rows->dim);
    size_t dim = rows->dim, count = rows->count * dim;
    f64v origin = {0}, density = {0}, low = {0};
    for (size_t i = 0; i < LANES64; i++) {
        origin[i] = shift->origin[i % dim];
        density[i] = shift->stretch[i % dim] / grid->width[i % dim];
        low[i] = grid->low[i % dim] / grid->width[i % dim];
    }
    f32v zero = {0}, edge = f32_splat((float)grid->side - 1);
    for (size_t first = 0; first < count; first += LANES32) {
        __builtin_prefetch(array.start + (first + 1024) * km_type_size(type));
        f64v halves[2];
        UNROLLED
        for (size_t i = 0, j = first; i < 2; i++, j += LANES64) {
            halves[i] = first + LANES32 <= count ? f64_load_values(type, array.start, j)
                        : j < count
                            ? f64_load_some(type, array.start, j, lanes_left(j, count), array.end)
                            : origin;
            halves[i] = f64_multiply_add(halves[i] - origin, density, -low);
        }
        f32v places = f32_min(f32_max(f32_narrow(halves[0], halves[1]), zero), edge);
        u64v pairs = (u64v) __builtin_convertvector(places, i32v);
        i32_store((int32_t *)cells + first,
                  (i32v)(dim == 1 ? pairs : pairs * KM_GRID_LINE + (pairs >> 32)));
    }
}

static size_t look_up(const km_grid *grid, const km_rows *rows, uint32_t *labels, uint32_t *unknown)
{
    uint32_t cells[KM_GRID_BATCH * KM_GRID_DIM + LANES32];
    WITH_TYPE(rows->type, find_cells, grid, rows, cells);
    const uint16_t *known = grid->cells;
    size_t count = rows->count, dim = rows->dim, found = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        labels[i] = known[cells[i * dim]] - 1U; /* NOLINT(clang-analyzer-core.uninitialized.*) */
    uint32_t i = 0;
    for (; i + LANES32 <= count; i += LANES32)
        found += list_lanes(i32_bits(i32_load(labels + i)), i, unknown + found);
    for (; i < count; i++)
        if (labels[i] == UINT32_MAX)
            unknown[found++] = i;
    return found;
}

const km_grid_kernels KM_ISA_SYMBOL(km_grid_kernels) = {fill, look_up};
