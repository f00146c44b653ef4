/* Sums about centres. Lanes are features, so each sum sees its rows in the defined order. */
#include "kernel/simd/load.h"
#include "kernel/variants.h"

INLINE void add_to(double *sums, f64v terms)
{
    f64_store(sums, f64_load(sums) + terms);
}

/* `whole` is how many features fill whole vectors. The next vector holds the weight and count. */
INLINE void add_each(km_type type, bool plain, size_t whole, const km_space *space,
                     const km_rows *rows, const uint32_t *labels, const uint32_t *order,
                     size_t count, double *sums)
{
    size_t dim = space->dim, half = km_sums_half(whole), rest = dim % LANES64;
    row_array array = array_of(type, rows->values, rows->count, dim);
    row_array centers = array_of(KM_F64, space->centers, space->count, dim);
    const double *weights = plain ? NULL : rows->weights, *scales = plain ? NULL : rows->scales;
    u64v tally = u64_first_lanes(rest + 1) & ~u64_first_lanes(rest);
    f64v ones = f64_splat(1);
    for (size_t i = 0; i < count; i++) {
        size_t index = order ? order[i] : i, label = labels[index];
        const char *row = row_at(array, index), *center = row_at(centers, label);
        double *offsets = sums + label * 2 * half, *squares = offsets + half;
        f64v weight = weights ? f64_splat(weights[index]) : ones;
        f64v scale = scales ? f64_splat(scales[index]) : ones;
        _Pragma("GCC unroll 4") for (size_t j = 0; j < whole; j += LANES64)
        {
            f64v offset =
                f64_load_values(type, row, j) * scale - f64_load_values(KM_F64, center, j);
            add_to(offsets + j, weight * offset);
            add_to(squares + j, weight * offset * offset);
        }
        f64v offset = f64_load_some(type, row, whole, rest, array.end) * scale -
                      f64_load_some(KM_F64, center, whole, rest, centers.end);
        offset = f64_select(tally, ones, offset);
        add_to(offsets + whole, weight * offset);
        add_to(squares + whole,
               (plain ? offset : f64_select(tally, ones, weight * offset)) * offset);
    }
}

INLINE void add_rows_of(km_type type, bool plain, const km_space *space, const km_rows *rows,
                        const uint32_t *labels, const uint32_t *order, size_t count, double *sums)
{
    size_t vectors = space->dim / LANES64;
    if (vectors == 0)
        add_each(type, plain, 0, space, rows, labels, order, count, sums);
    else if (vectors == 1)
        add_each(type, plain, LANES64, space, rows, labels, order, count, sums);
    else if (vectors == 2)
        add_each(type, plain, 2 * LANES64, space, rows, labels, order, count, sums);
    else
        add_each(type, plain, vectors * LANES64, space, rows, labels, order, count, sums);
}

static void add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
                     const uint32_t *order, size_t count, double *sums)
{
    if (rows->weights || rows->scales)
        WITH_TYPE(rows->type, add_rows_of, false, space, rows, labels, order, count, sums);
    else
        WITH_TYPE(rows->type, add_rows_of, true, space, rows, labels, order, count, sums);
}

static void fold(double *total, double *part, size_t count)
{
    size_t i = 0;
    for (; i + LANES64 <= count; i += LANES64) {
        add_to(total + i, f64_load(part + i));
        f64_store(part + i, (f64v){0});
    }
    km_sum_kernels_scalar.fold(total + i, part + i, count - i);
}

const km_sum_kernels KM_ISA_SYMBOL(km_sum_kernels) = {add_rows, fold};
