#include "base/text.h"

#include <string.h>
#include <strings.h>

void km_text_disarm(char *bytes, size_t size)
{
    unsigned char *text = (unsigned char *)bytes;
    for (size_t i = 0; i < size; i++) {
        bool c1 = text[i] >= 0x80 && text[i] < 0xa0;
        if (c1 && i > 0 && text[i - 1] == 0xc2)
            text[i - 1] = '?';
        /* After a byte above ASCII, a C1 code is the middle of a UTF-8 character. */
        if (text[i] < 0x20 || text[i] == 0x7f || (c1 && (i == 0 || text[i - 1] < 0x80)))
            text[i] = '?';
    }
}

void km_text_append_field(km_buffer *out, km_text field, char delimiter, bool guarded)
{
    static const bool special[256] = {['"'] = true, ['\n'] = true, ['\r'] = true};
    if (field.size == 0)
        return;
    char *at = km_buffer_reserve(out, 2 * field.size + 3);
    bool quoted = field.bytes[0] == ' ' || field.bytes[field.size - 1] == ' ';
    for (size_t i = 0; i < field.size; i++) {
        char byte = at[i] = field.bytes[i];
        quoted |= special[(unsigned char)byte] | (byte == delimiter);
    }
    if (!quoted && !guarded) {
        out->size += field.size;
        return;
    }
    if (quoted)
        *at++ = '"';
    if (guarded)
        *at++ = '\'';
    for (size_t i = 0; i < field.size; i++) {
        if (field.bytes[i] == '"')
            *at++ = '"';
        *at++ = field.bytes[i];
    }
    if (quoted)
        *at++ = '"';
    out->size = (size_t)(at - out->bytes);
}

km_text km_text_of(const char *string)
{
    return (km_text){string, strlen(string)};
}

km_text km_text_trim(km_text text)
{
    while (text.size > 0 && (text.bytes[0] == ' ' || text.bytes[0] == '\t'))
        text = km_text_after(text, 1);
    while (text.size > 0 && (text.bytes[text.size - 1] == ' ' || text.bytes[text.size - 1] == '\t'))
        text.size--;
    return text;
}

bool km_text_equal(km_text a, km_text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

bool km_text_starts(km_text text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text.size >= size && memcmp(text.bytes, prefix, size) == 0;
}

bool km_text_is(km_text text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.bytes, word, text.size) == 0;
}

const char *km_plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}
