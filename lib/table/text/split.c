#include "table/text/split.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { MANY_MARKS = 24, SHORT_WINDOW = 512 };

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

static void start_marks(km_marks *marks, km_text text, char first, char second)
{
    marks->text = text;
    memcpy(marks->set, (char[]){first, second, '\n', '\r'}, sizeof marks->set);
    marks->base = marks->scanned = 0;
    marks->stride = KM_MARK_WINDOW;
    marks->next = marks->end = marks->window;
}

static bool scan_window(km_marks *marks)
{
    while (marks->next == marks->end && marks->scanned < marks->text.size) {
        km_text window = km_text_after(marks->text, marks->scanned);
        window.size = KM_MIN(window.size, marks->stride);
        marks->base = marks->scanned;
        marks->scanned += window.size;
        marks->next = marks->window;
        marks->end =
            marks->window + km_text_kernels_pick()->find_marks(window, marks->set, marks->window);
    }
    return marks->next < marks->end;
}

/* The size of the text once there are no more. */
static inline size_t next_mark(km_marks *marks)
{
    if (marks->next == marks->end && !scan_window(marks))
        return marks->text.size;
    return marks->base + *marks->next++;
}

/* The end of the text reads as a line end. */
static inline char byte_at(km_text text, size_t at)
{
    return at < text.size ? text.bytes[at] : (char)'\n';
}

km_splitter *km_splitter_new(km_text text, km_dialect dialect, bool unescape)
{
    km_splitter *splitter = km_resize(NULL, 1, sizeof *splitter);
    memset(splitter, 0, offsetof(km_splitter, marks));
    splitter->dialect = dialect;
    splitter->unescape = unescape;
    splitter->quote = dialect.quotes == KM_QUOTES_SINGLE ? '\'' : '"';
    csv_init(&splitter->parser, CSV_STRICT);
    char second = dialect.quotes ? splitter->quote : (char)'\n';
    start_marks(&splitter->marks, text, dialect.delimiter,
                dialect.delimiter == KM_BLANKS ? (char)'\t' : second);
    return splitter;
}

void km_splitter_free(km_splitter *splitter)
{
    free(splitter->fields);

    free(splitter->unquoted.bytes);
    csv_free(&splitter->parser);
    free(splitter);
}

/* Past the limit, fields are only counted. */
static inline void add_field(km_splitter *splitter, km_text field)
{
    if (splitter->count == splitter->capacity && splitter->count < KM_MAX_FIELDS) {
        splitter->capacity = KM_MAX(2 * splitter->capacity, 64);
        splitter->fields = km_resize(splitter->fields, splitter->capacity, sizeof(km_text));
    }
    if (splitter->count < splitter->capacity)
        splitter->fields[splitter->count] = field;
    splitter->count++;
}

/* `end` is the record's line end, whose mark has been taken. */
static inline km_split end_record(km_splitter *splitter, size_t end, size_t inner_lines)
{
    km_text text = splitter->marks.text;
    splitter->record.size = end - splitter->at;
    if (splitter->record.size > KM_MAX_RECORD)
        return KM_SPLIT_TOO_LONG;
    if (end + 1 < text.size && text.bytes[end] == '\r' && text.bytes[end + 1] == '\n')
        end = next_mark(&splitter->marks);
    splitter->at = KM_MIN(end + 1, text.size);
    splitter->lines += inner_lines + 1;
    return splitter->count > KM_MAX_FIELDS ? KM_SPLIT_TOO_WIDE : KM_SPLIT_RECORD;
}

/* Drops the marks before `at`. Long vectors are mostly delimiters, so few are listed after one. */
static void pass_marks(km_marks *marks, size_t from, size_t at)
{
    if (at >= marks->scanned)
        marks->next = marks->end;
    while (marks->next < marks->end && marks->base + *marks->next < at)
        marks->next++;
    marks->scanned = KM_MAX(marks->scanned, at);
    marks->stride = at - from > KM_MARK_WINDOW / 8 ? SHORT_WINDOW : marks->stride;
}

/*
 * Takes a short quoted field whose text needs no work, and returns its close; else 0. It may span
 * lines if the last has too many or too few fields for the quote to be stray.
 */
