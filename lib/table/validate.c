#include "table/validate.h"

#include <math.h>

#include "base/memory.h"

static bool is_listed(const km_request *request, double value, km_type type)
{
    for (size_t i = 0; i < request->na_value_count; i++)
        if (value == (type == KM_F32 ? (float)request->na_values[i] : request->na_values[i]))
            return true;
    return false;
}

/* Turns the values that --na lists into NaN. Returns whether a feature had one. */
static bool blank_listed(km_batch *batch, const km_request *request)
{
    km_rows *rows = &batch->rows;
    km_type type = rows->type;
    double *values = NULL, *weights = (double *)batch->weight_store.bytes;
    for (size_t i = 0; i < rows->count * rows->dim; i++)
        if (is_listed(request, km_rows_stored(rows, 0, i), type)) {
            values = values ? values : km_batch_own(batch, KM_F64);
            values[i] = NAN;
        }
    for (size_t i = 0; rows->weights && i < rows->count; i++)
        if (weights[i] < 0 && is_listed(request, weights[i], type))
            weights[i] = NAN;
    return values != NULL;
}

static _Noreturn void refuse(km_chunk *chunk, size_t row, size_t column, double value,
                             const char *why)
{
    const km_source *source = chunk->source;
    size_t place = source->format->text || source->format->lined
                       ? ((const uint32_t *)chunk->row_lines.bytes)[row]
                       : row;
    const char *name = source->layout.columns[column].name;
    if (isnan(value))
        km_chunk_fail(chunk, place, "column \"%.200s\": %s", name, why);
    if (isinf(value))
        km_chunk_fail(chunk, place, "column \"%.200s\": the value is infinite, %s", name, why);
    km_chunk_fail(chunk, place, "column \"%.200s\": %g is %s", name, value, why);
}

static bool has_direction(const km_schema *schema, const km_rows *rows, size_t row)
{
    for (size_t j = 0; j < rows->dim; j++) {
        unsigned marks = km_schema_marks(schema, j);
        if ((marks & (KM_MARK_CATEGORY | KM_MARK_PLACE)) ||
            (!(marks & KM_MARK_IGNORED) && fabs(km_rows_stored(rows, row, j)) > 1e-300))
            return true;
    }
    if (schema->marks)
        return false;
    double scale;
    km_rows one = km_rows_slice(rows, row, 1);
    km_rows_unit_scales(&one, &scale);
    return scale != 0;
}

static bool is_gap(const km_chunk *chunk, size_t feature, double value)
{
    return isnan(value) &&
           !(km_schema_marks(chunk->source->request->schema, feature) & KM_MARK_TEXT);
}

/* Fails on a row that may not be there. Returns false for one that is skipped, and counts it. */
static bool is_used(km_chunk *chunk, size_t row, bool values_are_clean)
{
    const km_rows *rows = &chunk->batch.rows;
    const km_plan *plan = &chunk->source->plan;
    size_t first_gap = KM_NO_COLUMN;
    for (size_t j = 0; !values_are_clean && j < rows->dim; j++) {
        double value = km_rows_stored(rows, row, j);
        if (fabs(value) > KM_MAX_MAGNITUDE)
            refuse(chunk, row, plan->features[j], value, "past the limit of 1e100");
        if (is_gap(chunk, j, value) && first_gap == KM_NO_COLUMN)
            first_gap = plan->features[j];
    }
    double weight = km_rows_weight(rows, row);
    if (weight < 0 || weight > KM_MAX_WEIGHT)
        refuse(chunk, row, plan->weight, weight,
               weight < 0 ? "negative, which no weight may be"
                          : "past the limit of 1e50 for a weight");
    const km_request *request = chunk->source->request;
    bool gaps = first_gap != KM_NO_COLUMN && !km_missing_fills(request->missing);
    if (!isnan(weight) && !gaps &&
        (!request->needs_direction || has_direction(request->schema, rows, row)))
        return true;
    if (weight == 0)
        return false;
    if (request->missing == KM_MISSING_ERROR && (isnan(weight) || gaps))
        refuse(chunk, row, isnan(weight) ? plan->weight : first_gap, NAN,
               "the value is missing, which --missing error forbids");
    if (request->missing == KM_MISSING_ERROR)
        refuse(chunk, row, plan->features[0], NAN, "the row is all zeros, and so has no direction");
    uint64_t *skips = km_skips_of(&chunk->skips, rows->dim);
    for (size_t j = 0; gaps && j < rows->dim; j++)
        skips[j] += is_gap(chunk, j, km_rows_stored(rows, row, j));
    skips[rows->dim + KM_SKIP_WEIGHT] += isnan(weight) != 0;
    skips[rows->dim + KM_SKIP_ZEROS] += !gaps && !isnan(weight);
    chunk->skipped_count++;
    return false;
}

