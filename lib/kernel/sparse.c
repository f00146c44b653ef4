#include "kernel/sparse.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { LANES = 4 };
enum { SEARCHES = 32 }; /* that run in step, so that their cache misses overlap */

km_sparse km_sparse_make(size_t count, uint32_t **indexes, double **values)
{
    *values = km_resize(NULL, count, sizeof **values + sizeof **indexes);
    *indexes = (uint32_t *)(*values + count);
    return (km_sparse){*indexes, *values, (uint32_t)count, true};
}

void km_sparse_release(km_sparse *vector)
{
    free((void *)vector->values);
    *vector = (km_sparse){0};
}

void km_sparse_free_all(km_sparse *vectors, size_t count)
{
    for (size_t i = 0; vectors && i < count; i++)
        km_sparse_release(&vectors[i]);
    free(vectors);
}

km_sparse km_sparse_scaled(const km_sparse *vector, double scale)
{
    uint32_t *indexes;
    double *values;
    km_sparse copy = km_sparse_make(vector->count, &indexes, &values);
    copy.count = 0;
    for (size_t i = 0; i < vector->count; i++) {
        indexes[copy.count] = vector->indexes[i];
        values[copy.count] = km_sparse_value(vector, i) * scale;
        copy.count += values[copy.count] != 0;
    }
    return copy;
}

km_sparse km_sparse_of_dense(const double *values, size_t width, size_t base)
{
    size_t count = 0;
    for (size_t j = 0; j < width; j++)
        count += values[j] != 0;
    uint32_t *indexes;
    double *kept;
    km_sparse vector = km_sparse_make(count, &indexes, &kept);
    for (size_t j = 0; j < width; j++) {
        if (values[j] != 0) {
            *indexes++ = (uint32_t)(j + base);
            *kept++ = values[j];
        }
    }
    return vector;
}

void km_sparse_spread(const km_sparse *vector, size_t width, size_t base, double *values)
{
    memset(values, 0, width * sizeof *values);
    for (size_t i = 0; i < vector->count; i++)
        values[vector->indexes[i] - base] = km_sparse_value(vector, i);
}

size_t km_sparse_seek(const km_sparse *vector, size_t index)
{
    size_t low = 0;
    for (size_t high = vector->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (vector->indexes[middle] < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

km_sparse km_sparse_wire(km_wire *wire, km_sparse vector)
{
    bool reading = km_wire_reading(wire);
    size_t count = km_wire_count(wire, vector.count, reading ? wire->in.size / 12 : vector.count);
    uint32_t *indexes = (uint32_t *)vector.indexes;
    double *values = (double *)vector.values;
    if (reading)
        vector = km_sparse_make(count, &indexes, &values);
    if (count == 0)
        return vector;
    km_wire_bytes(wire, indexes, count * sizeof *indexes);
    km_wire_bytes(wire, values, count * sizeof *values);
    bool valid = indexes[count - 1] <= KM_MAX_SPARSE_FEATURES;
    for (size_t i = 0; reading && i < count; i++)
        valid &= (i == 0 || indexes[i - 1] < indexes[i]) & (fabs(values[i]) <= 1e101);
    km_wire_require(wire, valid);
    return vector;
}

uint64_t km_sparse_hash(const km_sparse *vector, size_t base)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < vector->count; i++) {
        double value = km_sparse_value(vector, i);
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        sum += km_mix(bits + (vector->indexes[i] - base) * 0x9e3779b97f4a7c15U);
    }
    return sum;
}

static inline __attribute__((always_inline)) double plain_squares(km_sparse vector, bool wide,
                                                                  double boost)
{
    double parts[LANES] = {0};
    size_t i = 0;
    vector.wide = wide;
    for (; i + LANES <= vector.count; i += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            double value = km_sparse_value(&vector, i + lane) * boost;
            parts[lane] += value * value;
        }
    }
    double sum = (parts[0] + parts[2]) + (parts[1] + parts[3]);
    for (; i < vector.count; i++)
        sum += (km_sparse_value(&vector, i) * boost) * (km_sparse_value(&vector, i) * boost);
    return sum;
}

