/* NumPy's .npy, versions 1 to 3: a Python dictionary, then the values. */
#include <stdlib.h>

#include "base/memory.h"
#include "table/foreign.h"
#include "table/formats/sparse.h"

enum { MAGIC_SIZE = 6, LONGEST_HEADER = 1 << 16, WRITTEN_HEADER = 128 };

static bool recognize_npy(km_text start)
{
    return km_text_starts(start, "\x93NUMPY");
}

/* What follows `key` and its colon in the dictionary; "" if it is not there. */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (!at)
        return "";
    at += strlen(key);
    return at + strspn(at, "'\"") + strspn(at + strspn(at, "'\""), ": ");
}

static bool parse_element(const char *value, km_element *element)
{
    if (strlen(value) < 5 || !strchr("'\"", value[0]) || !strchr("<>|=", value[1]) ||
        !strchr("fiub", value[2]) || !strchr("1248", value[3]) || value[4] != value[0])
        return false;
    *element = (km_element){value[2], (size_t)(value[3] - '0'), value[1] == '>'};
    if (element->kind == 'b' && element->size == 1)
        element->kind = 'u';
    return element->kind != 'b' && (element->kind != 'f' || element->size > 1);
}

/* Every axis after the first is flattened. Returns how many there are, or 0. */
static size_t parse_shape(const char *value, km_array *array)
{
    size_t axes = 0;
    array->dim = 1;
    if (*value++ != '(')
        return 0;
    for (value += strspn(value, " "); *value != ')'; value += strspn(value, "L, ")) {
        km_text digits = {value, strspn(value, "0123456789")};
        uint64_t length;
        if (!km_count_parse(digits, &length))
            return 0;
        if (axes++ == 0)
            array->rows = length;
        else if (__builtin_mul_overflow(array->dim, length, &array->dim))
            array->dim = UINT64_MAX;
        if (axes > 1 && length > 1 && array->axis_count < KM_LENGTH(array->axes))
            array->axes[array->axis_count++] = length;
        value += digits.size;
    }
    return axes;
}

/* Gives the bytes in each, or 0. */
static size_t parse_strings(const char *value, km_array *array)
{
    km_text type = km_text_of(value + (*value != 0));
    if (!km_text_starts(type, "<U") && !km_text_starts(type, "|S"))
        return 0;
    array->text = type.bytes[1];
    array->element = (km_element){'u', 1, false};
    return KM_MIN(strtoul(type.bytes + 2, NULL, 10), UINT32_MAX) * (array->text == 'U' ? 4 : 1);
}

static void parse_header(km_source *source, const char *header, bool strings, km_array *array)
{
    const char *type = find_value(header, "descr"), *order = find_value(header, "fortran_order");
    if (*type == '[')
        km_source_fail(
            source, 0,
            "this is a structured array, which km does not read; pipe in the output of: %s",
            km_foreign_structured);
    size_t string_size = strings ? parse_strings(type, array) : 0;
    if (!string_size && !parse_element(type, &array->element))
        km_source_fail(source, 0,
                       "the array's type, %.*s, is not a float of 16 to 64 bits or an "
                       "integer; save it after .astype(float)",
                       (int)KM_MIN(strcspn(type, ","), 40), type);
    size_t axes = parse_shape(find_value(header, "shape"), array);
    array->by_column = km_text_starts(km_text_of(order), "True");
    array->rows +=
        axes == 0 && strings && km_text_starts(km_text_of(find_value(header, "shape")), "()");
    if ((axes == 0 && array->rows == 0) ||
        !(array->by_column || km_text_starts(km_text_of(order), "False")))
        km_source_fail(source, 0, "the .npy header is damaged, or describes no rows");
    array->scalars = axes == 1;
    array->lone = axes == 0;
    if (string_size && array->dim != 1)
        km_source_fail(source, 0, "each row has several strings");
    array->dim = string_size ? string_size : array->dim;
}

km_array km_npy_read_header(km_source *source, bool strings)
{
    km_text start = km_bytes_peek(source->bytes, MAGIC_SIZE + 6);
    if (!recognize_npy(start) || start.size < MAGIC_SIZE + 6)
        km_source_fail(source, 0, "not a .npy file, or one cut short");
    int version = (unsigned char)start.bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        km_source_fail(source, 0, ".npy version %d is not one of 1 to 3", version);
    uint32_t size = 0;
    size_t size_bytes = version == 1 ? 2 : 4;
    memcpy(&size, start.bytes + MAGIC_SIZE + 2, size_bytes);
    if (size > LONGEST_HEADER)
        km_source_fail(source, 0, "the .npy header is past the limit of %d bytes", LONGEST_HEADER);
    km_bytes_skip(source->bytes, MAGIC_SIZE + 2 + size_bytes);
    km_text text = km_bytes_peek(source->bytes, size);
    if (text.size < size)
        km_source_fail(source, 0, "the .npy header is cut short");
    char header[LONGEST_HEADER + 1];
    *(char *)mempcpy(header, text.bytes, size) = '\0';
    km_bytes_skip(source->bytes, size);
    km_array array = {0};
    parse_header(source, header, strings, &array);
    return array;
}

static void open_npy(km_source *source)
{
    km_array array = km_npy_read_header(source, false);
    bool wide =
        source->request->options.centers && array.dim > KM_MAX_FEATURES && array.axis_count == 1;
    (wide ? km_wide_array_open : km_array_open)(source, array);
}

static void begin_npy(const km_write_options *options, uint64_t rows, km_buffer *out)
{
    km_element element = options->schema ? km_element_of(options->encoding)
                                         : (km_element){'i', sizeof(int32_t), false};
    size_t start = out->size;
    km_buffer_append(out, "\x93NUMPY\1\0", MAGIC_SIZE + 2);
    km_buffer_append(out, &(uint16_t){WRITTEN_HEADER - MAGIC_SIZE - 4}, sizeof(uint16_t));
    km_buffer_printf(out, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%llu,",
                     element.size == 1 ? '|' : '<', element.kind, element.size,
                     (unsigned long long)rows);
    km_buffer_printf(out, options->schema ? " %zu), }" : "), }",
                     options->schema ? options->schema->width : 0);
    km_buffer_printf(out, "%*s", (int)(start + WRITTEN_HEADER - out->size), "\n");
}

const km_row_format km_npy_format = {
    .name = "npy",
    .recognize = recognize_npy,
    .open = open_npy,
    KM_ARRAY_READER,
    .counted = true,
    .begin = begin_npy,
    .encode = km_array_encode,
};
