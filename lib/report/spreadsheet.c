#include "report/spreadsheet.h"

#include <stdlib.h>

/* Digits, decimal marks and an exponent, with a sign only where a number has one. */
static bool is_numeral(const char *start, const char *end)
{
    bool has_digit = false;
    for (const char *at = start; at < end; at++) {
        bool digit = *at >= '0' && *at <= '9';
        bool exponent = has_digit && (*at == 'e' || *at == 'E');
        bool sign = (*at == '+' || *at == '-') && (at == start || at[-1] == 'e' || at[-1] == 'E');
        if (!digit && !exponent && !sign && *at != '.' && *at != ',')
            return false;
        has_digit |= digit;
    }
    return has_digit;
}

/* Reads the field at `at` into `field`, without its quoting. Returns where it ends. */
static const char *take_field(const char *at, const char *end, km_buffer *field)
{
    char *bytes = km_buffer_reserve(field, (size_t)(end - at) + 1);
    for (bool quoted = false; at < end && (quoted || *at != ','); at++) {
        if (*at != '"')
            bytes[field->size++] = *at;
        else if (quoted && at + 1 < end && at[1] == '"')
            bytes[field->size++] = *at++;
        else
            quoted = !quoted;
    }
    return at;
}

void km_spreadsheet_append_record(km_buffer *out, km_text record)
{
    km_buffer field = {0};
    for (const char *at = record.bytes, *end = at + record.size; at < end; field.size = 0) {
        at = take_field(at, end, &field);
        km_text_append_csv(out, (km_text){field.bytes, field.size},
                           !is_numeral(field.bytes, field.bytes + field.size));
        if (at < end)
            km_buffer_append(out, at++, 1);
    }
    free(field.bytes);
}
