/* Rows on their way to a visit. A zeroed km_batch is empty. */
#ifndef KM_TABLE_BATCH_H
#define KM_TABLE_BATCH_H

#include "base/text.h"
#include "kernel/rows.h"

/* `rows` and `hashes` point into the buffers, or at memory borrowed from elsewhere. */
typedef struct {
    km_rows rows;
    const uint64_t *hashes;
    km_buffer value_store, weight_store, scale_store, hash_store, sparse_store;
} km_batch;

static inline size_t km_row_size(const km_rows *rows)
{
    return rows->dim * km_type_size(rows->type);
}

/* Empties `store` and returns room in it for `count` items. */
void *km_store_reset(km_buffer *store, size_t count, size_t size);

/* Whether the values lie outside the batch's own buffer. */
static inline bool km_batch_borrows(const km_batch *batch)
{
    return batch->rows.count > 0 && batch->rows.values != batch->value_store.bytes;
}

/* Forgets the rows and keeps the memory. */
void km_batch_clear(km_batch *batch);
void km_batch_release(km_batch *batch);

/* Room for `count` rows of the batch's own, with no weights, scales or hashes. */
void *km_batch_start(km_batch *batch, km_type type, size_t count, size_t dim);

/*
 * Appends a copy of `rows` and, unless NULL, their hashes, widening the type where they differ.
 * Values borrowed from just before those of `rows` are extended instead of copied.
 */
void km_batch_append(km_batch *batch, const km_rows *rows, const uint64_t *hashes);

/* Makes the values the batch's own and of `type`, which must hold them. Returns them. */
void *km_batch_own(km_batch *batch, km_type type);

#endif
