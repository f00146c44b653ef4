/*
 * The formats of nearest-neighbor benchmarks. In .fvecs, .bvecs and .ivecs each row starts with
 * its length; .fbin, .u8bin, .i8bin and .ibin start with the number of rows and their length.
 */
#include "table/formats/array.h"

static void open_vecs(km_source *source)
{
    km_text start = km_bytes_peek(source->bytes, sizeof(uint32_t));
    uint32_t dim;
    if (start.size < sizeof dim)
        km_source_fail(source, 0, "cut short within its first row");
    memcpy(&dim, start.bytes, sizeof dim);
    km_array_open(source,
                  (km_array){source->format->element, KM_UNKNOWN_ROWS, dim, .prefixed = true});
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

static void open_bin(km_source *source)
{
    uint32_t shape[2];
    km_text start = km_bytes_peek(source->bytes, sizeof shape);
    if (start.size < sizeof shape)
        km_source_fail(source, 0, "cut short within its header");
    memcpy(shape, start.bytes, sizeof shape);
    km_bytes_skip(source->bytes, sizeof shape);
    km_array_open(source, (km_array){source->format->element, .rows = shape[0], .dim = shape[1]});
}

static void begin_bin(const km_write_options *options, uint64_t rows, km_buffer *out)
{
    uint32_t shape[] = {km_array_count_32(rows), (uint32_t)options->schema->width};
    km_buffer_append(out, shape, sizeof shape);
}

#define NAMED(NAME, KIND, SIZE) .name = (NAME), .element = {KIND, SIZE, false}, KM_ARRAY_READER
#define VECS .open = open_vecs, .encode = encode_vecs
#define BIN .open = open_bin, .counted = true, .begin = begin_bin, .encode = km_array_encode

const km_row_format km_fvecs_format = {NAMED("fvecs", 'f', 4), VECS};
const km_row_format km_bvecs_format = {NAMED("bvecs", 'u', 1), VECS};
const km_row_format km_ivecs_format = {NAMED("ivecs", 'i', 4), VECS};
const km_row_format km_fbin_format = {NAMED("fbin", 'f', 4), BIN};
const km_row_format km_u8bin_format = {NAMED("u8bin", 'u', 1), BIN};
const km_row_format km_i8bin_format = {NAMED("i8bin", 'i', 1), BIN};
const km_row_format km_ibin_format = {NAMED("ibin", 'i', 4), BIN};
