/* A chunk of text into rows. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "rows/text/cell.h"
#include "rows/text/split.h"
#include "rows/text/table.h"

enum { SHOWN_BYTES = 60 };

typedef struct {
    const km_input *input;
    const km_text_table *table;
    const km_text_kernels *kernels;
    km_chunk *chunk;
    km_splitter *splitter;
    bool adjacent;     /* the features are neighbouring columns, in order */
    bool *used;        /* by field, where some are vectors */
    km_text *expanded; /* by column, where some fields are vectors */
    km_text *gathered; /* by feature */
    size_t rows;
    bool wants_ids, wants_records;
} decoder;

static const char *first_line_hint(const decoder *self)
{
    bool first = self->chunk->first_record == 0 && self->splitter->line == 0;
    if (first && !self->table->header)
        return "; if this line is no row, give --header or --skip";
    return first && self->input->plan.dim == 1 ? "; if this line is no row, give --skip" : "";
}

static bool refuse_cell(const decoder *self, const char *name, km_text cell, const char *why)
{
    cell = km_text_trim(cell);
    return km_chunk_fail(self->chunk, self->splitter->line, "column \"%.200s\": \"%.*s%s\" %s%s",
                         name, (int)KM_MIN(cell.size, SHOWN_BYTES), cell.bytes,
                         cell.size > SHOWN_BYTES ? "..." : "", why, first_line_hint(self));
}

static bool read_cell(const decoder *self, const km_text *cells, size_t column, double *value)
{
    const km_input *input = self->input;
    km_dialect dialect = input->layout.dialect;
    if (km_layout_field(&input->layout, column)->elements)
        dialect.decimal = '.';
    if (km_cell_read(input->request, dialect, cells[column], value))
        return true;
    const char *why = "is not a number";
    km_cell kind = km_cell_classify(input->request, cells[column]);
    if (kind == KM_CELL_EITHER_COMMA || kind == KM_CELL_EITHER_POINT)
        why = "may have decimals or thousands; give --decimal , or --decimal .";
    else if (kind == KM_CELL_COMMA || kind == KM_CELL_POINT)
        why = "is not a number with this table's decimal mark; see --decimal";
    return refuse_cell(self, input->layout.columns[column].name, cells[column], why);
}

static bool expand_vector(const decoder *self, const km_field *field, km_text cell,
                          km_text *elements)
{
    size_t count = km_cell_elements(cell, elements, field->elements);
    if (count == field->elements)
        return true;
    if (count == 0 && km_request_is_missing(self->input->request, km_text_trim(cell))) {
        for (size_t i = 0; i < field->elements; i++)
            elements[i] = cell;
        return true;
    }
    km_error why;
    km_error_set(&why, "is not a vector of %zu numbers, as the first was", field->elements);
    return refuse_cell(self, field->name, cell, why.text);
}

/* The record's cells by column, or NULL. */
static const km_text *expand(const decoder *self)
{
    const km_layout *layout = &self->input->layout;
    const km_text *fields = self->splitter->fields;
    if (!self->expanded)
        return fields;
    km_text *cell = self->expanded;
    for (size_t i = 0; i < layout->field_count; i++) {
        const km_field *field = &layout->fields[i];
        *cell = fields[i];
        if (field->elements && self->used[i] && !expand_vector(self, field, fields[i], cell))
            return NULL;
        cell += KM_MAX(field->elements, 1);
    }
    return self->expanded;
}

