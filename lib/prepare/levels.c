#include "prepare/levels.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"

void km_levels_clear(km_levels *levels)
{
    for (size_t i = 0; i < levels->count; i++)
        free(levels->items[i].name);
    free(levels->items);
    free(levels->slots);
    *levels = (km_levels){levels->most, .overflowed = true};
}

void km_levels_free(km_levels *levels, size_t count)
{
    for (size_t j = 0; levels && j < count; j++)
        km_levels_clear(&levels[j]);
    free(levels);
}

static void enter(km_levels *levels, size_t index)
{
    size_t at = km_level_slot(km_level_bits(levels->items[index].value));
    while (levels->slots[at & levels->mask])
        at++;
    levels->slots[at & levels->mask] = (uint32_t)index + 1;
}

/* Leaves room for more, in a table that is at most a quarter full. */
static void rehash(km_levels *levels)
{
    size_t room = 8;
    while (room <= levels->count)
        room *= 2;
    levels->items = km_resize(levels->items, room, sizeof *levels->items);
    free(levels->slots);
    levels->slots = km_alloc(4 * room, sizeof *levels->slots);
    levels->mask = 4 * room - 1;
    for (size_t i = 0; i < levels->count; i++)
        enter(levels, i);
}

km_level *km_levels_take(km_levels *levels, double value)
{
    size_t index = km_levels_find(levels, value);
    if (index)
        return &levels->items[index - 1];
    if (levels->overflowed || levels->count == levels->most) {
        km_levels_clear(levels);
        return NULL;
    }
    if (4 * levels->count >= levels->mask)
        rehash(levels);
    levels->items[levels->count] = (km_level){.value = isnan(value) ? NAN : value + 0.0};
    enter(levels, levels->count);
    return &levels->items[levels->count++];
}

void km_levels_add_column(km_levels *levels, const km_rows *rows, size_t column)
{
    for (size_t i = 0; i < rows->count; i++) {
        double value = km_rows_stored(rows, i, column);
        size_t index = km_levels_find(levels, value);
        km_level *level = index ? &levels->items[index - 1] : km_levels_take(levels, value);
        if (!level)
            return;
        level->rows++;
        if (rows->weights)
            km_binned_add(level->weight, KM_BINS, rows->weights[i]);
    }
}

static int compare_levels(const void *left, const void *right)
{
    const km_level *a = left, *b = right;
    if (isnan(a->value) || isnan(b->value))
        return !!isnan(a->value) - !!isnan(b->value);
    int order = km_is_code(a->value) && km_is_code(b->value) ? strcmp(a->name, b->name) : 0;
    return order ? order : (a->value > b->value) - (a->value < b->value);
}

static void sort(km_levels *levels)
{
    if (levels->count == 0)
        return;
    qsort(levels->items, levels->count, sizeof *levels->items, compare_levels);
    rehash(levels);
}

void km_levels_merge(km_levels *into, const km_levels *from)
{
    if (from->overflowed)
        km_levels_clear(into);
    for (size_t i = 0; i < from->count; i++) {
        km_level *level = km_levels_take(into, from->items[i].value);
        if (!level)
            return;
        level->rows += from->items[i].rows;
        km_binned_merge(level->weight, from->items[i].weight, KM_BINS);
        if (!level->name || strcmp(from->items[i].name, level->name) < 0) {
            free(level->name);
            level->name = km_copy_string(from->items[i].name);
        }
    }
    if (from->count > 0 && from->items->name)
        sort(into);
}

char *km_level_name(double value, km_dictionary *dictionary)
{
    if (isnan(value) || km_is_code(value))
        return km_copy_string(isnan(value) ? "NA" : km_dictionary_text(dictionary, value));
    km_buffer number = {0};
    km_number_append(&number, value);
    return km_buffer_string(&number);
}

void km_levels_name(km_levels *levels, km_dictionary *dictionary)
{
    for (size_t i = 0; i < levels->count; i++)
        if (!(levels->items[i].name = km_level_name(levels->items[i].value, dictionary)))
            km_levels_clear(levels);
    sort(levels);
}

double km_level_weight(const km_level *level)
{
    double weight = km_binned_value(level->weight, KM_BINS);
    return weight > 0 ? weight : (double)level->rows;
}

km_levels *km_levels_wire(km_wire *wire, km_levels *levels, size_t count)
{
    bool reading = km_wire_reading(wire);
    if (reading)
        levels = km_alloc(count, sizeof *levels);
    for (km_levels *own = levels; own < levels + count && !wire->bad; own++) {
        own->most = km_wire_count(wire, own->most, KM_MOST_LEVELS);
        km_wire_bool(wire, &own->overflowed);
        size_t stored = km_wire_count(wire, own->count, own->overflowed ? 0 : own->most);
        for (size_t i = 0; i < stored; i++) {
            double value = reading ? 0 : own->items[i].value;
            km_wire_bytes(wire, &value, sizeof value);
            if (reading && !km_wire_require(wire, !km_levels_find(own, value)))
                break;
            km_level *level = km_levels_take(own, value);
            km_wire_string(wire, &level->name);
            km_wire_u64(wire, &level->rows);
            km_wire_bytes(wire, level->weight, sizeof level->weight);
            km_wire_require(wire, level->name && km_binned_valid(level->weight, KM_BINS));
        }
    }
    return levels;
}
