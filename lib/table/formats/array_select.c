/* Taking the planned columns out of binary rows. */
#include <math.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/formats/array.h"
#include "table/formats/fields.h"

/* Beyond a row's values stands its weight. */
static inline double value_at(const km_rows *all, size_t row, size_t column)
{
    return column < all->dim ? km_rows_stored(all, row, column) : all->weights[row];
}

static const char *text_of(const km_source *source, size_t column, double code)
{
    const char *text = km_dictionary_text(source->dictionary, code);
    if (!text)
        km_fail("column \"%.200s\" had too many different texts for the pack to keep them",
                source->layout.columns[column].name);
    return text;
}

static void list_texts(const km_source *source, const km_rows *all, const km_text *ids,
                       km_cells *cells)
{
    for (size_t i = 0; i < all->count; i++) {
        for (size_t t = 0; t < source->text_count; t++) {
            size_t column = source->texts[t].column, start = cells->bytes.size;
            if (source->layout.fields[column].content == KM_IDS)
                km_buffer_append(&cells->bytes, ids[i].bytes, ids[i].size);
            else if (source->layout.fields[column].holding && km_is_code(value_at(all, i, column)))
                km_buffer_append_string(&cells->bytes,
                                        text_of(source, column, value_at(all, i, column)));
            else if (!isnan(value_at(all, i, column)))
                km_number_append(&cells->bytes, value_at(all, i, column));
            km_cells_end(cells, start);
        }
    }
}

/* Integers from 2^53 on have been rounded by now, and an id must come out as it went in. */
static size_t rows_with_exact_ids(const km_source *source, const km_rows *all)
{
    size_t id = source->plan.id;
    for (size_t i = 0;
         id < all->dim && (source->request->options.wants & KM_WANT_IDS) && i < all->count; i++)
        if (fabs(value_at(all, i, id)) >= 0x1p53)
            return i;
    return all->count;
}

void km_array_select(const km_source *source, km_chunk *chunk, const km_text *ids)
{
    km_batch *batch = &chunk->batch;
    km_rows all = batch->rows;
    size_t exact = rows_with_exact_ids(source, &all);
    if (source->text_count > 0)
        list_texts(source, &all, ids, &chunk->cells);
    km_column_run runs[] = {{0, all}, {all.dim, {all.weights, KM_F64, all.count, .dim = 1}}};
    if (!km_runs_take(runs, KM_LENGTH(runs), all.count, &source->plan, batch))
        chunk->in_place = NULL;
    if ((batch->rows.count = exact) < all.count)
        km_chunk_fail(chunk, exact, "the id is past the limit of 2^53 for ids in binary input");
}
