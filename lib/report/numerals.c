#include "report/numerals.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { LINE_BYTES = 40 }; /* two snippets and the digits between them */

void km_numerals_init(km_numerals *numerals, const uint32_t *numbers, size_t count, char delimiter)
{
    numerals->clusters = km_alloc(count, sizeof *numerals->clusters);
    for (size_t c = 0; c < count; c++) {
        km_snippet *cluster = &numerals->clusters[c];
        cluster->size = (uint8_t)snprintf(cluster->bytes, sizeof cluster->bytes, "%c%u", delimiter,
                                          (unsigned)numbers[c]);
    }
    for (unsigned i = 0; i < KM_LENGTH(numerals->units); i++)
        (void)snprintf(numerals->units[i], sizeof numerals->units[i], "%03u", i);
}

void km_numerals_release(km_numerals *numerals)
{
    free(numerals->clusters);
}

static inline char *put_snippet(char *at, km_snippet text)
{
    memcpy(at, &text, sizeof text);
    return at + text.size;
}

static km_snippet thousands_of(uint64_t number)
{
    km_snippet text = {0};
    if (number >= 1000)
        text.size = (uint8_t)snprintf(text.bytes, sizeof text.bytes, "%" PRIu64, number / 1000);
    return text;
}

static inline char *put_row_number(const km_numerals *numerals, char *at, km_snippet thousands,
                                   size_t units)
{
    if (thousands.size == 0)
        return at + snprintf(at, LINE_BYTES, "%zu", units);
    at = put_snippet(at, thousands);
    memcpy(at, numerals->units[units], sizeof numerals->units[units]);
    return at + 3;
}

void km_append_row_number(const km_numerals *numerals, km_thousands *thousands, km_buffer *text,
                          uint64_t number)
{
    if (number / 1000 != thousands->value)
        *thousands = (km_thousands){number / 1000, thousands_of(number)};
    char *at = km_buffer_reserve(text, LINE_BYTES);
    text->size += (size_t)(put_row_number(numerals, at, thousands->text, number % 1000) - at);
}

void km_append_cluster(const km_numerals *numerals, km_buffer *text, uint32_t label)
{
    char *at = km_buffer_reserve(text, sizeof(km_snippet));
    text->size += (size_t)(put_snippet(at, numerals->clusters[label]) - at);
}

void km_append_plain_lines(const km_numerals *numerals, km_buffer *text, uint64_t number,
                           const uint32_t *labels, size_t count)
{
    const km_snippet *clusters = numerals->clusters;
    char *start = km_buffer_reserve(text, count * LINE_BYTES), *at = start;
    for (const uint32_t *end = labels + count; labels < end;) {
        km_snippet thousands = thousands_of(number);
        for (size_t units = number % 1000; units < 1000 && labels < end; units++, number++) {
            at = put_snippet(put_row_number(numerals, at, thousands, units), clusters[*labels++]);
            *at++ = '\n';
        }
    }
    text->size += (size_t)(at - start);
}
