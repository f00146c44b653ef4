#include "table/sparse/rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/formats/fields.h"

void km_sparse_lay_out(km_source *source, km_indexing indexing, bool sides)
{
    static const char *const names[] = {"features", "label", "qid"};
    source->indexing = indexing;
    km_layout_init(&source->layout, sides ? 1 + KM_SIDES : 1);
    for (size_t i = 0; i < (sides ? KM_LENGTH(names) : 1); i++)
        source->layout.fields[i] =
            (km_field){km_copy_string(names[i]), i ? KM_WORDS : KM_FEATURES, .repeats = true,
                       .mixed = i > 0 && source->request->options.automatic};
}

void km_sparse_lay_out_matrix(km_source *source, uint64_t rows, uint64_t columns)
{
    if (columns > KM_MAX_SPARSE_FEATURES)
        km_source_fail(source, 0, "%" PRIu64 " features are past the limit of %d", columns,
                       KM_MAX_SPARSE_FEATURES);
    if (rows > UINT32_MAX)
        km_source_fail(source, 0, "%" PRIu64 " rows are past the limit of 2^32 for one matrix",
                       rows);
    if (columns == 0 && rows > 0)
        km_source_fail(source, 0, "its rows hold no values");
    if (columns > 0)
        km_sparse_lay_out(source, (km_indexing){.stated = columns}, false);
}

void km_sparse_pack_own(km_chunk *chunk, bool wide)
{
    km_sparse_chunk *own = &chunk->sparse;
    km_buffer_reserve(&own->indexes, 0); /* so that rows with no values point somewhere */
    km_buffer_reserve(&own->values, 0);
    own->packed = (km_packed_rows){own->counts.size / sizeof(uint32_t),
                                   own->indexes.size / sizeof(uint32_t),
                                   (const uint32_t *)own->counts.bytes,
                                   (const uint32_t *)own->indexes.bytes,
                                   own->values.bytes,
                                   wide};
}

static size_t place_of(const km_source *source, const km_chunk *chunk, size_t row)
{
    return source->format->lined ? ((const uint32_t *)chunk->row_lines.bytes)[row] : row;
}

static bool is_tidy(const km_sparse *row)
{
    bool tidy = true;
    for (size_t i = 0; i < row->count; i++)
        tidy &= (i == 0 || row->indexes[i - 1] < row->indexes[i]) & (km_sparse_value(row, i) != 0);
    return tidy;
}

/* Merge sort, with no branch on a comparison. Returns whichever array has the result. */
static uint64_t *sort(uint64_t *keys, uint64_t *spare, size_t count)
{
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t first = 0; first < count; first += 2 * run) {
            size_t middle = KM_MIN(first + run, count), end = KM_MIN(middle + run, count);
            size_t a = first, b = middle, to = first;
            while (a < middle && b < end) {
                bool left = keys[a] < keys[b];
                spare[to++] = left ? keys[a] : keys[b];
                a += left;
                b += !left;
            }
            for (size_t from = a < middle ? a : b; to < end;)
                spare[to++] = keys[from++];
        }
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

/* Sorts a row, adds up its repeats in their order as SciPy does, and drops zeros. */
static void rewrite(km_sparse *row, ptrdiff_t shift, uint32_t *indexes, void *values,
                    km_buffer *scratch)
{
    uint64_t *keys = km_store_reset(scratch, row->count, 2 * sizeof *keys);
    for (size_t i = 0; i < row->count; i++)
        keys[i] = (uint64_t)row->indexes[i] << 32 | i;
    if (!is_tidy(row))
        keys = sort(keys, keys + row->count, row->count);
    uint32_t count = 0;
    for (size_t i = 0; i < row->count;) {
        uint64_t index = keys[i] >> 32;
        double sum = 0;
        for (; i < row->count && keys[i] >> 32 == index; i++)
            sum += km_sparse_value(row, (uint32_t)keys[i]);
        indexes[count] = (uint32_t)((ptrdiff_t)index + shift);
        if (row->wide)
            ((double *)values)[count] = sum;
        else
            sum = ((float *)values)[count] = (float)sum;
        count += sum != 0;
    }
    *row = (km_sparse){indexes, values, count, row->wide};
}

