/*
 * Rows as kernels see them. Every kernel gives the same bits on every instruction set, and for
 * equal values of any storage type. None reads past the last row or needs aligned rows.
 */
#ifndef KM_KERNEL_ROWS_H
#define KM_KERNEL_ROWS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/hash.h"
#include "kernel/isa.h"

#define KM_MAX_FEATURES 65536
#define KM_MAX_MAGNITUDE 1e100
#define KM_MAX_WEIGHT 1e50

typedef enum { KM_F64, KM_F32, KM_U8 } km_type;

enum { KM_CACHE_LINE = 64 };

/* Memory that is wanted soon. Kernels fetch it a little at a time, between their own steps. */
typedef struct {
    const char *next, *end;
    const char *const *then; /* NULL, or more starts and ends in turn, up to a NULL */
} km_prefetch;

static inline bool km_prefetch_done(const km_prefetch *ahead)
{
    return ahead->next >= ahead->end && !(ahead->then && *ahead->then);
}

/* Fetches the next few lines. */
static inline void km_prefetch_step(km_prefetch *ahead, size_t lines)
{
    if (ahead->next < ahead->end) {
#pragma GCC unroll 4
        for (size_t i = 0; i < lines; i++)
            __builtin_prefetch(ahead->next + i * KM_CACHE_LINE);
        ahead->next += lines * KM_CACHE_LINE;
    } else if (ahead->then && *ahead->then) {
        *ahead = (km_prefetch){ahead->then[0], ahead->then[1], ahead->then + 2};
    }
}

typedef struct {
    const void *values; /* count × dim, with no gaps */
    km_type type;
    size_t count, dim;
    const double *weights; /* one per row; NULL means all 1 */
    const double *scales;  /* if set, row i stands for its values times scales[i], in float64 */
    const void *upcoming;  /* as many bytes again that are worth prefetching, or NULL */
    km_prefetch *ahead;    /* for km_finder_label to work off, or NULL */
    const struct km_sparse *sparse; /* NULL, or one per row: see sparse.h */
} km_rows;

static inline size_t km_type_size(km_type type)
{
    return type == KM_F64 ? 8 : type == KM_F32 ? 4 : 1;
}

static inline double km_rows_weight(const km_rows *rows, size_t row)
{
    return rows->weights ? rows->weights[row] : 1;
}

/* One value, unscaled. */
static inline double km_rows_stored(const km_rows *rows, size_t row, size_t feature)
{
    const unsigned char *bytes = rows->values;
    size_t index = row * rows->dim + feature;
    if (rows->type == KM_U8)
        return bytes[index];
    if (rows->type == KM_F32) {
        float narrow;
        memcpy(&narrow, bytes + index * sizeof narrow, sizeof narrow);
        return narrow;
    }
    double wide;
    memcpy(&wide, bytes + index * sizeof wide, sizeof wide);
    return wide;
}

static inline double km_rows_value(const km_rows *rows, size_t row, size_t feature)
{
    double value = km_rows_stored(rows, row, feature);
    return rows->scales ? value * rows->scales[row] : value;
}

/*
 * A sum over features is defined as KM_PARTS running sums, feature j going to j mod KM_PARTS, and
 * then this tree. Vectors of any width can follow that order, and so round alike.
 */
enum { KM_PARTS = 8 };

#define KM_ADD_PARTS(parts)                                    \
    ((((parts)[0] + (parts)[4]) + ((parts)[2] + (parts)[6])) + \
     (((parts)[1] + (parts)[5]) + ((parts)[3] + (parts)[7])))

km_rows km_rows_slice(const km_rows *rows, size_t first, size_t count);

/* One row in float64, scaled. */
void km_rows_get(const km_rows *rows, size_t row, double *values);

/*
 * Returns whether every value is a number within KM_MAX_MAGNITUDE. Unless `hashes` is NULL, it
 * gets a well-mixed hash of each row's unscaled values and weight, either way. Both zeros hash
 * alike, as do all NaNs, and a weight of 1 hashes like no weight.
 */
bool km_rows_inspect(const km_rows *rows, uint64_t *hashes);

/* The scale that gives each unscaled row length 1, or 0 for a zero vector. */
void km_rows_unit_scales(const km_rows *rows, double *scales);

/* What each instruction set provides. */
typedef struct {
    bool (*in_range)(const km_rows *rows);
    /* As in_range, and gives each row's sum of hash terms. */
    bool (*hash_terms)(const km_rows *rows, uint64_t *sums);
    /* km_mix of each. */
    void (*mix)(uint64_t *words, size_t count);
    /* 1 / sqrt(sum of squares), heedless of underflow. */
    void (*inverse_lengths)(const km_rows *rows, double *inverses);
} km_row_kernels;

KM_ISA_DECLARE(km_row_kernels, km_row_kernels);

/*
 * A value's hash term comes from its float64 bits, keyed by its feature: the product of their two
 * halves, plus themselves in case a half is zero. Short values such as small integers differ in
 * their top bits only, so those are first folded into the low half.
 */
enum { KM_HASH_FOLD = 43 };

static inline uint64_t km_hash_key(size_t feature)
{
    return km_mix(feature + 1);
}

#endif
