/*
 * Which lines at the top are titles, the header, units, and the first row. A header has words where
 * the rows have numbers, or the model's names. Lines above it are titles. Any other line is left
 * out only if it shows that it is no row.
 */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "table/foreign.h"
#include "table/text/preview.h"

enum { MOST_TITLES = 32 };

typedef struct {
    km_preview *preview;
    km_source *source;
    bool *numeric; /* by field */
} guess;

static uint64_t line_of(const guess *self, size_t record)
{
    return self->source->place + self->preview->records[record].line + 1;
}

/* Counts the cells that are text where numbers belong, and pass `test` if there is one. */
static size_t count_words(const guess *self, const km_record *record, bool (*test)(km_text))
{
    size_t words = 0;
    for (size_t i = 0; record->fits && i < self->preview->width; i++)
        words += self->numeric[i] && km_cell_is_text(record->kinds[i]) &&
                 (!test || test(km_text_trim(record->cells[i])));
    return words;
}

static bool is_row(const guess *self, const km_record *record)
{
    return record->fits && record->numbers > 0 && count_words(self, record, NULL) == 0;
}

/* Whether an empty line follows. */
static bool stands_apart(const km_preview *preview, size_t index)
{
    const km_record *record = &preview->records[index];
    return index + 1 < preview->count && record[1].line > record->line + 1;
}

static bool is_unit(km_text cell)
{
    static const char units[] =
        "unit units mm cm km in ft mi nm um mg kg lb lbs oz ml ns ms sec min hr hours "
        "days months yr yrs years deg rad hz khz pa hpa kpa mpa bar psi mv ma kw "
        "mw kwh kj kcal db rpm mph bpm ppm ppb mmhg mol m2 m3 usd eur gbp pct percent count "
        "pcs int integer float double real numeric number continuous int32 int64 float32 float64";
    static const char *const signs[] = {"%", "$", "\u20ac", "\u00a3", "\u00b0", "\u00b5"};
    if (strchr("([<", cell.bytes[0]) && strchr(")]>", cell.bytes[cell.size - 1]))
        return true;
    for (size_t i = 0; i < KM_LENGTH(signs); i++)
        if (km_text_starts(cell, signs[i]) && !km_text_starts(cell, "$n"))
            return true;
    const char *slash = memchr(cell.bytes, '/', cell.size);
    cell.size = slash ? (size_t)(slash - cell.bytes) : cell.size;
    /* Other letters, such as M and T, as often mark a value. */
    if (cell.size == 1)
        return strchr("mgshlKVW", cell.bytes[0]);
    return km_word_is_among(cell, units);
}

static bool is_dash(km_text cell)
{
    return km_text_is(cell, "-");
}

/* Or a rule, as Markdown and psql draw it. */
static bool is_units(const guess *self, const km_record *record)
{
    size_t rule = 0;
    while (rule < record->text.size && strchr("-+|=:, \t", record->text.bytes[rule]))
        rule++;
    if (rule == record->text.size && memmem(record->text.bytes, rule, "---", 3))
        return true;
    size_t units = count_words(self, record, is_unit);
    /* A dash is the unit of a pure number, but in a row it marks a gap. */
    if (units > 0 || (!self->numeric[0] && record->kinds[0] == KM_CELL_MISSING))
        units += count_words(self, record, is_dash);
    return record->numbers == 0 && units > 0 && 2 * units >= count_words(self, record, NULL);
}

/* As a row is that has the wrong delimiter. */
static bool is_mostly_digits(km_text text)
{
    size_t digits = 0;
    for (size_t i = 0; i < text.size; i++)
        digits += isdigit((unsigned char)text.bytes[i]) != 0;
    return digits > 0 && 2 * digits >= km_text_trim(text).size;
}

