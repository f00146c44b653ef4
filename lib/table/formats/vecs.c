/*
 * The formats of nearest-neighbor benchmarks. In .fvecs, .bvecs and .ivecs each row starts with
 * its length; .fbin and .u8bin start with the number of rows and their length.
 */
#include <math.h>

#include "base/memory.h"
#include "table/formats/array.h"

static void open_vecs(km_source *source)
{
    km_text start = km_bytes_peek(source->bytes, sizeof(uint32_t));
    uint32_t dim;
    if (start.size < sizeof dim)
        km_source_fail(source, 0, "cut short within its first row");
    memcpy(&dim, start.bytes, sizeof dim);
    km_array array = {km_element_of(source->format->type), KM_UNKNOWN_ROWS, dim, .prefixed = true};
    if (source->format->type == KM_F64)
        array.element = (km_element){.kind = 'i', .size = sizeof(int32_t)};
    km_array_open(source, array);
}

static void encode_vecs(const km_write_options *options, const km_rows *rows, const km_text *ids,
                        km_buffer *out)
{
    for (size_t i = 0; i < rows->count; i++) {
        km_rows row = km_rows_slice(rows, i, 1);
        km_buffer_append(out, &(uint32_t){(uint32_t)rows->dim}, sizeof(uint32_t));
        km_array_encode(options, &row, ids, out);
    }
}

static void encode_ivecs(const km_write_options *options, const km_rows *rows, const km_text *ids,
                         km_buffer *out)
{
    (void)ids;
    for (size_t i = 0; i < rows->count; i++) {
        km_buffer_append(out, &(uint32_t){(uint32_t)rows->dim}, sizeof(uint32_t));
        for (size_t j = 0; j < rows->dim; j++) {
            double value = km_rows_stored(rows, i, j), whole = round(value);
            if (!(whole >= INT32_MIN && whole <= INT32_MAX) || (whole != value && !options->rounds))
                km_fail("the format ivecs cannot hold the value %g", value);
            km_buffer_append(out, &(int32_t){(int32_t)whole}, sizeof(int32_t));
        }
    }
}

static void open_bin(km_source *source)
{
    uint32_t shape[2];
    km_text start = km_bytes_peek(source->bytes, sizeof shape);
    if (start.size < sizeof shape)
        km_source_fail(source, 0, "cut short within its header");
    memcpy(shape, start.bytes, sizeof shape);
    km_bytes_skip(source->bytes, sizeof shape);
    km_element element = km_element_of(source->format->type);
    km_array_open(source, (km_array){element, .rows = shape[0], .dim = shape[1]});
}

static void begin_bin(const km_write_options *options, uint64_t rows, km_buffer *out)
{
    uint32_t shape[] = {km_array_count_32(rows), (uint32_t)options->schema->width};
    km_buffer_append(out, shape, sizeof shape);
}

#define NAMED(NAME, TYPE) .name = (NAME), .type = (TYPE), KM_ARRAY_READER
#define COUNTED .open = open_bin, .counted = true, .begin = begin_bin, .encode = km_array_encode

const km_row_format km_fvecs_format = {NAMED("fvecs", KM_F32), .open = open_vecs,
                                       .encode = encode_vecs};
const km_row_format km_bvecs_format = {NAMED("bvecs", KM_U8), .open = open_vecs,
                                       .encode = encode_vecs};
const km_row_format km_ivecs_format = {NAMED("ivecs", KM_F64), .open = open_vecs,
                                       .encode = encode_ivecs};
const km_row_format km_fbin_format = {NAMED("fbin", KM_F32), COUNTED};
const km_row_format km_u8bin_format = {NAMED("u8bin", KM_U8), COUNTED};
