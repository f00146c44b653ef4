#include "table/text/amount.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

enum { LONGEST_AMOUNT = 64 };

/* A symbol comes before those that it ends with. Lone high bytes are Windows-1252's €, £ and ¥. */
static const char *const units[] = {
    "%",   "US$", "CA$", "AU$", "NZ$", "HK$", "MX$", "NT$", "R$",   "C$",   "A$",  "S$",  "$",
    "€",   "£",   "¥",   "￥",  "₹",   "₩",   "₽", "₺",   "₪",    "₫",    "₱",   "₦",   "₴",
    "฿",   "zł",  "Kč",  "kr.", "kr",  "Ft",  "Rs.", "Rs",  "Rp",   "USD",  "EUR", "GBP", "CHF",
    "JPY", "CNY", "INR", "CAD", "AUD", "NZD", "SEK", "NOK", "DKK",  "PLN",  "CZK", "HUF", "BRL",
    "MXN", "ZAR", "KRW", "SGD", "HKD", "RUB", "TRY", "AED", "\x80", "\xa3", "\xa5"};

static const char *const wide_spaces[] = {"\u00a0", "\u202f", "\xa0"};
static const char *const minus_signs[] = {"-", "\u2212"};

static bool ends_with(km_text text, const char *end)
{
    size_t size = strlen(end);
    return text.size >= size && memcmp(text.bytes + text.size - size, end, size) == 0;
}

static size_t starts_with_any(km_text text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (km_text_starts(text, prefixes[i]))
            return strlen(prefixes[i]);
    return 0;
}

/* A lone byte counts only after ASCII, as it may otherwise end a character of UTF-8. */
static bool ends_with_symbol(km_text text, const char *symbol)
{
    return ends_with(text, symbol) &&
           (symbol[1] || isascii(symbol[0]) || text.size == 1 ||
            isascii(text.bytes[text.size - 2]) || text.bytes[text.size - 2] == '\xa0');
}

km_text km_amount_trim(km_text text)
{
    for (size_t before = SIZE_MAX; text.size < before;) {
        text = km_text_trim(text);
        before = text.size;
        if (text.size == 0 || (isascii(text.bytes[0]) && isascii(text.bytes[text.size - 1])))
            break;
        text = km_text_after(text, starts_with_any(text, wide_spaces, KM_LENGTH(wide_spaces)));
        for (size_t i = 0; i < KM_LENGTH(wide_spaces); i++)
            if (ends_with_symbol(text, wide_spaces[i]))
                text.size -= strlen(wide_spaces[i]);
    }
    return text;
}

static size_t count_digits(km_text text)
{
    size_t count = 0;
    while (count < text.size && isdigit((unsigned char)text.bytes[count]))
        count++;
    return count;
}

/* Letters need a space, since USD100 may be a code. */
static bool take_unit(km_amount *amount)
{
    km_text text = amount->digits;
    bool before = !isdigit((unsigned char)text.bytes[0]);
    bool after = !isdigit((unsigned char)text.bytes[text.size - 1]);
    for (size_t i = 0; (before || after) && i < KM_LENGTH(units); i++) {
        size_t size = strlen(units[i]);
        bool first = before && km_text_starts(text, units[i]);
        if (!first && !(after && ends_with_symbol(text, units[i])))
            continue;
        km_text rest = {text.bytes + (first ? size : 0), text.size - size};
        bool letters = isalpha((unsigned char)units[i][size - 1]);
        if (letters && km_amount_trim(rest).size == rest.size)
            continue;
        memcpy(&amount->unit, units[i], size);
        amount->unit_first = first;
        amount->digits = rest;
        return true;
    }
    return false;
}

static bool take_sign(km_amount *amount)
{
    km_text text = amount->digits;
    size_t minus = starts_with_any(text, minus_signs, KM_LENGTH(minus_signs));
    /* SAP and mainframes write the minus last. */
    if (!minus && text.size > 1 && ends_with(text, "-") &&
        isdigit((unsigned char)text.bytes[text.size - 2])) {
        amount->digits.size--;
        return amount->negative = true;
    }
    amount->bracketed = text.size > 2 && text.bytes[0] == '(' && ends_with(text, ")");
    amount->negative = minus || amount->bracketed;
    size_t size = minus ? minus : amount->bracketed || text.bytes[0] == '+';
    amount->digits = (km_text){text.bytes + size, text.size - size - amount->bracketed};
    return size > 0;
}

km_amount km_amount_split(km_text cell)
{
    km_amount amount = {.digits = cell};
    size_t sign = cell.size > 1 && cell.bytes[0] == '-';
    if (cell.size > 0 && isdigit((unsigned char)cell.bytes[sign]) &&
        isdigit((unsigned char)cell.bytes[cell.size - 1]))
        return (km_amount){.digits = km_text_after(cell, sign), .negative = sign};
    for (bool has_sign = false; amount.digits.size > 0;) {
        if (!has_sign && take_sign(&amount))
            has_sign = true;
        else if (amount.unit || !take_unit(&amount))
            break;
        amount.digits = km_amount_trim(amount.digits);
    }
    /* The accounting format writes zero as "$ -". */
    if (amount.digits.size == 0 && amount.negative && !amount.bracketed && amount.unit &&
        amount.unit != KM_PERCENT) {
        amount.digits = km_text_of("0");
        amount.negative = false;
    }
    return amount;
}

/* The size of the thousands separator that starts `text`, or 0. */
static size_t group_mark(km_text text, char point)
{
    const char *const marks[] = {point == '.' ? "," : ".", " ", "'", "\u2019"};
    size_t size = starts_with_any(text, marks, KM_LENGTH(marks));
    return size ? size : starts_with_any(text, wide_spaces, KM_LENGTH(wide_spaces));
}

bool km_amount_value(km_amount amount, char point, double *value)
{
    static const char hundredth[] = "e-2";
    char plain[1 + LONGEST_AMOUNT + sizeof hundredth] = {amount.negative ? '-' : '+'};
    km_text text = amount.digits;
    if (text.size > LONGEST_AMOUNT)
        return false;
    size_t size = 1, digits = count_digits(text), mark;
    bool may_group = digits >= 1 && digits <= 3 && text.bytes[0] != '0';
    for (;; digits = 3) {
        memcpy(plain + size, text.bytes, digits);
        size += digits;
        text = km_text_after(text, digits);
        if (!may_group || text.size == 0 || (mark = group_mark(text, point)) == 0)
            break;
        text = km_text_after(text, mark);
        if (count_digits(text) != 3 || memchr(text.bytes, 'e', text.size) ||
            memchr(text.bytes, 'E', text.size))
            return false;
    }
    memcpy(plain + size, text.bytes, text.size);
    size += text.size;
    memcpy(plain + size, hundredth, sizeof hundredth);
    size += amount.unit == KM_PERCENT ? strlen(hundredth) : 0;
    return km_number_parse((km_text){plain, size}, point, value);
}
