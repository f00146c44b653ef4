#include "sql/builder.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernel/rows.h"

void km_sql_release(km_sql *sql)
{
    void **scraps = (void **)sql->scraps.bytes;
    for (size_t i = 0; i < sql->scraps.size / sizeof *scraps; i++)
        free(scraps[i]);
    free(sql->scraps.bytes);
    free(sql->text.bytes);
}

static void *keep(km_sql *sql, void *scrap)
{
    km_buffer_append(&sql->scraps, &scrap, sizeof scrap);
    return scrap;
}

const char *km_sql_keep(km_sql *sql, km_buffer *text)
{
    km_buffer_string(text);
    return keep(sql, km_resize(text->bytes, text->size + 1, 1));
}

const char **km_sql_pieces(km_sql *sql, size_t count)
{
    return keep(sql, km_alloc(count, sizeof(const char *)));
}

const char *km_sql_piece(km_sql *sql, const char *format, ...)
{
    km_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    km_buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return km_sql_keep(sql, &text);
}

void km_sql_put(km_sql *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    km_buffer_vprintf(&sql->text, format, arguments);
    va_end(arguments);
}

static const char *or_else(const char *piece, const char *fallback)
{
    return piece ? piece : fallback;
}

static const char *quote(km_sql *sql, const char *prefix, char mark, const char *escaped,
                         const char *text)
{
    km_buffer quoted = {0};
    km_buffer_printf(&quoted, "%s%c", prefix, mark);
    for (; *text; text++) {
        if (strchr(escaped, *text) || *text == mark)
            km_buffer_append(&quoted, strchr(escaped, *text) ? "\\" : text, 1);
        km_buffer_append(&quoted, text, 1);
    }
    km_buffer_append(&quoted, &mark, 1);
    return km_sql_keep(sql, &quoted);
}

const char *km_sql_name(km_sql *sql, const char *name)
{
    const km_sql_dialect *dialect = sql->dialect;
    if (!*name)
        km_fail("a table or column name is empty");
    if (dialect->unquotable && strstr(name, dialect->unquotable))
        km_fail("\"%s\": %s cannot quote a name that holds \"%s\"", name, dialect->name,
                dialect->unquotable);
    return quote(sql, "", dialect->name_quote, "", name);
}

const char *km_sql_string(km_sql *sql, const char *string)
{
    const km_sql_dialect *dialect = sql->dialect;
    return quote(sql, or_else(dialect->string_prefix, ""), '\'', or_else(dialect->escaped, ""),
                 string);
}

const char *km_sql_hex(km_sql *sql, km_text bytes)
{
    km_buffer hex = {0};
    for (size_t i = 0; i < bytes.size; i++)
        km_buffer_printf(&hex, "%02x", (unsigned char)bytes.bytes[i]);
    return km_sql_string(sql, km_sql_keep(sql, &hex));
}

const char *km_sql_expand(km_sql *sql, const char *pattern, const char *first, const char *second)
{
    if (!pattern)
        return first;
    km_buffer text = {0};
    for (; *pattern; pattern++) {
        if (pattern[0] == '$' && (pattern[1] == '1' || pattern[1] == '2'))
            km_buffer_append_string(&text, *++pattern == '1' ? first : second);
        else
            km_buffer_append(&text, pattern, 1);
    }
    return km_sql_keep(sql, &text);
}

const char *km_sql_real(km_sql *sql, const char *expression)
{
    return km_sql_piece(sql, "CAST(%s AS %s)", expression, sql->dialect->real_type);
}

/* An exponent keeps a literal from being a decimal. SQLite misreads some shorter forms. */
const char *km_sql_number(km_sql *sql, double value)
{
    if (!isfinite(value))
        return km_sql_real(sql, "NULL");
    const char *digits = km_sql_piece(sql, "%.17g", value);
    if (!strchr(digits, 'e'))
        digits = km_sql_piece(sql, "%se0", digits);
    return km_sql_expand(sql, sql->dialect->literal, digits, NULL);
}

/*
 * Adding and subtracting this rounds to multiples of about 1e-121. That is far below the least
 * variation km allows, and keeps squares clear of 0.
 */
static const double grain = 0x1p-348;

const char *km_sql_coarse(km_sql *sql, const char *value)
{
    if (!sql->dialect->underflow_fails)
        return value;
    const char *small = km_sql_number(sql, grain);
    return km_sql_piece(sql, "(%s + %s - %s)", value, small, small);
}

const char *km_sql_coordinate(km_sql *sql, double value)
{
    return km_sql_number(sql, sql->dialect->underflow_fails ? value + grain - grain : value);
}

/* The first test spares usual factors a slow division. */
const char *km_sql_times(km_sql *sql, const char *factor, const char *value)
{
    const char *product = km_sql_piece(sql, "%s * %s", factor, value);
    if (!sql->dialect->underflow_fails)
        return product;
    return km_sql_piece(sql, "CASE WHEN %s < %s AND abs(%s) < %s / %s THEN 0 ELSE %s END", factor,
                        km_sql_number(sql, KM_SQL_SAFE_FACTOR), value,
                        km_sql_number(sql, 0x1p-1073), factor, product);
}

