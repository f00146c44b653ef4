/* Users' text and numbers, written so that they stay what they are. */
#ifndef KM_BASE_TEXT_H
#define KM_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* Bytes that need not end in NUL. */
typedef struct {
    const char *bytes;
    size_t size;
} km_text;

/* Replaces with '?' whatever a terminal would take as a command. */
void km_text_disarm(char *bytes, size_t size);

/* Appends one CSV field, quoted only if it must be. `spreadsheet` also defuses formulas. */
void km_text_append_csv(km_buffer *out, km_text field, bool spreadsheet);

km_text km_text_of(const char *string);

/* "s" unless there is exactly one. */
const char *km_plural(unsigned long long count);

#endif
