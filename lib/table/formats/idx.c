/* IDX, as in MNIST: a type, a length per axis, then the values, all big-endian. */
#include "base/memory.h"
#include "table/formats/array.h"

enum { MAGIC_SIZE = 4, MOST_AXES = 8 };

static const struct {
    char code;
    km_element element;
} types[] = {
    {0x08, {'u', 1, true}}, {0x09, {'i', 1, true}}, {0x0b, {'i', 2, true}},
    {0x0c, {'i', 4, true}}, {0x0d, {'f', 4, true}}, {0x0e, {'f', 8, true}},
};

static const km_element *find_element(km_text start)
{
    if (start.size < MAGIC_SIZE || start.bytes[0] || start.bytes[1] || start.bytes[3] < 1 ||
        start.bytes[3] > MOST_AXES)
        return NULL;
    for (size_t i = 0; i < KM_LENGTH(types); i++)
        if (types[i].code == start.bytes[2])
            return &types[i].element;
    return NULL;
}

static bool recognize_idx(km_text start)
{
    return find_element(start) != NULL;
}

static void open_idx(km_source *source)
{
    km_text start = km_bytes_peek(source->bytes, MAGIC_SIZE + MOST_AXES * sizeof(uint32_t));
    const km_element *element = find_element(start);
    size_t axes = element ? (size_t)start.bytes[3] : 0;
    if (!element || start.size < MAGIC_SIZE + axes * sizeof(uint32_t))
        km_source_fail(source, 0, "not an IDX file, or one cut short");
    km_array array = {.element = *element, .dim = 1};
    for (size_t i = 0; i < axes; i++) {
        uint32_t length;
        memcpy(&length, start.bytes + MAGIC_SIZE + i * sizeof length, sizeof length);
        if (i == 0)
            array.rows = __builtin_bswap32(length);
        else if (__builtin_mul_overflow(array.dim, __builtin_bswap32(length), &array.dim))
            array.dim = UINT64_MAX;
    }
    km_bytes_skip(source->bytes, MAGIC_SIZE + axes * sizeof(uint32_t));
    km_array_open(source, array);
}

static void begin_idx(const km_write_options *options, uint64_t rows, km_buffer *out)
{
    km_element element = km_element_of(options->encoding);
    char magic[MAGIC_SIZE] = {0, 0, 0, 2};
    for (size_t i = 0; i < KM_LENGTH(types); i++)
        if (types[i].element.kind == element.kind && types[i].element.size == element.size)
            magic[2] = types[i].code;
    uint32_t lengths[] = {__builtin_bswap32(km_array_count_32(rows)),
                          __builtin_bswap32((uint32_t)options->schema->width)};
    km_buffer_append(out, magic, sizeof magic);
    km_buffer_append(out, lengths, sizeof lengths);
}

const km_row_format km_idx_format = {
    .name = "idx",
    .recognize = recognize_idx,
    .weak_magic = true,
    .open = open_idx,
    KM_ARRAY_READER,
    .element.big_endian = true,
    .counted = true,
    .begin = begin_idx,
    .encode = km_array_encode,
};
