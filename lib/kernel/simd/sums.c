/*
 * Sums about centers. Lanes are features, so each sum sees its rows in the defined order. The last
 * vector of a cluster has a lane beyond the features whose offset is taken to be 1, which gives the
 * weight and the count.
 */
#include "kernel/sums.h"
#include "base/memory.h"
#include "kernel/simd/load.h"

/* The rows and the vectors of features that add_runs sums in registers. */
enum { RUN_ROWS = 8, RUN_VECTORS = 4 };

typedef struct {
    const km_rows *rows;
    row_array centers;
    const uint32_t *labels, *order;
    size_t count;
    double *sums;
} addition;

/* The last vector of a center, with -1 in the count lane. */
INLINE f64v center_tail(row_array centers, size_t center, size_t dim)
{
    size_t rest = dim % LANES64;
    f64v tail = f64_load_some(KM_F64, row_at(centers, center), dim - rest, rest, centers.end);
    return f64_select(u64_one_lane(dim % LANES64), f64_splat(-1), tail);
}

/* One row's weight and scale. Where they are constants, their products vanish. */
typedef struct {
    bool plain;
    f64v weight, scale;
} factors;

INLINE factors factors_of(bool plain, const km_rows *rows, size_t row)
{
    return (factors){plain, f64_splat(plain ? 1 : km_rows_weight(rows, row)),
                     f64_splat(plain || !rows->scales ? 1 : rows->scales[row])};
}

INLINE void add_values(f64v values, f64v center, factors row, const u64v *counter, f64v *offsets,
                       f64v *squares)
{
    f64v offset = values * row.scale - center, weighted = row.weight * offset;
    *offsets += weighted;
    *squares +=
        (counter && !row.plain ? f64_select(*counter, offset, weighted) : weighted) * offset;
}

INLINE void add_in_memory(f64v values, const double *center, factors row, const u64v *counter,
                          double *sums, size_t half)
{
    f64v offsets = f64_load(sums), squares = f64_load(sums + half);
    add_values(values, f64_load(center), row, counter, &offsets, &squares);
    f64_store(sums, offsets);
    f64_store(sums + half, squares);
}

/* For a plain row's last vector, if its upper half is padding: that spares the store ports. */
INLINE void add_half_in_memory(f64v values, const double *center, double *sums, size_t half)
{
    typedef double f64_half __attribute__((vector_size(VECTOR_BYTES / 2), aligned(sizeof(double))));
    f64_half offset;
    memcpy(&offset, &values, sizeof offset);
    offset -= *(const f64_half *)center;
    *(f64_half *)sums += offset;
    *(f64_half *)(sums + half) += offset * offset;
}

/* For rows whose clusters come at random. `whole` is how many features fill whole vectors. */
INLINE void add_scattered(km_type type, bool plain, size_t whole, addition job,
                          const double *centers)
{
    const km_rows rows = *job.rows;
    size_t half = km_sums_half(whole), rest = rows.dim % LANES64;
    row_array array = array_of(type, rows.values, rows.count, rows.dim);
    const char *row = array.start;
    u64v counter = u64_one_lane(rest);
    for (size_t i = 0; i < job.count; i++, row += array.row_bytes) {
        const double *center = centers + job.labels[i] * half;
        double *sums = job.sums + job.labels[i] * half * 2;
        factors own = factors_of(plain, &rows, i);
#pragma GCC unroll 2
        for (size_t j = 0; j < whole; j += LANES64)
            add_in_memory(f64_load_values(type, row, j), center + j, own, NULL, sums + j, half);
        f64v tail = f64_load_some(type, row, whole, rest, array.end);
        if (plain && VECTOR_BYTES == 64 && rest < LANES64 / 2)
            add_half_in_memory(tail, center + whole, sums + whole, half);
        else
            add_in_memory(tail, center + whole, own, &counter, sums + whole, half);
    }
}

/* A load that straddles two cache lines counts double, so the centers are copied and aligned. */
INLINE void add_to_few(km_type type, bool plain, addition job, size_t center_count)
{
    _Alignas(KM_CACHE_LINE) double centers[KM_SUMS_FEW];
    size_t dim = job.rows->dim, half = km_sums_half(dim), vectors = dim / LANES64;
    for (size_t c = 0; c < center_count; c++) {
        for (size_t j = 0; j + LANES64 <= dim; j += LANES64)
            f64_store(centers + c * half + j, f64_load_values(KM_F64, row_at(job.centers, c), j));
        f64_store(centers + c * half + vectors * LANES64, center_tail(job.centers, c, dim));
    }
    if (vectors == 0)
        add_scattered(type, plain, 0, job, centers);
    else if (vectors == 1)
        add_scattered(type, plain, LANES64, job, centers);
    else if (vectors == 2)
        add_scattered(type, plain, 2 * LANES64, job, centers);
    else
        add_scattered(type, plain, vectors * LANES64, job, centers);
}

