/*
 * The .npz of scipy.sparse.save_npz. CSR is read as it comes; CSC and COO are sorted into rows. So
 * is an array of centers that is too wide to be dense.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "table/formats/sparse.h"
#include "table/sparse/entries.h"
#include "table/sparse/rows.h"

enum { READ_VALUES = 1 << 14 };

/* CSR and CSC have their offsets in MAJOR, and COO its rows. */
enum { MAJOR, MINOR, DATA, FORMAT, SHAPE, MEMBERS };

typedef enum { CSR, CSC, COO, ARRAY } layout;

typedef struct {
    km_source source; /* for its name and bytes */
    km_array array;
    uint64_t left; /* values not yet taken from the bytes */
    km_buffer store, wide;
    km_rows ahead; /* those taken, as one row */
    size_t next;
} member;

typedef struct {
    km_bundle bundle;
    member members[MEMBERS];
    layout layout;
    uint64_t rows, columns, rows_cut, offset;
    km_entries *entries;
} matrix;

static _Noreturn void damaged(const member *self)
{
    km_fail("%s: the sparse matrix is damaged: its arrays do not agree", self->source.name);
}

/* The read that meets a member's end also checks it. */
static km_text take(member *self, uint64_t count, km_buffer *store)
{
    if (count > self->left)
        damaged(self);
    km_bytes *bytes = self->source.bytes;
    km_text taken = km_bytes_take(bytes, count * self->array.element.size, store);
    if (taken.size != count * self->array.element.size ||
        ((self->left -= count) == 0 && km_bytes_peek(bytes, 1).size > 0))
        km_fail("%s: an array is not of the size that it declares", self->source.name);
    return taken;
}

static void refill(member *self)
{
    size_t count = (size_t)KM_MAX(KM_MIN(self->left, READ_VALUES), 1);
    km_text bytes = take(self, count, &self->store);
    km_elements_widen(self->array.element, bytes.bytes, count,
                      km_store_reset(&self->wide, count, sizeof(double)));
    self->ahead =
        (km_rows){self->wide.bytes, km_element_type(self->array.element), 1, .dim = count};
    self->next = 0;
    if (self->source.bytes->mapping)
        km_mapping_passed(self->source.bytes->mapping, bytes);
}

static inline double next_value(member *self)
{
    if (self->next == self->ahead.dim)
        refill(self);
    return km_rows_stored(&self->ahead, 0, self->next++);
}

/* From `least` up to but not including `end`. */
static uint64_t next_count(member *self, uint64_t least, uint64_t end)
{
    double value = next_value(self);
    if (!(value >= (double)least && value < (double)end))
        damaged(self);
    return (uint64_t)value;
}

/* The number of values in the next row of CSR, or column of CSC. */
static uint64_t next_length(matrix *self)
{
    uint64_t start = self->offset;
    self->offset = next_count(&self->members[MAJOR], start,
                              KM_MIN(self->members[DATA].array.rows, start + UINT32_MAX) + 1);
    return self->offset - start;
}

static bool open_member(km_source *source, matrix *self, size_t role, const char *name)
{
    member *own = &self->members[role];
    for (size_t i = 0; !own->source.bytes && i < self->bundle.count; i++) {
        char *found = self->bundle.name(self->bundle.state, i);
        bool same = strcmp(found, name) == 0;
        free(found);
        if (!same)
            continue;
        own->source.name = source->name;
        own->array = self->bundle.open(self->bundle.state, i, &own->source);
        own->left = own->array.rows;
        if (own->array.dim != 1 && role != FORMAT)
            damaged(own);
    }
    return own->source.bytes != NULL;
}

static void add_entries(matrix *self)
{
    member *major = &self->members[MAJOR], *minor = &self->members[MINOR],
           *data = &self->members[DATA];
    for (uint64_t column = 0; self->layout == CSC && column < self->columns; column++) {
        for (uint64_t left = next_length(self); left > 0; left--) {
            uint64_t row = next_count(minor, 0, self->rows);
            km_entries_add(self->entries, row, column, next_value(data));
        }
    }
    for (uint64_t i = 0; self->layout == COO && i < data->array.rows; i++) {
        uint64_t row = next_count(major, 0, self->rows),
                 column = next_count(minor, 0, self->columns);
        km_entries_add(self->entries, row, column, next_value(data));
    }
    bool by_column = data->array.by_column;
    for (uint64_t i = 0; self->layout == ARRAY && i < self->rows * self->columns; i++) {
        double value = next_value(data);
        if (value != 0)
            km_entries_add(self->entries, by_column ? i % self->rows : i / self->columns,
                           by_column ? i / self->rows : i % self->columns, value);
    }
}

static void cut_csr(km_source *source, matrix *self, km_chunk *chunk)
{
    km_sparse_chunk *out = &chunk->sparse;
    size_t rows = 0, size = 0;
    for (; self->rows_cut < self->rows && rows < KM_SPARSE_CHUNK_ROWS &&
           size < KM_SPARSE_CHUNK_VALUES;
         rows++, self->rows_cut++) {
        uint32_t count = (uint32_t)next_length(self);
        km_buffer_append(&out->counts, &count, sizeof count);
        size += count;
    }
    out->packed =
        (km_packed_rows){rows, size, (const uint32_t *)out->counts.bytes,
                         (const uint32_t *)take(&self->members[MINOR], size, &out->raw).bytes,
                         .values = take(&self->members[DATA], size, &chunk->store).bytes};
    chunk->places = chunk->records = rows;
    chunk->last = self->rows_cut == self->rows;
    /* SciPy may keep spare room after the last row. */
    for (member *each = self->members; chunk->last && each <= self->members + DATA; each++)
        while (each->left > 0)
            refill(each);
    km_bytes_advance_to(source->bytes, self->rows_cut, self->rows);
}

