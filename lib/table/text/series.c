/*
 * Whether a first line of numbers names the columns, as years, doses and wavelengths do. The
 * evidence is the signs of such names that it shows and most rows below it lack.
 */
#include <math.h>

#include "base/memory.h"
#include "table/foreign.h"
#include "table/text/preview.h"

enum { FIRST_YEAR = 1800, LAST_YEAR = 2100, MOST_ROWS = 200 };
enum {
    SORTED,
    EVEN,
    LOW_START,
    ROUND,
    WHOLE,
    LARGE,
    WORDED,
    YEARS,
    UNITS,
    MARKED,
    CORNER,
    HEADED,
    SIGNS
};

/* km asks where fewer than one row in 2 to this power would show such signs by chance. */
static const double DOUBT_BITS = 7;

typedef struct {
    size_t count;
    double first, step;
    bool shows[SIGNS];
} series;

/* Looks only at the fields in which `top` has numbers. */
static series series_of(const km_record *record, const km_record *top)
{
    series found = {0};
    bool *shows = memset(found.shows, true, sizeof found.shows);
    shows[LARGE] = record == top; /* or at least half as large as it somewhere */
    double previous = 0;
    size_t ties = 0;
    for (size_t i = 0; i < top->count; i++) {
        if (top->kinds[i] < KM_CELL_INTEGER || record->kinds[i] < KM_CELL_INTEGER)
            continue;
        km_amount amount = km_amount_split(record->cells[i]);
        double value = km_amount_value(amount, record->kinds[i] == KM_CELL_COMMA ? ',' : '.');
        value = amount.bracketed ? -value : value;
        found.first = found.count == 0 ? value : found.first;
        found.step = found.count > 0 && found.step == 0 ? value - previous : found.step;
        if (found.count++ > 0) {
            ties += value == previous;
            shows[SORTED] &= (value - previous) * found.step >= 0;
            shows[EVEN] &= ties == 0 && fabs((value - previous) / found.step - 1) < 1e-6;
        }
        shows[WHOLE] &= value == floor(value);
        shows[ROUND] &= value / 5 == floor(value / 5);
        shows[YEARS] &= shows[WHOLE] && value >= FIRST_YEAR && value <= LAST_YEAR;
        shows[UNITS] &= amount.unit != 0;
        /* As R and tables of regressions write numbered columns. */
        shows[MARKED] &= amount.bracketed || record->text.bytes[record->text.size - 1] == '"';
        if (record != top)
            shows[LARGE] |=
                2 * fabs(value) > fabs(km_amount_value(km_amount_split(top->cells[i]), '.'));
        previous = value;
    }
    /* Names never repeat, but the values of a sorted row now and then do. */
    shows[SORTED] &= record == top ? ties == 0 : 4 * ties <= found.count;
    shows[LOW_START] = found.first == 0 || found.first == 1;
    shows[MARKED] &= found.count > 1;
    shows[CORNER] = km_text_trim(record->cells[0]).size == 0;
    /* As "gene" is, above g1 and g2. */
    shows[WORDED] = record->kinds[0] == KM_CELL_WORD && !km_text_has_digit(record->cells[0]);
    shows[HEADED] = km_word_is_among(km_text_trim(record->cells[0]),
                                     "id name names label index key row item word token term "
                                     "sample subject gene feature variable");
    return found;
}

km_line_role km_judge_numbers(const km_preview *preview, size_t index)
{
    const km_record *top = &preview->records[index];
    series own = series_of(top, top);
    size_t rows = 0, alike = 0, sharing[SIGNS] = {0};
    for (size_t i = 1; i < KM_MIN(preview->count - index, MOST_ROWS) && own.count > 0; i++) {
        if (!top[i].fits || top[i].numbers == 0 || km_text_equal(top[i].text, top->text))
            continue;
        series other = series_of(&top[i], top);
        if (other.count < KM_MIN(own.count, 2))
            continue;
        bool all = true;
        for (size_t sign = 0; sign < SIGNS; sign++) {
            sharing[sign] += other.shows[sign];
            all &= other.shows[sign] || !own.shows[sign];
        }
        rows++;
        alike += all;
    }
    /* With no rows to go by, only a name before the numbers makes them suspect. */
    if (own.count == 0 || (rows == 0 && !km_cell_is_text(top->kinds[0])))
        return KM_LINE_ROW;
    /* In bits, how seldom a row of n numbers shows each sign by chance. */
    double n = (double)own.count, bits = 0;
    const double weights[SIGNS] = {[SORTED] = log2(tgamma(fmin(n, 20) + 1) / 2),
                                   [EVEN] = 5 * (n - 2),
                                   [LOW_START] = 2,
                                   [ROUND] = 1.5 * n,
                                   [WHOLE] = 3,
                                   [LARGE] = sharing[LARGE] > 0 ? 0 : n * fmin((double)rows / 3, 2),
                                   [WORDED] = 3,
                                   [CORNER] = 3};
    bool alone[SIGNS];
    for (size_t sign = 0; sign < SIGNS; sign++) {
        bool rare = own.shows[sign] && (2 * sharing[sign] < rows || sharing[sign] == 0);
        alone[sign] = own.shows[sign] && sharing[sign] == 0 && rows > 0;
        bits +=
            rare && own.shows[SORTED] && n > 1 && (rows > 0 || sign == EVEN) ? weights[sign] : 0;
    }
    /* One row says little of what rows are like, and many say more if none is like the first. */
    bits = rows < 2 ? 0.75 * bits : bits + (alike == 0 && bits > 0 ? log2((double)rows) / 2 : 0);

    /* Names beyond doubt: a run of years, prices above plain numbers, or a numbering set apart. */
    bool run = n > 1 && own.shows[EVEN];
    bool numbering = own.shows[EVEN] && own.shows[LOW_START] && (own.step == 1 || n == 1) &&
                     own.count + 1 >= top->count;
    bool as_pandas =
        numbering && run && own.first == 0 && rows > 0 && (n > 2 || own.count == top->count);
    if ((own.shows[YEARS] && 4 * sharing[YEARS] <= rows && run && (fabs(own.step) == 1 || n > 2)) ||
        (alone[UNITS] && n > 1) ||
        (numbering && (alone[MARKED] || alone[CORNER] || alone[HEADED])) ||
        (as_pandas && alone[WHOLE]))
        return KM_LINE_HEADER;
    bool headed = alone[HEADED] && n > 1 && own.shows[WHOLE] && own.shows[SORTED];
    return bits >= DOUBT_BITS || as_pandas || headed || alone[YEARS] || alone[UNITS]
               ? KM_LINE_UNCLEAR
               : KM_LINE_ROW;
}
