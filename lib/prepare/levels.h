/* The distinct values of a column, counted. NaN is a value like any other. */
#ifndef KM_PREPARE_LEVELS_H
#define KM_PREPARE_LEVELS_H

#include <math.h>

#include "base/binned.h"
#include "base/wire.h"
#include "kernel/features.h"
#include "kernel/rows.h"
#include "table/dictionary.h"

enum { KM_MOST_LEVELS = 1000 };

typedef struct {
    double value;
    char *name; /* NULL until km_levels_name */
    uint64_t rows;
    int64_t weight[KM_BINS + 1]; /* a binned sum; empty where rows have no weights */
} km_level;

/* Start from `km_levels levels = {most}`. */
typedef struct {
    size_t most; /* past so many it overflows, and then has none */
    bool overflowed;
    size_t count, mask;
    km_level *items;
    uint32_t *slots; /* a hash table of indexes from 1 */
} km_levels;

/* Leaves it overflowed. */
void km_levels_clear(km_levels *levels);

/* Frees an array of `count`, which may be NULL. */
void km_levels_free(km_levels *levels, size_t count);

/* Whole numbers differ in their top bits, so the product's top bits serve. */
static inline size_t km_level_slot(uint64_t bits)
{
    return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U >> 48;
}

/* The index of a value from 1, or 0. */
static inline size_t km_levels_find(const km_levels *levels, double value)
{
    uint64_t bits = km_level_bits(value);
    for (size_t at = km_level_slot(bits); levels->slots; at++) {
        size_t index = levels->slots[at & levels->mask];
        if (!index || km_level_bits(levels->items[index - 1].value) == bits)
            return index;
    }
    return 0;
}

/* The level of a value, which is added if it is new. NULL once there are too many. */
km_level *km_levels_take(km_levels *levels, double value);

void km_levels_add_column(km_levels *levels, const km_rows *rows, size_t column);
void km_levels_merge(km_levels *into, const km_levels *from);

/* The caller frees it. NULL for text that the dictionary did not keep. */
char *km_level_name(double value, km_dictionary *dictionary);

/* Names the levels, and orders them: numbers, then text, then the missing value, "NA". */
void km_levels_name(km_levels *levels, km_dictionary *dictionary);

double km_level_weight(const km_level *level);

/* Returns `levels` when writing; else a new array of `count`. All must have their names. */
km_levels *km_levels_wire(km_wire *wire, km_levels *levels, size_t count);

#endif