static inline size_t pass_simple_quotes(km_splitter *splitter, size_t *lines)
{
    km_marks *marks = &splitter->marks;
    const char *window = marks->text.bytes + marks->base;
    char delimiter = splitter->dialect.delimiter;
    size_t count = KM_MIN((size_t)(marks->end - marks->next), MANY_MARKS), breaks = 0, parts = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        const char *at = window + marks->next[i];
        if (*at != '"') {
            if (delimiter == '\t' || *at == '\'')
                break;
            breaks += *at == '\r' || (*at == '\n' && at[-1] != '\r');
            parts = is_line_end(*at) ? 0 : parts + 1;
            continue;
        }
        if (at[-1] == '\\' || splitter->dialect.quotes > KM_QUOTES_DOUBLE)
            break;
        if (at[1] == delimiter || is_line_end(at[1])) {
            if (breaks > 0 && (parts == splitter->count || breaks > KM_SWALLOWED_LINES))
                break;
            marks->next += i + 1;
            *lines += breaks;
            return (size_t)(at - marks->text.bytes);
        }
        if (at[1] != '"' || splitter->unescape)
            break;
        i++;
    }
    return 0;
}

/* For a field with a quote at `*end`. Adds it, and moves `*end` to its delimiter or line end. */
static km_split add_field_with_quotes(km_splitter *splitter, size_t start, size_t *end,
                                      size_t *lines)
{
    km_text text = splitter->marks.text;
    size_t open = *end;
    km_quoted field = {.stray = true};
    if (km_text_trim((km_text){text.bytes + start, open - start}).size == 0) {
        km_split result = km_quoted_measure(splitter, open, &field);
        if (result == KM_SPLIT_OPEN_QUOTE)
            splitter->record.size = text.size - splitter->at;
        if (result != KM_SPLIT_RECORD)
            return splitter->record.size > KM_MAX_RECORD ? KM_SPLIT_TOO_LONG : result;
    }
    if (field.stray) {
        while (byte_at(text, *end) == splitter->quote)
            *end = next_mark(&splitter->marks);
        add_field(splitter, (km_text){text.bytes + start, *end - start});
        return KM_SPLIT_RECORD;
    }
    km_text inner = {text.bytes + open + 1, field.close - open - 1};
    add_field(splitter, km_quoted_text(splitter, inner, field.escape));
    *lines += field.lines;
    pass_marks(&splitter->marks, open, field.end);
    *end = next_mark(&splitter->marks);
    return KM_SPLIT_RECORD;
}

/* The hot loop: plain fields, as far as the window and the room go. Returns the next start. */
static inline size_t add_plain_fields(km_splitter *splitter, size_t start, char delimiter)
{
    km_marks *marks = &splitter->marks;
    const char *window = marks->text.bytes + marks->base, *from = marks->text.bytes + start;
    const uint16_t *next = marks->next;
    size_t count = splitter->count,
           room = count < splitter->capacity ? splitter->capacity - count : 0;
    const uint16_t *end = next + KM_MIN((size_t)(marks->end - next), room);
    km_text *fields = splitter->fields;
    for (; next < end && window[*next] == delimiter; next++) {
        fields[count++] = (km_text){from, (size_t)(window + *next - from)};
        from = window + *next + 1;
    }
    marks->next = next;
    splitter->count = count;
    return (size_t)(from - marks->text.bytes);
}

static km_split split_delimited(km_splitter *splitter)
{
    km_text text = splitter->marks.text;
    char delimiter = splitter->dialect.delimiter;
    for (size_t start = splitter->at, lines = 0;;) {
        if (delimiter != KM_WHOLE_LINE)
            start = add_plain_fields(splitter, start, delimiter);
        size_t end = next_mark(&splitter->marks), close;
        km_split result;
        if (byte_at(text, end) != splitter->quote) {
            add_field(splitter, (km_text){text.bytes + start, end - start});
        } else if (end == start && (close = pass_simple_quotes(splitter, &lines))) {
            add_field(splitter, (km_text){text.bytes + start + 1, close - start - 1});
            end = next_mark(&splitter->marks);
        } else if ((result = add_field_with_quotes(splitter, start, &end, &lines))) {
            return result;
        }
        if (is_line_end(byte_at(text, end)))
            return end_record(splitter, end, lines);
        start = end + 1;
    }
}

