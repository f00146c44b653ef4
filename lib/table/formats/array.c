#include "table/formats/array.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { SPOOL_STEP = 1 << 20, COLUMN_GROUP = 16 };

typedef struct {
    km_array array;
    size_t row_size; /* with its prefix */
    uint64_t rows_cut;
    int fd; /* for Fortran order, which is read at `offset` and onwards */
    uint64_t offset;
    km_output *scratch;
} array_state;

km_element km_element_of(km_encoding encoding)
{
    km_element fixed = encoding.format->element;
    char kind = encoding.type == KM_U8 ? 'u' : 'f';
    return fixed.size ? fixed : (km_element){kind, km_type_size(encoding.type), fixed.big_endian};
}

/* `size` is that of the values so far, which are all of them if `ended`. */
static void check_size(const km_source *source, uint64_t size, bool ended)
{
    const array_state *state = source->state;
    unsigned long long rows = state->array.rows, found = size / state->row_size;
    if (rows == KM_UNKNOWN_ROWS)
        return;
    if (ended && found < rows)
        km_source_fail(source, 0, "cut short: it has %llu of the %llu rows that it declares", found,
                       rows);
    if (found >= rows && (!ended || size != rows * state->row_size))
        km_source_fail(source, 0, "more bytes follow the %llu rows that it declares", rows);
}

/* Columns can only be interleaved from a file, so a pipe is copied to one. */
static void settle_columns(km_source *source, array_state *state)
{
    state->fd = km_bytes_file(source->bytes, &state->offset);
    if (state->fd >= 0)
        return;
    state->scratch = km_output_scratch();
    state->fd = km_output_fd(state->scratch);
    for (uint64_t size = 0, more = true; more;) {
        km_text part = km_bytes_peek(source->bytes, SPOOL_STEP);
        km_output_write(state->scratch, part.bytes, part.size);
        km_bytes_skip(source->bytes, part.size);
        more = km_bytes_peek(source->bytes, 1).size;
        check_size(source, size += part.size, !more);
    }
}

void km_array_open(km_source *source, km_array array)
{
    if (array.dim > KM_MAX_FEATURES)
        km_source_fail(source, 0, "rows of %llu values are past the limit of %d features",
                       (unsigned long long)array.dim, KM_MAX_FEATURES);
    if (array.dim == 0 && array.rows == 0)
        return;
    if (array.dim == 0)
        km_source_fail(source, 0, "its rows hold no values");
    array_state *state = source->state = km_alloc(1, sizeof *state);
    state->array = array;
    state->array.by_column &= array.rows > 0 && array.axis_count + (array.rows > 1) > 1;
    state->row_size = (array.prefixed ? sizeof(int32_t) : 0) + array.dim * array.element.size;
    km_bytes *bytes = source->bytes;
    if (bytes->size > 0)
        check_size(source, bytes->size - KM_MIN(bytes->position, bytes->size), true);
    if (array.prefixed && km_bytes_peek(bytes, state->row_size).size < state->row_size)
        km_source_fail(source, 0, "cut short within its first row");
    source->type = km_element_type(array.element);
    km_layout_init(&source->layout, array.dim);
}

void km_array_close(void *state)
{
    if (((array_state *)state)->scratch)
        km_output_discard(((array_state *)state)->scratch);
    free(state);
}

void km_array_cut(km_source *source, km_chunk *chunk, size_t rows)
{
    array_state *state = source->state;
    chunk->first_record = state->rows_cut;
    rows = (size_t)KM_MIN(rows, state->array.rows - state->rows_cut);
    if (state->array.by_column) {
        if (state->rows_cut == 0)
            settle_columns(source, state);
        state->rows_cut += chunk->records = rows;
        chunk->last = state->rows_cut == state->array.rows;
        return;
    }
    km_source_take(source, chunk, rows * state->row_size);
    state->rows_cut += chunk->records = chunk->bytes.size / state->row_size;
    check_size(source, state->rows_cut * state->row_size, chunk->last);
    size_t extra = chunk->bytes.size % state->row_size;
    if (extra > 0)
        km_chunk_fail(chunk, chunk->records, "cut short: it has %zu of a row's %zu bytes%s", extra,
                      state->row_size, state->array.prefixed ? "" : "; check --dim and --format");
}