static void cut_scipy(km_source *source, km_chunk *chunk, size_t rows)
{
    matrix *self = source->state;
    (void)rows;
    if (self->layout == CSR) {
        cut_csr(source, self, chunk);
        return;
    }
    if (!self->entries) {
        self->entries = km_entries_new(self->rows);
        add_entries(self);
    }
    km_entries_cut(self->entries, chunk);
}

/* Gives CSR's indexes 32 bits, and its values one of the two types. */
static void decode_scipy(const km_source *source, km_chunk *chunk)
{
    const matrix *self = source->state;
    km_sparse_chunk *out = &chunk->sparse;
    km_packed_rows *packed = &out->packed;
    if (self->layout != CSR)
        return;
    if (self->members[MINOR].array.element.size == sizeof(uint64_t)) {
        uint32_t *indexes = km_store_reset(&out->indexes, packed->size, sizeof *indexes);
        for (size_t i = 0; i < packed->size; i++)
            indexes[i] = packed->indexes[2 * i + 1] ? UINT32_MAX : packed->indexes[2 * i];
        packed->indexes = indexes;
    }
    km_element element = self->members[DATA].array.element;
    km_type type = km_element_type(element);
    packed->wide = type == KM_F64;
    if (element.kind == 'f' && element.size > 2 && !element.big_endian)
        return;
    char *values = km_store_reset(&out->values, packed->size, sizeof(double));
    for (size_t i = 0; type == KM_U8 && i < packed->size; i++)
        ((float *)values)[i] = ((const uint8_t *)packed->values)[i];
    if (type != KM_U8)
        km_elements_widen(element, packed->values, packed->size, values);
    packed->values = values;
}

static void close_scipy(void *state)
{
    matrix *self = state;
    for (member *each = self->members; each < self->members + MEMBERS; each++) {
        if (self->layout != ARRAY)
            km_bytes_close(each->source.bytes);
        free(each->store.bytes);
        free(each->wide.bytes);
    }
    if (self->layout != ARRAY)
        self->bundle.close(self->bundle.state);
    km_entries_free(self->entries);
    free(self);
}

static matrix *adopt(km_source *source, matrix start)
{
    static const km_row_format format = {"npz", .sparse = true, .cut = cut_scipy,
                                         .decode = decode_scipy, .close = close_scipy};
    source->format = &format;
    return source->state = km_copy(&start, 1, sizeof start);
}

static layout read_layout(km_source *source, member *format)
{
    static const char *const names[] = {"csr", "csc", "coo"};
    size_t step = format->array.text == 'U' ? 4 : 1;
    km_text bytes = km_bytes_peek(format->source.bytes, 3 * step);
    char name[4] = "";
    for (size_t i = 0; i < bytes.size / step; i++)
        name[i] = bytes.bytes[i * step];
    for (size_t i = 0; i < KM_LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (layout)i;
    km_source_fail(source, 0,
                   "km reads SciPy's csr, csc and coo, but not %s; save it after .tocsr()", name);
}

static bool has_members(km_bundle bundle)
{
    size_t found = 0;
    for (size_t i = 0; i < bundle.count; i++) {
        char *name = bundle.name(bundle.state, i);
        found += !strcmp(name, "data") || !strcmp(name, "shape")      ? 2
                 : !strcmp(name, "format") || !strcmp(name, "indptr") ? 1
                                                                      : 0;
        free(name);
    }
    return found > 4;
}

bool km_scipy_open(km_source *source, km_bundle bundle)
{
    if (!has_members(bundle))
        return false;
    matrix *self = adopt(source, (matrix){.bundle = bundle});
    member *members = self->members;
    if (!open_member(source, self, FORMAT, "format"))
        km_source_fail(source, 0,
                       "the sparse matrix does not name its format; save it by save_npz");
    self->layout = read_layout(source, &members[FORMAT]);
    if (!open_member(source, self, SHAPE, "shape") || members[SHAPE].left != 2)
        km_source_fail(source, 0, "the sparse array does not have two axes");
    self->rows = next_count(&members[SHAPE], 0, INT64_MAX);
    self->columns = next_count(&members[SHAPE], 0, INT64_MAX);
    km_sparse_lay_out_matrix(source, self->rows, self->columns);
    bool coo = self->layout == COO;
    if (!open_member(source, self, MAJOR, coo ? "row" : "indptr") ||
        !open_member(source, self, MINOR, coo ? "col" : "indices") ||
        !open_member(source, self, DATA, "data") || members[DATA].array.text ||
        members[MINOR].left != members[DATA].left || members[DATA].left > SIZE_MAX / 16 ||
        members[MAJOR].left !=
            (coo ? members[DATA].left : (self->layout == CSR ? self->rows : self->columns) + 1))
        damaged(&members[SHAPE]);
    km_element index = members[MINOR].array.element;
    if (index.kind == 'f' || index.size < 4 || index.big_endian)
        km_source_fail(source, 0, "its indices are not little-endian integers of 32 or 64 bits");
    if (!coo)
        next_count(&members[MAJOR], 0, 1);
    source->type = KM_MIN(km_element_type(members[DATA].array.element), KM_F32);
    return true;
}

void km_wide_array_open(km_source *source, km_array array)
{
    matrix *self =
        adopt(source, (matrix){.layout = ARRAY, .rows = array.rows, .columns = array.dim});
    km_sparse_lay_out_matrix(source, array.rows, array.dim);
    self->members[DATA] =
        (member){{source->name, .bytes = source->bytes}, array, .left = array.rows * array.dim};
}
