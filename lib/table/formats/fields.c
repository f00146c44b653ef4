#include "table/formats/fields.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/dictionary.h"

enum { TILE_BYTES = 32 << 10 }; /* of rows that are filled together, a run of columns at a time */

static const km_column_run *find_run(const km_column_run *runs, size_t count, size_t column)
{
    while (count > 1) {
        size_t half = count / 2;
        runs += runs[half].first <= column ? half : 0;
        count -= half;
    }
    return runs;
}

double km_runs_value(const km_column_run *runs, size_t count, size_t row, size_t column)
{
    const km_column_run *run = find_run(runs, count, column);
    return km_rows_stored(&run->rows, row, column - run->first);
}

/* Features that are neighbors in one run. */
typedef struct {
    const km_rows *from;
    size_t column, feature, width;
} stretch;

static inline __attribute__((always_inline)) void copy_rows(char *to, size_t to_stride,
                                                            const char *from, size_t from_stride,
                                                            size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

static void copy_stretch(stretch part, size_t first, size_t count, const km_rows *all)
{
    size_t size = km_type_size(all->type), stride = km_row_size(all);
    char *to = (char *)all->values + first * stride + part.feature * size;
    if (part.from->type != all->type) {
        for (size_t i = 0; i < count; i++, to += stride)
            for (size_t j = 0; j < part.width; j++) {
                double value = km_rows_stored(part.from, first + i, part.column + j);
                if (all->type == KM_F64)
                    ((double *)to)[j] = value;
                else
                    ((float *)to)[j] = (float)value;
            }
        return;
    }
    size_t step = km_row_size(part.from);
    const char *from = (const char *)part.from->values + first * step + part.column * size;
    if (part.width * size == 8)
        copy_rows(to, stride, from, step, 8, count);
    else if (part.width * size == 4)
        copy_rows(to, stride, from, step, 4, count);
    else
        copy_rows(to, stride, from, step, part.width * size, count);
}

const km_column_run *km_runs_take(const km_column_run *runs, size_t count, size_t rows,
                                  const km_plan *plan, km_batch *batch)
{
    const km_column_run *run = find_run(runs, count, plan->features[0]);
    bool whole =
        plan->dim == run->rows.dim && plan->features[0] == run->first && km_plan_is_run(plan);
    double *weights = NULL;
    if (plan->weight != KM_NO_COLUMN)
        weights = km_store_reset(&batch->weight_store, rows, sizeof *weights);
    for (size_t i = 0; weights && i < rows; i++)
        weights[i] = km_runs_value(runs, count, i, plan->weight);
    batch->rows = km_rows_slice(&run->rows, 0, rows);
    if (!whole) {
        stretch *parts = km_resize(NULL, plan->dim, sizeof *parts), *end = parts;
        km_type type = KM_U8;
        for (size_t j = 0; j < plan->dim; j++) {
            run = find_run(runs, count, plan->features[j]);
            type = KM_MIN(type, run->rows.type); /* the wider comes first */
            if (j > 0 && end[-1].from == &run->rows &&
                plan->features[j] == plan->features[j - 1] + 1)
                end[-1].width++;
            else
                *end++ = (stretch){&run->rows, plan->features[j] - run->first, j, 1};
        }
        km_buffer old = batch->value_store;
        bool in_use = old.bytes && old.bytes == runs->rows.values;
        if (in_use)
            batch->value_store = (km_buffer){0};
        km_batch_start(batch, type, rows, plan->dim);
        size_t tile = TILE_BYTES / km_row_size(&batch->rows) + 16;
        for (size_t first = 0; first < rows; first += tile)
            for (const stretch *part = parts; part < end; part++)
                copy_stretch(*part, first, KM_MIN(tile, rows - first), &batch->rows);
        free(in_use ? old.bytes : NULL);
        free(parts);
    }
    batch->rows.weights = weights;
    return whole ? run : NULL;
}

uint8_t *km_fields_needs(const km_source *source)
{
    const km_plan *plan = &source->plan;
    const km_column *columns = source->layout.columns;
    uint8_t *needs = km_alloc(source->layout.field_count, sizeof *needs);
    for (size_t j = 0; j < plan->dim; j++) {
        /* Integers that may be levels need all their digits. */
        bool levels = (km_schema_marks(source->request->schema, j) & KM_MARK_TEXT) &&
                      km_layout_field(&source->layout, plan->features[j])->integers;
        needs[columns[plan->features[j]].field] |= KM_NEED_NUMBERS | (levels ? KM_NEED_TEXT : 0);
    }
    if (plan->weight != KM_NO_COLUMN)
        needs[columns[plan->weight].field] |= KM_NEED_NUMBERS;
    for (size_t i = 0; i < plan->watched_count; i++)
        needs[columns[plan->watched[i]].field] |= KM_NEED_TEXT;
    for (size_t i = 0; i < source->text_count; i++) {
        const km_text_column *text = &source->texts[i];
        bool element =
            !text->whole_field && km_layout_field(&source->layout, text->column)->elements;
        needs[columns[text->column].field] |= element ? KM_NEED_NUMBERS : KM_NEED_TEXT;
    }
    return needs;
}

/* Text where a number should be, or the reverse; the first such cell of those seen. */
typedef struct {
    size_t row, column;
    bool watched;
} misfit;

/* For each column, its place among the features if it may hold text; else SIZE_MAX. Or NULL. */
static size_t *find_text_features(const km_source *source)
{
    const km_schema *schema = source->request->schema;
    size_t count = source->layout.column_count;
    size_t *features = schema->marks
                           ? memset(km_alloc(count, sizeof *features), -1, count * sizeof *features)
                           : NULL;
    for (size_t j = source->plan.dim; features && j-- > 0;)
        features[source->plan.features[j]] = schema->marks[j] & KM_MARK_TEXT ? j : SIZE_MAX;
    return features;
}

/* A column of text as numbers, or as codes where it is `feature`. The caller frees them. */
static double *parse_column(const km_source *source, size_t column, size_t feature,
                            const km_text *texts, misfit *bad)
{
    const km_request *request = source->request;
    const char *type = km_layout_field(&source->layout, column)->sql_type;
    bool boolean = type && strcmp(type, "BOOLEAN") == 0;
    double *values = km_resize(NULL, bad->row + 1, sizeof *values);
    for (size_t i = 0; i < bad->row; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a needed field has one form */
        km_text cell = km_text_trim(texts[i].bytes ? texts[i] : km_text_of(""));
        if (km_number_parse(cell, '.', &values[i]) &&
            (feature == SIZE_MAX ||
             (fabs(values[i]) < KM_LEAST_CODE && !km_is_long_code(values[i], cell))))
            continue;
        if (km_request_is_missing(request, cell))
            values[i] = NAN;
        else if (feature != SIZE_MAX)
            values[i] = km_dictionary_code(request->dictionary, feature, cell);
        else if (boolean)
            values[i] = km_text_is(cell, "true");
        else
            *bad = (misfit){i, column, false};
    }
    return values;
}

static void append_number(km_buffer *out, double value, const char *missing)
{
    if (isnan(value))
        km_buffer_append_string(out, missing);
    else
        km_number_append(out, value);
}

static void append_text(const km_source *source, const km_field_cells *fields, km_text_column text,
                        size_t row, km_buffer *out)
{
    km_column column = source->layout.columns[text.column];
    const km_field_cells *field = &fields[column.field];
    size_t elements = source->layout.fields[column.field].elements;
    if (field->texts && (text.whole_field || !elements)) {
        km_text cell = field->texts[row];
        if (cell.bytes && cell.size == 0 && (source->request->options.wants & KM_WANT_TYPES))
            cell = km_text_of(KM_EMPTY_MARK);
        if (cell.bytes)
            km_buffer_append(out, cell.bytes, cell.size);
    } else if (!field->numbers.values) {
        return;
    } else if (text.whole_field && elements) {
        for (size_t j = 0; j < elements; j++) {
            km_buffer_append_string(out, j ? ", " : "[");
            append_number(out, km_rows_stored(&field->numbers, row, j), "NaN");
        }
        km_buffer_append_string(out, "]");
    } else {
        append_number(out, km_rows_stored(&field->numbers, row, column.element), "");
    }
}

static _Noreturn void refuse(const km_source *source, const km_field_cells *fields, misfit bad,
                             km_chunk *chunk)
{
    km_column column = source->layout.columns[bad.column];
    km_text cell = fields[column.field].texts[bad.row];
    chunk->fault_place = chunk->places;
    if (bad.watched)
        km_plan_refuse_watched(&source->plan, &source->layout, column.name, cell);
    km_fail("column \"%.200s\": \"%.*s\" is not a number", column.name, (int)KM_MIN(cell.size, 60),
            cell.bytes);
}

size_t km_fields_take(const km_source *source, const uint8_t *needs, km_field_cells *fields,
                      size_t rows, bool may_borrow, km_chunk *chunk)
{
    const km_layout *layout = &source->layout;
    const km_plan *plan = &source->plan;
    misfit bad = {.row = rows};
    for (size_t w = 0; w < plan->watched_count; w++) {
        const km_text *texts = fields[layout->columns[plan->watched[w]].field].texts;
        for (size_t i = 0; texts && i < bad.row; i++)
            if (texts[i].bytes && km_number_parse(texts[i], '.', &(double){0}))
                bad = (misfit){i, plan->watched[w], true};
    }
    km_column_run *runs = km_resize(NULL, layout->field_count, sizeof *runs);
    size_t count = 0, *features = find_text_features(source);
    for (size_t f = 0, column = 0; f < layout->field_count;
         column += KM_MAX(layout->fields[f].elements, 1), f++) {
        if (!(needs[f] & KM_NEED_NUMBERS))
            continue;
        if (fields[f].texts && layout->fields[f].integers && features &&
            features[column] != SIZE_MAX)
            fields[f].numbers.values = NULL;
        runs[count++] = (km_column_run){column, fields[f].numbers};
        if (!fields[f].numbers.values)
            runs[count - 1].rows =
                (km_rows){parse_column(source, column, features ? features[column] : SIZE_MAX,
                                       fields[f].texts, &bad),
                          KM_F64, .dim = 1};
    }
    km_batch added = {0};
    const km_column_run *lender =
        km_runs_take(runs, count, bad.row, plan, may_borrow ? &chunk->batch : &added);
    size_t lent = lender && may_borrow ? layout->columns[lender->first].field : SIZE_MAX;
    if (lent != SIZE_MAX && !fields[lent].numbers.values) {
        km_batch_own(&chunk->batch, KM_F64);
        lent = SIZE_MAX;
    }
    km_batch_append(&chunk->batch, &added.rows, NULL);
    km_batch_release(&added);
    for (size_t r = 0; r < count; r++)
        if (!fields[layout->columns[runs[r].first].field].numbers.values)
            free((void *)runs[r].rows.values);
    free(runs);
    free(features);

    for (size_t i = 0; i < bad.row; i++)
        for (size_t t = 0; t < source->text_count; t++) {
            size_t start = chunk->cells.bytes.size;
            append_text(source, fields, source->texts[t], i, &chunk->cells.bytes);
            km_cells_end(&chunk->cells, start);
        }
    chunk->places += bad.row;
    if (bad.row < rows)
        refuse(source, fields, bad, chunk);
    return lent;
}
