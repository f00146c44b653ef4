/* safetensors: the size of a JSON header, the header, and then the arrays that it places. */
#include <jansson.h>
#include <stdlib.h>

#include "base/memory.h"
#include "table/formats/bundle.h"

enum { LONGEST_HEADER = 4 << 20 };

typedef struct {
    km_bytes *bytes;
    uint64_t start; /* of the arrays */
    json_t *header;
    const char **names;
} tensors;

static uint64_t header_size(km_text start)
{
    uint64_t size = 0;
    memcpy(&size, start.bytes, start.size > sizeof size ? sizeof size : 0);
    return size;
}

static bool recognize_safetensors(km_text start)
{
    uint64_t size = header_size(start);
    return size > 1 && size <= UINT32_MAX &&
           km_text_starts(km_text_after(start, sizeof size), "{\"");
}

static char *name_tensor(void *state, size_t index)
{
    return km_copy_string(((tensors *)state)->names[index]);
}

/* Such as F32, BF16, U8 and BOOL. */
static km_element parse_type(const km_source *member, const char *type)
{
    static const char *const names[] = {"F64", "F32", "F16", "BF16", "I64", "I32",
                                        "I16", "I8",  "U64", "U32",  "U16", "U8"};
    if (strcmp(type, "BOOL") == 0)
        type = "U8";
    for (size_t i = 0; i < KM_LENGTH(names); i++)
        if (strcmp(type, names[i]) == 0)
            return (km_element){(char)(*type - 'A' + 'a'),
                                strtoul(type + strspn(type, "BFIU"), NULL, 10) / 8, false};
    km_source_fail(member, 0, "its type, %.20s, is not a float of 16 to 64 bits or an integer",
                   type);
}

/* open_safetensors has checked all but the shape. */
static km_array open_tensor(void *state, size_t index, km_source *member)
{
    const tensors *self = state;
    json_t *shape, *length;
    const char *type;
    json_int_t begin, end;
    json_unpack(json_object_get(self->header, self->names[index]), "{s:s, s:o, s:[II]}", "dtype",
                &type, "shape", &shape, "data_offsets", &begin, &end);
    km_array array = {parse_type(member, type), .dim = 1, .scalars = json_array_size(shape) == 1};
    size_t axis;
    json_array_foreach(shape, axis, length)
    {
        if (!json_is_integer(length) || json_integer_value(length) < 0)
            break;
        if (axis == 0)
            array.rows = (uint64_t)json_integer_value(length);
        else if (__builtin_mul_overflow(array.dim, json_integer_value(length), &array.dim))
            array.dim = UINT64_MAX;
    }
    if (axis == 0 || axis < json_array_size(shape))
        km_source_fail(member, 0, "its shape describes no rows");
    member->bytes = km_bytes_slice(self->bytes, member->name, self->start + (uint64_t)begin,
                                   (uint64_t)(end - begin));
    return array;
}

static void close_tensors(void *state)
{
    json_decref(((tensors *)state)->header);
    free(((tensors *)state)->names);
    free(state);
}

static void open_safetensors(km_source *source)
{
    km_text first = km_bytes_peek(source->bytes, sizeof(uint64_t) + 2);
    if (!recognize_safetensors(first))
        km_source_fail(source, 0, "not a safetensors file, or one cut short");
    uint64_t size = header_size(first);
    if (size > LONGEST_HEADER)
        km_source_fail(source, 0, "its header is past the limit of 4 MiB");
    km_bytes_require_file(&source->bytes);
    km_text start = km_bytes_peek(source->bytes, sizeof size + size);
    if (start.size < sizeof size + size)
        km_source_fail(source, 0, "the safetensors file is cut short");
    json_error_t error;
    json_t *header = json_loadb(start.bytes + sizeof size, size, JSON_REJECT_DUPLICATES, &error),
           *tensor;
    if (!json_is_object(header))
        km_source_fail(source, 0, "the safetensors header is damaged: %s", error.text);
    json_object_del(header, "__metadata__");
    tensors *self = km_alloc(1, sizeof *self);
    *self = (tensors){source->bytes, start.size, header,
                      km_alloc(json_object_size(header), sizeof(char *))};
    size_t count = 0;
    uint64_t last = 0;
    const char *name;
    json_object_foreach(header, name, tensor)
    {
        json_int_t begin, end;
        if (json_unpack(tensor, "{s:s, s:[], s:[II!]}", "dtype", &(const char *){0}, "shape",
                        "data_offsets", &begin, &end) != 0 ||
            begin < 0 || end < begin)
            km_source_fail(source, 0, "the safetensors header is damaged at \"%.200s\"", name);
        last = KM_MAX(last, (uint64_t)end);
        self->names[count++] = name;
    }
    if (last != source->bytes->size - start.size)
        km_source_fail(source, 0,
                       last > source->bytes->size - start.size
                           ? "the safetensors file is cut short"
                           : "more bytes follow the arrays that it declares");
    km_bundle_open(source, (km_bundle){self, count, name_tensor, open_tensor, close_tensors});
}

const km_row_format km_safetensors_format = {.name = "safetensors",
                                             .recognize = recognize_safetensors,
                                             .open = open_safetensors,
                                             KM_BUNDLE_READER};
