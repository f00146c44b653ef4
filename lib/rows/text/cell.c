#include "rows/text/cell.h"

#include <ctype.h>
#include <math.h>

#include "base/memory.h"
#include "base/number.h"
#include "rows/text/split.h"

enum { LONGEST_GROUPED = 64, LONGEST_AFFIX = 4 };

static size_t count_digits(km_text text)
{
    size_t count = 0;
    while (count < text.size && isdigit((unsigned char)text.bytes[count]))
        count++;
    return count;
}

static size_t starts_with_any(km_text text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (km_text_starts(text, prefixes[i]))
            return strlen(prefixes[i]);
    return 0;
}

/* The size of the thousands separator that starts `text`, or 0. */
static size_t group_mark(km_text text, char point)
{
    const char *const marks[] = {point == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    return starts_with_any(text, marks, KM_LENGTH(marks));
}

/* Also reads a typographic minus. Separators must part the whole digits in threes. */
static bool parse_grouped(km_text text, char point, double *value)
{
    static const char *const minus[] = {"-", "\u2212"};
    char plain[LONGEST_GROUPED];
    size_t sign = starts_with_any(text, minus, KM_LENGTH(minus)), size = sign > 0;
    if (text.size > sizeof plain)
        return false;
    plain[0] = '-';
    text = km_text_after(text, sign ? sign : km_text_starts(text, "+"));
    size_t digits = count_digits(text), mark;
    bool may_group = digits >= 1 && digits <= 3 && text.bytes[0] != '0';
    if (digits == 0)
        return false;
    for (;; digits = 3) {
        memcpy(plain + size, text.bytes, digits);
        size += digits;
        text = km_text_after(text, digits);
        if (!may_group || (mark = group_mark(text, point)) == 0)
            break;
        text = km_text_after(text, mark);
        if (count_digits(text) != 3 || memchr(text.bytes, 'e', text.size) ||
            memchr(text.bytes, 'E', text.size))
            return false;
    }
    memcpy(plain + size, text.bytes, text.size);
    return km_number_parse((km_text){plain, size + text.size}, point, value);
}

static bool parse_as(km_text text, char point, double *value)
{
    return km_number_parse(text, point, value) || parse_grouped(text, point, value);
}

static bool is_infinity(km_text text)
{
    text = km_text_after(text, km_text_starts(text, "-") || km_text_starts(text, "+"));
    return km_text_is(text, "inf") || km_text_is(text, "infinity");
}

/* Spreadsheets and web pages also pad with no-break spaces. */
static km_text trim_cell(km_text cell)
{
    for (cell = km_text_trim(cell); km_text_starts(cell, "\u00a0");)
        cell = km_text_trim(km_text_after(cell, 2));
    while (cell.size >= 2 && km_text_starts(km_text_after(cell, cell.size - 2), "\u00a0"))
        cell = km_text_trim((km_text){cell.bytes, cell.size - 2});
    return cell;
}

static bool is_amount(km_text text)
{
    size_t start = 0, end = text.size;
    while (start < end && !isalnum((unsigned char)text.bytes[start]))
        start++;
    while (end > start && !isdigit((unsigned char)text.bytes[end - 1]))
        end--;
    km_text core = {text.bytes + start, end - start};
    double value;
    return start <= LONGEST_AFFIX && text.size - end <= LONGEST_AFFIX &&
           (parse_as(core, '.', &value) || parse_as(core, ',', &value));
}

size_t km_cell_elements(km_text cell, km_text *elements, size_t most)
{
    cell = km_text_trim(cell);
    if (cell.size < 3)
        return 0;
    char first = cell.bytes[0], last = cell.bytes[cell.size - 1];
    if ((first != '[' || last != ']') && (first != '{' || last != '}'))
        return 0;
    return km_split_words((km_text){cell.bytes + 1, cell.size - 2}, ',', elements, most);
}

static bool is_vector(const km_request *request, km_text cell)
{
    km_text elements[2];
    size_t count = km_cell_elements(cell, elements, KM_LENGTH(elements));
    bool numeric = count > 0;
    for (size_t i = 0; i < KM_MIN(count, KM_LENGTH(elements)); i++)
        numeric &= km_cell_read(request, (km_dialect){.decimal = '.'}, elements[i], &(double){0});
    return numeric;
}

km_cell km_cell_classify(const km_request *request, km_text cell)
{
    cell = trim_cell(cell);
    if (km_request_is_missing(request, cell))
        return KM_CELL_MISSING;
    size_t sign = cell.bytes[0] == '-' || cell.bytes[0] == '+';
    if (cell.size > sign && count_digits(km_text_after(cell, sign)) == cell.size - sign)
        return KM_CELL_INTEGER;
    double with_point, with_comma;
    bool point = parse_as(cell, '.', &with_point), comma = parse_as(cell, ',', &with_comma);
    if (point && comma && with_point != with_comma)
        return memchr(cell.bytes, ',', cell.size) ? KM_CELL_EITHER_COMMA : KM_CELL_EITHER_POINT;
    if (point != comma)
        return point ? KM_CELL_POINT : KM_CELL_COMMA;
    /* Digits in threes with plain spaces may as well be a telephone number. */
    if ((point && !memchr(cell.bytes, ' ', cell.size)) || is_infinity(cell))
        return KM_CELL_NUMBER;
    if (is_vector(request, cell))
        return KM_CELL_VECTOR;
    return is_amount(cell) ? KM_CELL_AMOUNT : KM_CELL_WORD;
}

bool km_cell_read(const km_request *request, km_dialect dialect, km_text cell, double *value)
{
    cell = trim_cell(cell);
    if (km_number_parse(cell, dialect.decimal, value))
        return true;
    *value = NAN;
    if (km_request_is_missing(request, cell))
        return true;
    *value = INFINITY;
    if (is_infinity(cell))
        return true;
    double other;
    bool ours = parse_grouped(cell, dialect.decimal, value);
    bool theirs = parse_as(cell, dialect.decimal == '.' ? ',' : '.', &other);
    if (ours)
        return dialect.grouped || !theirs || other == *value;
    /* A point is the decimal mark anywhere that it can be nothing else, but 1,2 may be a list. */
    *value = theirs ? other : NAN;
    return theirs && dialect.decimal == ',' && !request->decimal;
}
