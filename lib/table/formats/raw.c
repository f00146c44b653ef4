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
    km_element element = km_element_of(source->format->type);
    km_array_open(source, (km_array){element, .rows = KM_UNKNOWN_ROWS, .dim = dim});
}

#define RAW .raw = true, .open = open_raw, KM_ARRAY_READER, .encode = km_array_encode

const km_row_format km_f64_format = {.name = "f64", .type = KM_F64, RAW};
const km_row_format km_f32_format = {.name = "f32", .type = KM_F32, RAW};
const km_row_format km_u8_format = {.name = "u8", .type = KM_U8, RAW};