static void move_items(km_buffer *store, bool in_use, size_t to, size_t from, size_t count,
                       size_t size)
{
    if (in_use)
        memmove(store->bytes + to * size, store->bytes + from * size, count * size);
}

/* A listing keeps the texts of rows that it skips. */
static void drop_rows(km_chunk *chunk, const bool *dropped, bool listing)
{
    km_batch *batch = &chunk->batch;
    size_t spans = listing ? 0 : chunk->source->text_count * sizeof(km_span);
    km_rows *rows = &batch->rows;
    km_batch_own(batch, rows->type);
    size_t kept = 0;
    for (size_t first = 0, end; first < rows->count; first = end + 1) {
        for (end = first; end < rows->count && !dropped[end];)
            end++;
        size_t count = end - first;
        move_items(&batch->value_store, rows->values, kept, first, count, km_row_size(rows));
        move_items(&batch->weight_store, rows->weights, kept, first, count, sizeof(double));
        move_items(&batch->hash_store, batch->hashes, kept, first, count, sizeof(uint64_t));
        move_items(&batch->sparse_store, rows->sparse, kept, first, count, sizeof(km_sparse));
        move_items(&chunk->cells.items, spans > 0, kept, first, count, spans);
        kept += count;
    }
    chunk->cells.items.size -= (rows->count - kept) * spans;
    chunk->in_place = NULL;
    rows->count = kept;
}

static void drop_unusable(km_chunk *chunk, bool listing, bool values_are_clean)
{
    km_batch *batch = &chunk->batch;
    bool *dropped = km_store_reset(&chunk->skipped, batch->rows.count, sizeof *dropped);
    bool any_dropped = false;
    for (size_t i = 0; i < batch->rows.count; i++) {
        bool used = is_used(chunk, i, values_are_clean);
        bool weightless = km_rows_weight(&batch->rows, i) == 0;
        dropped[i] = !used || (weightless && !listing);
        chunk->weightless_count += weightless;
        any_dropped |= dropped[i];
    }
    if (any_dropped)
        drop_rows(chunk, dropped, listing);
    else
        chunk->skipped.size = 0;
}

static bool all_usable(const km_rows *rows, const km_request *request)
{
    bool usable = true;
    for (size_t i = 0; rows->weights && i < rows->count; i++)
        usable &= (rows->weights[i] > 0) & (rows->weights[i] <= KM_MAX_WEIGHT);
    for (size_t i = 0; request->needs_direction && i < rows->count; i++)
        usable &= has_direction(request->schema, rows, i);
    return usable;
}

void km_validate(km_chunk *chunk, const km_scan *scan)
{
    const km_request *request = chunk->source->request;
    km_batch *batch = &chunk->batch;
    km_rows *rows = &batch->rows;
    chunk->input_count = rows->count;
    if (rows->count == 0)
        return;
    if (request->na_value_count > 0 && !chunk->blanked && blank_listed(batch, request)) {
        chunk->in_place = NULL;
        chunk->narrow = KM_NOT_NARROW;
    }
    uint64_t *hashes = NULL;
    if (scan->block_rows > 0 || scan->hashes)
        batch->hashes = hashes = km_store_reset(&batch->hash_store, rows->count, sizeof *hashes);
    bool clean = km_rows_inspect(rows, hashes);
    if (!clean || !all_usable(rows, request))
        drop_unusable(chunk, scan->block_rows == 0, clean);
    uint64_t fingerprint = 0;
    for (size_t i = 0; hashes && i < rows->count; i++)
        fingerprint += km_rows_weight(rows, i) != 0 ? hashes[i] : 0;
    chunk->fingerprint = fingerprint;
}
