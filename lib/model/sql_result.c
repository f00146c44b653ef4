#include "model/sql_result.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum { FIRST_LOOK = 512, LONGEST_LINE = 64 << 20 };

static const char hex_digits[] = "0123456789abcdef";

/* Clients differ in their separators, and some quote what needs no quoting. */
static const char separators[] = ",\t|";
static const char padding[] = " \"\r\n";

void km_sql_append_hex(km_buffer *out, km_text bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned char byte = (unsigned char)bytes.bytes[i];
        km_buffer_append(out, (char[]){hex_digits[byte >> 4], hex_digits[byte & 15]}, 2);
    }
}

static bool parse_hex(const char *field, km_buffer *bytes)
{
    size_t size = strlen(field);
    if (size % 2 != 0 || strspn(field, hex_digits) != size)
        return false;
    for (size_t i = 0; i < size; i += 2) {
        unsigned char byte = (unsigned char)((strchr(hex_digits, field[i]) - hex_digits) * 16 +
                                             (strchr(hex_digits, field[i + 1]) - hex_digits));
        km_buffer_append(bytes, &byte, 1);
    }
    return true;
}

bool km_sql_result_recognize(km_text start, const char *tag)
{
    size_t quote = start.size > 0 && start.bytes[0] == '"';
    return start.size >= quote + strlen(tag) && memcmp(start.bytes + quote, tag, strlen(tag)) == 0;
}

/* Moves the next line of the stream into `text`. False at the end. */
static bool take_line(km_stream *stream, km_buffer *text)
{
    text->size = 0;
    for (size_t look = FIRST_LOOK;; look *= 2) {
        km_text ahead = km_stream_peek(stream, look);
        const char *end = memchr(ahead.bytes, '\n', ahead.size);
        if (end || ahead.size < look || look >= LONGEST_LINE) {
            size_t size = end ? (size_t)(end - ahead.bytes) + 1 : ahead.size;
            km_buffer_append(text, ahead.bytes, size);
            km_stream_skip(stream, size);
            return size > 0;
        }
    }
}

/* Cuts the next field off *rest, which becomes NULL after the last. */
static const char *take_field(char **rest)
{
    char *field = strsep(rest, separators);
    if (!field)
        return "";
    field += strspn(field, padding);
    for (size_t size = strlen(field); size > 0 && strchr(padding, field[size - 1]); size--)
        field[size - 1] = '\0';
    return field;
}

static bool take_integer(char **rest, int64_t *value)
{
    const char *field = take_field(rest);
    char *end;
    *value = strtoll(field, &end, 10);
    return end != field && *end == '\0';
}

static bool parse_value(const char *field, double *value)
{
    if (*field == '\0' || strcasecmp(field, "null") == 0) {
        *value = NAN;
        return true;
    }
    char *end;
    *value = strtod(field, &end);
    return *end == '\0' && isfinite(*value);
}

/* Each of these returns NULL, or what is wrong. */
static const char *parse_values(char *rest, km_sql_line *line)
{
    km_buffer values = {0};
    const char *fault = NULL;
    const char *field = take_field(&rest);
    for (; rest && !fault; field = take_field(&rest)) {
        double value;
        if (!parse_value(field, &value))
            fault = "holds a value that is not a finite number";
        km_buffer_append(&values, &value, sizeof value);
        if (!isnan(value))
            line->value_count = values.size / sizeof value;
    }
    line->values = km_copy(values.bytes, line->value_count, sizeof(double));
    free(values.bytes);
    return fault || strcmp(field, KM_SQL_END) == 0 ? fault : "is cut short";
}

static const char *parse_line(char *rest, const char *tag, km_sql_line *line, int64_t *total)
{
    int64_t number, kind;
    bool sound = strcmp(take_field(&rest), tag) == 0 && take_integer(&rest, &number) &&
                 take_integer(&rest, total) && take_integer(&rest, &kind) &&
                 take_integer(&rest, &line->part) && take_integer(&rest, &line->item) &&
                 parse_hex(take_field(&rest), &line->bytes) && number >= 1 && number <= *total &&
                 kind >= 0 && kind < KM_SQL_KINDS;
    if (!sound)
        return "is cut short or mixed with other text";
    line->number = (uint64_t)number;
    line->kind = (km_sql_kind)kind;
    return parse_values(rest, line);
}

static bool is_header(const char *text, const char *tag)
{
    if (!km_sql_result_recognize(km_text_of(text), tag))
        return false;
    text += strcspn(text, separators);
    return *text && strncmp(text + 1 + strspn(text + 1, padding), "line", strlen("line")) == 0;
}

static km_sql_line *add_line(km_sql_result *result)
{
    if ((result->count & (result->count - 1)) == 0)
        result->lines =
            km_resize(result->lines, KM_MAX(2 * result->count, 1), sizeof *result->lines);
    result->lines[result->count] = (km_sql_line){0};
    return &result->lines[result->count++];
}

static const char *read_lines(km_stream *stream, const char *tag, km_sql_result *result)
{
    km_buffer text = {0};
    const char *fault = NULL;
    int64_t total = 1;
    bool more = take_line(stream, &text);
    if (more && is_header(km_buffer_string(&text), tag))
        more = take_line(stream, &text);
    while (more) {
        int64_t claimed = 0;
        fault = parse_line(km_buffer_string(&text), tag, add_line(result), &claimed);
        if (!fault && result->count > 1 && claimed != total)
            fault = "is cut short, and another follows it";
        total = claimed;
        more = !fault && result->count < (uint64_t)total && take_line(stream, &text);
    }
    free(text.bytes);
    return !fault && result->count < (uint64_t)total ? "is cut short" : fault;
}

/* The numbers are known to lie between 1 and the count. */
static bool repeats_a_line(const km_sql_result *result)
{
    bool *seen = km_alloc(result->count + 1, sizeof *seen);
    size_t i = 0;
    while (i < result->count && !seen[result->lines[i].number])
        seen[result->lines[i++].number] = true;
    free(seen);
    return i < result->count;
}

static int compare_lines(const void *first, const void *second)
{
    const km_sql_line *a = first, *b = second;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

static void skip_blank_lines(km_stream *stream)
{
    km_text next;
    while ((next = km_stream_peek(stream, 1)).size && (*next.bytes == '\n' || *next.bytes == '\r'))
        km_stream_skip(stream, 1);
}

bool km_sql_result_read(km_stream *stream, const char *tag, km_sql_result *result, km_error *error)
{
    *result = (km_sql_result){0};
    const char *fault = read_lines(stream, tag, result);
    if (!fault && repeats_a_line(result))
        fault = "repeats a line and lacks another";
    if (fault)
        return km_error_set(error, "%s: the SQL result %s", stream->name, fault);
    skip_blank_lines(stream);
    qsort(result->lines, result->count, sizeof *result->lines, compare_lines);
    return true;
}

void km_sql_result_release(km_sql_result *result)
{
    for (size_t i = 0; i < result->count; i++) {
        free(result->lines[i].bytes.bytes);
        free(result->lines[i].values);
    }
    free(result->lines);
}

double km_sql_value(const km_sql_line *line, size_t index)
{
    return index < line->value_count ? line->values[index] : NAN;
}
