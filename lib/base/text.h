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

/* Appends one field, quoted only if it must be. `guarded` puts an apostrophe before the text. */
void km_text_append_field(km_buffer *out, km_text field, char delimiter, bool guarded);

km_text km_text_of(const char *string);

/* Without the spaces and tabs at either end. */
km_text km_text_trim(km_text text);

bool km_text_equal(km_text a, km_text b);
bool km_text_starts(km_text text, const char *prefix);

/* Whether `text` is `word`, in any letter case. */
bool km_text_is(km_text text, const char *word);

/* What follows the first `count` bytes. */
static inline km_text km_text_after(km_text text, size_t count)
{
    return (km_text){text.bytes + count, text.size - count};
}

/* "s" unless there is exactly one. */
const char *km_plural(unsigned long long count);

#endif
