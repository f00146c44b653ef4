/* A chunk of text into rows. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/text/preview.h"
#include "table/text/table.h"

enum { RUN_FIELDS = 512, PATIENCE = 16, RECENT_CELLS = 1024 };

/* A cell of a column that may hold text, by its hash, and what it was read as. */
typedef struct {
    uint64_t hash;
    double value;
} recent_cell;

typedef struct {
    const km_source *source;
    const km_text_table *table;
    const km_text_kernels *kernels;
    km_chunk *chunk;
    km_splitter *splitter;
    const char *solid_end; /* only bare lines follow */
    bool only_features;    /* nothing else is taken from a row, or checked */
    bool doubts;           /* a point in this chunk may part thousands */
    bool percentages;      /* some feature is one, so that a bare number is suspect */
    bool adjacent;         /* the features are neighboring columns of numbers, in order */
    km_text *expanded;     /* by column, where some fields are vectors */
    km_text *gathered;     /* features that are not adjacent */
    size_t *order;         /* of the features: first those that are read as numbers, then words */
    size_t numeric;        /* how many are the first kind */
    double *numbers;       /* their values, where `recent` is set */
    recent_cell *recent;   /* where some may hold text, most of which repeats a few cells */

    km_text text; /* of the record at hand */
    size_t line, count;
    const km_text *fields;
} decoder;

/* Whether the record is no row: empty, a comment, or what `cat a.csv b.csv` leaves between them. */
static bool is_filler(const decoder *self)
{
    const km_source *source = self->source;
    size_t filled = km_fields_filled(self->fields, self->count);
    bool fits = self->count == source->layout.field_count;
    /* Where rows have no ids, an empty one between others keeps its place. */
    if (filled == 0 && (self->count != 1 || km_text_is_bare(self->text)))
        return !fits || source->plan.id != KM_NO_COLUMN || self->text.bytes >= self->solid_end ||
               (self->table->double_spaced && self->text.size == 0);
    if (filled > 0 && self->fields[filled - 1].size < self->table->last_size &&
        km_names_checksum(self->fields + filled - 1, 1) == self->table->last_name &&
        km_names_checksum(self->fields, filled) == source->layout.header_checksum)
        return true;
    km_text line = km_text_after(self->text, km_text_starts(self->text, "\ufeff") ? 3 : 0);
    return km_line_states_delimiter(line) || (!fits && km_line_is_remark(line)) ||
           (self->table->arff && km_text_starts(line, "%"));
}

/* Lists the record's cells by column. Only the vectors in use are split. NULL for no row. */
static const km_text *expand(const decoder *self)
{
    const km_layout *layout = &self->source->layout;
    km_text *cells = self->expanded;
    for (size_t i = 0; i < layout->field_count;
         cells += KM_MAX(layout->fields[i].elements, 1), i++) {
        const km_field *field = &layout->fields[i];
        km_text cell = *cells = self->fields[i];
        if (!field->elements || !field->used ||
            km_cell_elements(cell, cells, field->elements) == field->elements)
            continue;
        if (!km_request_is_missing(self->source->request, km_text_trim(cell))) {
            if (is_filler(self))
                return NULL;
            char why[80];
            snprintf(why, sizeof why, "is not a vector of %zu numbers, as the first was",
                     field->elements);
            km_cell_refuse(field->name, cell, why);
        }
        for (size_t j = 0; j < field->elements; j++)
            cells[j] = cell;
    }
    return self->expanded;
}

static const km_text *features_of(const decoder *self, const km_text *cells, size_t rows)
{
    const km_plan *plan = &self->source->plan;
    size_t width = self->source->layout.column_count;
    if (self->adjacent && (rows == 1 || plan->dim == width))
        return cells + plan->features[0];
    km_text *feature = self->gathered;
    for (size_t i = 0; i < rows; i++, cells += width)
        for (size_t j = 0; j < self->numeric; j++)
            *feature++ = cells[plan->features[self->order[j]]];
    return self->gathered;
}

