/* km_distance on vectors, rounding for rounding. */
#include "kernel/distance.h"
#include "base/memory.h"
#include "kernel/simd/load.h"

/* Centers that share each load of a row; and the widest rows that are ever turned into lanes. */
enum { SHARED = LANES64 / 2, NARROW = 32 };

/* The arguments, copied so that no store can seem to change them. */
typedef struct {
    row_array rows, centers, precisions;
    const double *scales;
    size_t dim;
} operands;

INLINE operands operands_of(km_type type, bool plain, const km_space *space, const km_rows *rows)
{
    operands in = {
        .rows = array_of(type, rows->values, rows->count, rows->dim),
        .centers = array_of(KM_F64, space->centers, space->count, space->dim),
        .scales = plain ? NULL : rows->scales,
        .dim = space->dim,
    };
    if (!plain && space->precisions) {
        size_t sets = space->precision_stride ? space->count : 1;
        in.precisions = array_of(KM_F64, space->precisions, sets, space->dim);
        in.precisions.row_bytes = space->precision_stride * sizeof(double);
    }
    return in;
}

INLINE f64v load(km_type type, bool whole, row_array array, size_t row, size_t j, size_t dim)
{
    return whole ? f64_load_values(type, row_at(array, row), j)
                 : f64_load_some(type, row_at(array, row), j, lanes_left(j, dim), array.end);
}

/* Adds the terms of up to KM_PARTS features from `first` on, for `width` centers. */
INLINE void add_terms(km_type type, bool whole, const operands *in, size_t row, size_t center,
                      size_t width, size_t first, f64v parts[][PART_VECTORS])
{
    UNROLLED
    for (size_t v = 0; v < PART_VECTORS; v++) {
        size_t j = first + v * LANES64;
        if (!whole && j >= in->dim)
            break;
        f64v values = load(type, whole, in->rows, row, j, in->dim);
        if (in->scales)
            values *= in->scales[row];
        UNROLLED
        for (size_t c = 0; c < width; c++) {
            f64v offsets = values - load(KM_F64, whole, in->centers, center + c, j, in->dim);
            f64v terms = offsets * offsets;
            if (in->precisions.start)
                terms *= load(KM_F64, whole, in->precisions, center + c, j, in->dim);
            parts[c][v] += terms;
        }
    }
}

/* The lanes of merged[c][slot] add up to the distance from the row to center `center` + c. */
INLINE void measure(km_type type, const operands *in, size_t row, size_t center, size_t width,
                    f64v merged[][LANES64], size_t slot, const char *next_row,
                    const char *next_center)
{
    f64v parts[SHARED][PART_VECTORS];
    UNROLLED
    for (size_t i = 0; i < width * PART_VECTORS; i++)
        parts[i / PART_VECTORS][i % PART_VECTORS] = (f64v){0};
    size_t j = 0;
    for (; j + KM_PARTS <= in->dim; j += KM_PARTS) {
        if (next_row) {
            __builtin_prefetch(next_row + j * km_type_size(type));
            __builtin_prefetch(next_center + j * sizeof(double));
        }
        add_terms(type, true, in, row, center, width, j, parts);
    }
    add_terms(type, false, in, row, center, width, j, parts);
    UNROLLED
    for (size_t c = 0; c < width; c++)
        merged[c][slot] = merge_parts(parts[c]);
}

INLINE void pairs_of(km_type type, bool plain, const km_space *space, const km_rows *rows,
                     const uint32_t *which, const uint32_t *centers, size_t count,
                     double *distances)
{
    operands in = operands_of(type, plain, space, rows);
    f64v merged[1][LANES64] = {0};
    for (size_t base = 0; base < count; base += LANES64) {
        for (size_t i = base; i < KM_MIN(base + LANES64, count); i++) {
            size_t next = KM_MIN(i + 1, count - 1);
            measure(type, &in, which ? which[i] : i, centers[i], 1, merged, i - base,
                    row_at(in.rows, which ? which[next] : next), row_at(in.centers, centers[next]));
        }
        f64_store_some(distances + base, f64_reduce_each(merged[0], f64_add), count - base);
    }
}

