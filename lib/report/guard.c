#include "report/guard.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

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

static bool reads_as_formula(km_text text)
{
    unsigned char next = text.size > 1 ? (unsigned char)text.bytes[1] : 0;
    if (text.bytes[0] == '=' && (isalnum(next) || next >= 0x80 || next == '"' || next == '\''))
        return true;
    /* A function call, a DDE command or a reference to another sheet. */
    for (size_t i = 1; i < text.size; i++)
        if (text.bytes[i] == '(' || text.bytes[i] == '|' || text.bytes[i] == '!')
            return true;
    return false;
}

bool km_guard_applies(km_guard guard, km_text text)
{
    if (guard == KM_GUARD_NONE || text.size == 0)
        return false;
    char first = text.bytes[0];
    bool starts_formula = first == '=' || first == '+' || first == '-' || first == '@';
    if (guard == KM_GUARD_FORMULAS)
        return starts_formula && reads_as_formula(text);
    return (starts_formula || first == '\t' || first == '\r') &&
           (guard == KM_GUARD_ALL || !is_numeral(text.bytes, text.bytes + text.size));
}

void km_guard_note(uint64_t count)
{
    if (count > 0)
        km_note("put an apostrophe before %" PRIu64 " cell%s that a spreadsheet would run as a "
                "formula; --verbatim leaves text as it is",
                count, km_plural(count));
}
