/* Guessing which lines at the top are titles, the header, units, and the first row. */
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/number.h"
#include "rows/text/preview.h"

enum { FIRST_YEAR = 1800, LAST_YEAR = 2100, LONG_SERIES = 5 };

typedef struct {
    km_preview *preview;
    km_input *input;
    bool *numeric; /* by field */
} guess;

/* What a record has where numbers belong. */
typedef struct {
    size_t words, numbers;
    double first;
    bool counts, rises; /* its numbers go up by 1 each, or at all */
} reading;

static uint64_t line_of(const guess *self, size_t record)
{
    return self->input->place + self->preview->records[record].line + 1;
}

static reading read_record(const guess *self, const km_record *record, size_t from)
{
    reading found = {.counts = true, .rises = true};
    double previous = 0, value = 0;
    for (size_t i = from; record->fits && i < self->preview->width; i++) {
        found.words += self->numeric[i] && km_cell_is_text(record->kinds[i]);
        if (!km_cell_is_numeric(record->kinds[i]))
            continue;
        bool plain = km_number_parse(km_text_trim(record->cells[i]), '.', &value);
        if (found.numbers++ == 0)
            found.first = value;
        found.counts &=
            record->kinds[i] == KM_CELL_INTEGER && (found.numbers == 1 || value == previous + 1);
        found.rises &= plain && (found.numbers == 1 || value > previous);
        previous = value;
    }
    return found;
}

static bool is_row(const guess *self, const km_record *record)
{
    reading found = read_record(self, record, 0);
    return found.numbers > 0 && found.words == 0;
}

static bool is_year(double value)
{
    return value >= FIRST_YEAR && value <= LAST_YEAR;
}

/* R leaves the column of row names out of the header. */
static bool is_short_header(const guess *self, size_t index)
{
    const km_preview *preview = self->preview;
    const km_record *record = &preview->records[index];
    if (record->count + 1 != preview->width || record->numbers > 0 || index + 1 == preview->count)
        return false;
    bool quoted = km_text_starts(record->text, "\"") && km_text_starts(record[1].text, "\"");
    return quoted ||
           (!self->numeric[0] && record->count > 1 && strchr("\t ", preview->dialect.delimiter));
}

static bool is_worded_header(const guess *self, size_t index)
{
    const km_record *record = &self->preview->records[index];
    if (!record->fits)
        return is_short_header(self, index);
    reading found = read_record(self, record, 0);
    if (found.words > found.numbers)
        return record->filled > 1 || self->preview->width <= 2;
    bool series = found.counts && found.numbers >= 2 && (found.first <= 1 || is_year(found.first));
    return found.words > 0 && (series || (found.rises && found.numbers >= LONG_SERIES));
}

/* Whether some column has an integer in this record, and none in any below. */
static bool differs_from_rest(const guess *self, size_t index)
{
    const km_preview *preview = self->preview;
    size_t kinds[KM_CELL_KINDS];
    for (size_t i = 0; i < preview->width; i++)
        if (preview->records[index].kinds[i] == KM_CELL_INTEGER &&
            km_preview_content(preview, i, index + 1, kinds) != KM_EMPTY && !kinds[KM_CELL_INTEGER])
            return true;
    return false;
}

typedef enum { ROW, HEADER, UNCLEAR } judgement;

static bool alone_is_quoted(const km_record *record)
{
    return km_text_starts(record->text, "\"") &&
           !memchr(record[1].text.bytes, '"', record[1].text.size);
}

/* For a first line with only numbers where numbers belong. */
static judgement judge_numbers(const guess *self, size_t index)
{
    const km_preview *preview = self->preview;
    const km_record *record = &preview->records[index], *next = record + 1;
    reading found = read_record(self, record, 0);
    bool unnamed_first = km_text_trim(record->cells[0]).size == 0,
         last = index + 1 == preview->count;
    if (!found.counts || found.numbers + 1 < preview->width)
        return ROW;
    size_t kinds[KM_CELL_KINDS];
    if (unnamed_first && found.first >= 0 && found.first <= 1 &&
        (last || km_preview_content(preview, 0, index + 1, kinds) != KM_EMPTY))
        return HEADER;
    if (found.numbers < 2 || last)
        return ROW;
    if (is_year(found.first)) {
        reading below = read_record(self, next, self->numeric[0] && unnamed_first);
        return below.numbers > 0 && !is_year(below.first) ? HEADER : ROW;
    }
    if (alone_is_quoted(record))
        return HEADER;
    if (found.first != 0)
        return ROW;
    if (differs_from_rest(self, index))
        return HEADER;
    return found.numbers == preview->width || found.numbers > 2 ? UNCLEAR : ROW;
}

/* km-show quotes names that are numbers. Failing that, centres go by what is said of the table. */
static judgement judge_centers(const guess *self, size_t index)
{
    const km_read_options *options = &self->input->request->options;
    if (index + 1 < self->preview->count && alone_is_quoted(&self->preview->records[index]))
        return HEADER;
    judgement verdict = options->no_header ? ROW : judge_numbers(self, index);
    return verdict == UNCLEAR && options->header ? HEADER : verdict;
}

