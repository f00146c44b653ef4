/* A chunk of text into rows. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "table/text/preview.h"
#include "table/text/table.h"

enum { SHOWN_BYTES = 60, RUN_FIELDS = 512, PATIENCE = 16 };

typedef struct {
    km_text text;
    size_t line;
    const km_text *fields;
    size_t count;
} record;

typedef struct {
    const km_source *source;
    const km_text_table *table;
    const km_text_kernels *kernels;
    km_chunk *chunk;
    km_splitter *splitter;
    record row;         /* the one at hand */
    bool only_features; /* nothing else is taken from a row, or checked */
    bool doubts;        /* a point in this chunk may part thousands */
    bool adjacent;      /* the features are neighboring columns, in order */
    bool *used;         /* by field, where some are vectors */
    km_text *expanded;  /* by column, where some fields are vectors */
    km_text *gathered;  /* features that are not adjacent */
    size_t rows;
    const char *solid_end; /* only bare lines follow */
    bool failed;
    size_t fault_line;
    km_error fault;
} decoder;

#define note_fault(self, line, ...) \
    ((self)->failed = true, (self)->fault_line = (line), km_error_set(&(self)->fault, __VA_ARGS__))

static bool has_digit(km_text text)
{
    while (text.size > 0 && !isdigit((unsigned char)text.bytes[text.size - 1]))
        text.size--;
    return text.size > 0;
}

static const char *first_line_hint(decoder *self)
{
    if (memmem(self->row.text.bytes, self->row.text.size, "\\\"", 2))
        return "; if a backslash escapes a quote, give --quote backslash";
    bool first = self->chunk->first_record == 0 && self->row.line == 0;
    if (first && !self->table->header)
        return "; if this line is no row, give --header or --skip";
    return first && !has_digit(self->row.text) ? "; if this line is no row, give --skip" : "";
}

static bool refuse_cell(decoder *self, const char *name, km_text cell, const char *why)
{
    cell = km_text_trim(cell);
    return note_fault(self, self->row.line, "column \"%.200s\": \"%.*s%s\" %s%s", name,
                      (int)KM_MIN(cell.size, SHOWN_BYTES), cell.bytes,
                      cell.size > SHOWN_BYTES ? "..." : "", why, first_line_hint(self));
}

static bool read_cell(decoder *self, const km_text *cells, size_t column, double *value)
{
    const km_source *source = self->source;
    const km_layout *layout = &source->layout;
    const char *why = km_field_read(source->request, layout->dialect,
                                    km_layout_field(layout, column), cells[column], value);
    return !why || refuse_cell(self, layout->columns[column].name, cells[column], why);
}

static bool expand_vector(decoder *self, const km_field *field, km_text cell, km_text *elements)
{
    size_t count = km_cell_elements(cell, elements, field->elements);
    if (count == field->elements)
        return true;
    if (count == 0 && km_request_is_missing(self->source->request, km_text_trim(cell))) {
        for (size_t i = 0; i < field->elements; i++)
            elements[i] = cell;
        return true;
    }
    km_error why;
    km_error_set(&why, "is not a vector of %zu numbers, as the first was", field->elements);
    return refuse_cell(self, field->name, cell, why.text);
}

/* Lists the record's cells by column. */
static bool expand(decoder *self)
{
    const km_layout *layout = &self->source->layout;
    const km_text *fields = self->row.fields;
    km_text *cell = self->expanded;
    for (size_t i = 0; i < layout->field_count; i++) {
        const km_field *field = &layout->fields[i];
        *cell = fields[i];
        if (field->elements && self->used[i] && !expand_vector(self, field, fields[i], cell))
            return false;
        cell += KM_MAX(field->elements, 1);
    }
    return true;
}

static const km_text *features_of(decoder *self, const km_text *cells, size_t rows)
{
    const km_plan *plan = &self->source->plan;
    size_t width = self->source->layout.column_count;
    if (self->adjacent && (rows == 1 || plan->dim == width))
        return cells + plan->features[0];
    km_text *feature = self->gathered;
    for (size_t i = 0; i < rows; i++, cells += width)
        for (size_t j = 0; j < plan->dim; j++)
            *feature++ = cells[plan->features[j]];
    return self->gathered;
}

/* Leaves NaN for each cell that is more than a number, and returns whether there is none. */
static bool read_features(decoder *self, const km_text *cells, size_t rows, double *values)
{
    km_dialect dialect = self->source->layout.dialect;
    const km_text *features = features_of(self, cells, rows);
    size_t count = rows * self->source->plan.dim;
    bool all_read = self->kernels->read_numbers(features, count, dialect.decimal, values);
    return (!self->doubts || km_cells_are_certain(dialect, features, count, values)) && all_read;
}

/* Returns false if a cell is no number. Sets `gaps` if any is missing. */
static bool read_rest(decoder *self, const km_text *cells, double *values, bool *gaps)
{
    const km_plan *plan = &self->source->plan;
    for (size_t j = 0; j < plan->dim; j++)
        if (isnan(values[j])) {
            if (!read_cell(self, cells, plan->features[j], &values[j]))
                return false;
            *gaps |= isnan(values[j]);
        }
    return true;
}