double km_sparse_length(const km_sparse *vector)
{
    double squares =
        vector->wide ? plain_squares(*vector, true, 1) : plain_squares(*vector, false, 1);
    double boost = squares < 0x1p-700 ? 0x1p600 : isinf(squares) ? 0x1p-600 : 1;
    return boost == 1 ? sqrt(squares) : sqrt(plain_squares(*vector, vector->wide, boost)) / boost;
}

/* Knuth's exact sum. */
static inline void add_exactly(double *high, double *low, double term, double rest)
{
    double total = *high + term, added = total - *high;
    *low += ((*high - (total - added)) + (term - added)) + rest;
    *high = total;
}

/* Dekker's exact square. That of a `narrow` value is exact as it is. */
static inline void add_square(double *high, double *low, double value, bool narrow)
{
    double split = value * (0x1p27 + 1), upper = split - (split - value), lower = value - upper;
    double square = value * value;
    add_exactly(high, low, square,
                narrow ? 0 : ((upper * upper - square) + 2 * upper * lower) + lower * lower);
}

/* Inlined with a constant type, so that the lanes become vector code. */
static inline __attribute__((always_inline)) km_long_sum squares_of(km_sparse vector, bool wide,
                                                                    bool narrow, double scale)
{
    double high[LANES] = {0}, low[LANES] = {0};
    size_t i = 0;
    vector.wide = wide;
    for (; i + LANES <= vector.count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            add_square(&high[lane], &low[lane], km_sparse_value(&vector, i + lane) * scale, narrow);
    for (size_t lane = 0; i + lane < vector.count; lane++)
        add_square(&high[lane], &low[lane], km_sparse_value(&vector, i + lane) * scale, narrow);
    for (size_t lane = 1; lane < LANES; lane++)
        add_exactly(high, low, high[lane], low[lane]);
    return (km_long_sum){high[0], low[0]};
}

km_long_sum km_sparse_squares(const km_sparse *vector, double scale)
{
    return vector->wide ? squares_of(*vector, true, false, scale)
           : scale == 1 ? squares_of(*vector, false, true, 1)
                        : squares_of(*vector, false, false, scale);
}

double km_sparse_distance(const km_sparse *row, double scale, const km_sparse *center,
                          km_long_sum squares)
{
    km_long_sum met = {0, 0};
    size_t shared = 0;
    double distance = 0;
    for (size_t first = 0; first < row->count; first += SEARCHES) {
        size_t count = KM_MIN(SEARCHES, row->count - first);
        const uint32_t *wanted = row->indexes + first;
        uint32_t places[SEARCHES] = {0};
        double values[SEARCHES] = {0};
        for (uint32_t left = center->count, half; (half = left / 2) > 0; left -= half)
            for (size_t i = 0; i < count; i++)
                places[i] += -(uint32_t)(center->indexes[places[i] + half] <= wanted[i]) & half;
        for (size_t i = 0; i < count && center->count > 0; i++) {
            bool found = center->indexes[places[i]] == wanted[i];
            values[i] = ((const double *)center->values)[places[i]] * found;
            shared += found;
        }
        for (size_t i = 0; i < count; i++) {
            double offset = km_sparse_value(row, first + i) * scale - values[i];
            distance += offset * offset;
        }
        km_long_sum part =
            squares_of((km_sparse){NULL, values, .count = (uint32_t)count}, true, false, 1);
        add_exactly(&met.high, &met.low, part.high, part.low);
    }
    double rest = (squares.high - met.high) + (squares.low - met.low);
    return distance + (shared < center->count ? KM_MAX(rest, 0) : 0);
}

double km_sparse_gap(const km_sparse *a, const km_sparse *b)
{
    const double *left = a->values, *right = b->values;
    size_t i = 0, j = 0;
    double gap = 0;
    while (i < a->count && j < b->count) {
        bool ours = a->indexes[i] <= b->indexes[j], theirs = b->indexes[j] <= a->indexes[i];
        double offset = left[i] * ours - right[j] * theirs;
        gap += offset * offset;
        i += ours;
        j += theirs;
    }
    for (; i < a->count; i++)
        gap += left[i] * left[i];
    for (; j < b->count; j++)
        gap += right[j] * right[j];
    return gap;
}