/* Whether a line is a title or a comment even with no header below it. */
static bool is_title(const guess *self, const km_record *record)
{
    /* A spreadsheet's #DIV/0! is no comment. */
    if (record->text.bytes[0] == '#')
        return !is_row(self, record) &&
               (km_line_is_remark(record->text) || !record->fits || record->numbers == 0);
    return record->numbers == 0 && record->filled == 1 && km_cell_is_text(record->kinds[0]) &&
           !is_mostly_digits(record->text) && self->preview->width > 1 &&
           (!record->fits || (self->numeric[0] && !self->source->request->schema));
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

/* One word all along the line, as in ERR,ERR, marks values and names nothing. */
static bool repeats_one_word(const guess *self, const km_record *record)
{
    const km_text *word = NULL;
    size_t count = 0;
    for (size_t i = 0; i < self->preview->width; i++)
        if (self->numeric[i] && km_cell_is_text(record->kinds[i])) {
            word = word ? word : &record->cells[i];
            if (!km_text_equal(*word, record->cells[i]))
                return false;
            count++;
        }
    return count > 1;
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

static bool has_known_names(const guess *self, const km_record *record)
{
    const km_schema *schema = self->source->request->schema;
    return schema && schema->named && schema->width > 0 && has_name(record, schema->names[0]) &&
           has_name(record, schema->names[schema->width - 1]);
}

/* How many columns of numbers a line would name; 0 if it is no header. */
static size_t count_names(const guess *self, size_t index)
{
    const km_preview *preview = self->preview;
    const km_record *record = &preview->records[index];
    bool remark = km_line_is_remark(record->text);
    if (remark && (preview->dialect.delimiter == KM_BLANKS || stands_apart(preview, index) ||
                   (index + 1 < preview->count && !is_row(self, record + 1)) ||
                   (preview->width == 1 && line_of(self, index) > 1)))
        return 0;
    if (!record->fits && !is_short_header(self, index))
        return 0;
    if (has_known_names(self, record))
        return preview->width + 1;
    size_t words = count_words(self, record, NULL);
    for (size_t i = 1; !record->fits && i < preview->width; i++)
        words += self->numeric[i];
    if (!record->fits)
        return words;
    bool lone = record->filled == 1 && preview->width > (self->source->request->schema ? 1 : 2);
    if (words == 0 || lone || repeats_one_word(self, record))
        return 0;
    bool named = words > record->numbers || km_judge_numbers(preview, index) != KM_LINE_ROW;
    return named ? words + record->numbers : 0;
}

/* Short lines such as "Year,2024,," are titles if an empty line and a header follow them. */
static size_t count_set_off(const guess *self)
{
    const km_preview *preview = self->preview;
    const km_record *records = preview->records;
    for (size_t i = 0;
         i + 1 < KM_MIN(preview->count, MOST_TITLES) && km_cell_is_text(records[i].kinds[0]) &&
         (!records[i].fits || records[i].filled < preview->width);
         i++)
        if (stands_apart(preview, i) && records[i + 1].filled >= preview->width &&
            (is_row(self, &records[i + 1]) ? km_judge_numbers(preview, i + 1) != KM_LINE_ROW
                                           : count_names(self, i + 1) > 0))
            return i + 1;
    return 0;
}

static size_t find_first_row(const guess *self, size_t from)
{
    while (from < self->preview->count && !is_row(self, &self->preview->records[from]))
        from++;
    return from;
}

/* The line that names most. Of equals it is the first, unless that one is set off or a comment. */
static size_t find_worded_header(const guess *self, size_t from, size_t first_row)
{
    const km_record *records = self->preview->records;
    size_t best = KM_NO_RECORD, most = 0;
    for (size_t i = from; i < first_row; i++) {
        size_t names = count_names(self, i);
        bool yields = most > 0 && !is_units(self, &records[i]) &&
                      (records[best].text.bytes[0] == '#' || stands_apart(self->preview, i - 1));
        if (names > most || (names == most && yields)) {
            most = names;
            best = i;
        }
    }
    return best;
}

/* Whether each of the model's names stands where it stood. */
static bool has_names_in_place(const km_schema *schema, const km_record *record)
{
    const km_origin *origin = &schema->origin;
    bool placed = origin->features && record->count == origin->columns;
    bool same = schema->named && schema->width > 0 && (placed || record->count == schema->width);
    for (size_t i = 0; same && i < schema->width; i++)
        same = km_text_is(km_text_trim(record->cells[placed ? origin->features[i] : i]),
                          schema->names[i]);
    return same;
}

/* For the first line that reads as a row. */
static km_line_role judge_first_row(const guess *self, size_t index)
{
    const km_request *request = self->source->request;
    const km_schema *schema = request->schema;
    const km_record *record = &self->preview->records[index];
    if (schema && has_names_in_place(schema, record))
        return KM_LINE_HEADER;
    km_line_role role = km_judge_numbers(self->preview, index);
    if (role == KM_LINE_UNCLEAR && has_known_names(self, record))
        return KM_LINE_HEADER;
    if (schema && self->preview->known) {
        /* A shard's first row is a row, unless the table's names are numbers or yet to come. */
        bool possible =
            schema->named
                ? km_cell_is_numeric(km_cell_classify(request, km_text_of(schema->names[0])))
                : request->fresh;
        return possible && role == KM_LINE_HEADER ? role : KM_LINE_ROW;
    }
    if (!request->options.centers)
        return role;
    /* km-show quotes names that are numbers. Failing that, centers go by what the table is. */
    if (km_text_starts(record->text, "\"") && index + 1 < self->preview->count &&
        !memchr(record[1].text.bytes, '"', record[1].text.size))
        return KM_LINE_HEADER;
    if (request->options.no_header)
        return KM_LINE_ROW;
    return role == KM_LINE_UNCLEAR && request->options.header ? KM_LINE_HEADER : role;
}

static void find_header(const guess *self)
{
    km_preview *preview = self->preview;
    const km_record *records = preview->records;
    size_t from = preview->known ? 0 : count_set_off(self);
    size_t first_row = preview->known ? 0 : find_first_row(self, from);
    if (first_row == preview->count && !memchr(self->numeric, true, preview->width)) {
        bool words = records->fits && memchr(records->kinds, KM_CELL_WORD, records->count);
        bool remark = km_line_is_remark(records->text) && preview->width == 1;
        preview->header = (words && !remark) || count_names(self, 0) ? 0 : KM_NO_RECORD;
        return;
    }
    preview->header = find_worded_header(self, from, first_row);
    if (preview->header != KM_NO_RECORD || first_row == preview->count)
        return;
    km_line_role role = judge_first_row(self, first_row);
    preview->header = role == KM_LINE_HEADER ? first_row : KM_NO_RECORD;
    if (role == KM_LINE_UNCLEAR)
        km_source_fail(self->source, line_of(self, first_row),
                       "these numbers are unlike those below, so they may be a header or a row; "
                       "give --header or --no-header");
}

/* Above two columns, sizes look like a row, unless the rows are mostly fractions and so many. */
static bool is_no_row(const km_preview *preview, const km_request *request, uint64_t rows)
{
    for (size_t j = 0; j < 2; j++) {
        km_profile below = km_preview_profile(preview, j, 1);
        if (2 * below.kinds[KM_CELL_INTEGER] >= below.numbers)
            return false;
    }
    bool all = preview->whole && preview->count < KM_PREVIEW_RECORDS;
    return preview->dialect.delimiter == KM_BLANKS && !request->options.no_header &&
           (all ? rows + 1 == preview->count : rows + 1 >= preview->count);
}

/* word2vec starts with the number of rows and their length. Tokens may precede the values. */
static bool read_sizes(const km_preview *preview, km_source *source)
{
    const km_record *first = preview->records;
    uint64_t rows, dim;
    if (preview->count < 2 || first->count != 2 || preview->width < 2 ||
        !km_count_parse(first->cells[0], &rows) || !km_count_parse(first->cells[1], &dim))
        return false;
    if (preview->width == 2 && (dim != 2 || !is_no_row(preview, source->request, rows)))
        return false;
    bool blanks = preview->dialect.delimiter == KM_BLANKS;
    if (!(dim + 1 == preview->width && blanks) &&
        !(dim == preview->width && (blanks || rows + 1 == preview->count)))
        return false;
    source->declared_rows = rows;
    if (dim < preview->width)
        source->layout.fields[0] = (km_field){km_copy_string("id"), .content = KM_IDS};
    return true;
}

/* One name above two columns of integers may be one column with decimal commas. */
static void check_lone_title(const guess *self)
{
    const km_preview *preview = self->preview;
    if (preview->body != 1 || preview->width != 2 || preview->dialect.delimiter != ',' ||
        self->source->request->delimiter || preview->records->count != 1 ||
        preview->records->text.bytes[0] == '#')
        return;
    for (size_t i = 1; i < preview->count; i++)
        for (size_t j = 0; j < preview->records[i].count; j++)
            if (preview->records[i].kinds[j] != KM_CELL_INTEGER)
                return;
    km_source_fail(self->source, line_of(self, 0),
                   "one name stands above two fields; give --decimal , if they are one "
                   "number, or --skip 1 if this is a title");
}

static size_t count_titles(const guess *self, size_t count)
{
    const km_preview *preview = self->preview;
    while (count < preview->count && is_title(self, &preview->records[count]))
        count++;
    return count;
}

static void find_body(const guess *self)
{
    km_preview *preview = self->preview;
    const km_request *request = self->source->request;
    const km_read_options *options = &request->options;
    const km_record *records = preview->records;
    if (preview->known && (!options->no_header || options->centers) &&
        km_names_checksum(records->cells, records->filled) ==
            request->schema->origin.header_checksum) {
        preview->header = 0;
    } else if (options->header && !options->centers) {
        size_t from = count_set_off(self);
        preview->header = find_worded_header(self, from, find_first_row(self, from));
        if (preview->header == KM_NO_RECORD)
            preview->header = KM_MIN(count_titles(self, from), preview->count - 1);
    } else if (read_sizes(preview, self->source)) {
        preview->body = 1;
        return;
    } else if (options->no_header && !options->centers) {
        while (preview->body < preview->count && km_line_is_remark(records[preview->body].text) &&
               !is_row(self, &records[preview->body]))
            preview->body++;
        return;
    } else {
        find_header(self);
    }
    if (preview->header == KM_NO_RECORD) {
        preview->body = preview->known ? 0 : count_titles(self, 0);
        check_lone_title(self);
        return;
    }
    preview->body = preview->header + 1;
    preview->body += preview->body < preview->count && is_units(self, &records[preview->body]) &&
                     !km_text_equal(records[preview->body].text, records[preview->header].text);
    if (!records[preview->header].fits && !is_short_header(self, preview->header))
        km_source_fail(self->source, line_of(self, preview->header),
                       "the header has %zu fields, but the rows have %zu",
                       records[preview->header].count, preview->width);
}

void km_guess_header(km_preview *preview, km_source *source)
{
    guess self = {preview, source, km_alloc(preview->width, sizeof *self.numeric)};
    size_t second = 0;
    while (second < preview->count &&
           (!preview->records[second].fits || !preview->records[second].numbers))
        second++;
    for (size_t i = 0; i < preview->width; i++) {
        km_content below = km_preview_profile(preview, i, second + 1).content;
        self.numeric[i] =
            (below == KM_EMPTY ? km_preview_profile(preview, i, 0).content : below) == KM_NUMBERS;
    }
    find_body(&self);
    free(self.numeric);
}