static bool check_watched(decoder *self, const km_text *cells)
{
    const km_source *source = self->source;
    for (size_t i = 0; i < source->plan.watched_count; i++) {
        size_t column = source->plan.watched[i];
        if (cells[column].size == 0 ||
            !km_cell_is_numeric(km_cell_classify(source->request, cells[column])))
            continue;
        km_error why;
        km_plan_explain_watched(&source->plan, &source->layout, "is a number, but", &why);
        return refuse_cell(self, source->layout.columns[column].name, cells[column], why.text);
    }
    return true;
}

static void list_cells(decoder *self, const km_text *cells)
{
    const km_source *source = self->source;
    for (const km_text_column *each = source->texts; each < source->texts + source->text_count;
         each++)
        km_cells_add(
            &self->chunk->cells,
            km_field_text(each->whole_field
                              ? self->row.fields[source->layout.columns[each->column].field]
                              : cells[each->column]));
}

static km_text without_mark(km_text text)
{
    return km_text_after(text, km_text_starts(text, "\ufeff") ? 3 : 0);
}

static bool repeats_header(decoder *self)
{
    const km_text_table *table = self->table;
    if (!table->header ||
        km_fields_filled(self->row.fields, self->row.count) != table->header_count)
        return false;
    for (size_t i = table->header_count; i-- > 0;) {
        km_text cell = km_text_trim(without_mark(self->row.fields[i]));
        /* After a byte order mark, quotes did not count as such. */
        if (i == 0 && cell.size == table->header[i].size + 2 && cell.bytes[0] == '"')
            cell = (km_text){cell.bytes + 1, cell.size - 2};
        if (cell.size != table->header[i].size ||
            strncasecmp(cell.bytes, table->header[i].bytes, cell.size) != 0)
            return false;
    }
    return true;
}

static bool is_blank(const record *row)
{
    return km_fields_filled(row->fields, row->count) == 0 &&
           (row->count != 1 || km_text_is_bare(row->text));
}

/* Where rows have no ids, an empty one between others keeps its place. */
static bool holds_place(decoder *self)
{
    km_text line = self->row.text;
    return self->source->plan.id == KM_NO_COLUMN && line.bytes < self->solid_end &&
           self->row.count == self->source->layout.field_count &&
           !(self->table->double_spaced && line.size == 0);
}

static bool is_arff_comment(decoder *self)
{
    return self->table->arff && km_text_starts(self->row.text, "%");
}

/* Pardons a line that is no row if it is what `cat a.csv b.csv` leaves between the two. */
static bool pardon(decoder *self)
{
    km_text line = without_mark(self->row.text);
    if (is_blank(&self->row) || repeats_header(self) || km_text_starts(line, "sep=") ||
        is_arff_comment(self) ||
        (km_line_is_remark(line) && self->row.count != self->source->layout.field_count))
        self->failed = false;
    return !self->failed;
}

/* Where the values of the next `rows` rows go. */
static double *room_for(decoder *self, size_t rows)
{
    return (double *)km_buffer_reserve(&self->chunk->batch.value_store,
                                       rows * self->source->plan.dim * sizeof(double));
}

/* Keeps rows whose values are in their room, and which stand on lines that follow each other. */
static void keep_rows(decoder *self, size_t rows, size_t line)
{
    km_chunk *chunk = self->chunk;
    uint32_t *lines = (uint32_t *)km_buffer_reserve(&chunk->row_lines, rows * sizeof *lines);
    for (size_t i = 0; i < rows; i++)
        lines[i] = (uint32_t)(line + i);
    chunk->row_lines.size += rows * sizeof *lines;
    chunk->batch.value_store.size += rows * self->source->plan.dim * sizeof(double);
    self->rows += rows;
}

/* All that follows read_features, for one row. */
static bool finish_row(decoder *self, const km_text *cells, double *values, bool all_read)
{
    size_t weight_column = self->source->plan.weight;
    double weight;
    bool gaps = false;
    if ((!all_read && !read_rest(self, cells, values, &gaps)) || !check_watched(self, cells) ||
        (weight_column != KM_NO_COLUMN && !read_cell(self, cells, weight_column, &weight)))
        return pardon(self);
    if (is_arff_comment(self) || (gaps && is_blank(&self->row) && !holds_place(self)) ||
        (self->table->header_reads_as_row && repeats_header(self)))
        return true;
    if (weight_column != KM_NO_COLUMN)
        km_buffer_append(&self->chunk->batch.weight_store, &weight, sizeof weight);
    list_cells(self, cells);
    keep_rows(self, 1, self->row.line);
    return true;
}