const char *km_sql_sum(km_sql *sql, const char *const *terms, size_t count)
{
    const char *parts[KM_PARTS] = {0};
    for (size_t part = 0; part < KM_MIN(count, KM_PARTS); part++) {
        km_buffer text = {0};
        for (size_t i = part; i < count; i += KM_PARTS)
            km_buffer_printf(&text, "%s%s", i == part ? "(" : " + ", terms[i]);
        km_buffer_append_string(&text, ")");
        parts[part] = km_sql_keep(sql, &text);
    }
    for (size_t half = KM_PARTS / 2; half > 0; half /= 2)
        for (size_t part = 0; part < half && parts[part + half]; part++)
            parts[part] = km_sql_piece(sql, "(%s + %s)", parts[part], parts[part + half]);
    return parts[0];
}

void km_sql_limit(const km_sql *sql, size_t count, size_t most, const char *what)
{
    if (count > most)
        km_fail("too large for %s: more than %zu %s; export the rows instead: %s | km-fit -k K",
                sql->dialect->name, most, what, sql->dialect->export);
}

void km_sql_setup(km_sql *sql, const char *commands)
{
    if (commands && !sql->bare)
        km_sql_put(sql, "%s", commands);
}

void km_sql_stage(km_sql *sql, const char *name, const char *columns)
{
    km_sql_put(sql, "%s%s AS (", sql->stage ? ",\n" : "WITH ",
               columns ? km_sql_piece(sql, "%s(%s)", name, columns) : name);
    sql->previous = sql->stage;
    sql->stage = name;
}

void km_sql_select(km_sql *sql)
{
    km_sql_put(sql, "SELECT");
    sql->columns = 0;
}

void km_sql_column(km_sql *sql, const char *format, ...)
{
    km_sql_put(sql, "%s\n  ", sql->columns++ ? "," : "");
    km_sql_limit(sql, sql->columns, sql->dialect->most_columns, "columns in a select list");
    va_list arguments;
    va_start(arguments, format);
    km_buffer_vprintf(&sql->text, format, arguments);
    va_end(arguments);
}

void km_sql_begin(km_sql *sql, const char *name)
{
    km_sql_stage(sql, name, NULL);
    km_sql_select(sql);
}

void km_sql_extend(km_sql *sql, const char *name)
{
    km_sql_stage(sql, name, NULL);
    km_sql_put(sql, "SELECT *");
}

void km_sql_end(km_sql *sql, const char *from)
{
    km_sql_put(sql, "\nFROM %s%s)", or_else(from, sql->previous), or_else(sql->dialect->fence, ""));
}

void km_sql_finish(km_sql *sql)
{
    km_sql_put(sql, "%s\n", sql->bare ? "" : ";");
}

km_sql_lines km_sql_about(km_sql *sql, km_sql_kind kind, km_buffer about)
{
    keep(sql, about.bytes);
    return (km_sql_lines){kind, km_sql_piece(sql, "%d", KM_SQL_ABOUT_VERSION),
                          .bytes = km_sql_hex(sql, (km_text){about.bytes, about.size})};
}

static void select_lines(km_sql *sql, const km_sql_lines *lines, size_t width)
{
    km_sql_select(sql);
    km_sql_column(sql, "%d AS kind", (int)lines->kind);
    km_sql_column(sql, "CAST(%s AS BIGINT) AS part", or_else(lines->part, "0"));
    km_sql_column(sql, "CAST(%s AS BIGINT) AS item", or_else(lines->item, "0"));
    km_sql_column(sql, "%s AS bytes", or_else(lines->bytes, "''"));
    for (size_t i = 0; i < width; i++) {
        bool given = i < lines->value_count;
        const char *value = km_sql_real(sql, given ? lines->values[i] : "NULL");
        km_sql_column(sql, "%s AS v%zu",
                      km_sql_expand(sql, given ? sql->dialect->nullable : NULL, value, NULL),
                      i + 1);
    }
    if (lines->from)
        km_sql_put(sql, "\nFROM %s", lines->from);
}

void km_sql_result_of(km_sql *sql, const char *tag, const km_sql_lines *sources, size_t count)
{
    size_t width = 0;
    for (size_t i = 0; i < count; i++)
        width = KM_MAX(width, sources[i].value_count);
    km_sql_stage(sql, "km_lines", NULL);
    for (size_t i = 0; i < count; i++) {
        km_sql_put(sql, "%s", i ? "\nUNION ALL " : "");
        select_lines(sql, &sources[i], width);
    }
    km_sql_put(sql, ")\n");

    km_sql_select(sql);
    km_sql_column(sql, "'%s' AS %s", tag, tag);
    km_sql_column(sql, "row_number() OVER (ORDER BY 1) AS line");
    km_sql_column(sql, "count(*) OVER () AS line_count");
    const char *plain[] = {"kind", "part", "item", "bytes"};
    for (size_t i = 0; i < KM_LENGTH(plain); i++)
        km_sql_column(sql, "%s", plain[i]);
    for (size_t i = 1; i <= width; i++) {
        const char *value = km_sql_piece(sql, "v%zu", i);
        km_sql_column(sql, "%s AS %s", km_sql_expand(sql, sql->dialect->printed, value, NULL),
                      value);
    }
    km_sql_column(sql, "'%s' AS km_end", KM_SQL_END);
    km_sql_put(sql, "\nFROM km_lines");
    km_sql_finish(sql);
}