/* Each cell has two places, so that two common ones seldom evict each other. */
static recent_cell *find_recent(const decoder *self, size_t feature, km_text cell, uint64_t *hash)
{
    *hash = km_checksum(cell.bytes, cell.size) + feature;
    recent_cell *first = &self->recent[*hash % RECENT_CELLS];
    return first + (first->hash != *hash && first->hash != 0);
}

/* NaN for a cell that was not seen before. */
static double recall(const decoder *self, size_t feature, km_text cell)
{
    uint64_t hash;
    const recent_cell *known = find_recent(self, feature, cell, &hash);
    return known->hash == hash ? known->value : NAN;
}

/* Moves `numbers` to their places, and reads the text that was seen before. As read_features. */
static bool add_words(const decoder *self, const km_text *cells, size_t rows, const double *numbers,
                      double *values)
{
    const km_plan *plan = &self->source->plan;
    size_t dim = plan->dim, width = self->source->layout.column_count, numeric = self->numeric;
    bool unread = false;
    for (size_t place = 0; place < dim; place++) {
        size_t j = self->order[place];
        const km_text *cell = cells + plan->features[j];
        for (size_t i = 0; i < rows; i++, cell += width) {
            double value = place < numeric ? numbers[i * numeric + place] : NAN;
            if (isnan(value) || km_is_long_code(value, *cell))
                unread |= isnan(value = recall(self, j, *cell));
            values[i * dim + j] = value;
        }
    }
    return !unread;
}

/* Leaves NaN for each cell that needs a closer look, and returns whether there is none. */
static bool read_features(const decoder *self, const km_text *cells, size_t rows, double *values)
{
    km_dialect dialect = self->source->layout.dialect;
    const km_text *features = features_of(self, cells, rows);
    size_t count = rows * self->numeric;
    double *numbers = self->recent ? self->numbers : values;
    bool all_read = self->kernels->read_numbers(features, count, dialect.decimal, numbers);
    all_read &= !self->doubts || km_cells_are_certain(dialect, features, count, numbers);
    return (self->recent ? add_words(self, cells, rows, numbers, values) : all_read) &&
           !self->percentages;
}

/* Where the values of the next `rows` rows go. */
static double *room_for(const decoder *self, size_t rows)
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
    chunk->batch.rows.count += rows;
}

typedef struct {
    const km_source *source;
    size_t column;
    km_text cell;
    double value;
} reading;

static void read_number(void *context)
{
    reading *own = context;
    own->value = km_cell_read(own->source->request, &own->source->layout, own->column, own->cell);
}

/* A number, NaN, or else the code of the text. */
static double read_any(const decoder *self, size_t feature, km_text cell)
{
    const km_request *request = self->source->request;
    uint64_t hash;
    recent_cell *known = find_recent(self, feature, cell, &hash);
    if (known->hash == hash)
        return known->value;
    reading own = {self->source, self->source->plan.features[feature], cell, 0};
    km_error unused;
    if (km_cell_is_text(km_cell_classify(request, cell)) || !km_try(read_number, &own, &unused) ||
        fabs(own.value) >= KM_LEAST_CODE || km_is_long_code(own.value, cell))
        own.value =
            km_dictionary_code(request->dictionary, feature, km_text_trim(km_field_text(cell)));
    *known = (recent_cell){hash, own.value};
    return own.value;
}

