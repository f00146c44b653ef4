/* Sums about centers. Lanes are features, so each sum sees its rows in the defined order. */
#include "kernel/sums.h"
#include "kernel/simd/load.h"

INLINE void add_to(double *sums, f64v amounts)
{
    f64_store(sums, f64_load(sums) + amounts);
}

INLINE void add_rows_of(km_type type, const km_space *space, km_rows rows, const uint32_t *labels,
                        const uint32_t *order, size_t count, double *all)
{
    size_t dim = rows.dim, half = km_sums_half(dim), whole = dim / LANES64 * LANES64;
    row_array array = array_of(type, rows.values, rows.count, dim);
    row_array centers = array_of(KM_F64, space->centers, space->count, dim);
    u64v last = u64_one_lane(dim - whole);
    for (size_t i = 0; i < count; i++) {
        size_t row = order ? order[i] : i;
        const char *values = row_at(array, row), *center = row_at(centers, labels[row]);
        double *sums = all + labels[row] * half * 2;
        double weight = km_rows_weight(&rows, row), scale = rows.scales ? rows.scales[row] : 1;
        for (size_t j = 0; j < whole; j += LANES64) {
            f64v offsets =
                f64_load_values(type, values, j) * scale - f64_load_values(KM_F64, center, j);
            add_to(sums + j, weight * offsets);
            add_to(sums + half + j, weight * offsets * offsets);
        }
        /* The lane after the features takes the weight and the count. */
        f64v offsets = f64_load_some(type, values, whole, dim - whole, array.end) * scale -
                       f64_load_some(KM_F64, center, whole, dim - whole, centers.end);
        add_to(sums + whole, f64_select(last, f64_splat(weight), weight * offsets));
        add_to(sums + half + whole, f64_select(last, f64_splat(1), weight * offsets * offsets));
    }
}

static void add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
                     const uint32_t *order, size_t count, double *sums)
{
    WITH_TYPE(rows->type, add_rows_of, space, *rows, labels, order, count, sums);
}

static void fold(double *total, double *part, size_t count)
{
    size_t i = 0;
    for (; i + LANES64 <= count; i += LANES64) {
        f64_store(total + i, f64_load(total + i) + f64_load(part + i));
        f64_store(part + i, (f64v){0});
    }
    km_sum_kernels_scalar.fold(total + i, part + i, count - i);
}

const km_sum_kernels KM_ISA_SYMBOL(km_sum_kernels) = {add_rows, fold};
