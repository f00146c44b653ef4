#include "prepare/auto.h"

#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "prepare/pipeline.h"
#include "prepare/quantiles.h"

#define MOST_GAPS (2.0 / 3)
#define LEAST_SKEWNESS 1.5
#define CLIP "3,robust"

enum { ROWS_PER_LEVEL = 3, LEAST_SERIAL_ROWS = 20, MANY_GAPS = 500 };
enum { MOST_CODES = 4, ROWS_PER_CODE = 10, MARKED_ROWS = 5, MOST_GRADES = 12 };

/* Names, in lower case and with a blank between words, that end in what is no quantity. */
#define NUMBER " ?(code|number|num|no|nr)?( ?[0-9])?$"
static const char label_names[] =
    "(^| )(zip|postal|post ?code|plz|pin ?code|(tele|cell)?phone|tel|mobile|fax|"
    "ssn|e ?mail|(birth)?date|dob|timestamp|datetime)" NUMBER "|^date ";
static const char moment_names[] =
    "(^| )(dates?|dt|datum|fecha|(birth)?day|time|born|since|until|at|on|start|end|due|expiry|"
    "signup|joined|created|updated|modified|opened|closed|hired|registered|seen)$|"
    "^(first|last) (order|purchase|login|visit|contact)$";
static const char amount_names[] = "(^| )(to|on|per|since|by) [a-z]+$"; /* spend_to_date */
static const char code_names[] = "(^| )code$", number_names[] = "(^| )(number|no|nr)$";

/* Dates and times, such as 2024-01-31, 31.01.24, 1/31/2024 9:30, 31-Jan-2024, 2024-01 and 09:30. */
static const char date_texts[] =
    "^([0-9]{1,4}[-./ ]([0-9]{1,2}|[a-z]{3})[-./ ][0-9]{2,4}|"
    "[0-9]{4}[-./][0-9]{1,2}[-./][0-9]|(19|20)[0-9]{2}[-/](0[1-9]|1[0-2])$|"
    "[0-9]{1,2}:[0-9]{2}|[a-z]{3,9} [0-9]{1,2}, [0-9]{4})";

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        km_fail_memory();
    /* glibc reports a failed allocation as no match. */
    errno = 0;
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    if (!found && errno == ENOMEM)
        km_fail_memory();
    regfree(&compiled);
    return found;
}

/* "homePhone" and "home_phone" are matched as "home phone". */
static bool name_matches(const char *pattern, const char *name)
{
    km_buffer out = {0};
    for (const char *at = name; *at; at++) {
        if (at > name && at[-1] >= 'a' && at[-1] <= 'z' && *at >= 'A' && *at <= 'Z')
            km_buffer_append_string(&out, " ");
        km_buffer_append(&out, strchr("_-.", *at) ? " " : at, *at != '#');
    }
    while (out.size > 0 && out.bytes[out.size - 1] == ' ')
        out.size--;
    bool found = matches(pattern, km_buffer_string(&out));
    free(out.bytes);
    return found;
}

bool km_names_labels(const char *name)
{
    return name_matches(label_names, name) && !name_matches(amount_names, name);
}

/* A spreadsheet counts days from 1900. Amounts have such values too, so the name must agree. */
static bool are_serial_dates(const km_sorted_column *column, const char *name)
{
    enum { YEAR_1920 = 7306, YEAR_2050 = 54789 };
    return column->count > 0 && column->values[0].key >= YEAR_1920 &&
           column->values[column->count - 1].key < YEAR_2050 && name_matches(moment_names, name);
}

