/* Quoted fields that need more than their two quotes found. */
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/text/split.h"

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

static size_t count_fields(km_text line, char delimiter)
{
    size_t count = 1;
    for (size_t i = 0; i < line.size; i++)
        count += line.bytes[i] == delimiter;
    return count;
}

static uint64_t number_bit(km_text field, size_t place)
{
    field = km_text_trim(field);
    bool number =
        km_number_parse(field, '.', &(double){0}) || km_number_parse(field, ',', &(double){0});
    return (uint64_t)number << place % 64;
}

/* A bit for each field that is a number. The first is at `place`. */
static uint64_t number_bits(km_text line, char delimiter, size_t place)
{
    uint64_t bits = 0;
    for (const char *end; (end = memchr(line.bytes, delimiter, line.size));) {
        bits |= number_bit((km_text){line.bytes, (size_t)(end - line.bytes)}, place++);
        line = km_text_after(line, (size_t)(end + 1 - line.bytes));
    }
    return bits | number_bit(line, place);
}

/* Whether the quote would join lines with the table's number of fields, and like numbers. */
static bool joins_rows(const km_splitter *splitter, size_t open, size_t close)
{
    km_text text = splitter->marks.text, rest = km_text_after(text, open);
    km_text first = km_line_take(&rest), lines[KM_SWALLOWED_LINES];
    char delimiter = splitter->dialect.delimiter;
    size_t width = splitter->count + count_fields(first, delimiter), count = 0;
    if (width < 2 || (splitter->width && width != splitter->width))
        return false;
    while (count < KM_SWALLOWED_LINES && rest.size > 0 && text.size - rest.size <= close) {
        km_text line = lines[count] = km_line_take(&rest);
        size_t expected = width;
        /* Past the closing quote, other quoted fields may hold delimiters. */
        if (text.size - rest.size > close && delimiter != '\t') {
            line.size = (size_t)(text.bytes + close - line.bytes);
            expected = splitter->count + 1;
        }
        if (lines[count].size > 0 && count_fields(line, delimiter) != expected)
            return false;
        count += lines[count].size > 0;
    }
    /* The text that follows decides. */
    if (close == text.size && count < KM_SWALLOWED_LINES && !splitter->final)
        return false;
    uint64_t above = number_bits(first, delimiter, splitter->count), below = 0;
    for (size_t i = 0; i < KM_MIN(splitter->count, splitter->capacity); i++)
        above |= number_bit(splitter->fields[i], i);
    for (size_t i = 0; i < count; i++)
        below |= number_bits(lines[i], delimiter, 0);
    return count > 0 ? (above & below) != 0 : splitter->width > 0 || close == text.size;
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
        bool rows = suspect && joins_rows(splitter, open, field->close);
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

/* The text is stored after a quote, for km_field_text. No field grows, so the store never moves. */
km_text km_quoted_text(km_splitter *splitter, km_text inner, char escape)
{
    km_buffer *out = &splitter->unquoted;
    if (!escape || !splitter->unescape)
        return inner;
    if (out->size == 0) {
        size_t room = splitter->marks.text.size + (size_t)2 * KM_TEXT_MARGIN;
        memset(km_buffer_reserve(out, room), 0, KM_TEXT_MARGIN);
        out->size = KM_TEXT_MARGIN;
    }
    km_buffer_append(out, "\"", 1);
    size_t start = out->size, quoted = inner.size + 2;
    for (size_t i = 0; escape == '\\' && i < inner.size; i++) {
        char next = inner.bytes[i + 1];
        i += inner.bytes[i] == '\\' && (next == '\\' || next == splitter->quote);
        km_buffer_append(out, inner.bytes + i, 1);
    }
    csv_set_blk_size(&splitter->parser, quoted);
    if (escape == '"' &&
        (csv_parse(&splitter->parser, inner.bytes - 1, quoted, NULL, NULL, NULL) != quoted ||
         csv_fini(&splitter->parser, append_field, NULL, out) != 0))
        km_fail_memory();
    return (km_text){out->bytes + start, out->size - start};
}
