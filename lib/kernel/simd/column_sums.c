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

/* Moves a term's upper part to `part`, and returns the rest. */
INLINE f64v cut_term(f64v term, f64v place, f64v *part)
{
    f64v upper = f64_add_elsewhere(term, place) - place;
    *part += upper;
    return f64_multiply_add(upper, f64_splat(-1), term);
}

static void give(const km_column_job *job, size_t j, size_t power, f64v part)
{
    for (size_t i = 0, column = j % job->dim; i < LANES64; i++) {
        if (part[i] != 0)
            job->sink(job->context, column, power, part[i]);
        column = column + 1 < job->dim ? column + 1 : 0;
    }
}

/* `largest` is that of the terms, in magnitude. */
static void cut(const km_column_job *job, size_t j, size_t power, f64v *terms, f64v largest)
{
    size_t count = KM_ROUND_UP(job->rows.count, 2);
    for (size_t i = job->rows.count; i < count; i++)
        terms[i] = (f64v){0};
    for (f64v place = largest * KM_CUT_HEADROOM; u64_any((u64v)(largest > 0));
         place *= KM_CUT_STEP) {
        f64v parts[2] = {0}, rests[2] = {0};
        for (size_t first = 0; first < count; first += 2) {
            UNROLLED
            for (size_t i = 0; i < 2; i++) {
                terms[first + i] = cut_term(terms[first + i], place, &parts[i]);
                rests[i] = f64_max_magnitude(rests[i], terms[first + i]);
            }
        }
        give(job, j, power, parts[0] + parts[1]);
        largest = f64_max(rests[0], rests[1]);
    }
}

/* Short values nearly always go in one cut, and their squares in two. Returns whether they did. */
INLINE bool sum_short_values(km_type type, const km_column_job *job, size_t j)
{
    row_array array = array_of(type, job->rows.values, job->rows.count, job->rows.dim);
    f64v largest[2] = {0}, parts[3] = {0}, values[KM_CUT_TERMS], *end = values;
    for (const char *row = array.start; row < array.end; row += array.row_bytes, end++) {
        __builtin_prefetch(row + j * km_type_size(type) + KM_CACHE_LINE, 0, 2);
        *end = f64_load_values(type, row, j);
        f64v greater = f64_max_magnitude(largest[0], *end);
        largest[0] = largest[1];
        largest[1] = greater;
    }
    f64v most = f64_max(largest[0], largest[1]), place = most * KM_CUT_HEADROOM;
    f64v square_place = most * most * KM_CUT_HEADROOM, lower_place = square_place * KM_CUT_STEP;
    u64v rests = {0};
    for (const f64v *x = values; x < end; x++) {
        f64v rest = cut_term(*x * *x, square_place, &parts[1]);
        rests |=
            (u64v)cut_term(*x, place, &parts[0]) | (u64v)cut_term(rest, lower_place, &parts[2]);
    }
    if (u64_any((u64v)(rests << 1 != 0)))
        return false;
    for (size_t i = 0; i < 3; i++)
        give(job, j, 1 + (i > 0), parts[i]);
    return true;
}

/* The terms are numbered as in the definition. Those that `plain` rows lack would be 0. */
INLINE void sum_vector(km_type type, bool plain, const km_column_job *job, size_t j,
                       term_list lists[7])
{
    const km_rows rows = job->rows;
    row_array array = array_of(type, rows.values, rows.count, rows.dim);
    size_t lanes = lanes_left(j, rows.dim);
    if (plain && type != KM_F64 && lanes == LANES64 && sum_short_values(type, job, j))
        return;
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
