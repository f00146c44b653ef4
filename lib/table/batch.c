#include "table/batch.h"

#include <stdlib.h>

#include "base/memory.h"

void *km_store_reset(km_buffer *store, size_t count, size_t size)
{
    store->size = 0;
    void *items = km_buffer_reserve(store, count * size);
    store->size = count * size;
    return items;
}

void km_batch_clear(km_batch *batch)
{
    batch->rows = (km_rows){.dim = batch->rows.dim};
    batch->hashes = NULL;
}

void km_batch_release(km_batch *batch)
{
    free(batch->value_store.bytes);
    free(batch->weight_store.bytes);
    free(batch->scale_store.bytes);
    free(batch->hash_store.bytes);
    free(batch->sparse_store.bytes);
}

void *km_batch_start(km_batch *batch, km_type type, size_t count, size_t dim)
{
    void *values = km_store_reset(&batch->value_store, count * dim, km_type_size(type));
    batch->rows = (km_rows){.values = values, .type = type, .count = count, .dim = dim};
    batch->hashes = NULL;
    return values;
}

/* `type` is that of the rows, or wider. */
static void convert(const km_rows *rows, km_type type, void *values)
{
    size_t count = rows->count * rows->dim;
    if (type == rows->type && count > 0)
        memcpy(values, rows->values, count * km_type_size(type));
    for (size_t i = 0; type != rows->type && i < count; i++)
        if (type == KM_F64)
            ((double *)values)[i] = km_rows_stored(rows, 0, i);
        else
            ((float *)values)[i] = (float)km_rows_stored(rows, 0, i);
}

void *km_batch_own(km_batch *batch, km_type type)
{
    km_rows *rows = &batch->rows;
    bool owned = rows->values == batch->value_store.bytes;
    if (!owned || type != rows->type) {
        km_buffer old = owned ? batch->value_store : (km_buffer){0};
        if (owned)
            batch->value_store = (km_buffer){0};
        km_store_reset(&batch->value_store, rows->count * rows->dim, km_type_size(type));
        convert(rows, type, batch->value_store.bytes);
        free(old.bytes);
        rows->values = batch->value_store.bytes;
        rows->type = type;
    }
    return batch->value_store.bytes;
}

/* For weights, scales and hashes, which are all of one size. `old` may lie outside `store`. */
static void *extend(km_buffer *store, const void *old, size_t old_count, const void *added,
                    size_t count)
{
    if (!added)
        return NULL;
    store->size = old == store->bytes ? old_count * sizeof(double) : 0;
    km_buffer_append(store, old, old_count * sizeof(double) - store->size);
    km_buffer_append(store, added, count * sizeof(double));
    return store->bytes;
}

static void append_values(km_batch *batch, const km_rows *rows)
{
    km_rows *all = &batch->rows;
    size_t size = all->count * km_row_size(all);
    if (km_batch_borrows(batch) && all->type == rows->type &&
        (const char *)all->values + size == rows->values)
        return;
    if (all->count == 0)
        km_batch_start(batch, rows->type, 0, rows->dim);
    km_batch_own(batch, KM_MIN(all->type, rows->type)); /* the wider comes first */
    km_buffer *store = &batch->value_store;
    store->size = all->count * km_row_size(all);
    convert(rows, all->type, km_buffer_reserve(store, rows->count * km_row_size(all)));
    all->values = store->bytes;
}

void km_batch_append(km_batch *batch, const km_rows *rows, const uint64_t *hashes)
{
    if (rows->count == 0)
        return;
    km_rows *all = &batch->rows;
    append_values(batch, rows);
    all->weights =
        extend(&batch->weight_store, all->weights, all->count, rows->weights, rows->count);
    batch->hashes = extend(&batch->hash_store, batch->hashes, all->count, hashes, rows->count);
    all->count += rows->count;
}