/* Rows in a row that have the same cluster, and for each an address to prefetch from. */
typedef struct {
    size_t count, label, next_label;
    const char *starts[RUN_ROWS], *wanted[RUN_ROWS];
    factors factors[RUN_ROWS];
} run;

/* Adds `width` vectors of features from j on; if `last`, the last vector. */
INLINE void add_run(km_type type, bool plain, const addition *job, const run *rows, size_t dim,
                    const char *end, size_t j, size_t width, bool last)
{
    size_t half = km_sums_half(dim), size = km_type_size(type);
    double *sums = job->sums + rows->label * half * 2 + j;
    const char *center = row_at(job->centers, rows->label);
    u64v counter = u64_one_lane(dim % LANES64);
    f64v centers[RUN_VECTORS], offsets[RUN_VECTORS], squares[RUN_VECTORS];
    UNROLLED
    for (size_t v = 0; v < width; v++) {
        centers[v] = last ? center_tail(job->centers, rows->label, dim)
                          : f64_load_values(KM_F64, center, j + v * LANES64);
        if (v * VECTOR_BYTES % KM_CACHE_LINE == 0) {
            const double *next = job->sums + rows->next_label * half * 2 + j + v * LANES64;
            __builtin_prefetch(next, 1);
            __builtin_prefetch(next + half, 1);
            __builtin_prefetch(row_at(job->centers, rows->next_label) +
                               (j + v * LANES64) * sizeof(double));
        }
        offsets[v] = f64_load(sums + v * LANES64);
        squares[v] = f64_load(sums + half + v * LANES64);
    }
    for (size_t i = 0; i < rows->count; i++) {
        factors own = plain ? factors_of(true, NULL, 0) : rows->factors[i];
        UNROLLED
        for (size_t v = 0; v < width; v++) {
            if (v * LANES64 * size % KM_CACHE_LINE == 0)
                __builtin_prefetch(rows->wanted[i] + (j + v * LANES64) * size);
            f64v values = last ? f64_load_some(type, rows->starts[i], j, dim - j, end)
                               : f64_load_values(type, rows->starts[i], j + v * LANES64);
            add_values(values, centers[v], own, last ? &counter : NULL, offsets + v, squares + v);
        }
    }
    UNROLLED
    for (size_t v = 0; v < width; v++) {
        f64_store(sums + v * LANES64, offsets[v]);
        f64_store(sums + half + v * LANES64, squares[v]);
    }
}

/* For rows in any order, but quickest if they are sorted by cluster. */
INLINE void add_runs(km_type type, bool plain, addition job)
{
    size_t dim = job.rows->dim;
    row_array array = array_of(type, job.rows->values, job.rows->count, dim);
    for (size_t at = 0; at < job.count;) {
        run rows;
        rows.label = job.labels[job.order ? job.order[at] : at];
        for (rows.count = 0; rows.count < RUN_ROWS && at < job.count; rows.count++, at++) {
            size_t row = job.order ? job.order[at] : at,
                   later = KM_MIN(at + RUN_ROWS, job.count - 1);
            if (job.labels[row] != rows.label)
                break;
            rows.starts[rows.count] = row_at(array, row);
            rows.wanted[rows.count] = row_at(array, job.order ? job.order[later] : later);
            if (!plain)
                rows.factors[rows.count] = factors_of(false, job.rows, row);
        }
        size_t next = KM_MIN(at, job.count - 1), j = 0;
        rows.next_label = job.labels[job.order ? job.order[next] : next];
        for (; j + RUN_VECTORS * LANES64 <= dim; j += RUN_VECTORS * LANES64)
            add_run(type, plain, &job, &rows, dim, array.end, j, RUN_VECTORS, false);
        for (; j + LANES64 <= dim; j += LANES64)
            add_run(type, plain, &job, &rows, dim, array.end, j, 1, false);
        add_run(type, plain, &job, &rows, dim, array.end, j, 1, true);
    }
}

INLINE void add_rows_of(km_type type, bool plain, addition job, size_t centers)
{
    /* Sums in memory are slow to take one row straight after another, as a lone cluster's must. */
    if (!job.order && centers > 1 && km_sums_are_few(centers, job.rows->dim) &&
        centers <= job.count)
        add_to_few(type, plain, job, centers);
    else
        add_runs(type, plain, job);
}

static void add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
                     const uint32_t *order, size_t count, double *sums)
{
    row_array centers = array_of(KM_F64, space->centers, space->count, space->dim);
    addition job = {rows, centers, labels, order, count, sums};
    if (count == 0)
        return;
    if (rows->weights || rows->scales)
        WITH_TYPE(rows->type, add_rows_of, false, job, space->count);
    else
        WITH_TYPE(rows->type, add_rows_of, true, job, space->count);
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
