/* Whether a first line of numbers names the columns, as years, doses and wavelengths do. */
#include <math.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/text/preview.h"

enum { FIRST_YEAR = 1800, LAST_YEAR = 2100, LONG_SERIES = 6, SOME_ROWS = 8, MOST_ROWS = 200 };

/* How the numbers of one record follow each other. */
typedef struct {
    size_t count;
    double first, step;
    bool even, ordered, whole, years;
} series;

/* How one column's values below compare with the record's. */
typedef struct {
    double least, most;
    size_t count, whole, adorned;
} column;

/* NaN for a cell that is no number. */
static double value_of(const km_record *record, size_t field)
{
    double value;
    km_text cell = km_text_trim(record->cells[field]);
    if (cell.size > 2 && cell.bytes[0] == '(' && cell.bytes[cell.size - 1] == ')')
        cell = (km_text){cell.bytes + 1, cell.size - 2};
    return km_number_parse(cell, '.', &value) || km_number_parse(cell, ',', &value) ? value : NAN;
}

/* Looks only at the fields in which `top` has numbers. */
static series series_of(const km_record *record, const km_record *top)
{
    series found = {.even = true, .ordered = true, .whole = true, .years = true};
    double previous = 0;
    for (size_t i = 0; i < top->count; i++) {
        double value = km_cell_is_numeric(top->kinds[i]) ? value_of(record, i) : NAN;
        if (isnan(value))
            continue;
        found.first = found.count == 0 ? value : found.first;
        found.step = found.count == 1 ? value - previous : found.step;
        if (found.count++ > 0) {
            found.ordered &= (value - previous) * found.step > 0;
            found.even &= found.ordered && fabs((value - previous) / found.step - 1) < 1e-6;
        }
        found.whole &= value == floor(value);
        found.years &= found.whole && value >= FIRST_YEAR && value <= LAST_YEAR;
        previous = value;
    }
    found.years &= found.count > 0;
    return found;
}

/* As in 25%, $10 or (1). */
static bool is_adorned(const km_record *record, size_t field)
{
    km_text cell = km_text_trim(record->cells[field]);
    return km_cell_is_numeric(record->kinds[field]) &&
           (km_cell_unit(cell) || km_text_starts(cell, "("));
}

static column column_of(const km_record *rows, size_t count, size_t field)
{
    column found = {.least = INFINITY, .most = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        double value = rows[i].fits ? value_of(&rows[i], field) : NAN;
        found.least = fmin(found.least, value);
        found.most = fmax(found.most, value);
        found.count += !isnan(value);
        found.whole += value == floor(value);
        found.adorned += rows[i].fits && is_adorned(&rows[i], field);
    }
    return found;
}

bool km_alone_is_quoted(const km_preview *preview, size_t index)
{
    const km_record *record = &preview->records[index];
    return index + 1 < preview->count && km_text_starts(record->text, "\"") &&
           !memchr(record[1].text.bytes, '"', record[1].text.size);
}

km_line_role km_judge_numbers(const km_preview *preview, size_t index)
{
    const km_record *top = &preview->records[index], *below = top + 1;
    size_t count = KM_MIN(preview->count - index - 1, MOST_ROWS);
    series own = series_of(top, top);
    size_t rows = 0, even = 0, ordered = 0, years = 0, labeled = 0;
    for (size_t i = 0; i < count; i++) {
        if (!below[i].fits || below[i].numbers == 0 || km_text_equal(below[i].text, top->text))
            continue;
        series other = series_of(&below[i], top);
        rows++;
        even += other.even;
        ordered += other.ordered;
        years += other.years;
        labeled += below[i].kinds[0] != KM_CELL_MISSING;
    }
    size_t fractional = 0, apart = 0, adorned = 0, units = 0;
    for (size_t i = 0; i < top->count; i++) {
        double value = value_of(top, i);
        column rest = km_cell_is_numeric(top->kinds[i]) ? column_of(below, count, i) : (column){0};
        bool alone = rest.count > 0 && rest.adorned == 0 && is_adorned(top, i);
        adorned += alone;
        units += alone && isnan(value) && km_cell_unit(top->cells[i]);
        fractional += rest.count > 0 && rest.whole == 0;
        apart +=
            rest.count > 0 && fmax(value - rest.most, rest.least - value) > rest.most - rest.least;
    }

    /* What only headers have: a run of years, or pandas' and R's numbering beside other signs. */
    bool counts = own.count > 0 && own.whole && own.even && (own.count == 1 || own.step == 1);
    bool corner = km_text_trim(top->cells[0]).size == 0 && labeled == rows;
    bool spans = own.count + 1 >= top->count, from_zero = counts && spans && own.first == 0;
    if (own.years && own.count > 1 && own.even && (own.count > 2 || fabs(own.step) == 1) &&
        (rows > 0 ? 4 * years < rows : own.count < top->count))
        return KM_LINE_HEADER;
    if (adorned == top->numbers && adorned > 1 && (units == adorned || counts))
        return KM_LINE_HEADER;
    if (counts && spans && corner && (own.first == 0 || own.first == 1))
        return KM_LINE_HEADER;
    if (own.count > 1 &&
        ((counts && spans && km_alone_is_quoted(preview, index)) || (from_zero && fractional > 0)))
        return KM_LINE_HEADER;

    /* What rows seldom have, unless the others have it too. */
    bool unlike = (units > 0 && units == top->numbers) || (own.years && years == 0) ||
                  (own.count > 1 && from_zero && (own.count > 2 || own.count == top->count)) ||
                  (own.count > 2 && own.even &&
                   (own.count > 3 ? 2 * even <= rows : rows > 1 && 2 * even < rows)) ||
                  (own.count >= LONG_SERIES && own.ordered && rows > 1 && 4 * ordered < rows) ||
                  (own.count > 1 && own.ordered && rows >= SOME_ROWS &&
                   (apart == own.count || (own.whole && fractional == own.count)));
    return unlike && (rows > 0 || (own.count > 3 && km_cell_is_text(top->kinds[0])))
               ? KM_LINE_UNCLEAR
               : KM_LINE_ROW;
}
