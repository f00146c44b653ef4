/* Checks, hashes and lengths of rows, LANES64 rows at a time. */
#include <math.h>

#include "base/memory.h"
#include "kernel/simd/load.h"

/* Features whose hash keys are worked out together. */
enum { KEYS = 1024 };

/* Bytes. Inspection is the first to touch rows, so it fetches them ahead. */
enum { LOOKAHEAD = 3072 };

INLINE u64v within_limit(f64v values)
{
    return (u64v)(f64_abs(values) <= KM_MAX_MAGNITUDE);
}

static bool in_range(const km_rows *rows)
{
    if (rows->type == KM_U8)
        return true;
    const char *bytes = rows->values;
    size_t count = rows->count * rows->dim, size = km_type_size(rows->type);
    size_t whole = count * size / VECTOR_BYTES * VECTOR_BYTES;
    u64v good = ~(u64v){0};
    if (rows->type == KM_F32)
        for (size_t at = 0; at < whole; at += VECTOR_BYTES)
            good &= (u64v)(f32_abs(f32_load(bytes + at)) < INFINITY);
    else
        for (size_t at = 0; at < whole; at += VECTOR_BYTES)
            good &= within_limit(f64_load(bytes + at));
    km_rows rest = {bytes + whole, rows->type, .count = 1, .dim = count - whole / size};
    return !u64_any(~good) && km_row_kernels_scalar.in_range(&rest);
}

/* Right for values in range. `largest` gets the greatest magnitude, in which NaN counts highest. */
INLINE u64v hash_term(f64v values, const uint64_t *keys, i32v *largest)
{
    u64v bits = (u64v)(values + 0.0);
    *largest = i32_max(*largest, (i32v)f64_abs(values));
    u64v keyed = bits ^ (bits >> KM_HASH_FOLD) ^ u64_load(keys);
    return u64_multiply_halves(keyed, keyed >> 32) + keyed;
}

INLINE f64v add_as_integers(f64v a, f64v b)
{
    return (f64v)((u64v)a + (u64v)b);
}

/* Adds the terms of features `first` to `last`. Returns whether all were well within range. */
INLINE bool add_hash_terms(km_type type, const km_rows *rows, size_t first, size_t last,
                           uint64_t *sums)
{
    uint64_t keys[KEYS + LANES64];
    size_t width = last - first, whole = (width - 1) / LANES64 * LANES64, count = rows->count;
    /* A zero with a key of zero has no term, so the lanes beyond the row need no mask. */
    for (size_t j = 0; j < whole + LANES64; j++)
        keys[j] = j < width ? km_hash_key(first + j) : 0;
    row_array array = array_of(type, rows->values, count, rows->dim);
    size_t ahead = LOOKAHEAD / (width * km_type_size(type)) + 1;
    i32v largest = {0};
    for (size_t base = 0; base < count; base += LANES64) {
        f64v terms[LANES64];
        UNROLLED
        for (size_t i = 0; i < LANES64; i++) {
            const char *row = row_at(array, KM_MIN(base + i, count - 1));
            f64v tail = f64_load_some(type, row, first + whole, width - whole, array.end);
            u64v sum = hash_term(tail, keys + whole, &largest);
            const char *later = row_at(array, KM_MIN(base + i + ahead, count - 1));
            __builtin_prefetch(later + (first + whole) * km_type_size(type));
            for (size_t j = 0; j < whole; j += LANES64) {
                __builtin_prefetch(later + (first + j) * km_type_size(type));
                sum += hash_term(f64_load_values(type, row, first + j), keys + j, &largest);
            }
            terms[i] = (f64v)sum;
        }
        u64v totals = (u64v)f64_reduce_each(terms, add_as_integers);
        if (base + LANES64 <= count)
            u64_store(sums + base, u64_load(sums + base) + totals);
        else
            for (size_t i = 0; base + i < count; i++)
                sums[base + i] += totals[i];
    }
    /* Only the upper half of each lane is a true maximum. */
    return !u64_any(~within_limit((f64v)((u64v)largest | UINT32_MAX)));
}

/* Hashes again, by the definition, the rows that are not in range. */
static bool rehash_unsound(const km_rows *rows, uint64_t *sums)
{
    bool sound = true;
    for (size_t i = 0; i < rows->count; i++) {
        km_rows row = km_rows_slice(rows, i, 1);
        if (!in_range(&row))
            sound &= km_row_kernels_scalar.hash_terms(&row, sums + i);
    }
    return sound;
}

static bool hash_terms(const km_rows *rows, uint64_t *sums)
{
    bool sure = true;
    memset(sums, 0, rows->count * sizeof *sums);
    for (size_t first = 0; first < rows->dim; first += KEYS) {
        size_t last = KM_MIN(first + KEYS, rows->dim);
        sure &= WITH_TYPE(rows->type, add_hash_terms, rows, first, last, sums);
    }
    return sure || rehash_unsound(rows, sums);
}

/* Only AVX-512 multiplies whole words. */
static void mix(uint64_t *words, size_t count)
{
    size_t i = 0;
    for (; VECTOR_BYTES == 64 && i + LANES64 <= count; i += LANES64) {
        u64v bits = u64_load(words + i);
        u64_store(words + i, KM_MIX(bits));
    }
    km_row_kernels_scalar.mix(words + i, count - i);
}

INLINE f64v square_parts(km_type type, const char *row, size_t dim, const char *end)
{
    f64v parts[PART_VECTORS] = {0};
    size_t j = 0;
    for (; j + KM_PARTS <= dim; j += KM_PARTS) {
        UNROLLED
        for (size_t v = 0; v < PART_VECTORS; v++) {
            f64v values = f64_load_values(type, row, j + v * LANES64);
            parts[v] += values * values;
        }
    }
    UNROLLED
    for (size_t v = 0; v < PART_VECTORS; v++, j += LANES64) {
        if (j < dim) {
            f64v values = f64_load_some(type, row, j, lanes_left(j, dim), end);
            parts[v] += values * values;
        }
    }
    return merge_parts(parts);
}

INLINE void inverse_lengths_of(km_type type, const km_rows *rows, double *inverses)
{
    size_t count = rows->count, dim = rows->dim;
    row_array array = array_of(type, rows->values, count, dim);
    for (size_t base = 0; base < count; base += LANES64) {
        f64v parts[LANES64];
        UNROLLED
        for (size_t i = 0; i < LANES64; i++)
            parts[i] =
                square_parts(type, row_at(array, KM_MIN(base + i, count - 1)), dim, array.end);
        f64_store_some(inverses + base, 1 / f64_sqrt(f64_reduce_each(parts, f64_add)),
                       count - base);
    }
}

static void inverse_lengths(const km_rows *rows, double *inverses)
{
    WITH_TYPE(rows->type, inverse_lengths_of, rows, inverses);
}

const km_row_kernels KM_ISA_SYMBOL(km_row_kernels) = {in_range, hash_terms, mix, inverse_lengths};
