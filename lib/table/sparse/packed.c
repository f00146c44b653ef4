#include "table/sparse/packed.h"

#include "base/memory.h"
#include "table/batch.h"

km_sparse *km_packed_list(const km_packed_rows *packed, km_buffer *store)
{
    km_sparse *list = km_store_reset(store, packed->rows, sizeof *list);
    km_sparse next = {packed->indexes, packed->values, 0, packed->wide};
    for (size_t i = 0; i < packed->rows; i++) {
        next.count = packed->counts[i];
        list[i] = next;
        next.indexes += next.count;
        next.values = (const char *)next.values + next.count * km_sparse_value_size(&next);
    }
    return list;
}

/* Pieces that follow each other in memory become one. Returns `size`. */
static size_t add_part(km_buffer *parts, const void *bytes, size_t size)
{
    km_text *last = parts->size ? (km_text *)(parts->bytes + parts->size) - 1 : NULL;
    if (last && last->size > 0 && last->bytes + last->size == bytes)
        last->size += size;
    else if (size > 0)
        km_buffer_append(parts, &(km_text){bytes, size}, sizeof(km_text));
    return size;
}

void km_packed_parts(const km_rows *rows, km_buffer *counts, km_buffer *parts)
{
    static const char zeros[8];
    const km_sparse *end = rows->sparse + rows->count;
    uint32_t *count = km_store_reset(counts, rows->count, sizeof *count);
    size_t size = add_part(parts, count, counts->size);
    for (const km_sparse *row = rows->sparse; row < end; row++) {
        *count++ = row->count;
        size += add_part(parts, row->indexes, row->count * sizeof *row->indexes);
    }
    size += add_part(parts, zeros, -size % sizeof zeros);
    for (const km_sparse *row = rows->sparse; row < end; row++)
        size += add_part(parts, row->values, row->count * km_sparse_value_size(row));
    add_part(parts, zeros, -size % sizeof zeros);
}

bool km_packed_read(km_text *bytes, size_t rows, bool wide, km_packed_rows *packed)
{
    if (rows > bytes->size / sizeof(uint32_t))
        return false;
    const uint32_t *counts = (const uint32_t *)bytes->bytes;
    size_t size = 0;
    for (size_t i = 0; i < rows && size <= bytes->size; i++)
        size += counts[i];
    size_t values = KM_ROUND_UP((rows + size) * sizeof *counts, 8);
    size_t end = values + KM_ROUND_UP(size * (wide ? sizeof(double) : sizeof(float)), 8);
    if (end > bytes->size)
        return false;
    *packed = (km_packed_rows){rows, size, counts, counts + rows, bytes->bytes + values, wide};
    *bytes = km_text_after(*bytes, end);
    return true;
}