/* The name of a vector's element stands for that of the vector. */
static bool has_name(const km_record *record, const char *name)
{
    km_text whole = km_text_trim(km_text_of(name));
    const char *bracket = memrchr(whole.bytes, '[', whole.size);
    for (size_t i = 0; i < record->count; i++) {
        km_text cell = km_text_trim(record->cells[i]);
        if ((cell.size == whole.size ||
             (bracket && cell.size == (size_t)(bracket - whole.bytes))) &&
            strncasecmp(cell.bytes, whole.bytes, cell.size) == 0)
            return true;
    }
    return false;
}

static bool has_known_names(const guess *self, size_t index)
{
    const km_schema *schema = self->input->request->schema;
    const km_record *record = &self->preview->records[index];
    if (!schema || !schema->named || schema->dim == 0 ||
        !(record->fits || is_short_header(self, index)))
        return false;
    const char *first = schema->names[0];
    if (!km_number_parse(km_text_of(first), '.', &(double){0}) &&
        !km_number_parse(km_text_of(first), ',', &(double){0}))
        return has_name(record, first) && has_name(record, schema->names[schema->dim - 1]);
    /* Numbers are names only if every one stands where it stood. */
    for (size_t i = 0; i < schema->dim; i++) {
        size_t field = record->count == schema->dim ? i : KM_NO_COLUMN;
        if (schema->origin.features && record->count == schema->origin.columns)
            field = schema->origin.features[i];
        if (field == KM_NO_COLUMN ||
            !km_text_is(km_text_trim(record->cells[field]), schema->names[i]))
            return false;
    }
    return true;
}

/* A shard of the model's own table, in which nothing is left to guess. */
static bool starts_with_known_row(const guess *self)
{
    const km_schema *schema = self->input->request->schema;
    const km_record *record = self->preview->records;
    if (!schema || !schema->origin.dialect.delimiter || !schema->origin.features || !record->fits ||
        schema->origin.fields != record->count)
        return false;
    if (schema->origin.columns != record->count)
        return is_row(self, record);
    for (size_t i = 0; i < schema->dim; i++)
        if (km_cell_is_text(record->kinds[schema->origin.features[i]]))
            return false;
    return true;
}

/* As a row is that has the wrong delimiter. */
static bool is_mostly_digits(km_text text)
{
    size_t digits = 0;
    for (size_t i = 0; i < text.size; i++)
        digits += text.bytes[i] >= '0' && text.bytes[i] <= '9';
    return digits > 0 && 2 * digits >= km_text_trim(text).size;
}

static bool is_title(const guess *self, const km_record *record)
{
    /* A spreadsheet's #DIV/0! is no comment. */
    bool spoiled_row = record->fits && record->numbers > 0 && record->kinds[0] == KM_CELL_WORD;
    return !is_row(self, record) &&
           ((record->text.bytes[0] == '#' && !spoiled_row) ||
            (record->numbers == 0 && record->filled == 1 && km_cell_is_text(record->kinds[0]) &&
             !is_mostly_digits(record->text) && self->preview->width > 1 &&
             (!record->fits || self->numeric[0])));
}

static bool is_units(const guess *self, const km_record *record)
{
    size_t rule = 0;
    while (rule < record->text.size && strchr("-+|=:, \t", record->text.bytes[rule]))
        rule++;
    if (rule == record->text.size && memmem(record->text.bytes, rule, "---", 3))
        return true;
    reading found = read_record(self, record, 0);
    bool bracketed = memchr(record->text.bytes, '(', record->text.size) ||
                     memchr(record->text.bytes, '[', record->text.size);
    return found.numbers == 0 && (found.words > 1 || (found.words == 1 && bracketed));
}

/* Of the lines above the first row that could be the header, the first of the fullest. */
static size_t find_worded_header(const guess *self, size_t first_row)
{
    size_t best = KM_NO_RECORD, most = 0;
    for (size_t i = 0; i < first_row; i++) {
        const km_record *record = &self->preview->records[i];
        size_t words = record->text.bytes[0] == '#' && record->kinds[0] != KM_CELL_MISSING ? 0 : 1;
        for (size_t j = 0; j < record->count; j++)
            words += j == 0 || km_cell_is_text(record->kinds[j]);
        if (words > most && is_worded_header(self, i)) {
            most = words;
            best = i;
        }
    }
    return best;
}