static km_narrow narrow_of(km_element element)
{
    if (element.size == 1)
        return element.kind == 'i' ? KM_I8 : KM_NOT_NARROW;
    bool half = element.size == 2 && element.kind == 'f';
    return half ? KM_F16 : element.kind == 'b' ? KM_BF16 : KM_NOT_NARROW;
}

/* Inlined with a constant kind and size, for a loop with no branch in it. */
static inline __attribute__((always_inline)) void
widen_as(char kind, size_t size, bool big_endian, const char *bytes, size_t count, char *values)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + i * size, size);
        bits = big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
        int64_t sign_extended = (int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size);
        double wide = kind == 'u' ? (double)bits : (double)sign_extended;
        float narrow = kind == 'u' ? (float)(uint32_t)bits : (float)sign_extended;
        if (kind == 'f' && size == 2)
            km_widen(KM_F16, &bits, 1, &narrow);
        if (kind == 'f' && size > 2)
            memcpy(values + i * size, &bits, size);
        else if (size > 2)
            memcpy(values + i * sizeof wide, &wide, sizeof wide);
        else
            memcpy(values + i * sizeof narrow, &narrow, sizeof narrow);
    }
}

static bool is_native(km_element element)
{
    return element.size == km_type_size(km_element_type(element)) &&
           (element.size == 1 || (element.kind == 'f' && !element.big_endian));
}

void km_elements_widen(km_element element, const char *bytes, size_t count, char *values)
{
    if (is_native(element)) {
        memcpy(values, bytes, count * element.size);
        return;
    }
    if (narrow_of(element) && (!element.big_endian || element.size == 1)) {
        km_widen(narrow_of(element), bytes, count, (float *)values);
        return;
    }
#define WIDEN(KIND, SIZE)                                 \
    if (element.kind == (KIND) && element.size == (SIZE)) \
    widen_as(KIND, SIZE, element.big_endian, bytes, count, values)
    WIDEN('f', 2);
    WIDEN('f', 4);
    WIDEN('f', 8);
    WIDEN('i', 2);
    WIDEN('i', 4);
    WIDEN('i', 8);
    WIDEN('u', 2);
    WIDEN('u', 4);
    WIDEN('u', 8);
#undef WIDEN
}

static inline __attribute__((always_inline)) void
interleave_as(size_t size, const char *columns, size_t width, size_t rows, size_t dim, char *out)
{
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < width; j++)
            memcpy(out + (i * dim + j) * size, columns + (j * rows + i) * size, size);
}

/* Features run through a row's last axis first, and Fortran's columns through its first. */
static size_t stored_column(const km_array *array, size_t feature)
{
    size_t column = 0;
    for (size_t axis = array->axis_count; axis-- > 0; feature /= array->axes[axis])
        column = column * array->axes[axis] + feature % array->axes[axis];
    return column;
}

/* Reads the chunk's part of each column, and returns the elements in row order. */
static const char *gather_columns(const km_source *source, km_chunk *chunk)
{
    const array_state *state = source->state;
    size_t size = state->array.element.size, dim = state->array.dim, rows = chunk->records;
    char *out = km_store_reset(&chunk->store, rows * (dim + COLUMN_GROUP), size);
    char *columns = out + rows * dim * size;
    for (size_t first = 0; first < dim; first += COLUMN_GROUP) {
        size_t width = KM_MIN(dim - first, COLUMN_GROUP);
        for (size_t j = 0; j < width; j++)
            km_read_at(state->fd, source->name, columns + j * rows * size, rows * size,
                       state->offset +
                           (stored_column(&state->array, first + j) * state->array.rows +
                            chunk->first_record) *
                               size);
        if (size == 8)
            interleave_as(8, columns, width, rows, dim, out + first * size);
        else if (size == 4)
            interleave_as(4, columns, width, rows, dim, out + first * size);
        else
            interleave_as(size, columns, width, rows, dim, out + first * size);
    }
    return out;
}

static int32_t length_at(const char *row)
{
    int32_t length;
    memcpy(&length, row, sizeof length);
    return length;
}

