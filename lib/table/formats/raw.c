/* Little-endian values and nothing else. */
#include "table/formats/array.h"

static void open_raw(km_source *source)
{
    const km_schema *schema = source->request->schema;
    size_t dim = source->request->dim;
    if (dim == 0 && schema)
        dim = schema->origin.format ? schema->origin.columns : schema->width;
    if (dim == 0)
        km_source_fail(source, 0, "raw %s values need --dim, the length of a row",
                       source->format->name);
    km_array_open(source, (km_array){source->format->element, .rows = KM_UNKNOWN_ROWS, .dim = dim});
}

#define RAW .raw = true, .open = open_raw, KM_ARRAY_READER, .encode = km_array_encode

const km_row_format km_f64_format = {.name = "f64", .element = {'f', 8, false}, RAW};
const km_row_format km_f32_format = {.name = "f32", .element = {'f', 4, false}, RAW};
const km_row_format km_u8_format = {.name = "u8", .element = {'u', 1, false}, RAW};
const km_row_format km_f16_format = {.name = "f16", .element = {'f', 2, false}, RAW};
const km_row_format km_bf16_format = {.name = "bf16", .element = {'b', 2, false}, RAW};
const km_row_format km_i8_format = {.name = "i8", .element = {'i', 1, false}, RAW};
