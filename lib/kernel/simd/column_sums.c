/* Lanes are columns. */
#include "kernel/column_sums.h"

#include <math.h>

#include "base/memory.h"
#include "kernel/simd/lanes.h"

typedef struct {
    f64v terms[KM_CUT_TERMS];
} term_list;

/* What a × b loses by rounding to `product`. */
INLINE f64v product_error(f64v a, f64v b, f64v product)
{
#if defined(__FMA__)
    return f64_multiply_add(a, b, -product);
#else
    for (size_t i = 0; i < LANES64; i++)
        product[i] = fma(a[i], b[i], -product[i]);
    return product;
#endif
}

/* `largest` is that of the terms, in magnitude. */
static void cut(const km_column_job *job, size_t j, size_t power, f64v *terms, f64v largest)
{
    size_t count = KM_ROUND_UP(job->rows.count, 2);
    for (size_t i = job->rows.count; i < count; i++)
        terms[i] = (f64v){0};
    while (u64_any((u64v)(largest > 0))) {
        f64v place = largest * KM_CUT_HEADROOM, parts[2] = {0}, rests[2] = {0};
        for (size_t first = 0; first < count; first += 2) {
            UNROLLED
            for (size_t i = 0; i < 2; i++) {
                f64v upper = f64_add_elsewhere(terms[first + i], place) - place;
                parts[i] = f64_add_elsewhere(upper, parts[i]);
                terms[first + i] -= upper;
                rests[i] = f64_max_magnitude(rests[i], terms[first + i]);
            }
        }
        f64v part = parts[0] + parts[1];
        for (size_t i = 0; i < LANES64; i++)
            if (part[i] != 0)
                job->sink(job->context, (j + i) % job->dim, power, part[i]);
        largest = f64_max(rests[0], rests[1]);
    }
}

/* The terms are numbered as in the definition. Those that `plain` rows lack would be 0. */
INLINE void sum_vector(km_type type, bool plain, const km_column_job *job, size_t j,
                       term_list lists[7])
{
    const km_rows rows = job->rows;
    row_array array = array_of(type, rows.values, rows.count, rows.dim);
    size_t lanes = lanes_left(j, rows.dim);
    unsigned used = !plain ? 0x7e | job->weighs : type == KM_F64 ? 0x1a : 0x0a;
    u64v present = u64_first_lanes(lanes);
    f64v largest[7] = {0};
    for (size_t i = 0; i < rows.count; i++) {
        __builtin_prefetch(row_at(array, i) + j * km_type_size(type) + KM_CACHE_LINE, 0, 2);
        f64v x = f64_load_some(type, row_at(array, i), j, lanes, array.end), terms[7] = {0};
        terms[0] = f64_splat(1);
        if (!plain) {
            x *= rows.scales ? rows.scales[i] : 1;
            u64v known = (u64v)(f64_abs(x) < INFINITY) & present;
            x = (f64v)((u64v)x & known);
            terms[0] = (f64v)((u64v)f64_splat(km_rows_weight(&rows, i)) & known);
        }
        UNROLLED
        for (size_t t = 0; t < 3; t++) {
            terms[2 * t + 1] = terms[t] * x;
            if (!plain || (t == 1 && type == KM_F64))
                terms[2 * t + 2] = product_error(terms[t], x, terms[2 * t + 1]);
        }
        UNROLLED
        for (size_t t = 0; t < 7; t++) {
            if (used >> t & 1) {
                lists[t].terms[i] = terms[t];
                largest[t] = f64_max_magnitude(largest[t], terms[t]);
            }
        }
    }
    UNROLLED
    for (size_t t = 0; t < 7; t++)
        if (used >> t & 1)
            cut(job, j, (t > 0) + (t > 2), lists[t].terms, largest[t]);
}

static void sum(const km_column_job *job)
{
    term_list lists[7];
    for (size_t j = 0; j < job->rows.dim; j += LANES64) {
        if (job->weighs || job->rows.scales)
            WITH_TYPE(job->rows.type, sum_vector, false, job, j, lists);
        else
            WITH_TYPE(job->rows.type, sum_vector, true, job, j, lists);
    }
}

const km_column_kernels KM_ISA_SYMBOL(km_column_kernels) = {sum};
