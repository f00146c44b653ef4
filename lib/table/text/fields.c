/* The small questions about lines and fields that split.h declares. */
#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/text/split.h"

km_text km_field_text(km_text field)
{
    return field.bytes[-1] == '"' ? field : km_text_trim(field);
}

bool km_text_is_bare(km_text text)
{
    /* ^Z is how DOS ended a file. */
    for (size_t i = 0; i < text.size; i++)
        if (!text.bytes[i] || !strchr(" \t,;|\r\n\x1a", text.bytes[i]))
            return false;
    return true;
}

bool km_text_has_digit(km_text text)
{
    while (text.size > 0 && !isdigit((unsigned char)text.bytes[text.size - 1]))
        text.size--;
    return text.size > 0;
}

size_t km_fields_filled(const km_text *fields, size_t count)
{
    while (count > 0 && km_text_is_bare(fields[count - 1]))
        count--;
    return count;
}

bool km_fields_fit(km_text *fields, size_t count, size_t width, char delimiter)
{
    if (count <= width)
        return count == width;
    size_t solid = 0;
    for (size_t i = 0; delimiter == '\t' && i < count; i++)
        solid += km_text_trim(fields[i]).size > 0;
    if (solid != width)
        return km_fields_filled(fields, count) <= width;
    for (size_t i = 0, kept = 0; i < count; i++)
        if (km_text_trim(fields[i]).size > 0)
            fields[kept++] = fields[i];
    return true;
}

uint64_t km_names_checksum(const km_text *fields, size_t count)
{
    uint64_t checksum = 0;
    for (size_t i = 0; i < count; i++, checksum = km_mix(checksum + 1)) {
        bool marked = fields[i].size > 2 && memcmp(fields[i].bytes, "\ufeff", 3) == 0;
        km_text name = km_text_trim(km_text_after(fields[i], marked ? 3 : 0));
        /* After a byte order mark, quotes did not count as such. */
        for (size_t j = 0; j < name.size; j++)
            if (name.bytes[j] != '"')
                checksum = 257 * checksum + (unsigned)tolower((unsigned char)name.bytes[j]);
    }
    return checksum | 1;
}

bool km_line_is_remark(km_text line)
{
    return km_text_starts(line, "#") && (line.size == 1 || strchr(" \t#!\r\n", line.bytes[1]));
}

char km_line_states_delimiter(km_text line)
{
    line = km_text_after(line, km_text_starts(line, "\""));
    if (line.size < 5 || !km_text_is((km_text){line.bytes, 4}, "sep=") ||
        strchr("\"\r\n", line.bytes[4]))
        return 0;
    km_text rest = km_text_after(line, 5);
    return km_text_is_bare(km_text_after(rest, km_text_starts(rest, "\""))) ? line.bytes[4] : 0;
}

size_t km_line_size(km_text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] == '\n' || text.bytes[i] == '\r')
            return i + 1 + km_text_starts(km_text_after(text, i), "\r\n");
    return text.size;
}

km_text km_line_take(km_text *text)
{
    km_text line = {text->bytes, km_line_size(*text)};
    *text = km_text_after(*text, line.size);
    while (line.size > 0 &&
           (line.bytes[line.size - 1] == '\n' || line.bytes[line.size - 1] == '\r'))
        line.size--;
    return line;
}

size_t km_solid_size(km_text text)
{
    while (text.size > 0 && km_text_is_bare(km_text_after(text, text.size - 1)))
        text.size--;
    return text.size;
}

size_t km_whole_lines_size(km_text text)
{
    if (text.size == 0)
        return 0;
    const char *feed = memrchr(text.bytes, '\n', text.size);
    size_t size = feed ? (size_t)(feed + 1 - text.bytes) : 0;
    const char *last =
        size < text.size ? memrchr(text.bytes + size, '\r', text.size - size - 1) : NULL;
    return last ? (size_t)(last + 1 - text.bytes) : size;
}
