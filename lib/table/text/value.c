#include "table/text/value.h"

#include <ctype.h>
#include <math.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/text/split.h"

enum { LONGEST_AMOUNT = 64, LONGEST_AFFIX = 4, SHOWN_BYTES = 60 };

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

/* Spreadsheets and web pages also pad with no-break spaces. */
static km_text trim(km_text text)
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

static size_t leading_digits(km_text text)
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
        if (letters && trim(rest).size == rest.size)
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
    km_amount amount = {.digits = cell = trim(cell)};
    size_t sign = cell.size > 1 && cell.bytes[0] == '-';
    if (cell.size > 0 && isdigit((unsigned char)cell.bytes[sign]) &&
        isdigit((unsigned char)cell.bytes[cell.size - 1]))
        return (km_amount){.digits = km_text_after(cell, sign), .negative = sign};
    for (bool has_sign = false; amount.digits.size > 0;) {
        if (!has_sign && take_sign(&amount))
            has_sign = true;
        else if (amount.unit || !take_unit(&amount))
            break;
        amount.digits = trim(amount.digits);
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

double km_amount_value(km_amount amount, char point)
{
    static const char hundredth[] = "e-2";
    char plain[1 + LONGEST_AMOUNT + sizeof hundredth] = {amount.negative ? '-' : '+'};
    km_text text = amount.digits;
    if (text.size > LONGEST_AMOUNT)
        return NAN;
    size_t size = 1, digits = leading_digits(text), mark;
    bool may_group = digits >= 1 && digits <= 3 && text.bytes[0] != '0';
    for (;; digits = 3) {
        memcpy(plain + size, text.bytes, digits);
        size += digits;
        text = km_text_after(text, digits);
        if (!may_group || text.size == 0 || (mark = group_mark(text, point)) == 0)
            break;
        text = km_text_after(text, mark);
        if (leading_digits(text) != 3 || memchr(text.bytes, 'e', text.size) ||
            memchr(text.bytes, 'E', text.size))
            return NAN;
    }
    memcpy(plain + size, text.bytes, text.size);
    size += text.size;
    memcpy(plain + size, hundredth, sizeof hundredth);
    size += amount.unit == KM_PERCENT ? strlen(hundredth) : 0;
    double value;
    return km_number_parse((km_text){plain, size}, point, &value) ? value : NAN;
}

static double value_with(const km_request *request, km_text cell, km_amount amount, char point)
{
    double value;
    if (amount.unit || !km_number_parse(cell, point, &value))
        value = km_amount_value(amount, point);
    /* Nobody writes 1.2 dollars as $1,200. */
    bool price = amount.unit_first && amount.unit != KM_PERCENT && !request->decimal;
    return price && point == ',' && !isnan(value) &&
                   fabs(km_amount_value(amount, '.')) > fabs(value)
               ? NAN
               : value;
}

static bool is_infinity(km_text text)
{
    text = km_text_after(text, km_text_starts(text, "-") || km_text_starts(text, "+"));
    return km_text_is(text, "inf") || km_text_is(text, "infinity");
}

static bool has_affixes(km_text text)
{
    size_t start = 0, end = text.size;
    while (start < end && !isalnum((unsigned char)text.bytes[start]))
        start++;
    while (end > start && !isdigit((unsigned char)text.bytes[end - 1]))
        end--;
    km_amount core = {.digits = {text.bytes + start, end - start}};
    return start <= LONGEST_AFFIX && text.size - end <= LONGEST_AFFIX &&
           !(isnan(km_amount_value(core, '.')) && isnan(km_amount_value(core, ',')));
}

/* NumPy 2 prints a list's items as np.float32(0.5). */
static km_text without_type(km_text element)
{
    km_text text = km_text_trim(element);
    const char *open = km_text_starts(text, "np.") ? memchr(text.bytes, '(', text.size) : NULL;
    const char *last = text.bytes + text.size - 1;
    return open && *last == ')' ? (km_text){open + 1, (size_t)(last - open - 1)} : element;
}

size_t km_cell_elements(km_text cell, km_text *elements, size_t most)
{
    cell = km_text_trim(cell);
    if (cell.size < 3)
        return 0;
    char first = cell.bytes[0], last = cell.bytes[cell.size - 1];
    if ((first != '[' || last != ']') && (first != '{' || last != '}'))
        return 0;
    size_t count = km_split_words((km_text){cell.bytes + 1, cell.size - 2}, ',', elements, most);
    if (memchr(cell.bytes, '(', cell.size))
        for (size_t i = 0; i < KM_MIN(count, most); i++)
            elements[i] = without_type(elements[i]);
    return count;
}

static km_cell_kind classify_scalar(const km_request *request, km_text cell)
{
    if (km_request_is_missing(request, cell))
        return KM_CELL_MISSING;
    size_t sign = cell.bytes[0] == '-' || cell.bytes[0] == '+', digits = 0;
    for (size_t i = 0; i < cell.size; i++)
        digits += cell.bytes[i] >= '0' && cell.bytes[i] <= '9';
    if (digits > 0 && digits == cell.size - sign)
        return KM_CELL_INTEGER;
    /* The usual cell: no thousands stand after its point. */
    const char *mark = digits + sign + 1 == cell.size ? memchr(cell.bytes, '.', cell.size) : NULL;
    if (digits > 0 && mark && cell.bytes + cell.size - mark != 4)
        return KM_CELL_POINT;
    if (is_infinity(cell))
        return KM_CELL_NUMBER;
    if (digits == 0 && !memchr(cell.bytes, '-', cell.size))
        return KM_CELL_WORD;
    km_amount amount = km_amount_split(cell);
    double point = value_with(request, cell, amount, '.');
    double comma = value_with(request, cell, amount, ',');
    if (isnan(point) != isnan(comma))
        return isnan(comma) ? KM_CELL_POINT : KM_CELL_COMMA;
    if (!isnan(point) && point != comma)
        return memchr(cell.bytes, ',', cell.size) ? KM_CELL_EITHER_COMMA : KM_CELL_EITHER_POINT;
    /* Digits in threes with plain spaces may as well be a telephone number. */
    if (!isnan(point) && (amount.unit || !memchr(cell.bytes, ' ', cell.size)))
        return KM_CELL_NUMBER;
    return has_affixes(cell) ? KM_CELL_AMOUNT : KM_CELL_WORD;
}

km_cell_kind km_cell_classify(const km_request *request, km_text cell)
{
    km_text elements[2];
    size_t count = km_cell_elements(cell, elements, KM_LENGTH(elements));
    bool vector = count > 0;
    for (size_t i = 0; i < KM_MIN(count, KM_LENGTH(elements)); i++)
        vector &= !km_cell_is_text(classify_scalar(request, trim(elements[i])));
    return vector ? KM_CELL_VECTOR : classify_scalar(request, trim(cell));
}

/*
 * Whether a point before three digits may part thousands, where nothing has shown the decimal mark.
 * Semicolons go with decimal commas, and what writes 950 without decimals does not write 1.2 as
 * 1.200.
 */
static bool may_be_thousands(km_dialect dialect, km_text digits)
{
    return dialect.undecided && digits.size > 4 && digits.bytes[digits.size - 4] == '.' &&
           (dialect.delimiter == ';' ||
            (dialect.delimiter != ',' && digits.bytes[digits.size - 1] == '0'));
}

bool km_cells_are_certain(km_dialect dialect, const km_text *cells, size_t count, double *values)
{
    bool certain = true;
    for (size_t i = 0; i < count; i++)
        if (cells[i].size > 4 && may_be_thousands(dialect, km_text_trim(cells[i]))) {
            values[i] = NAN;
            certain = false;
        }
    return certain;
}

void km_cell_refuse(const char *name, km_text cell, const char *why)
{
    cell = km_text_trim(cell);
    km_fail("column \"%.200s\": \"%.*s%s\" %s", name, (int)KM_MIN(cell.size, SHOWN_BYTES),
            cell.bytes, cell.size > SHOWN_BYTES ? "..." : "", why);
}

double km_cell_read(const km_request *request, const km_layout *layout, size_t column, km_text cell)
{
    km_field *field = km_layout_field(layout, column);
    km_dialect dialect = field->elements ? (km_dialect){.decimal = '.'} : layout->dialect;
    const char *name = layout->columns[column].name;
    double ours;
    cell = trim(cell);
    if (field->unit != KM_PERCENT && !may_be_thousands(dialect, cell) &&
        km_number_parse(cell, dialect.decimal, &ours))
        return ours;
    if (km_request_is_missing(request, cell))
        return NAN;
    if (is_infinity(cell))
        return INFINITY;
    km_amount amount = km_amount_split(cell);
    ours = value_with(request, cell, amount, dialect.decimal);
    double theirs = value_with(request, cell, amount, dialect.decimal == '.' ? ',' : '.');
    double value = isnan(ours) ? theirs : ours;
    if (isnan(value))
        km_cell_refuse(name, cell,
                       has_affixes(cell)
                           ? "is not a number"
                           : "is not a number; if it marks a missing value, list it in --na");
    /* A column that began empty takes the unit of the first amount that any worker meets. */
    if (amount.unit && field->content == KM_EMPTY)
        atomic_compare_exchange_strong(&field->unit, &(km_unit){0}, amount.unit);
    if (amount.unit && amount.unit != field->unit)
        km_cell_refuse(name, cell,
                       "differs in its currency or percent sign from the rest of the column");
    if (!amount.unit && field->unit == KM_PERCENT && value != 0 &&
        !km_request_lists_value(request, value))
        km_cell_refuse(
            name, cell,
            "lacks the percent sign that the column has; add it, or list the value in --na");
    /* A point is the decimal mark anywhere that it can be nothing else, but 1,2 may be a list. */
    if (isnan(ours) && (request->decimal || (dialect.decimal == '.' && !dialect.undecided)))
        km_cell_refuse(name, cell, "is not a number with this table's decimal mark; see --decimal");
    if ((fabs(ours) > fabs(theirs) && !dialect.grouped) ||
        (fabs(ours) < fabs(theirs) && may_be_thousands(dialect, amount.digits)))
        km_cell_refuse(name, cell, KM_ASK_DECIMAL);
    return value;
}