/* All that follows read_features, for one row. */
static void finish_row(decoder *self, const km_text *cells, double *values, bool all_read)
{
    const km_source *source = self->source;
    const km_layout *layout = &source->layout;
    const km_plan *plan = &source->plan;
    bool suspect = self->table->header_reads_as_row || self->table->arff;
    for (size_t j = 0; !all_read && !suspect && j < plan->dim; j++)
        suspect = isnan(values[j]);
    if (suspect && is_filler(self))
        return;
    for (size_t j = 0; !all_read && j < plan->dim; j++) {
        size_t column = plan->features[j];
        if (isnan(values[j]) || (self->percentages && km_layout_field(layout, column)->unit))
            values[j] = km_schema_marks(source->request->schema, j) & KM_MARK_TEXT
                            ? read_any(self, j, cells[column])
                            : km_cell_read(source->request, layout, column, cells[column]);
    }
    for (size_t i = 0; i < plan->watched_count; i++) {
        km_text cell = cells[plan->watched[i]];
        if (cell.size > 0 && km_cell_is_numeric(km_cell_classify(source->request, cell)))
            km_plan_refuse_watched(plan, layout, layout->columns[plan->watched[i]].name, cell);
    }
    if (plan->weight != KM_NO_COLUMN) {
        double weight = km_cell_read(source->request, layout, plan->weight, cells[plan->weight]);
        km_buffer_append(&self->chunk->batch.weight_store, &weight, sizeof weight);
    }
    for (size_t i = 0; i < source->text_count; i++) {
        size_t column = source->texts[i].column;
        km_text cell = source->texts[i].whole_field ? self->fields[layout->columns[column].field]
                                                    : cells[column];
        km_cells_add(&self->chunk->cells, km_field_text(cell));
    }
    keep_rows(self, 1, self->line);
}

static void read_record(decoder *self)
{
    const km_layout *layout = &self->source->layout;
    size_t width = layout->field_count, count = self->count = self->splitter->count;
    self->text = self->splitter->record;
    self->fields = self->splitter->fields;
    if (count != width && is_filler(self))
        return;
    if (count != width &&
        !km_fields_fit(self->splitter->fields, count, width, layout->dialect.delimiter))
        km_fail("the line has %zu field%s, but the table has %zu", count, km_plural(count), width);
    self->count = width;
    const km_text *cells = self->expanded ? expand(self) : self->fields;
    double *values = room_for(self, 1);
    if (cells)
        finish_row(self, cells, values, read_features(self, cells, 1, values));
}

/* Reads the numbers of many plain records at once, which is all that most of them need. */
static void read_run(decoder *self, const km_text *fields, size_t rows)
{
    size_t width = self->count = self->source->layout.field_count, dim = self->source->plan.dim;
    size_t line = self->splitter->lines - rows;
    double *values = room_for(self, rows);
    bool all_read = read_features(self, fields, rows, values);
    if (all_read && self->only_features) {
        keep_rows(self, rows, line);
        return;
    }
    for (size_t i = 0; i < rows; i++, fields += width, values += dim) {
        const char *end = fields[width - 1].bytes + fields[width - 1].size;
        self->text = (km_text){fields->bytes, (size_t)(end - fields->bytes)};
        self->line = line + i;
        self->fields = fields;
        double *room = room_for(self, 1);
        if (room != values)
            memmove(room, values, dim * sizeof *values);
        finish_row(self, fields, room, all_read);
    }
}

static void read_records(void *context)
{
    decoder *self = context;
    km_splitter *splitter = self->splitter;
    km_text fields[RUN_FIELDS];
    size_t width = splitter->width,
           most = self->expanded ? 0 : RUN_FIELDS / KM_MAX(width, self->source->plan.dim);
    km_split result;
    /* Text in which no record is plain is asked only now and then. */
    for (size_t failures = 0;; failures++) {
        bool ask = failures < PATIENCE || failures % PATIENCE == 0;
        for (size_t rows; ask && (rows = km_splitter_plain(splitter, width, fields, most));
             failures = 0)
            read_run(self, fields, rows);
        result = km_splitter_next(splitter);
        self->line = splitter->line;
        if (result != KM_SPLIT_RECORD)
            break;
        read_record(self);
    }
    self->text = (km_text){0};
    self->chunk->places = self->line;
    if (result == KM_SPLIT_OPEN_QUOTE && !self->chunk->last)
        self->chunk->unfinished = splitter->record;
    else if (result != KM_SPLIT_END)
        km_fail("%s", km_split_faults[result]);
}