/* Whole numbers that are labels by their look. Returns why, or NULL. */
static const char *judge_integers(const km_sorted_column *column, const char *name)
{
    size_t distinct = 0, dates = 0, count = column->count;
    for (size_t i = 0; i < count; i++) {
        double value = column->values[i].key;
        if (value != floor(value))
            return NULL;
        distinct += i == 0 || value > column->values[i - 1].key;
        double day = fmod(value, 100), month = fmod(floor(value / 100), 100);
        dates += value > 19e6 && value < 21e6 && day >= 1 && day <= 31 && month >= 1 && month <= 12;
    }
    if (count < LEAST_SERIAL_ROWS)
        return NULL;
    if (dates == count)
        return "dates";
    double low = column->values[0].key, high = column->values[count - 1].key;
    if (distinct > count * 9 / 10 && name_matches(number_names, name))
        return "codes";
    /* Amounts that large would be round, or span more than one power of ten. */
    if (distinct > count * 9 / 10 && low >= 1e9 && floor(log10(low)) == floor(log10(high)))
        return "phone numbers or times";
    return distinct == count && high - low < 1.2 * column->weight ? "row numbers" : NULL;
}

/* Whether the text among numbers is rare and of few kinds, as "unknown" is and "C536379" is not. */
static bool has_strays(const km_sorted_column *column)
{
    size_t texts = 0, kinds = 0;
    for (size_t i = 0; i < column->count; i++) {
        bool text = km_is_code(column->values[i].key);
        texts += text;
        kinds += text && (i == 0 || column->values[i].key > column->values[i - 1].key);
    }
    return 20 * texts < column->count && kinds <= 3;
}

typedef struct {
    const char *name;
    unsigned marks;
    const km_levels *levels;
    double present, weight; /* of its values, and of all rows */
    bool has_text, varies;
    km_sorted_column sample;
} column_facts;

/* So few whole numbers mostly stand for kinds. Scaled as an amount, their gaps would lead the fit.
 */
static bool are_codes(const km_levels *levels, size_t values, uint64_t rows)
{
    bool few = values > 2 && values <= MOST_CODES && rows >= ROWS_PER_CODE * values;
    for (size_t i = 0; few && i < values; i++)
        few = levels->items[i].value == floor(levels->items[i].value);
    return few;
}

/* Why a column is left out, or NULL. Sets `category` for one that is kept. */
static const char *judge(const column_facts *facts, bool listed, bool *category)
{
    const km_levels *levels = facts->levels;
    size_t values = levels->count - (km_levels_find(levels, NAN) != 0);
    uint64_t rows = 0;
    for (size_t i = 0; i < levels->count; i++)
        rows += levels->items[i].rows;
    bool two = !levels->overflowed && values <= 2;
    bool label = !two && km_names_labels(facts->name), code = name_matches(code_names, facts->name);
    *category =
        (facts->marks & KM_MARK_TEXT) && (facts->has_text || (two && facts->varies) ||
                                          are_codes(levels, values, rows) || (code && !listed));
    if (!(facts->present > 0))
        return "empty";
    if (*category && (levels->overflowed || values > MOST_GRADES) && facts->has_text && !label &&
        !code && has_strays(&facts->sample))
        km_fail("--auto: column \"%.200s\" has text among its numbers; list that in --na, or give "
                "--exclude. With the column alone in --columns, and no --auto, km names the cell",
                facts->name);
    if (*category && levels->overflowed)
        return facts->has_text ? "text with many values" : "codes";
    if (!*category && (facts->marks & KM_MARK_TEXT) && !facts->varies)
        return "constant";
    if (listed)
        return NULL;
    if (facts->present < (1 - MOST_GAPS) * facts->weight)
        return "mostly empty";
    if (label)
        return "by its name";
    if (!*category)
        return are_serial_dates(&facts->sample, facts->name)
                   ? "dates"
                   : judge_integers(&facts->sample, facts->name);
    if (values < 2)
        return "constant";
    if (values > 2 && rows < ROWS_PER_LEVEL * values)
        return "text with many values";
    return matches(date_texts, levels->items[values / 2].name) ? "dates" : NULL;
}

/* A value at one end that repeats, far from all others, as -999 does where it marks gaps. Or NaN.
 */
