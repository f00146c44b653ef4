#include "rows/text/quotes.h"

#include <csv.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

/* So many lines in a row settle that a quote is stray, wherever it might close. */
enum { SWALLOWED_LINES = 16 };

/* The delimiter or line end that follows `at` after blanks at most, or 0. */
static size_t field_end(const km_splitter *splitter, size_t at)
{
    km_text text = splitter->marks.text;
    for (at++; at < text.size; at++) {
        char byte = text.bytes[at];
        if (byte == splitter->dialect.delimiter || byte == '\n' || byte == '\r')
            return at;
        if (byte != ' ' && byte != '\t')
            return 0;
    }
    return text.size;
}

static bool follows_backslash(km_text text, size_t at)
{
    size_t count = 0;
    while (text.bytes[at - 1 - count] == '\\')
        count++;
    return count % 2;
}

/* The first quote within a field shows how all are written: "C:\" ends there, and "5\" disk" not.
 */
static char escape_of(const km_splitter *splitter, size_t at)
{
    km_text text = splitter->marks.text;
    km_quotes quotes = splitter->dialect.quotes;
    if (quotes != KM_QUOTES_USUAL)
        return quotes == KM_QUOTES_DOUBLE ? '"' : '\\';
    if (!follows_backslash(text, at) || field_end(splitter, at))
        return '"';
    return text.bytes[at + 1] != '"' || field_end(splitter, at + 1) ? '\\' : '"';
}

/* Leaves `close` at the end of the text if there is no such quote. */
static void find_close(const km_splitter *splitter, size_t open, km_quoted *field)
{
    km_text text = splitter->marks.text;
    char escape = 0;
    for (size_t at = open + 1;; at++) {
        const char *quote = memchr(text.bytes + at, splitter->quote, text.size - at);
        field->close = at = quote ? (size_t)(quote - text.bytes) : text.size;
        if (!quote)
            return;
        if (!escape && (escape = escape_of(splitter, at)) == '\\')
            field->escape = escape;
        if (escape == '\\' ? !follows_backslash(text, at) : ++at == text.size || quote[1] != '"')
            return;
        field->escape = escape;
    }
}

/* A line, parted at every delimiter. */
typedef struct {
    size_t count;
    uint64_t numbers; /* a bit for each field that is one */
} shape;

static void add_to_shape(shape *line, km_text field)
{
    field = km_text_trim(field);
    if (km_number_parse(field, '.', &(double){0}) || km_number_parse(field, ',', &(double){0}))
        line->numbers |= (uint64_t)1 << line->count % 64;
    line->count++;
}

static shape shape_of(shape line, km_text text, char delimiter)
{
    for (const char *end; (end = memchr(text.bytes, delimiter, text.size));) {
        add_to_shape(&line, (km_text){text.bytes, (size_t)(end - text.bytes)});
        text = km_text_after(text, (size_t)(end + 1 - text.bytes));
    }
    add_to_shape(&line, text);
    return line;
}

typedef enum { PROSE, ROWS, ROWS_SO_FAR } swallowed;

/* Rows have the table's number of fields, and numbers in some of the same places. */
static swallowed judge_lines(const km_splitter *splitter, size_t open, size_t close)
{
    km_text text = splitter->marks.text, rest = km_text_after(text, open);
    char delimiter = splitter->dialect.delimiter;
    km_text line = km_line_take(&rest);
    shape first = shape_of((shape){.count = splitter->count}, line, delimiter);
    if (first.count < 2 || (splitter->width && first.count != splitter->width))
        return PROSE;
    for (shape before = {0}; before.count < KM_MIN(splitter->count, splitter->capacity);) {
        add_to_shape(&before, splitter->fields[before.count]);
        first.numbers |= before.numbers;
    }
    size_t lines = 0;
    bool alike = false;
    while (lines < SWALLOWED_LINES && rest.size > 0 && text.size - rest.size <= close) {
        if (km_text_is_bare(line = km_line_take(&rest)))
            continue;
        shape next = shape_of((shape){0}, line, delimiter);
        /* Past the closing quote, other quoted fields may hold delimiters. */
        bool closing = text.size - rest.size > close && delimiter != '\t';
        if (closing ? next.count < first.count : next.count != first.count)
            return PROSE;
        alike |= (next.numbers & first.numbers) != 0;
        lines++;
    }
    if (close == text.size && lines < SWALLOWED_LINES && !splitter->final)
        return ROWS_SO_FAR;
    return alike || (lines == 0 && splitter->width) ? ROWS : PROSE;
}

km_split km_quoted_measure(const km_splitter *splitter, size_t open, km_quoted *field)
{
    km_text text = splitter->marks.text;
    *field = (km_quoted){0};
    find_close(splitter, open, field);
    bool closed = field->close < text.size, tabs = splitter->dialect.delimiter == '\t';
    field->end = closed ? field_end(splitter, field->close) : 0;
    km_text inner = {text.bytes + open, field->close - open};
    bool breaks = memchr(inner.bytes, '\n', inner.size) || memchr(inner.bytes, '\r', inner.size);
    if (splitter->dialect.quotes == KM_QUOTES_USUAL) {
        bool suspect = breaks ? tabs || field->end : tabs && memchr(inner.bytes, '\t', inner.size);
        bool rows = suspect && judge_lines(splitter, open, field->close) == ROWS;
        if (rows && !tabs)
            return KM_SPLIT_STRAY_QUOTE;
        /* Databases write tab-separated text with no quoting at all. */
        if ((field->stray = rows || (tabs && !breaks && !field->end)))
            return KM_SPLIT_RECORD;
    }
    if (!field->end)
        return closed ? KM_SPLIT_BAD_QUOTE : KM_SPLIT_OPEN_QUOTE;
    for (inner.size++; breaks && (km_line_take(&inner), inner.size > 0);)
        field->lines++;
    return KM_SPLIT_RECORD;
}

static void append_field(void *bytes, size_t size, void *out)
{
    km_buffer_append(out, bytes, size);
}

void km_quoted_unescape(km_splitter *splitter, km_text inner, char escape, km_buffer *out)
{
    if (escape == '\\') {
        for (size_t i = 0; i < inner.size; i++) {
            char next = inner.bytes[i + 1];
            i += inner.bytes[i] == '\\' && (next == '\\' || next == splitter->quote);
            km_buffer_append(out, inner.bytes + i, 1);
        }
        return;
    }
    csv_set_blk_size(&splitter->parser, inner.size + 2);
    if (csv_parse(&splitter->parser, inner.bytes - 1, inner.size + 2, NULL, NULL, NULL) !=
            inner.size + 2 ||
        csv_fini(&splitter->parser, append_field, NULL, out) != 0)
        km_fail("out of memory");
}
