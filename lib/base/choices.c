#include "base/choices.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { MOST_CHOICES = 256 };

static size_t find(const km_choices *choices, const char *name)
{
    size_t at = 0;
    while (at < choices->count && strcmp(choices->items[at].name, name) != 0)
        at++;
    return at;
}

const char *km_chosen(const km_choices *choices, const char *name)
{
    size_t at = find(choices, name);
    return at < choices->count ? choices->items[at].value : NULL;
}

void km_choose(km_choices *choices, const char *name, const char *value)
{
    km_choice added = {value ? km_copy_string(name) : NULL, km_copy_string(value)};
    size_t at = find(choices, name);
    if (at < choices->count) {
        free(choices->items[at].name);
        free(choices->items[at].value);
        memmove(choices->items + at, choices->items + at + 1,
                (--choices->count - at) * sizeof added);
    }
    if (!value)
        return;
    choices->items = km_resize(choices->items, choices->count + 1, sizeof added);
    choices->items[choices->count++] = added;
}

bool km_choices_agree(const km_choices *a, const km_choices *b, const char *name)
{
    const char *left = km_chosen(a, name), *right = km_chosen(b, name);
    return left && right ? strcmp(left, right) == 0 : left == right;
}

void km_choices_release(km_choices *choices)
{
    while (choices->count > 0)
        km_choose(choices, choices->items->name, NULL);
    free(choices->items);
    choices->items = NULL;
}

void km_choices_wire(km_wire *wire, km_choices *choices)
{
    size_t count = km_wire_count(wire, choices->count, MOST_CHOICES);
    for (size_t i = 0; i < count; i++) {
        km_choice item = km_wire_reading(wire) ? (km_choice){0} : choices->items[i];
        km_wire_string(wire, &item.name);
        km_wire_string(wire, &item.value);
        if (!km_wire_reading(wire))
            continue;
        km_wire_require(wire, item.name && item.value);
        if (item.name)
            km_choose(choices, item.name, item.value);
        free(item.name);
        free(item.value);
    }
}
