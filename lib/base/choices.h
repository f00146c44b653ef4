/* Options as they were typed, by name, for files to keep. A zeroed km_choices has none. */
#ifndef KM_BASE_CHOICES_H
#define KM_BASE_CHOICES_H

#include "base/wire.h"

typedef struct {
    char *name, *value;
} km_choice;

typedef struct {
    size_t count;
    km_choice *items;
} km_choices;

/* NULL if it was not given. */
const char *km_chosen(const km_choices *choices, const char *name);

/* Copies the value. NULL removes the option. */
void km_choose(km_choices *choices, const char *name, const char *value);

/* Whether the option has one value in both, or is in neither. */
bool km_choices_agree(const km_choices *a, const km_choices *b, const char *name);

void km_choices_release(km_choices *choices);
void km_choices_wire(km_wire *wire, km_choices *choices);

#endif
