/* Each array in use is read as a source of its own, and all of them in step. */
#include "table/formats/bundle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "table/formats/fields.h"
#include "table/text/split.h"

enum { FIRST_ROWS = 1000, FIRST_BYTES = 256 << 10 };

typedef struct {
    const km_bundle *bundle;
    size_t index;
    km_source *source; /* NULL unless it is open */
    char *name;        /* for messages */
    km_array array;
    bool repeats; /* among its first rows */
    char *fault;  /* why it cannot be read, or NULL */
} member;

typedef struct {
    km_bundle bundle;
    member *members;
    uint8_t *needs;
    uint64_t rows, rows_cut;
} bundle_state;

/* The members' chunks. */
typedef struct {
    size_t count;
    km_chunk chunks[];
} chunk_list;

static void open_member(void *context)
{
    static const km_row_format format = {KM_ARRAY_READER};
    member *self = context;
    self->source = km_alloc(1, sizeof *self->source);
    *self->source = (km_source){self->name, .format = &format};
    self->array = self->bundle->open(self->bundle->state, self->index, self->source);
    if (self->array.lone)
        km_source_fail(self->source, 0, "it is one value, and has no rows");
    km_array_open(self->source, self->array);
}

static void study_member(void *context)
{
    member *self = context;
    open_member(self);
    if (!self->array.scalars || self->array.element.kind == 'f')
        return;
    size_t size = self->array.dim * self->array.element.size;
    km_text rows = km_bytes_peek(self->source->bytes, KM_MIN(FIRST_ROWS * size, FIRST_BYTES));
    for (size_t at = size; at + size <= rows.size; at += size)
        for (size_t before = 0; !self->repeats && before < at; before += size)
            self->repeats = memcmp(rows.bytes + before, rows.bytes + at, size) == 0;
}

static void close_member(member *self)
{
    km_source_close(self->source);
    self->source = NULL;
}

static void describe_member(member *self, km_field *field)
{
    km_error error;
    if (!km_try(study_member, self, &error))
        self->fault = km_copy_string(error.text);
    close_member(self);
    const km_array *array = &self->array;
    bool numbers = !self->fault && !array->text && array->dim > 0;
    field->content = numbers ? KM_NUMBERS : KM_WORDS;
    field->elements = numbers && !array->scalars ? array->dim : 0;
    field->type = numbers ? km_element_type(array->element) : KM_F64;
    field->integers = numbers && array->scalars && strchr("iu", array->element.kind);
    field->repeats = self->repeats;
    if (array->text || field->elements)
        field->sql_type = km_copy_string(array->text             ? "VARCHAR"
                                         : field->type == KM_F64 ? "DOUBLE[]"
                                                                 : "FLOAT[]");
    if (self->fault)
        field->remark = km_format("cannot be read: %s", self->fault + KM_MIN(strlen(self->name) + 2,
                                                                             strlen(self->fault)));
}

/* An array of another length than the first one chosen, such as a test set, is no column. */
static void leave_out_other_lengths(const km_source *source, bundle_state *self)
{
    const km_request *request = source->request;
    const char *chosen = request->options.columns                    ? request->options.columns
                         : request->schema && request->schema->width ? request->schema->names[0]
                                                                     : "";
    km_field *fields = source->layout.fields;
    const member *lead = NULL;
    for (size_t i = 0; i < self->bundle.count; i++)
        if (!self->members[i].fault &&
            km_text_is((km_text){chosen, strcspn(chosen, ",[")}, fields[i].name))
            lead = &self->members[i];
    for (size_t i = 0; lead && i < self->bundle.count; i++) {
        member *other = &self->members[i];
        if (other->fault || other->array.rows == lead->array.rows)
            continue;
        other->fault =
            km_format("%s: it has %" PRIu64 " rows, but \"%s\" has %" PRIu64, other->name,
                      other->array.rows, fields[lead->index].name, lead->array.rows);
        fields[i].content = KM_EMPTY;
        fields[i].elements = 0;
    }
}

void km_bundle_open(km_source *source, km_bundle bundle)
{
    bundle_state *self = source->state = km_alloc(1, sizeof *self);
    self->bundle = bundle;
    self->members = km_alloc(bundle.count, sizeof *self->members);
    km_layout_init(&source->layout, bundle.count);
    source->layout.named = true;
    for (size_t i = 0; i < bundle.count; i++) {
        km_field *field = &source->layout.fields[i];
        field->name = bundle.name(bundle.state, i);
        self->members[i] =
            (member){&self->bundle, i, .name = km_format("%s: %s", source->name, field->name)};
        describe_member(&self->members[i], field);
    }
    leave_out_other_lengths(source, self);
    size_t columns = 0;
    for (size_t i = 0; i < bundle.count; i++)
        columns += source->layout.fields[i].elements + 1;
    if (columns > KM_MAX_FIELDS)
        km_source_fail(source, 0,
                       "its arrays are past the limit of %d columns; name one with --columns",
                       KM_MAX_FIELDS);
}

