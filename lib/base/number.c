#include "base/number.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/memory.h"

enum { DIGITS = 24, ROOM = 64, WIDEST_PLAIN = 17, EXACT_DIGITS = 19, HUGE_EXPONENT = 100000 };

/* The eight digits of a number below 10^8, first digit in the lowest byte, by halving lanes. */
static uint64_t eight_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007fU;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fU;
    return tens | (twos - 10 * tens) << 8;
}

/* Writes DIGITS digits, and returns the stretch from the first to the last that is not 0. */
static km_text spell(uint64_t number, char *digits)
{
    uint64_t high = number / 100000000;
    uint64_t words[] = {high / 100000000 << 56, eight_digits(high % 100000000),
                        eight_digits(number % 100000000)};
    size_t first = words[0] ? 0 : words[1] ? 1 : 2, last = words[2] ? 2 : words[1] ? 1 : 0;
    size_t start = 8 * first + (size_t)__builtin_ctzll(words[first]) / 8;
    size_t end = 8 * last + 8 - (size_t)__builtin_clzll(words[last]) / 8;
    for (size_t i = 0; i < KM_LENGTH(words); i++) {
        uint64_t text = words[i] + 0x3030303030303030U;
        memcpy(digits + 8 * i, &text, sizeof text);
    }
    return (km_text){digits + start, end - start};
}

/* Copies are of a fixed size, which is quick; what they overrun is overwritten or left behind. */
static char *write_decimal(char *at, km_decimal number)
{
    char digits[3 * DIGITS];
    memset(digits + DIGITS, '0', (size_t)2 * DIGITS);
    km_text shown = spell(number.digits, digits);
    int count = (int)shown.size, whole = (int)(digits + DIGITS - shown.bytes) + number.exponent;
    if (whole <= 0 && whole > -4) {
        memcpy(at, "0.000", sizeof "0.000");
        memcpy(at + 2 - whole, shown.bytes, DIGITS);
        return at + 2 - whole + count;
    }
    bool plain = whole > 0 && whole <= WIDEST_PLAIN;
    int before = plain ? whole : 1, power = abs(whole - 1);
    memcpy(at, shown.bytes, DIGITS);
    at[before] = '.';
    memcpy(at + before + 1, shown.bytes + before, DIGITS);
    at += count > before ? count + 1 : before;
    if (plain)
        return at;
    *at++ = 'e';
    *at++ = whole > 0 ? '+' : '-';
    if (power >= 100)
        *at++ = (char)('0' + power / 100);
    *at++ = (char)('0' + power / 10 % 10);
    *at++ = (char)('0' + power % 10);
    return at;
}

void km_number_append(km_buffer *out, double value)
{
    char *at = km_buffer_reserve(out, ROOM);
    double magnitude = fabs(value);
    *at = '-';
    at += signbit(value) && !isnan(value);
    if (!isfinite(value)) {
        memcpy(at, isnan(value) ? "nan" : "inf", 4);
        at += 3;
    } else if (magnitude < 1e8 && magnitude == (int32_t)magnitude) {
        uint64_t digits = eight_digits((uint64_t)(int32_t)magnitude);
        int zeros = __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
        digits = (digits + 0x3030303030303030U) >> 8 * zeros;
        memcpy(at, &digits, sizeof digits);
        at += 8 - zeros;
    } else {
        at = write_decimal(at, km_decimal_shortest(magnitude));
    }
    out->size = (size_t)(at - out->bytes);
}

static bool take_sign(km_text *text)
{
    bool negative = text->size > 0 && text->bytes[0] == '-';
    if (negative || (text->size > 0 && text->bytes[0] == '+'))
        *text = km_text_after(*text, 1);
    return negative;
}

/* Adds a run of digits to `number`, counts those after its leading zeros, and returns its size. */
static size_t take_digits(km_text *text, uint64_t *number, size_t *significant)
{
    size_t count = 0;
    for (unsigned digit; count < text->size && (digit = text->bytes[count] - '0') <= 9; count++) {
        *significant += *significant > 0 || digit > 0;
        *number = *number * 10 + digit;
    }
    *text = km_text_after(*text, count);
    return count;
}

static double round_slowly(km_text text, char point)
{
    char *copy = km_format("%.*s", (int)text.size, text.bytes), *mark = strchr(copy, point);
    if (mark)
        *mark = '.';
    double value = strtod(copy, NULL);
    free(copy);
    return value;
}

bool km_number_parse(km_text text, char point, double *value)
{
    bool negative = take_sign(&text), negative_power = false;
    km_text rest = text;
    uint64_t digits = 0, power = 0;
    size_t significant = 0, power_digits = 0, decimals = 0;
    size_t whole = take_digits(&rest, &digits, &significant);
    if (rest.size > 0 && rest.bytes[0] == point) {
        rest = km_text_after(rest, 1);
        decimals = take_digits(&rest, &digits, &significant);
    }
    if (rest.size > 0 && (rest.bytes[0] == 'e' || rest.bytes[0] == 'E')) {
        rest = km_text_after(rest, 1);
        negative_power = take_sign(&rest);
        if (take_digits(&rest, &power, &power_digits) == 0)
            return false;
    }
    if (rest.size > 0 || whole + decimals == 0)
        return false;
    bool small = significant <= EXACT_DIGITS && power_digits <= 5 && decimals < HUGE_EXPONENT;
    km_decimal number = {digits, 0};
    if (small)
        number.exponent = (negative_power ? -(int)power : (int)power) - (int)decimals;
    if (!small || !(km_decimal_round_short(number, value) || km_decimal_round(number, value)))
        *value = round_slowly(text, point);
    *value = negative ? -*value : *value;
    return true;
}