static bool find_header(const guess *self)
{
    km_preview *preview = self->preview;
    const km_record *records = preview->records;
    size_t first_row = 0;
    while (first_row < preview->count && !is_row(self, &records[first_row]))
        first_row++;
    const km_schema *schema = self->input->request->schema;
    size_t reach = schema ? schema->origin.skip : 0;
    for (size_t i = 0; i <= KM_MAX(first_row, reach) && i < preview->count; i++)
        if (has_known_names(self, i)) {
            preview->header = i;
            return true;
        }
    if (starts_with_known_row(self))
        return true;
    if (first_row == preview->count && !memchr(self->numeric, true, preview->width)) {
        bool words = records->fits && memchr(records->kinds, KM_CELL_WORD, records->count);
        preview->header = words ? 0 : KM_NO_RECORD;
        return true;
    }
    preview->header = find_worded_header(self, first_row);
    if (preview->header != KM_NO_RECORD || first_row == preview->count)
        return true;
    bool centers = self->input->request->options.centers;
    judgement verdict = (centers ? judge_centers : judge_numbers)(self, first_row);
    if (verdict == HEADER)
        preview->header = first_row;
    return verdict != UNCLEAR ||
           km_input_fail(self->input, line_of(self, first_row),
                         "the first line only counts from 0, so it may be a header or a row; "
                         "give --header or --no-header");
}

/* word2vec starts with the number of rows and their length. */
static bool is_shape_line(const km_preview *preview)
{
    const km_record *first = preview->records;
    uint64_t rows, dim;
    if (preview->count < 2 || first->count != 2 || first[1].count < 3 ||
        !km_count_parse(first->cells[0], &rows) || !km_count_parse(first->cells[1], &dim))
        return false;
    return (dim + 1 == first[1].count && preview->dialect.delimiter == KM_BLANKS) ||
           (dim == first[1].count && rows + 1 == preview->count);
}

/* One name above two columns of integers may be one column with decimal commas. */
static bool check_lone_title(const guess *self)
{
    const km_preview *preview = self->preview;
    const km_read_options *options = &self->input->request->options;
    if (preview->body != 1 || preview->width != 2 || preview->dialect.delimiter != ',' ||
        options->delimiter || preview->records->count != 1 ||
        preview->records->text.bytes[0] == '#')
        return true;
    for (size_t i = 1; i < preview->count; i++)
        for (size_t j = 0; j < preview->records[i].count; j++)
            if (preview->records[i].kinds[j] != KM_CELL_INTEGER)
                return true;
    return km_input_fail(self->input, line_of(self, 0),
                         "one name stands above two fields; give --decimal , if they are one "
                         "number, or --skip 1 if this is a title");
}

static void note_left_out(const guess *self, size_t first, size_t end, const char *what)
{
    const km_record *record = &self->preview->records[first];
    if (first < end && record->text.bytes[0] != '#')
        km_input_note(self->input, "left out %zu line%s of %s, from line %llu: %.*s", end - first,
                      km_plural(end - first), what, (unsigned long long)line_of(self, first),
                      (int)KM_MIN(record->text.size, 60), record->text.bytes);
}

static bool find_body(const guess *self)
{
    km_preview *preview = self->preview;
    if (preview->header == KM_NO_RECORD) {
        while (preview->body + 1 < preview->count &&
               is_title(self, &preview->records[preview->body]))
            preview->body++;
        if (!check_lone_title(self))
            return false;
        note_left_out(self, 0, preview->body, "title");
        return true;
    }
    note_left_out(self, 0, preview->header, "title");
    size_t below = preview->body = preview->header + 1;
    const km_record *record = &preview->records[below];
    if (below + 1 < preview->count && is_units(self, record) &&
        !km_text_equal(record->text, record[-1].text))
        note_left_out(self, below, ++preview->body, "units");
    return true;
}

bool km_guess_header(km_preview *preview, km_input *input)
{
    const km_read_options *options = &input->request->options;
    guess self = {preview, input, km_alloc(preview->width, sizeof *self.numeric)};
    size_t second = 0, kinds[KM_CELL_KINDS];
    while (second < preview->count &&
           (!preview->records[second].fits || !preview->records[second].numbers))
        second++;
    for (size_t i = 0; i < preview->width; i++) {
        km_content below = km_preview_content(preview, i, second + 1, kinds);
        self.numeric[i] =
            (below == KM_EMPTY ? km_preview_content(preview, i, 0, kinds) : below) == KM_NUMBERS;
    }
    preview->header = KM_NO_RECORD;
    bool good = true;
    if (options->header && !options->centers) {
        for (preview->header = 0; preview->header + 1 < preview->count &&
                                  is_title(&self, &preview->records[preview->header]);)
            preview->header++;
        preview->body = preview->header + 1;
        note_left_out(&self, 0, preview->header, "title");
    } else if (is_shape_line(preview)) {
        note_left_out(&self, 0, ++preview->body, "word2vec's sizes");
    } else if (!options->no_header || options->centers) {
        good = find_header(&self) && find_body(&self);
    }
    const km_record *header =
        preview->header == KM_NO_RECORD ? NULL : &preview->records[preview->header];
    if (good && header && !header->fits && !is_short_header(&self, preview->header))
        good = km_input_fail(input, line_of(&self, preview->header),
                             "the header has %zu fields, but the rows have %zu", header->count,
                             preview->width);
    free(self.numeric);
    return good;
}
