/* libduckdb's vectors as the cells of fields. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "table/duckdb/relation.h"

km_selection km_selection_make(const km_source *source, bool twice)
{
    const km_layout *layout = &source->layout;
    km_selection selection = {km_fields_needs(source), km_alloc(layout->field_count, 1)};
    for (size_t i = 0; i < layout->field_count; i++) {
        const km_field *field = &layout->fields[i];
        uint8_t needs = selection.needs[i];
        bool typed = field->content != KM_WORDS && field->content != KM_EMPTY &&
                     !(field->sql_type && strcmp(field->sql_type, "VARCHAR") == 0);
        /* A word of --na may stand among JSON's numbers. */
        bool as_text = !twice && ((needs & KM_NEED_TEXT) || source->request->na_word_count > 0);
        if (field->elements)
            selection.listed[i] = !twice && (needs & KM_NEED_NUMBERS) ? KM_NEED_NUMBERS : needs;
        else if (needs)
            selection.listed[i] = typed && !as_text ? needs : KM_NEED_TEXT;
    }
    return selection;
}

void km_selection_release(km_selection *selection)
{
    free(selection->needs);
    free(selection->listed);
}

const char *km_selection_type(const km_field *field)
{
    if (field->type == KM_F32)
        return field->elements ? "FLOAT[]" : "FLOAT";
    return field->elements ? "DOUBLE[]" : "DOUBLE";
}

static void set_missing(km_type type, void *values, size_t index)
{
    if (type == KM_F32)
        ((float *)values)[index] = NAN;
    else
        ((double *)values)[index] = NAN;
}

/* The values of a vector, with NaN for NULL in the first `count`. */
static char *numbers_of(const km_duckdb *duckdb, void *vector, km_type type, size_t count)
{
    char *values = duckdb->vector_get_data(vector);
    const uint64_t *validity = duckdb->vector_get_validity(vector);
    for (size_t word = 0; validity && word * 64 < count; word++)
        for (size_t i = word * 64; ~validity[word] && i < KM_MIN(count, word * 64 + 64); i++)
            if (!km_duckdb_is_valid(validity, i))
                set_missing(type, values, i);
    return values;
}

/* The first list that has another length than its field. */
typedef struct {
    size_t row, length;
    const km_field *field;
} ragged;

/* Lists of one length lie like rows. Only if one is NULL are they copied, to `store`. */
static km_rows rows_of_lists(const km_duckdb *duckdb, void *vector, const km_field *field,
                             ragged *first, void **store)
{
    const km_duckdb_list *lists = duckdb->vector_get_data(vector);
    const uint64_t *validity = duckdb->vector_get_validity(vector);
    km_rows rows = {.type = field->type, .dim = field->elements};
    size_t end = 0, size = km_type_size(rows.type);
    bool dense = true;
    for (size_t i = 0; i < first->row; i++) {
        bool valid = km_duckdb_is_valid(validity, i);
        if (valid && lists[i].length != rows.dim) {
            *first = (ragged){i, lists[i].length, field};
            break;
        }
        dense &= valid && lists[i].offset == i * rows.dim;
        end = valid ? KM_MAX(end, lists[i].offset + rows.dim) : end;
    }
    const char *values = numbers_of(duckdb, duckdb->list_vector_get_child(vector), rows.type, end);
    if (dense && values) {
        rows.values = values;
        return rows;
    }
    char *copy = *store = km_resize(NULL, first->row + 1, km_row_size(&rows));
    for (size_t i = 0; i < first->row; i++) {
        bool valid = km_duckdb_is_valid(validity, i);
        if (valid && values)
            memcpy(copy + i * rows.dim * size, values + lists[i].offset * size, rows.dim * size);
        for (size_t j = 0; !valid && j < rows.dim; j++)
            set_missing(rows.type, copy, i * rows.dim + j);
    }
    rows.values = copy;
    return rows;
}

static km_text *texts_of(const km_duckdb *duckdb, void *vector, size_t count)
{
    const km_duckdb_string *strings = duckdb->vector_get_data(vector);
    const uint64_t *validity = duckdb->vector_get_validity(vector);
    km_text *texts = km_resize(NULL, count + 1, sizeof *texts);
    for (size_t i = 0; i < count; i++)
        texts[i] = km_duckdb_text(strings, validity, i);
    return texts;
}

void km_relation_decode(const km_source *source, const km_duckdb *duckdb, km_selection selection,
                        void *data, bool may_borrow, km_chunk *chunk)
{
    const km_layout *layout = &source->layout;
    size_t rows = duckdb->data_chunk_get_size(data), next = 0;
    km_field_cells *cells = km_alloc(layout->field_count, sizeof *cells);
    void **copies = km_alloc(layout->field_count, sizeof *copies);
    ragged first = {.row = rows};
    for (size_t i = 0; i < layout->field_count; i++) {
        const km_field *field = &layout->fields[i];
        void *vector = NULL;
        if (selection.listed[i] & KM_NEED_NUMBERS)
            vector = duckdb->data_chunk_get_vector(data, next++);
        if (vector && field->elements)
            cells[i].numbers = rows_of_lists(duckdb, vector, field, &first, &copies[i]);
        else if (vector)
            cells[i].numbers =
                (km_rows){numbers_of(duckdb, vector, field->type, rows), field->type, .dim = 1};
        if (selection.listed[i] & KM_NEED_TEXT)
            cells[i].texts = texts_of(duckdb, duckdb->data_chunk_get_vector(data, next++), rows);
    }
    size_t lent = km_fields_take(source, selection.needs, cells, first.row, may_borrow, chunk);
    if (lent != SIZE_MAX && copies[lent])
        km_batch_own(&chunk->batch, chunk->batch.rows.type);
    for (size_t i = 0; i < layout->field_count; i++) {
        free(copies[i]);
        free((void *)cells[i].texts);
    }
    free(copies);
    free(cells);
    if (first.field)
        km_chunk_fail(chunk, chunk->places,
                      "column \"%.200s\": the list has a length of %zu, but others have %zu",
                      first.field->name, first.length, first.field->elements);
}
