/*
 * Sparse vectors. In a km_rows, a sparse row is one column whose number is the row's length, with
 * its km_sparse beside it. So weights, scales and the checks of values treat it as any other row.
 */
#ifndef KM_KERNEL_SPARSE_H
#define KM_KERNEL_SPARSE_H

#include "base/wire.h"
#include "kernel/rows.h"

/* Indexes start at 0 or 1, so this is also the highest. */
#define KM_MAX_SPARSE_FEATURES 16777216

/* The values that are not zero, by rising index. */
typedef struct km_sparse {
    const uint32_t *indexes;
    const void *values;
    uint32_t count;
    bool wide; /* float64, else float32 */
} km_sparse;

static inline double km_sparse_value(const km_sparse *vector, size_t place)
{
    return vector->wide ? ((const double *)vector->values)[place]
                        : ((const float *)vector->values)[place];
}

static inline size_t km_sparse_value_size(const km_sparse *vector)
{
    return vector->wide ? sizeof(double) : sizeof(float);
}

/* One past its highest index. */
static inline size_t km_sparse_end(const km_sparse *vector)
{
    return vector->count ? (size_t)vector->indexes[vector->count - 1] + 1 : 0;
}

/* For a vector that is read once, and so should not push tables out of the cache. */
static inline void km_sparse_prefetch(const km_sparse *vector)
{
    for (size_t i = 0; i < vector->count && i < 256; i += KM_CACHE_LINE / sizeof(uint32_t)) {
        const char *values = (const char *)vector->values + i * km_sparse_value_size(vector);
        __builtin_prefetch(vector->indexes + i, 0, 0);
        __builtin_prefetch(values, 0, 0);
        __builtin_prefetch(values + vector->wide * KM_CACHE_LINE, 0, 0);
    }
}

static inline double km_rows_scale(const km_rows *rows, size_t row)
{
    return rows->scales ? rows->scales[row] : 1;
}

/* A vector of its own, in float64, with room for `count` values that the caller writes. */
km_sparse km_sparse_make(size_t count, uint32_t **indexes, double **values);
void km_sparse_release(km_sparse *vector);
void km_sparse_free_all(km_sparse *vectors, size_t count);

/* Both make a vector of its own. The second is of `width` values, the first at index `base`. */
km_sparse km_sparse_scaled(const km_sparse *vector, double scale);
km_sparse km_sparse_of_dense(const double *values, size_t width, size_t base);

/* Writes all `width` values. The vector has none outside them. */
void km_sparse_spread(const km_sparse *vector, size_t width, size_t base, double *values);

/* The place of the first index that is at least `index`. */
size_t km_sparse_seek(const km_sparse *vector, size_t index);

/* Returns `vector` when writing; else one of its own. */
km_sparse km_sparse_wire(km_wire *wire, km_sparse vector);

/* Of equal values in either type. Indexes count from `base`. */
uint64_t km_sparse_hash(const km_sparse *vector, size_t base);

/* Even where its square would vanish or overflow. NaN if a value is. */
double km_sparse_length(const km_sparse *vector);

/* A sum in two parts, to about 100 bits. */
typedef struct {
    double high, low;
} km_long_sum;

/* Of the values times `scale`. */
km_long_sum km_sparse_squares(const km_sparse *vector, double scale);

/*
 * The squared distance that defines every result: that over the row's indexes, plus the center's
 * other squares. Those are its km_sparse_squares less the ones met, so a large offset costs no
 * digits.
 */
double km_sparse_distance(const km_sparse *row, double scale, const km_sparse *center,
                          km_long_sum squares);

/* The squared distance of two vectors in float64, in time proportional to both. */
double km_sparse_gap(const km_sparse *a, const km_sparse *b);

#endif