static void check_indexes(const km_source *source, km_chunk *chunk, size_t place, size_t lowest,
                          size_t highest)
{
    const km_indexing *own = &source->indexing;
    size_t width = own->stated ? own->stated : KM_MAX_SPARSE_FEATURES;
    if (lowest == 0 && own->base == 1)
        km_chunk_fail(chunk, place, "index 0, but the table's start at 1; see --index-base");
    if (highest >= width + (own->base != 0))
        km_chunk_fail(chunk, place, "index %zu is past the %s %zu features", highest,
                      own->stated ? "table's" : "limit of", width);
    km_indexing_meet(&chunk->sparse.met,
                     &(km_indexing){.end = (size_t)((ptrdiff_t)highest + 1 + source->shift),
                                    .has_zero = (ptrdiff_t)lowest + source->shift == 0});
}

void km_sparse_tidy(const km_source *source, km_chunk *chunk)
{
    km_sparse_chunk *own = &chunk->sparse;
    km_sparse *rows = km_packed_list(&own->packed, &chunk->batch.sparse_store);
    uint32_t *indexes = NULL;
    char *values = NULL;
    for (km_sparse *row = rows; row < rows + own->packed.rows; row++) {
        if (row->count == 0)
            continue;
        bool tidy = is_tidy(row);
        uint32_t lowest = row->indexes[0], highest = row->indexes[row->count - 1];
        for (size_t i = 0; !tidy && i < row->count; i++) {
            lowest = KM_MIN(lowest, row->indexes[i]);
            highest = KM_MAX(highest, row->indexes[i]);
        }
        check_indexes(source, chunk, place_of(source, chunk, (size_t)(row - rows)), lowest,
                      highest);
        if (tidy && !source->shift && !values)
            continue;
        if (!values) {
            values =
                km_store_reset(&own->tidied, own->packed.size, sizeof(double) + sizeof *indexes);
            indexes = (uint32_t *)(values + own->packed.size * sizeof(double));
        }
        rewrite(row, source->shift, indexes, values, &chunk->scratch);
        indexes += row->count;
        values += row->count * km_sparse_value_size(row);
    }
    chunk->batch.rows = (km_rows){.count = own->packed.rows, .sparse = rows};
}

void km_sparse_append(km_buffer *out, const km_sparse *row, ptrdiff_t shift)
{
    for (size_t i = 0; i < row->count; i++) {
        km_buffer_append(out, " ", 1);
        km_number_append(out, (double)(row->indexes[i] + shift));
        km_buffer_append(out, ":", 1);
        km_number_append(out, km_sparse_value(row, i));
    }
}

static void list_texts(const km_source *source, km_chunk *chunk, const km_cells *sides,
                       size_t first)
{
    const km_rows *all = &chunk->batch.rows;
    km_cells *cells = &chunk->cells;
    for (size_t i = 0; i < all->count; i++) {
        for (size_t t = 0; t < source->text_count; t++) {
            size_t column = source->texts[t].column, start = cells->bytes.size;
            if (column >= all->dim) {
                km_cells_add(cells, km_cells_at(sides, (first + i) * KM_SIDES + column - all->dim));
                continue;
            }
            if (all->sparse)
                km_sparse_append(&cells->bytes, &all->sparse[i], -source->shift);
            else
                km_number_append(&cells->bytes, km_rows_stored(all, i, column));
            km_cells_end(cells, start + (all->sparse && all->sparse[i].count));
        }
    }
}