/* Returns false if a cell is no number. Sets `gaps` if any is missing. */
static inline bool read_features(const decoder *self, const km_text *cells, double *values,
                                 bool *gaps)
{
    const km_plan *plan = &self->input->plan;
    const km_text *features = cells + plan->features[0];
    if (!self->adjacent) {
        for (size_t j = 0; j < plan->dim; j++)
            self->gathered[j] = cells[plan->features[j]];
        features = self->gathered;
    }
    if (self->kernels->read_numbers(features, plan->dim, self->input->layout.dialect.decimal,
                                    values))
        return true;
    /* Most often the numbers are only padded. */
    for (size_t j = 0; j < plan->dim; j++)
        self->gathered[j] = km_text_trim(features[j]);
    if (self->kernels->read_numbers(self->gathered, plan->dim, self->input->layout.dialect.decimal,
                                    values))
        return true;
    for (size_t j = 0; j < plan->dim; j++) {
        if (isnan(values[j]) && !read_cell(self, cells, plan->features[j], &values[j]))
            return false;
        *gaps |= isnan(values[j]);
    }
    return true;
}

static bool check_watched(const decoder *self, const km_text *cells)
{
    const km_input *input = self->input;
    for (size_t i = 0; i < input->plan.watched_count; i++) {
        size_t column = input->plan.watched[i];
        if (cells[column].size &&
            km_cell_is_numeric(km_cell_classify(input->request, cells[column])))
            return refuse_cell(self, input->layout.columns[column].name, cells[column],
                               "is a number, but the column was ignored for being empty at first; "
                               "name it in --columns or --exclude");
    }
    return true;
}

static void list_cells(const decoder *self, const km_text *cells)
{
    const km_plan *plan = &self->input->plan;
    km_chunk *chunk = self->chunk;
    if (self->wants_ids)
        km_cells_add(&chunk->ids, km_field_text(cells[plan->id]));
    if (plan->truth != KM_NO_COLUMN)
        km_cells_add(&chunk->truths, km_field_text(cells[plan->truth]));
    if (!self->wants_records)
        return;
    for (size_t i = 0; i < self->input->layout.field_count; i++) {
        km_buffer_append(&chunk->listed.bytes, ",", i > 0);
        km_text_append_csv(&chunk->listed.bytes, km_field_text(self->splitter->fields[i]), false);
    }
    km_cells_end(&chunk->listed);
}

static km_text without_mark(km_text text)
{
    return km_text_after(text, km_text_starts(text, "\ufeff") ? 3 : 0);
}

static bool repeats_header(const decoder *self)
{
    const km_splitter *splitter = self->splitter;
    const km_text_table *table = self->table;
    if (!table->header ||
        km_fields_filled(splitter->fields, splitter->count) != table->header_count)
        return false;
    for (size_t i = table->header_count; i-- > 0;) {
        km_text cell = km_text_trim(without_mark(splitter->fields[i]));
        if (cell.size != table->header[i].size ||
            strncasecmp(cell.bytes, table->header[i].bytes, cell.size) != 0)
            return false;
    }
    return true;
}

static bool is_blank(const km_splitter *splitter)
{
    return km_fields_filled(splitter->fields, splitter->count) == 0 &&
           (splitter->count != 1 || km_text_is_bare(splitter->record));
}

/* For a line that does not read as a row: what `cat a.csv b.csv` leaves between the two. */
static bool is_seam(const decoder *self)
{
    km_text line = self->splitter->record;
    return is_blank(self->splitter) || repeats_header(self) || km_text_starts(line, "sep=") ||
           (km_text_starts(line, "# ") && self->splitter->count != self->input->layout.field_count);
}