void km_array_rows(const km_source *source, km_chunk *chunk)
{
    const array_state *state = source->state;
    const km_array *array = &state->array;
    const char *bytes = array->by_column ? gather_columns(source, chunk) : chunk->bytes.bytes;
    size_t prefix = array->prefixed ? sizeof(int32_t) : 0, stride = chunk->stride = state->row_size;
    size_t count = prefix ? 0 : chunk->records;
    while (count < chunk->records && length_at(bytes + count * stride) == (int32_t)array->dim)
        count++;
    km_rows *rows = &chunk->batch.rows;
    *rows = (km_rows){.values = bytes, .type = source->type, .count = count, .dim = array->dim};
    if (prefix || !is_native(array->element)) {
        char *values = km_batch_start(&chunk->batch, source->type, count, array->dim);
        for (size_t i = 0, run = prefix ? 1 : count; i < count; i += run)
            km_elements_widen(array->element, bytes + i * stride + prefix, run * array->dim,
                              values + i * km_row_size(rows));
    }
    chunk->narrow = narrow_of(array->element);
    bool swapped = array->element.big_endian && array->element.size > 1;
    if ((is_native(array->element) || chunk->narrow) && !swapped && !array->by_column)
        chunk->in_place = bytes + prefix;
    chunk->places = count;
}

void km_array_decode(const km_source *source, km_chunk *chunk)
{
    km_array_rows(source, chunk);
    km_array_select(source, chunk, NULL);
    if (chunk->places < chunk->records)
        km_chunk_fail(chunk, chunk->places, "it has %d values, but the first row has %zu",
                      length_at(chunk->bytes.bytes + chunk->places * chunk->stride),
                      source->layout.column_count);
}

/* Gives the bits of the element nearest to a value, and returns that; infinite if none is near. */
static double round_to(km_element element, double value, uint64_t *bits)
{
    float narrow = (float)value;
    if (element.size == 2) {
        *bits = km_narrow_round(narrow_of(element), value);
        km_widen(narrow_of(element), bits, 1, &narrow);
        return narrow;
    }
    if (element.kind == 'f') {
        if (element.size == sizeof value)
            memcpy(bits, &value, sizeof value);
        else
            memcpy(bits, &narrow, sizeof narrow);
        return element.size == sizeof value ? value : narrow;
    }
    double whole = round(value), range = ldexp(1, 8 * (int)element.size);
    double least = element.kind == 'i' ? -range / 2 : 0;
    if (!(whole >= least && whole < least + range))
        return INFINITY;
    *bits = (uint64_t)(int64_t)whole;
    return whole;
}

static _Noreturn void refuse(const char *column, double value, km_element element)
{
    const char *holder = element.size == 1     ? "a byte"
                         : element.size == 2   ? "a float of 16 bits"
                         : element.kind == 'f' ? "float32"
                                               : "int32";
    if (isnan(value))
        km_fail("column \"%s\": a missing value cannot be written as %s", column, holder);
    km_fail("column \"%s\": %.17g does not fit in %s; km-pack --type f32 rounds, and a .kmv or "
            ".npy file of --type f64 holds any value",
            column, value, holder);
}

void km_array_encode(const km_write_options *options, const km_rows *rows, const km_text *ids,
                     km_buffer *out)
{
    (void)ids;
    km_element element = km_element_of(options->encoding);
    size_t count = rows->count * rows->dim;
    if (is_native(element) && km_element_type(element) == rows->type) {
        km_buffer_append(out, rows->values, count * element.size);
        return;
    }
    /* Each value is stored as 8 bytes, of which the next overwrites the spare ones. */
    char *at = km_buffer_reserve(out, count * element.size + sizeof(uint64_t));
    for (size_t i = 0; i < count; i++, at += element.size) {
        uint64_t bits = 0;
        double value = km_rows_stored(rows, 0, i), stored = round_to(element, value, &bits);
        if (isinf(stored) || (stored != value && !options->rounds && !isnan(value)))
            refuse(options->schema->names ? options->schema->names[i % options->schema->width]
                                          : "features",
                   value, element);
        bits = element.big_endian ? __builtin_bswap64(bits) >> (64 - 8 * element.size) : bits;
        memcpy(at, &bits, sizeof bits);
    }
    out->size += count * element.size;
}

uint32_t km_array_count_32(uint64_t rows)
{
    if (rows > UINT32_MAX)
        km_fail("this format holds at most %u rows", UINT32_MAX);
    return (uint32_t)rows;
}