void km_sparse_select(const km_source *source, km_chunk *chunk, const km_chunk *decoded,
                      size_t first)
{
    km_rows all = chunk->batch.rows;
    const km_plan *plan = &source->plan;
    list_texts(source, chunk, &decoded->sparse.sides, first);
    bool used[KM_SIDES] = {0};
    for (size_t j = 0; j <= plan->dim; j++) {
        size_t column = j < plan->dim ? plan->features[j] : plan->weight;
        if (column != KM_NO_COLUMN && column >= all.dim)
            used[column - all.dim] = true;
    }
    double *numbers = km_store_reset(&chunk->scratch, all.count * KM_SIDES, sizeof *numbers);
    for (size_t side = 0; side < KM_SIDES; side++) {
        for (size_t i = 0; used[side] && i < all.count; i++) {
            km_text cell = km_cells_at(&decoded->sparse.sides, (first + i) * KM_SIDES + side);
            if (km_request_is_missing(source->request, cell)) {
                numbers[i * KM_SIDES + side] = NAN;
            } else if (!km_number_parse(cell, '.', &numbers[i * KM_SIDES + side])) {
                chunk->batch.rows.count = 0;
                km_chunk_fail(chunk, place_of(source, chunk, i), "the %s \"%.*s\" is not a number",
                              side == KM_QID ? "qid" : "label", (int)KM_MIN(cell.size, 60),
                              cell.bytes);
            }
        }
    }
    km_column_run runs[] = {{0, all}, {all.dim, {numbers, KM_F64, all.count, .dim = KM_SIDES}}};
    km_runs_take(runs, KM_LENGTH(runs), all.count, plan, &chunk->batch);
    chunk->batch.rows.sparse = all.sparse;
}

/* Gives each row its length, which is NaN if it has a value that is missing. */
static void measure(const km_request *request, km_chunk *chunk)
{
    km_rows rows = chunk->batch.rows;
    double *lengths = km_batch_start(&chunk->batch, KM_F64, rows.count, 1);
    for (const km_sparse *row = rows.sparse; row < rows.sparse + rows.count; row++, lengths++) {
        *lengths = km_sparse_length(row);
        chunk->sparse.met.values += row->count;
        for (size_t n = 0; n < request->na_value_count; n++) {
            double listed = row->wide ? request->na_values[n] : (float)request->na_values[n];
            for (size_t i = 0; i < row->count; i++)
                *lengths = km_sparse_value(row, i) == listed ? NAN : *lengths;
        }
    }
    chunk->batch.rows.sparse = rows.sparse;
    chunk->batch.rows.weights = rows.weights;
    chunk->blanked = true;
}

static void drop_zeros(const km_source *source, km_chunk *chunk)
{
    km_rows *rows = &chunk->batch.rows;
    km_sparse_chunk *own = &chunk->sparse;
    for (size_t i = 0; i < rows->count; i++) {
        uint32_t count = 0;
        for (size_t j = 0; j < rows->dim; j++) {
            double value = km_rows_stored(rows, i, j);
            if (value == 0)
                continue;
            uint32_t index = (uint32_t)((ptrdiff_t)j + source->shift);
            km_buffer_append(&own->indexes, &index, sizeof index);
            km_buffer_append(&own->values, &value, sizeof value);
            count++;
        }
        km_buffer_append(&own->counts, &count, sizeof count);
    }
    own->met.end = (size_t)((ptrdiff_t)rows->dim + source->shift);
    km_sparse_pack_own(chunk, true);
    rows->sparse = km_packed_list(&own->packed, &chunk->batch.sparse_store);
    chunk->in_place = NULL;
    chunk->narrow = KM_NOT_NARROW;
}

void km_sparse_finish(const km_source *source, km_chunk *chunk)
{
    (source->format->sparse ? km_sparse_tidy : drop_zeros)(source, chunk);
    measure(source->request, chunk);
    if (source->format->sparse && chunk->batch.rows.count > 0)
        km_sparse_select(source, chunk, chunk, 0);
}
