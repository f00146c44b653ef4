/* Taking the planned columns out of binary rows. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/formats/array.h"

/* Beyond a row's values stands its weight. */
static inline double value_at(const km_rows *all, size_t row, size_t column)
{
    return column < all->dim ? km_rows_stored(all, row, column) : all->weights[row];
}

static void list_texts(const km_source *source, const km_rows *all, const km_text *ids,
                       km_cells *cells)
{
    for (size_t i = 0; i < all->count; i++) {
        for (size_t t = 0; t < source->text_count; t++) {
            size_t column = source->texts[t].column, start = cells->bytes.size;
            if (source->layout.fields[column].content == KM_IDS)
                km_buffer_append(&cells->bytes, ids[i].bytes, ids[i].size);
            else if (!isnan(value_at(all, i, column)))
                km_number_append(&cells->bytes, value_at(all, i, column));
            km_cells_end(cells, start);
        }
    }
}

static void take_features(km_batch *batch, const km_plan *plan, const km_rows *all)
{
    km_buffer old = batch->value_store; /* it may hold `all` */
    batch->value_store = (km_buffer){0};
    char *values = km_batch_start(batch, all->type, all->count, plan->dim);
    size_t size = km_type_size(all->type);
    bool run = km_plan_is_run(plan);
    for (size_t i = 0; i < all->count; i++) {
        const char *row = (const char *)all->values + i * km_row_size(all);
        if (run) {
            values = mempcpy(values, row + plan->features[0] * size, plan->dim * size);
            continue;
        }
        for (size_t j = 0; j < plan->dim; j++, values += size) {
            const char *value = row + plan->features[j] * size;
            if (size == sizeof(double))
                memcpy(values, value, sizeof(double));
            else if (size == sizeof(float))
                memcpy(values, value, sizeof(float));
            else
                *values = *value;
        }
    }
    free(old.bytes);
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
    const km_plan *plan = &source->plan;
    km_batch *batch = &chunk->batch;
    km_rows all = batch->rows;
    size_t exact = rows_with_exact_ids(source, &all);
    if (source->text_count > 0)
        list_texts(source, &all, ids, &chunk->cells);
    double *weights = NULL;
    if (plan->weight != KM_NO_COLUMN) {
        weights = km_store_reset(&batch->weight_store, all.count, sizeof *weights);
        for (size_t i = 0; i < all.count; i++)
            weights[i] = value_at(&all, i, plan->weight);
    }
    if (plan->dim != all.dim || !km_plan_is_run(plan)) {
        take_features(batch, plan, &all);
        chunk->in_place = NULL;
    }
    batch->rows.weights = weights;
    if ((batch->rows.count = exact) < all.count)
        km_chunk_fail(chunk, exact, "the id is past the limit of 2^53 for ids in binary input");
}