static void pairs(const km_space *space, const km_rows *rows, const uint32_t *which,
                  const uint32_t *centers, size_t count, double *distances)
{
    if (rows->scales || space->precisions)
        WITH_TYPE(rows->type, pairs_of, false, space, rows, which, centers, count, distances);
    else
        WITH_TYPE(rows->type, pairs_of, true, space, rows, which, centers, count, distances);
}

/* The distances from the LANES64 rows at `base` to `width` centers. */
INLINE void measure_block(km_type type, const operands *in, size_t base, size_t count,
                          size_t center, size_t width, double *distances)
{
    f64v merged[SHARED][LANES64];
    for (size_t i = 0; i < LANES64; i++)
        measure(type, in, KM_MIN(base + i, count - 1), center, width, merged, i, NULL, NULL);
    for (size_t c = 0; c < width; c++)
        f64_store_some(distances + (center + c) * count + base, f64_reduce_each(merged[c], f64_add),
                       count - base);
}

INLINE void all_by_rows(km_type type, bool plain, const km_space *space, const km_rows *rows,
                        double *distances)
{
    operands in = operands_of(type, plain, space, rows);
    size_t count = rows->count, centers = space->count;
    for (size_t base = 0; base < count; base += LANES64) {
        size_t c = 0;
        for (; c + SHARED <= centers; c += SHARED)
            measure_block(type, &in, base, count, c, SHARED, distances);
        /* Measuring a center twice is cheaper than measuring two on their own. */
        if (c > 0 && c + 2 <= centers)
            measure_block(type, &in, base, count, centers - SHARED, SHARED, distances);
        else
            for (; c < centers; c++)
                measure_block(type, &in, base, count, c, 1, distances);
    }
}

/* The distances to one point from rows that lie in lanes, a vector per feature. */
INLINE f64v measure_lanes(const f64v *columns, size_t dim, const double *point,
                          const double *precisions)
{
    f64v parts[KM_PARTS] = {0};
    for (size_t first = 0; first < dim; first += KM_PARTS) {
        UNROLLED
        for (size_t j = first; j < first + KM_PARTS; j++) {
            if (j >= dim)
                break;
            f64v offsets = columns[j] - point[j];
            parts[j - first] += precisions ? offsets * offsets * precisions[j] : offsets * offsets;
        }
    }
    return KM_ADD_PARTS(parts);
}

INLINE void all_by_lanes(km_type type, const km_space *space, const km_rows *rows,
                         double *distances)
{
    km_rows typed = *rows;
    typed.type = type;
    size_t count = rows->count, dim = space->dim;
    for (size_t base = 0; base < count; base += LANES64) {
        f64v columns[NARROW];
        for (size_t j = 0; j < dim; j++) {
            f64v column = {0};
            UNROLLED
            for (size_t i = 0; i < LANES64; i++)
                column[i] = km_rows_value(&typed, KM_MIN(base + i, count - 1), j);
            columns[j] = column;
        }
        for (size_t c = 0; c < space->count; c++) {
            const double *point = space->centers + c * dim;
            f64v sums = space->precisions
                            ? measure_lanes(columns, dim, point,
                                            space->precisions + c * space->precision_stride)
                            : measure_lanes(columns, dim, point, NULL);
            f64_store_some(distances + c * count + base, sums, count - base);
        }
    }
}

static void all(const km_space *space, const km_rows *rows, double *distances)
{
    /* Turning rows into lanes costs about a cycle a feature, and saves about one a center. */
    if (space->dim <= KM_MIN(space->count, NARROW))
        WITH_TYPE(rows->type, all_by_lanes, space, rows, distances);
    else if (rows->scales || space->precisions)
        WITH_TYPE(rows->type, all_by_rows, false, space, rows, distances);
    else
        WITH_TYPE(rows->type, all_by_rows, true, space, rows, distances);
}

const km_distance_kernels KM_ISA_SYMBOL(km_distance_kernels) = {pairs, all};
