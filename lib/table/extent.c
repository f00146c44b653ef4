#include "table/extent.h"

#include "table/batch.h"

static const char *row_of(const km_extent *extent, size_t row)
{
    return row < extent->first_count
               ? extent->starts[0] + row * extent->stride
               : extent->starts[1] + (row - extent->first_count) * extent->stride;
}

km_text km_extent_span(const km_extent *extent, size_t count, size_t row_size)
{
    return (km_text){extent->starts[0],
                     (size_t)(row_of(extent, count - 1) - extent->starts[0]) + row_size};
}

const char *km_extent_values(const km_extent *extent, size_t count, size_t row_size,
                             km_buffer *store)
{
    if (km_extent_span(extent, count, row_size).size == count * row_size)
        return extent->starts[0];
    char *values = km_store_reset(store, count, row_size);
    for (size_t row = 0, run; row < count; row += run) {
        run = extent->stride != row_size ? 1 : row == 0 ? extent->first_count : count - row;
        memcpy(values + row * row_size, row_of(extent, row), run * row_size);
    }
    return values;
}