/* For a fault in the record at hand. */
static const char *hint(const decoder *self)
{
    if (self->text.size > 0 && memmem(self->text.bytes, self->text.size, "\\\"", 2))
        return "; if a backslash escapes a quote, give --quote backslash";
    if (self->text.size == 0 || self->chunk->first_record > 0 || self->line > 0)
        return "";
    if (!self->source->layout.header_checksum)
        return "; if this line is no row, give --header or --skip";
    return km_text_has_digit(self->text) ? "" : "; if this line is no row, give --skip";
}

/* Trying words as numbers would cost more than all the rest. */
static void order_features(decoder *self)
{
    const km_source *source = self->source;
    size_t end = source->plan.dim;
    self->order = km_resize(NULL, end, sizeof *self->order);
    for (size_t j = 0; j < source->plan.dim; j++) {
        bool words =
            (km_schema_marks(source->request->schema, j) & KM_MARK_TEXT) &&
            km_layout_field(&source->layout, source->plan.features[j])->content == KM_WORDS;
        self->order[words ? --end : self->numeric++] = j;
    }
    self->adjacent = end == source->plan.dim && km_plan_is_run(&source->plan);
}

void km_text_decode(const km_source *source, km_chunk *chunk)
{
    const km_layout *layout = &source->layout;
    const km_plan *plan = &source->plan;
    const km_text_table *table = source->state;
    km_text text = chunk->bytes;
    if (chunk->last && !table->ends_in_row)
        text.size = km_footer_start(text, layout->dialect);
    km_text solid = {text.bytes, km_solid_size(text)};
    while (layout->field_count > 1 && solid.size > 0 && solid.bytes[solid.size - 1] == '"')
        solid.size = km_solid_size((km_text){solid.bytes, solid.size - 1});
    bool marked = km_schema_has_mark(source->request->schema, KM_MARK_TEXT);
    decoder self = {
        .source = source,
        .table = table,
        .kernels = km_text_kernels_pick(),
        .chunk = chunk,
        .splitter = km_splitter_new(text, layout->dialect, source->text_count > 0 || marked),
        .recent = marked ? km_alloc(RECENT_CELLS + 1, sizeof *self.recent) : NULL,
        .numbers = marked ? km_resize(NULL, KM_MAX(plan->dim, RUN_FIELDS), sizeof(double)) : NULL,
        .solid_end = solid.bytes + solid.size,
        .only_features = source->text_count + plan->watched_count == 0 &&
                         plan->weight == KM_NO_COLUMN && !table->header_reads_as_row &&
                         !table->arff,
        .doubts = layout->dialect.undecided && layout->dialect.delimiter != ',' && text.size > 0 &&
                  memchr(text.bytes, '.', text.size),
        .gathered = km_resize(NULL, KM_MAX(plan->dim, RUN_FIELDS), sizeof *self.gathered),
    };
    order_features(&self);
    self.splitter->width = layout->field_count;
    self.splitter->final = chunk->last;
    for (const km_field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        self.percentages |= field->used && field->unit == KM_PERCENT;
        if (field->elements && !self.expanded)
            self.expanded = km_alloc(layout->column_count, sizeof *self.expanded);
    }

    km_batch *batch = &chunk->batch;
    km_error error;
    batch->value_store.size = batch->weight_store.size = 0;
    batch->rows = (km_rows){.type = KM_F64, .dim = plan->dim};
    bool good = km_try(read_records, &self, &error);
    batch->rows.values = batch->value_store.bytes;
    if (plan->weight != KM_NO_COLUMN)
        batch->rows.weights = (const double *)batch->weight_store.bytes;
    km_splitter_free(self.splitter);
    free(self.gathered);
    free(self.order);
    free(self.numbers);
    free(self.recent);
    free(self.expanded);
    if (!good)
        km_chunk_fail(chunk, self.line, "%s%s", error.text, hint(&self));
    km_footer_add_up(chunk);
}
