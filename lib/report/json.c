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
static km_buffer *begin_item(km_json *json, const char *key, bool container)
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
    return json->out;
}

static void begin_container(km_json *json, const char *key, bool object)
{
    km_buffer_append_string(begin_item(json, key, true), object ? "{" : "[");
    json->objects = json->objects << 1 | object;
    json->depth++;
    json->has_items = json->multiline = false;
}

void km_json_begin_object(km_json *json, const char *key)
{
    begin_container(json, key, true);
}

void km_json_begin_array(km_json *json, const char *key)
{
    begin_container(json, key, false);
}

void km_json_end(km_json *json)
{
    json->depth--;
    if (json->multiline)
        break_line(json);
    km_buffer_printf(json->out, "%c%s", json->objects & 1 ? '}' : ']', json->depth ? "" : "\n");
    json->objects >>= 1;
    json->has_items = json->multiline = json->depth > 0;
}

void km_json_string(km_json *json, const char *key, const char *value)
{
    if (value)
        append_quoted(begin_item(json, key, false), value);
    else
        km_buffer_append_string(begin_item(json, key, false), "null");
}

void km_json_number(km_json *json, const char *key, double value)
{
    if (isfinite(value))
        km_number_append(begin_item(json, key, false), value);
    else
        km_json_string(json, key, NULL);
}

void km_json_numbers(km_json *json, const char *key, const double *values, size_t count)
{
    km_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        km_json_number(json, NULL, values[i]);
    km_json_end(json);
}

void km_json_count(km_json *json, const char *key, uint64_t value)
{
    km_buffer_printf(begin_item(json, key, false), "%" PRIu64, value);
}

void km_json_bool(km_json *json, const char *key, bool value)
{
    km_buffer_append_string(begin_item(json, key, false), value ? "true" : "false");
}
