#include "rows/text/split.h"

#include <csv.h>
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
    char second = dialect.quotes ? '"' : '\n';
    start_marks(&splitter->marks, text, dialect.delimiter,
                dialect.delimiter == KM_BLANKS ? (char)'\t' : second);
    return splitter;
}

void km_splitter_free(km_splitter *splitter)
{
    free(splitter->fields);
    free(splitter->unquoted.bytes);
    free(splitter);
}

/* Past the limit, fields are only counted. */
static inline void add_field(km_splitter *splitter, const char *bytes, size_t size)
{
    if (splitter->count == splitter->capacity && splitter->count < KM_MAX_FIELDS) {
        splitter->capacity = KM_MAX(2 * splitter->capacity, 64);
        splitter->fields = km_resize(splitter->fields, splitter->capacity, sizeof(km_text));
    }
    if (splitter->count < splitter->capacity)
        splitter->fields[splitter->count] = (km_text){bytes, size};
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

static km_split end_in_quotes(km_splitter *splitter)
{
    splitter->record.size = splitter->marks.text.size - splitter->at;
    return splitter->record.size > KM_MAX_RECORD ? KM_SPLIT_TOO_LONG : KM_SPLIT_OPEN_QUOTE;
}

static bool ends_line(km_text text, size_t at)
{
    return text.bytes[at] == '\r' || (text.bytes[at] == '\n' && text.bytes[at - 1] != '\r');
}

/* Each field is stored after a quote, for km_field_text; its address is filled in afterwards. */
static void on_field(void *bytes, size_t size, void *context)
{
    km_splitter *splitter = context;
    km_buffer_append(&splitter->unquoted, "\"", 1);
    km_buffer_append(&splitter->unquoted, bytes, size);
    add_field(splitter, NULL, size);
}

/* Strict, except that a quote within an unquoted field is an ordinary byte, as in 5" disk. */
static bool feed_libcsv(struct csv_parser *parser, km_text text, km_splitter *splitter)
{
    for (;;) {
        size_t done = csv_parse(parser, text.bytes, text.size, on_field, NULL, splitter);
        if (done == text.size)
            return true;
        if (csv_error(parser) != CSV_EPARSE)
            km_fail("out of memory");
        if (parser->quoted)
            return false;
        csv_set_opts(parser, 0);
        csv_parse(parser, text.bytes + done, 1, on_field, NULL, splitter);
        csv_set_opts(parser, CSV_STRICT);
        text = km_text_after(text, done + 1);
    }
}

/* Feeds it a line at a time. A line end completes a field unless it stands within quotes. */
static km_split run_libcsv(struct csv_parser *parser, km_splitter *splitter)
{
    km_text text = splitter->marks.text;
    for (size_t start = splitter->at, lines = 0; start < text.size;) {
        size_t end = start;
        while (!is_line_end(byte_at(text, end)))
            end++;
        if (!feed_libcsv(parser, (km_text){text.bytes + start, end - start}, splitter))
            return KM_SPLIT_BAD_QUOTE;
        size_t count = splitter->count;
        feed_libcsv(parser, (km_text){&(char){byte_at(text, end)}, 1}, splitter);
        if (splitter->count > count) {
            while (next_mark(&splitter->marks) < end)
                continue;
            return end_record(splitter, end, lines);
        }
        lines += end < text.size && ends_line(text, end);
        start = end + 1;
    }
    return end_in_quotes(splitter);
}

static km_split split_with_libcsv(km_splitter *splitter)
{
    static const char margin[KM_TEXT_MARGIN];
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT);
    csv_set_blk_size(&parser, KM_MARK_WINDOW);
    char delimiter = splitter->dialect.delimiter;
    csv_set_delim(&parser, delimiter == KM_WHOLE_LINE ? 0 : (unsigned char)delimiter);
    splitter->count = splitter->unquoted.size = 0;
    km_buffer_append(&splitter->unquoted, margin, sizeof margin);
    km_split result = run_libcsv(&parser, splitter);
    csv_free(&parser);
    km_buffer_append(&splitter->unquoted, margin, sizeof margin);
    const char *at = splitter->unquoted.bytes + sizeof margin;
    for (size_t i = 0; result == KM_SPLIT_RECORD && i < splitter->count; i++) {
        splitter->fields[i].bytes = at + 1;
        at += 1 + splitter->fields[i].size;
    }
    return result;
}

/* A long vector is mostly delimiters, which memchr passes more quickly than they can be listed. */
static void leap_over_delimiters(km_marks *marks, size_t from)
{
    km_text rest = km_text_after(marks->text, from);
    for (const char *stop = "\"\n\r"; *stop; stop++) {
        const char *found = memchr(rest.bytes, *stop, rest.size);
        rest.size = found ? (size_t)(found - rest.bytes) : rest.size;
    }
    while (marks->next < marks->end && marks->base + *marks->next < from + rest.size)
        marks->next++;
    marks->scanned = KM_MAX(marks->scanned, from + rest.size);
    marks->stride = rest.size > KM_MARK_WINDOW / 8 ? SHORT_WINDOW : marks->stride;
}

/* Takes marks up to the quote that closes a field, or the first of two that need unescaping. */
static size_t find_closing_quote(km_splitter *splitter, size_t *lines)
{
    km_text text = splitter->marks.text;
    size_t at;
    for (size_t taken = 1; (at = next_mark(&splitter->marks)) < text.size; taken++) {
        if (taken == MANY_MARKS && text.bytes[at] != '"')
            leap_over_delimiters(&splitter->marks, at + 1);
        if (text.bytes[at] != '"')
            *lines += ends_line(text, at);
        else if (byte_at(text, at + 1) == '"' && !splitter->unescape)
            next_mark(&splitter->marks);
        else
            break;
    }
    return at;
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
        size_t end = next_mark(&splitter->marks), stop = end;
        if (byte_at(text, end) == '"') {
            if (end != start++)
                return split_with_libcsv(splitter);
            if ((stop = find_closing_quote(splitter, &lines)) == text.size)
                return end_in_quotes(splitter);
            if (byte_at(text, stop + 1) != delimiter && !is_line_end(byte_at(text, stop + 1)))
                return split_with_libcsv(splitter);
            end = next_mark(&splitter->marks);
        }
        add_field(splitter, text.bytes + start, stop - start);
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
        if (quoted)
            add_field(splitter, text.bytes + start + 1, quoted - 2);
        else if (end > start)
            add_field(splitter, text.bytes + start, end - start);
        if (is_line_end(byte_at(text, end)))
            return end_record(splitter, end, 0);
        start = end + 1;
    }
}

km_split km_splitter_next(km_splitter *splitter)
{
    splitter->record = (km_text){splitter->marks.text.bytes + splitter->at, 0};
    splitter->line = splitter->lines;
    splitter->count = 0;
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

const char *km_split_fault(km_split result)
{
    switch (result) {
    case KM_SPLIT_OPEN_QUOTE:
        return "unclosed quote: the field runs to the end of the input";
    case KM_SPLIT_BAD_QUOTE:
        return "a quote is unclosed, or text follows it; a quote within quotes is written twice";
    case KM_SPLIT_TOO_LONG:
        return "the record is past the limit of 16 MiB, or has an unclosed quote";
    default:
        return "the record is past the limit of 1048576 fields, of which 65536 may be features";
    }
}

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