/* The size of a quoted word, which may hold blanks but no line end; 0 if none starts here. */
static size_t quoted_word_size(km_text text)
{
    for (size_t i = 1; text.bytes[0] == '"' && !is_line_end(byte_at(text, i)); i++)
        if (text.bytes[i] == '"' && text.bytes[i - 1] != '\\')
            return strchr(" \t\r\n", byte_at(text, i + 1)) && byte_at(text, i + 1) ? i + 1 : 0;
    return 0;
}

static km_split split_blanks(km_splitter *splitter)
{
    km_text text = splitter->marks.text;
    for (size_t start = splitter->at;;) {
        size_t end = next_mark(&splitter->marks), quoted = 0;
        if (splitter->dialect.quotes && end > start)
            quoted = quoted_word_size(km_text_after(text, start));
        while (end < start + quoted)
            end = next_mark(&splitter->marks);
        km_text word = {text.bytes + start, end - start};
        if (quoted)
            word = km_quoted_text(splitter, (km_text){word.bytes + 1, quoted - 2},
                                  memmem(word.bytes, quoted, "\\\"", 2) ? '\\' : 0);
        if (end > start)
            add_field(splitter, word);
        if (is_line_end(byte_at(text, end)))
            return end_record(splitter, end, 0);
        start = end + 1;
    }
}

km_split km_splitter_next(km_splitter *splitter)
{
    splitter->record = (km_text){splitter->marks.text.bytes + splitter->at, 0};
    splitter->line = splitter->lines;
    splitter->count = splitter->unquoted.size = 0;
    if (splitter->at == splitter->marks.text.size)
        return KM_SPLIT_END;
    return splitter->dialect.delimiter == KM_BLANKS ? split_blanks(splitter)
                                                    : split_delimited(splitter);
}

static bool are_bare_words(const km_text *fields, size_t count)
{
    bool bare = true;
    for (size_t i = 0; i < count; i++)
        bare &= (fields[i].size > 0) & (fields[i].bytes[0] != '"');
    return bare;
}

size_t km_splitter_plain(km_splitter *splitter, size_t width, km_text *fields, size_t most)
{
    km_marks *marks = &splitter->marks;
    const char *window = marks->text.bytes + marks->base, *from = marks->text.bytes + splitter->at;
    char delimiter = splitter->dialect.delimiter;
    const uint16_t *next = marks->next;
    size_t count = 0;
    if (delimiter == KM_WHOLE_LINE)
        return 0;
    for (; count < most && (size_t)(marks->end - next) > width; count++, fields += width) {
        const char *start = from, *end = window + *next;
        size_t i = 0;
        for (; i + 1 < width && *end == delimiter; end = window + next[++i]) {
            fields[i] = (km_text){start, (size_t)(end - start)};
            start = end + 1;
        }
        fields[i] = (km_text){start, (size_t)(end - start)};
        if (i + 1 < width || !is_line_end(*end) ||
            (delimiter == KM_BLANKS && !are_bare_words(fields, width)))
            break;
        /* A mark follows in the window, so the next byte is within the text. */
        bool pair = end[0] == '\r' && end[1] == '\n';
        next += width + pair;
        from = end + 1 + pair;
    }
    marks->next = next;
    splitter->at = (size_t)(from - marks->text.bytes);
    splitter->lines += count;
    return count;
}

const char *const km_split_faults[] = {
    [KM_SPLIT_OPEN_QUOTE] = "unclosed quote: the field runs to the end of the input",
    [KM_SPLIT_BAD_QUOTE] = "a quote is unclosed, or text follows it; see --quote",
    [KM_SPLIT_STRAY_QUOTE] = ("a quote would make one field of lines that look like rows; give "
                              "--quote none if they are, or else --quote double"),
    [KM_SPLIT_TOO_LONG] = "the record is past the limit of 16 MiB, or has an unclosed quote",
    [KM_SPLIT_TOO_WIDE] =
        "the record is past the limit of 1048576 fields, of which 65536 may be features",
};

size_t km_split_words(km_text text, char also, km_text *words, size_t most)
{
    km_marks marks;
    start_marks(&marks, text, ' ', also);
    size_t count = 0, start = 0;
    for (; scan_window(&marks); marks.next = marks.end)
        for (const uint16_t *mark = marks.next; mark < marks.end; mark++) {
            size_t end = marks.base + *mark;
            if (count < most)
                words[count] = (km_text){text.bytes + start, end - start};
            count += end > start;
            start = end + 1;
        }
    if (count < most)
        words[count] = km_text_after(text, start);
    return count + (start < text.size);
}