static bool read_record(decoder *self)
{
    const km_layout *layout = &self->source->layout;
    const km_splitter *splitter = self->splitter;
    size_t width = layout->field_count, count = splitter->count;
    self->row = (record){splitter->record, splitter->line, splitter->fields, count};
    if (count != width &&
        !km_fields_fit(splitter->fields, count, width, layout->dialect.delimiter)) {
        if (!is_blank(&self->row))
            note_fault(self, splitter->line, "the line has %zu field%s, but the table has %zu%s",
                       count, km_plural(count), width, first_line_hint(self));
        return pardon(self);
    }
    if (self->expanded && !expand(self))
        return pardon(self);
    const km_text *cells = self->expanded ? self->expanded : splitter->fields;
    double *values = room_for(self, 1);
    return finish_row(self, cells, values, read_features(self, cells, 1, values));
}

/* Reads the numbers of many plain records at once, which is all that most of them need. */
static bool read_run(decoder *self, const km_text *fields, size_t rows)
{
    size_t width = self->source->layout.field_count, dim = self->source->plan.dim;
    size_t line = self->splitter->lines - rows;
    double *values = room_for(self, rows);
    bool all_read = read_features(self, fields, rows, values);
    if (all_read && self->only_features) {
        keep_rows(self, rows, line);
        return true;
    }
    for (size_t i = 0; i < rows; i++, fields += width, values += dim) {
        const char *end = fields[width - 1].bytes + fields[width - 1].size;
        self->row =
            (record){{fields->bytes, (size_t)(end - fields->bytes)}, line + i, fields, width};
        double *room = room_for(self, 1);
        if (room != values)
            memmove(room, values, dim * sizeof *values);
        if (!finish_row(self, fields, room, all_read))
            return false;
    }
    return true;
}

static void read_records(decoder *self)
{
    km_splitter *splitter = self->splitter;
    km_chunk *chunk = self->chunk;
    km_text fields[RUN_FIELDS];
    size_t width = self->source->layout.field_count, most = self->expanded ? 0 : RUN_FIELDS / width;
    km_split result;
    /* Text in which no record is plain is asked only now and then. */
    for (size_t failures = 0;; failures++) {
        bool ask = failures < PATIENCE || failures % PATIENCE == 0;
        for (size_t rows; ask && (rows = km_splitter_plain(splitter, width, fields, most));
             failures = 0)
            if (!read_run(self, fields, rows))
                return;
        if ((result = km_splitter_next(splitter)) != KM_SPLIT_RECORD)
            break;
        if (!read_record(self))
            return;
    }
    chunk->places = splitter->line;
    if (result == KM_SPLIT_OPEN_QUOTE && !chunk->last)
        chunk->unfinished = splitter->record;
    else if (result != KM_SPLIT_END)
        note_fault(self, splitter->line, "%s", km_split_fault(result));
}

static void prepare_vectors(decoder *self)
{
    const km_layout *layout = &self->source->layout;
    const km_plan *plan = &self->source->plan;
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
    for (size_t i = 0; i < self->source->text_count; i++)
        if (!self->source->texts[i].whole_field)
            self->used[layout->columns[self->source->texts[i].column].field] = true;
    for (size_t i = 0; i < plan->watched_count; i++)
        self->used[layout->columns[plan->watched[i]].field] = true;
}

void km_text_decode(const km_source *source, km_chunk *chunk)
{
    const km_plan *plan = &source->plan;
    decoder self = {.source = source,
                    .table = source->state,
                    .kernels = km_text_kernels_pick(),
                    .chunk = chunk,
                    .adjacent = km_plan_is_run(plan),
                    .gathered =
                        km_resize(NULL, KM_MAX(plan->dim, RUN_FIELDS), sizeof *self.gathered)};
    bool unescape = source->text_count > 0;
    self.only_features = !unescape && plan->weight == KM_NO_COLUMN && plan->watched_count == 0 &&
                         !self.table->header_reads_as_row && !self.table->arff;
    km_text text = chunk->bytes;
    if (chunk->last && !self.table->ends_in_row)
        text.size = km_footer_start(text, source->layout.dialect);
    km_text solid = {text.bytes, km_solid_size(text)};
    while (source->layout.field_count > 1 && solid.size > 0 && solid.bytes[solid.size - 1] == '"')
        solid.size = km_solid_size((km_text){solid.bytes, solid.size - 1});
    self.solid_end = solid.bytes + solid.size;
    self.splitter = km_splitter_new(text, source->layout.dialect, unescape);
    self.splitter->width = source->layout.field_count;
    self.splitter->final = chunk->last;
    self.doubts = source->layout.dialect.undecided && source->layout.dialect.delimiter != ',' &&
                  chunk->bytes.size > 0 && memchr(chunk->bytes.bytes, '.', chunk->bytes.size);
    prepare_vectors(&self);

    km_batch *batch = &chunk->batch;
    batch->value_store.size = batch->weight_store.size = 0;
    read_records(&self);
    batch->rows = (km_rows){
        .values = batch->value_store.bytes, .type = KM_F64, .count = self.rows, .dim = plan->dim};
    if (plan->weight != KM_NO_COLUMN)
        batch->rows.weights = (const double *)batch->weight_store.bytes;
    km_footer_add_up(chunk);
    km_splitter_free(self.splitter);
    free(self.gathered);
    free(self.expanded);
    free(self.used);
    if (self.failed)
        km_chunk_fail(chunk, self.fault_line, "%s", self.fault.text);
}