static void start_members(km_source *source, bundle_state *self)
{
    self->needs = km_fields_needs(source);
    const member *first = NULL;
    for (size_t i = 0; i < self->bundle.count; i++) {
        member *each = &self->members[i];
        /* A column that is only to be listed has empty cells instead. */
        if (each->fault && !(self->needs[i] & KM_NEED_NUMBERS) &&
            source->layout.fields[i].content == KM_EMPTY)
            self->needs[i] = 0;
        if (!self->needs[i])
            continue;
        if (each->fault)
            km_fail("%s", each->fault);
        open_member(each);
        first = first ? first : each;
        if ((self->rows = each->array.rows) != first->array.rows)
            km_source_fail(source, 0,
                           "the array \"%.200s\" has %" PRIu64 " rows, but \"%.200s\" has %" PRIu64
                           "; choose with --columns",
                           source->layout.fields[i].name, each->array.rows,
                           source->layout.fields[first->index].name, first->array.rows);
    }
}

static void release_chunks(const void *unused, void *item)
{
    (void)unused;
    chunk_list *list = item;
    for (size_t i = 0; i < list->count; i++) {
        km_chunk_drop_bytes(&list->chunks[i]);
        km_chunk_release(&list->chunks[i]);
    }
    free(list);
}

void km_bundle_cut(km_source *source, km_chunk *chunk, size_t rows)
{
    bundle_state *self = source->state;
    if (!self->needs)
        start_members(source, self);
    chunk_list *list = km_alloc(1, sizeof *list + self->bundle.count * sizeof(km_chunk));
    chunk->held = (km_held){release_chunks, NULL, list};
    for (size_t i = 0; i < self->bundle.count; i++)
        if (self->needs[i])
            km_array_cut(self->members[i].source, &list->chunks[list->count++], rows);
    self->rows_cut += chunk->records = list->chunks[0].records;
    chunk->last = self->rows_cut == self->rows;
    km_bytes_advance_to(source->bytes, self->rows_cut, self->rows);
}

/* NumPy pads a string with NULs, and stores one of kind U as UTF-32. */
static void append_string(km_buffer *out, char kind, const char *bytes, size_t size)
{
    if (kind == 'S') {
        km_buffer_append(out, bytes, strnlen(bytes, size));
        return;
    }
    int32_t point;
    for (size_t at = 0; at < size && *(int32_t *)memcpy(&point, bytes + at, sizeof point);
         at += sizeof point)
        out->size += (size_t)utf8proc_encode_char(point, (uint8_t *)km_buffer_reserve(out, 4));
}

/* Strings, and integers that a double would round. NULL for other arrays. */
static const km_text *texts_of(const km_array *array, km_chunk *part)
{
    km_element element = array->element;
    if (!array->text && !(array->scalars && element.size == 8 && element.kind != 'f'))
        return NULL;
    for (size_t i = 0; i < part->records; i++) {
        const char *bytes = part->bytes.bytes + i * part->stride;
        size_t start = part->cells.bytes.size;
        uint64_t bits = 0;
        memcpy(&bits, bytes, array->text ? 0 : sizeof bits);
        bits = element.big_endian ? __builtin_bswap64(bits) : bits;
        if (array->text)
            append_string(&part->cells.bytes, array->text, bytes, part->stride);
        else
            km_buffer_printf(&part->cells.bytes, element.kind == 'u' ? "%" PRIu64 : "%" PRId64,
                             bits);
        km_cells_end(&part->cells, start);
    }
    return km_cells_finish(&part->cells);
}

void km_bundle_decode(const km_source *source, km_chunk *chunk)
{
    const bundle_state *self = source->state;
    if (chunk->records == 0)
        return;
    km_field_cells *fields = km_alloc(self->bundle.count, sizeof *fields);
    km_chunk *parts = ((chunk_list *)chunk->held.item)->chunks, *part = parts;
    for (size_t i = 0; i < self->bundle.count; i++) {
        const member *each = &self->members[i];
        if (!self->needs[i])
            continue;
        km_array_rows(each->source, part);
        if (!each->array.text)
            fields[i].numbers = part->batch.rows;
        if (each->array.text || (self->needs[i] & KM_NEED_TEXT))
            fields[i].texts = texts_of(&each->array, part);
        part++;
    }
    size_t lent = km_fields_take(source, self->needs, fields, chunk->records, true, chunk);
    free(fields);
    if (lent == SIZE_MAX)
        return;
    for (size_t i = 0; i < lent; i++)
        parts += self->needs[i] != 0;
    chunk->mapping = km_mapping_hold(parts->mapping);
    chunk->in_place = parts->in_place;
    chunk->stride = parts->stride;
    chunk->narrow = parts->narrow;
}

void km_bundle_close(void *state)
{
    bundle_state *self = state;
    for (size_t i = 0; i < self->bundle.count; i++) {
        close_member(&self->members[i]);
        free(self->members[i].name);
        free(self->members[i].fault);
    }
    self->bundle.close(self->bundle.state);
    free(self->members);
    free(self->needs);
    free(self);
}
