#include "sql/result_set.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum { FIRST_LOOK = 512, LONGEST_LINE = 64 << 20 };

/* Clients differ in their separators, and some quote what needs no quoting. */
static const char separators[] = ",\t|";
static const char padding[] = " \"\r\n";

static bool parse_hex(const char *field, km_buffer *bytes)
{
    size_t size = strlen(field);
    for (size_t i = 0; i + 1 < size; i += 2)
        km_buffer_append(
            bytes, &(uint8_t){(uint8_t)strtoul((char[]){field[i], field[i + 1], 0}, NULL, 16)}, 1);
    return size % 2 == 0 && strspn(field, "0123456789abcdef") == size;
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

static void parse_values(km_sql_result *result, char *rest, km_buffer *values)
{
    size_t known = 0;
    const char *field = take_field(&rest);
    for (; rest; field = take_field(&rest)) {
        char *end = NULL;
        double value = *field && strcasecmp(field, "null") != 0 ? strtod(field, &end) : NAN;
        if (end && (*end || !isfinite(value)))
            km_sql_result_reject(result, "holds a value that is not a finite number");
        km_buffer_append(values, &value, sizeof value);
        known = end ? values->size : known;
    }
    values->size = values->capacity = known;
    values->bytes = km_resize(values->bytes, known, 1);
    if (strcmp(field, KM_SQL_END) != 0)
        km_sql_result_reject(result, "is cut short");
}

/* Adds the line in `text`. Returns how many lines it says that there are. */
static uint64_t parse_line(km_sql_result *result, const char *tag)
{
    if ((result->count & (result->count - 1)) == 0)
        result->lines =
            km_resize(result->lines, KM_MAX(2 * result->count, 1), sizeof *result->lines);
    km_sql_line *line = &result->lines[result->count++];
    *line = (km_sql_line){0};
    char *rest = km_buffer_string(&result->text);
    int64_t number, total, kind;
    if (!(strcmp(take_field(&rest), tag) == 0 && take_integer(&rest, &number) &&
          take_integer(&rest, &total) && take_integer(&rest, &kind) &&
          take_integer(&rest, &line->part) && take_integer(&rest, &line->item) &&
          parse_hex(take_field(&rest), &line->bytes) && number >= 1 && number <= total &&
          kind >= 0 && kind < KM_SQL_KINDS))
        km_sql_result_reject(result, "is cut short or mixed with other text");
    line->number = (uint64_t)number;
    line->kind = (km_sql_kind)kind;
    parse_values(result, rest, &line->values);
    return (uint64_t)total;
}

static bool is_header(const char *text)
{
    text += strcspn(text, separators);
    return *text && strncmp(text + 1 + strspn(text + 1, padding), "line", strlen("line")) == 0;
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

km_sql_result km_sql_result_read(km_stream *stream, const char *tag)
{
    km_sql_result result = {.stream = stream};
    bool first = true;
    for (uint64_t total = 1; result.count < total;) {
        if (!take_line(stream, &result.text))
            km_sql_result_reject(&result, "is cut short");
        bool header = first && is_header(km_buffer_string(&result.text));
        uint64_t claimed = header ? total : parse_line(&result, tag);
        if (result.count > 1 && claimed != total)
            km_sql_result_reject(&result, "is cut short, and another follows it");
        total = claimed;
        first = false;
    }
    if (repeats_a_line(&result))
        km_sql_result_reject(&result, "repeats a line and lacks another");
    km_text next;
    while ((next = km_stream_peek(stream, 1)).size && (*next.bytes == '\n' || *next.bytes == '\r'))
        km_stream_skip(stream, 1);
    qsort(result.lines, result.count, sizeof *result.lines, compare_lines);
    return result;
}

void km_sql_result_reject(km_sql_result *result, const char *fault)
{
    km_sql_result_release(result);
    km_fail("%s: the SQL result %s", result->stream->name, fault);
}

void km_sql_result_release(km_sql_result *result)
{
    for (size_t i = 0; i < result->count; i++) {
        free(result->lines[i].bytes.bytes);
        free(result->lines[i].values.bytes);
    }
    free(result->lines);
    free(result->text.bytes);
}

double km_sql_value(const km_sql_line *line, size_t index)
{
    return index < line->values.size / sizeof(double) ? ((double *)line->values.bytes)[index] : NAN;
}