static double find_mark(const km_sorted_column *column)
{
    const km_keyed *values = column->values;
    size_t count = column->count, distinct = 0, first = 0, end = count;
    for (size_t i = 1; i < count; i++)
        distinct += values[i].key > values[i - 1].key;
    if (distinct < LEAST_SERIAL_ROWS)
        return NAN;
    double lowest = 0, highest = 0, least = fmax(MARKED_ROWS, column->weight / 200);
    double low = values[0].key, high = values[count - 1].key;
    while (values[first].key == low)
        lowest += km_rows_weight(column->rows, values[first++].index);
    while (values[end - 1].key == high)
        highest += km_rows_weight(column->rows, values[--end].index);
    if (lowest >= least && low < 0 && values[first].key - low > (high - values[first].key) / 2)
        return low;
    bool apart = high > 0 && high - values[end - 1].key > 2 * (values[end - 1].key - low);
    return highest >= least && apart ? high : NAN;
}

static void doubt_mark(const column_facts *facts, km_buffer *doubt)
{
    double mark = find_mark(&facts->sample);
    if (mark == floor(mark))
        km_buffer_printf(doubt,
                         "column \"%.200s\" has %.0f again and again, far from its other "
                         "values; if that marks a gap, give --na %.0f",
                         facts->name, mark, mark);
}

/* Without letter case, a final period, and Unicode's variants of a character. */
static char *fold(const char *name)
{
    utf8proc_uint8_t *folded = NULL;
    size_t size = strlen(name);
    if (utf8proc_map((const utf8proc_uint8_t *)name,
                     (utf8proc_ssize_t)(size - (size > 1 && name[size - 1] == '.')), &folded,
                     UTF8PROC_COMPAT | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD) ==
        UTF8PROC_ERROR_NOMEM)
        km_fail_memory();
    return folded ? (char *)folded : km_copy_string(name);
}

static void doubt_spellings(const column_facts *facts, km_buffer *doubt)
{
    const km_levels *levels = facts->levels;
    char **folded = km_alloc(levels->count, sizeof *folded);
    for (size_t i = 0; i < levels->count; i++) {
        folded[i] = fold(levels->items[i].name);
        for (size_t earlier = 0; earlier < i && doubt->size == 0; earlier++)
            if (strcmp(folded[earlier], folded[i]) == 0)
                km_buffer_printf(
                    doubt,
                    "column \"%.200s\" has both \"%.60s\" and \"%.60s\", which count as two levels",
                    facts->name, levels->items[earlier].name, levels->items[i].name);
    }
    for (size_t i = 0; i < levels->count; i++)
        free(folded[i]);
    free(folded);
}

/* By name where a list can hold that, else by number. */
static void add_to_list(km_buffer *list, const km_schema *schema, size_t j)
{
    const char *name = schema->names[j];
    bool plain = schema->named && !strchr(name, ',') && name[strspn(name, "0123456789")] &&
                 km_schema_find(schema, name) == j;
    km_buffer_append_string(list, list->size ? "," : "");
    if (plain || !schema->origin.features || schema->origin.fields != schema->origin.columns)
        km_buffer_append_string(list, name);
    else
        km_buffer_printf(list, "%zu", schema->origin.features[j] + 1);
}

static void choose_list(km_choices *choices, const km_schema *schema, const km_preparation *option)
{
    km_buffer list = {0};
    for (size_t j = 0; j < schema->width; j++)
        if (schema->marks[j] & option->marks & ~KM_MARK_TEXT)
            add_to_list(&list, schema, j);
    km_choose(choices, option->name, list.size ? km_buffer_string(&list) : NULL);
    free(list.bytes);
}

