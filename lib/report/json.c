#include "report/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "report/format.h"

static void append_quoted(km_buffer *out, const char *string)
{
    km_buffer_append_string(out, "\"");
    for (km_text rest = km_text_of(string); rest.size;) {
        int32_t character = km_take_character(&rest);
        if (character == '"' || character == '\\')
            km_buffer_printf(out, "\\%c", character);
        else if (character < 0x20 || (character >= 0x7f && character < 0xa0))
            km_buffer_printf(out, "\\u%04x", (unsigned)character);
        else
            km_append_character(out, character);
    }
    km_buffer_append_string(out, "\"");
}

static void break_line(km_json *json)
{
    km_buffer_printf(json->out, "\n%*s", (int)(2 * json->depth), "");
}

/* Members and containers begin a line; the plain items of an array share one. */
static void begin_item(km_json *json, const char *key, bool container)
{
    json->multiline = key || container;
    if (json->has_items)
        km_buffer_append_string(json->out, json->multiline ? "," : ", ");
    if (json->multiline && json->depth > 0)
        break_line(json);
    if (key) {
        append_quoted(json->out, key);
        km_buffer_append_string(json->out, ": ");
    }
    json->has_items = true;
}

static void begin_container(km_json *json, const char *key, const char *bracket)
{
    begin_item(json, key, true);
    km_buffer_append_string(json->out, bracket);
    json->depth++;
    json->has_items = json->multiline = false;
}

static void end_container(km_json *json, const char *bracket)
{
    json->depth--;
    if (json->multiline)
        break_line(json);
    km_buffer_append_string(json->out, bracket);
    json->has_items = json->multiline = json->depth > 0;
    if (json->depth == 0)
        km_buffer_append_string(json->out, "\n");
}

void km_json_begin_object(km_json *json, const char *key)
{
    begin_container(json, key, "{");
}

void km_json_end_object(km_json *json)
{
    end_container(json, "}");
}

void km_json_begin_array(km_json *json, const char *key)
{
    begin_container(json, key, "[");
}

void km_json_end_array(km_json *json)
{
    end_container(json, "]");
}

void km_json_string(km_json *json, const char *key, const char *value)
{
    if (!value) {
        km_json_null(json, key);
        return;
    }
    begin_item(json, key, false);
    append_quoted(json->out, value);
}

void km_json_number(km_json *json, const char *key, double value)
{
    if (!isfinite(value)) {
        km_json_null(json, key);
        return;
    }
    begin_item(json, key, false);
    km_number_append(json->out, value);
}

void km_json_numbers(km_json *json, const char *key, const double *values, size_t count)
{
    km_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        km_json_number(json, NULL, values[i]);
    km_json_end_array(json);
}

void km_json_count(km_json *json, const char *key, uint64_t value)
{
    begin_item(json, key, false);
    km_buffer_printf(json->out, "%" PRIu64, value);
}

void km_json_bool(km_json *json, const char *key, bool value)
{
    begin_item(json, key, false);
    km_buffer_append_string(json->out, value ? "true" : "false");
}

void km_json_null(km_json *json, const char *key)
{
    begin_item(json, key, false);
    km_buffer_append_string(json->out, "null");
}
