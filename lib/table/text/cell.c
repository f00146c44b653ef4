#include "table/text/cell.h"

#include <ctype.h>
#include <math.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/text/amount.h"
#include "table/text/split.h"

enum { LONGEST_AFFIX = 4 };

/* A cell's value under each decimal mark, or NaN. */
typedef struct {
    km_amount amount;
    double point, comma;
} readings;

static double value_with(km_text cell, km_amount amount, char point)
{
    double value;
    return km_number_parse(cell, point, &value) || km_amount_value(amount, point, &value) ? value
                                                                                          : NAN;
}

static readings read_both(const km_request *request, km_text cell)
{
    km_amount amount = km_amount_split(cell);
    readings found = {amount, value_with(cell, amount, '.'), value_with(cell, amount, ',')};
    /* Nobody writes 1.2 dollars as $1,200. */
    if (amount.unit_first && amount.unit != KM_PERCENT && fabs(found.point) > fabs(found.comma) &&
        !request->decimal)
        found.comma = NAN;
    return found;
}

static bool is_infinity(km_text text)
{
    text = km_text_after(text, km_text_starts(text, "-") || km_text_starts(text, "+"));
    return km_text_is(text, "inf") || km_text_is(text, "infinity");
}

static size_t count_digits(km_text text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.bytes[i] >= '0' && text.bytes[i] <= '9';
    return count;
}

static bool has_affixes(km_text text)
{
    size_t start = 0, end = text.size;
    while (start < end && !isalnum((unsigned char)text.bytes[start]))
        start++;
    while (end > start && !isdigit((unsigned char)text.bytes[end - 1]))
        end--;
    km_amount core = {.digits = {text.bytes + start, end - start}};
    double value;
    return start <= LONGEST_AFFIX && text.size - end <= LONGEST_AFFIX &&
           (km_amount_value(core, '.', &value) || km_amount_value(core, ',', &value));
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

static bool is_vector(const km_request *request, km_text cell)
{
    km_text elements[2];
    size_t count = km_cell_elements(cell, elements, KM_LENGTH(elements));
    bool numeric = count > 0;
    for (size_t i = 0; i < KM_MIN(count, KM_LENGTH(elements)); i++)
        numeric &= !km_field_read(request, (km_dialect){.decimal = '.'}, &(km_field){0},
                                  elements[i], &(double){0});
    return numeric;
}

km_cell km_cell_classify(const km_request *request, km_text cell)
{
    cell = km_amount_trim(cell);
    if (km_request_is_missing(request, cell))
        return KM_CELL_MISSING;
    size_t sign = cell.bytes[0] == '-' || cell.bytes[0] == '+', digits = count_digits(cell);
    if (digits > 0 && digits == cell.size - sign)
        return KM_CELL_INTEGER;
    /* The usual cell: no thousands stand after its point. */
    const char *mark = digits + sign + 1 == cell.size ? memchr(cell.bytes, '.', cell.size) : NULL;
    if (digits > 0 && mark && cell.bytes + cell.size - mark != 4)
        return KM_CELL_POINT;
    if (is_vector(request, cell))
        return KM_CELL_VECTOR;
    if (digits == 0 && !memchr(cell.bytes, '-', cell.size))
        return is_infinity(cell) ? KM_CELL_NUMBER : KM_CELL_WORD;
    readings found = read_both(request, cell);
    bool point = !isnan(found.point), comma = !isnan(found.comma);
    if (point && comma && found.point != found.comma)
        return memchr(cell.bytes, ',', cell.size) ? KM_CELL_EITHER_COMMA : KM_CELL_EITHER_POINT;
    if (point != comma)
        return point ? KM_CELL_POINT : KM_CELL_COMMA;
    /* Digits in threes with plain spaces may as well be a telephone number. */
    if ((point && (found.amount.unit || !memchr(cell.bytes, ' ', cell.size))) || is_infinity(cell))
        return KM_CELL_NUMBER;
    return has_affixes(cell) ? KM_CELL_AMOUNT : KM_CELL_WORD;
}

km_unit km_cell_unit(km_text cell)
{
    return km_amount_split(km_amount_trim(cell)).unit;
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

/* A column that began empty takes the unit of the first amount that any worker meets. */
static bool fits_unit(const km_field *field, km_unit unit)
{
    km_unit known = 0;
    if (unit && field->content == KM_EMPTY)
        atomic_compare_exchange_strong(&((km_field *)field)->unit, &known, unit);
    return !unit || unit == field->unit;
}

static const char *read_formatted(const km_request *request, km_dialect dialect,
                                  const km_field *field, km_text cell, double *value)
{
    readings found = read_both(request, cell);
    bool points = dialect.decimal == '.';
    double ours = points ? found.point : found.comma, theirs = points ? found.comma : found.point;
    *value = isnan(ours) ? theirs : ours;
    if (isnan(*value))
        return has_affixes(cell) ? "is not a number"
                                 : "is not a number; if it marks a missing value, list it in --na";
    if (!fits_unit(field, found.amount.unit))
        return "differs in its currency or percent sign from the rest of the column";
    /* A point is the decimal mark anywhere that it can be nothing else, but 1,2 may be a list. */
    if (isnan(ours) && (request->decimal || (points && !dialect.undecided)))
        return "is not a number with this table's decimal mark; see --decimal";
    bool doubtful = fabs(ours) > fabs(theirs) ? !dialect.grouped
                                              : fabs(ours) < fabs(theirs) &&
                                                    may_be_thousands(dialect, found.amount.digits);
    return doubtful ? KM_ASK_DECIMAL : NULL;
}

const char *km_field_read(const km_request *request, km_dialect dialect, const km_field *field,
                          km_text cell, double *value)
{
    if (field->elements)
        dialect = (km_dialect){.decimal = '.'};
    cell = km_amount_trim(cell);
    if (!may_be_thousands(dialect, cell) && km_number_parse(cell, dialect.decimal, value))
        return NULL;
    *value = NAN;
    if (km_request_is_missing(request, cell))
        return NULL;
    *value = INFINITY;
    return is_infinity(cell) ? NULL : read_formatted(request, dialect, field, cell, value);
}