void km_auto_choose(km_schema *schema, km_choices *choices, const km_observations *observed,
                    const km_rows *sample, km_buffer *reasons, km_buffer doubts[2])
{
    km_choose(choices, km_auto.name, NULL);
    if (!km_schema_has_mark(schema, KM_MARK_OPEN))
        return;
    km_moments moments = km_moments_of(&observed->columns);
    km_moments_drop_float32_noise(&moments, sample);
    bool may_log = !km_chosen(choices, km_logarithm.name), clips = false;
    bool may_clip = !km_chosen(choices, km_clip.name);
    for (size_t j = 0; j < schema->width; j++) {
        if (!(schema->marks[j] & KM_MARK_OPEN))
            continue;
        column_facts facts = {schema->names[j], schema->marks[j], &observed->levels[j],
                              km_moment_sums_weight(&observed->columns, j), moments.weight,
                              /* One code among any number of rows lifts the mean that far. */
                              .has_text = moments.means[j] > sqrt(KM_LEAST_CODE),
                              .varies = km_moments_vary(&moments, j),
                              .sample = km_sort_column(sample, j)};
        bool category;
        const char *reason = judge(&facts, schema->origin.listed, &category);
        bool as_number = !reason && !category;
        /* Unless gaps are filled, such a column's have cost no rows, so it cannot be an amount. */
        if (as_number && (facts.marks & KM_MARK_TEXT) && !km_missing_fills(schema->missing))
            reason = "empty at first";
        km_shape shape = as_number ? km_robust_shape(&facts.sample) : (km_shape){0};
        if (as_number && !reason && may_clip && shape.variance == 0 && facts.sample.count > 0 &&
            (facts.marks & KM_MARK_TEXT))
            reason = "nearly constant";
        if (reason)
            km_buffer_printf(reasons, "%s%s (%s)", reasons->size ? ", " : "", facts.name, reason);
        if (!reason && doubts[category].size == 0)
            (category ? doubt_spellings : doubt_mark)(&facts, &doubts[category]);
        bool debts = facts.sample.count > 0 && facts.sample.values[facts.sample.count - 1].key <= 0;
        bool skewed = may_log && (debts ? -shape.skewness : shape.skewness) > LEAST_SKEWNESS;
        schema->marks[j] = reason     ? (facts.marks & KM_MARK_TEXT) | KM_MARK_IGNORED
                           : category ? km_categories.marks
                           : skewed   ? KM_MARK_LOG
                                      : 0;
        free(facts.sample.values);
    }
    size_t kept = 0;
    for (size_t j = 0; j < schema->width; j++) {
        kept += !(schema->marks[j] & KM_MARK_IGNORED);
        clips |= km_is_amount(&(km_feature){.marks = schema->marks[j]});
    }
    if (kept == 0)
        km_fail("--auto finds no column to use: %s; name some with --columns",
                km_buffer_string(reasons));
    choose_list(choices, schema, &km_categories);
    choose_list(choices, schema, &km_logarithm);
    choose_list(choices, schema, &km_ignore);
    if (clips && may_clip)
        km_choose(choices, km_clip.name, CLIP);
    km_moments_release(&moments);
    if (!km_schema_has_mark(schema, UINT8_MAX)) {
        free(schema->marks);
        schema->marks = NULL;
    }
}

char *km_auto_columns(const km_schema *schema, const km_observations *observed, uint64_t rows)
{
    km_moments moments = km_moments_of(&observed->columns);
    bool needed = false;
    for (size_t j = 0; j < schema->width; j++) {
        double gaps = 1 - km_moment_sums_weight(&observed->columns, j) / moments.weight;
        needed |= !km_schema_marks(schema, j) && gaps * (double)rows >= MANY_GAPS;
    }
    km_moments_release(&moments);
    km_buffer list = {0};
    for (size_t j = 0; needed && j < schema->width; j++)
        add_to_list(&list, schema, j);
    return needed ? km_buffer_string(&list) : NULL;
}

const km_preparation km_auto = {"auto", .help = "choose the preparation, and say what was chosen"};