static bool read_record(decoder *self)
{
    const km_input *input = self->input;
    const km_plan *plan = &input->plan;
    km_splitter *splitter = self->splitter;
    km_chunk *chunk = self->chunk;
    size_t width = input->layout.field_count;
    if (splitter->count != width &&
        !km_fields_fit(splitter->fields, splitter->count, width, input->layout.dialect.delimiter))
        return km_chunk_fail(chunk, splitter->line,
                             "the line has %zu field%s, but the table has %zu%s", splitter->count,
                             km_plural(splitter->count), width, first_line_hint(self));
    const km_text *cells = expand(self);
    km_buffer *store = &chunk->batch.value_store;
    double *values = (double *)km_buffer_reserve(store, plan->dim * sizeof *values), weight;
    bool gaps = false;
    if (!cells || !read_features(self, cells, values, &gaps) || !check_watched(self, cells) ||
        (plan->weight != KM_NO_COLUMN && !read_cell(self, cells, plan->weight, &weight)))
        return false;
    if ((gaps && is_blank(splitter)) || (self->table->header_reads_as_row && repeats_header(self)))
        return true;
    store->size += plan->dim * sizeof *values;
    *(uint32_t *)km_buffer_reserve(&chunk->row_lines, sizeof(uint32_t)) = (uint32_t)splitter->line;
    chunk->row_lines.size += sizeof(uint32_t);
    if (plan->weight != KM_NO_COLUMN)
        km_buffer_append(&chunk->batch.weight_store, &weight, sizeof weight);
    list_cells(self, cells);
    self->rows++;
    return true;
}

static void read_records(decoder *self)
{
    km_splitter *splitter = self->splitter;
    km_chunk *chunk = self->chunk;
    km_split result;
    while ((result = km_splitter_next(splitter)) == KM_SPLIT_RECORD) {
        if (splitter->record.size == 0 || read_record(self))
            continue;
        if (!is_seam(self))
            return;
        chunk->failed = false;
    }
    chunk->places = splitter->line;
    if (result == KM_SPLIT_OPEN_QUOTE && !chunk->last)
        chunk->unfinished = splitter->record;
    else if (result != KM_SPLIT_END)
        km_chunk_fail(chunk, splitter->line, "%s", km_split_fault(result));
}

static void prepare_vectors(decoder *self)
{
    const km_layout *layout = &self->input->layout;
    const km_plan *plan = &self->input->plan;
    bool any = false;
    for (size_t i = 0; i < layout->field_count; i++)
        any |= layout->fields[i].elements > 0;
    if (!any)
        return;
    self->expanded = km_alloc(layout->column_count, sizeof *self->expanded);
    self->used = km_alloc(layout->field_count, sizeof *self->used);
    for (size_t j = 0; j < plan->dim; j++)
        self->used[layout->columns[plan->features[j]].field] = true;
    const size_t roles[] = {plan->id, plan->weight, plan->truth};
    for (size_t i = 0; i < KM_LENGTH(roles); i++)
        if (roles[i] != KM_NO_COLUMN)
            self->used[layout->columns[roles[i]].field] = true;
    for (size_t i = 0; i < plan->watched_count; i++)
        self->used[layout->columns[plan->watched[i]].field] = true;
}

void km_text_decode(const km_input *input, km_chunk *chunk)
{
    const km_plan *plan = &input->plan;
    decoder self = {.input = input,
                    .table = input->state,
                    .kernels = km_text_kernels_pick(),
                    .chunk = chunk,
                    .adjacent = true,
                    .gathered = km_alloc(plan->dim, sizeof *self.gathered),
                    .wants_ids = km_input_wants_ids(input),
                    .wants_records = input->request->options.wants & KM_WANT_RECORDS};
    bool unescape = self.wants_ids || self.wants_records || plan->truth != KM_NO_COLUMN;
    self.splitter = km_splitter_new(chunk->bytes, input->layout.dialect, unescape);
    for (size_t j = 1; j < plan->dim; j++)
        self.adjacent &= plan->features[j] == plan->features[0] + j;
    prepare_vectors(&self);

    km_batch *batch = &chunk->batch;
    batch->value_store.size = batch->weight_store.size = 0;
    read_records(&self);
    batch->rows = (km_rows){
        .values = batch->value_store.bytes, .type = KM_F64, .count = self.rows, .dim = plan->dim};
    if (plan->weight != KM_NO_COLUMN)
        batch->rows.weights = (const double *)batch->weight_store.bytes;
    km_splitter_free(self.splitter);
    free(self.gathered);
    free(self.expanded);
    free(self.used);
}
