/* Taking the planned columns out of binary rows. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/formats/array.h"

typedef struct {
    const km_layout *layout;
    km_rows rows;
    const km_text *ids;
} all_columns;

static bool is_text(const all_columns *all, size_t column)
{
    return all->layout->fields[column].content == KM_IDS;
}

static inline double value_at(const all_columns *all, size_t row, size_t column)
{
    return column < all->rows.dim ? km_rows_stored(&all->rows, row, column)
                                  : all->rows.weights[row];
}

static void append_cell(km_buffer *out, const all_columns *all, size_t row, size_t column)
{
    if (all->ids && is_text(all, column))
        km_buffer_append(out, all->ids[row].bytes, all->ids[row].size);
    else if (!isnan(value_at(all, row, column)))
        km_number_append(out, value_at(all, row, column));
}

static void list_column(km_cells *cells, const all_columns *all, size_t column)
{
    for (size_t i = 0; i < all->rows.count; i++) {
        append_cell(&cells->bytes, all, i, column);
        km_cells_end(cells);
    }
}

/* A packed file's id is its last column, but reads best in front. */
static void list_records(km_cells *cells, const all_columns *all)
{
    size_t count = all->layout->column_count, shift = all->ids ? count - 1 : 0;
    for (size_t i = 0; i < all->rows.count; i++) {
        for (size_t j = 0; j < count; j++) {
            append_cell(&cells->bytes, all, i, (j + shift) % count);
            km_cells_end(cells);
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

static bool check_roles(const km_plan *plan, const all_columns *all, km_chunk *chunk)
{
    bool good = plan->weight == KM_NO_COLUMN || !is_text(all, plan->weight);
    for (size_t j = 0; j < plan->dim; j++)
        good &= plan->features[j] < all->rows.dim;
    return good || km_chunk_fail(chunk, SIZE_MAX, "its ids and weights can serve only as such");
}

/* Integers from 2^53 on have been rounded by now, and an id must come out as it went in. */
static void check_ids(const all_columns *all, size_t column, km_chunk *chunk)
{
    for (size_t i = 0; !is_text(all, column) && i < all->rows.count; i++)
        if (fabs(value_at(all, i, column)) >= 0x1p53) {
            km_chunk_fail(chunk, i, "the id is past the limit of 2^53 for ids in binary input");
            return;
        }
}

void km_array_select(const km_source *source, km_chunk *chunk, const km_text *ids)
{
    const km_plan *plan = &source->plan;
    km_batch *batch = &chunk->batch;
    all_columns all = {&source->layout, batch->rows, ids};
    if (!check_roles(plan, &all, chunk)) {
        km_batch_clear(batch);
        return;
    }
    if (km_source_wants_ids(source)) {
        check_ids(&all, plan->id, chunk);
        list_column(&chunk->ids, &all, plan->id);
    }
    if (plan->truth != KM_NO_COLUMN)
        list_column(&chunk->truths, &all, plan->truth);
    if (source->request->options.wants & KM_WANT_RECORDS)
        list_records(&chunk->listed, &all);

    double *weights = NULL;
    if (plan->weight != KM_NO_COLUMN) {
        weights = km_store_reset(&batch->weight_store, all.rows.count, sizeof *weights);
        for (size_t i = 0; i < all.rows.count; i++)
            weights[i] = value_at(&all, i, plan->weight);
    }
    if (plan->dim != all.rows.dim || !km_plan_is_run(plan)) {
        take_features(batch, plan, &all.rows);
        chunk->in_place = NULL;
    }
    batch->rows.weights = weights;
}
