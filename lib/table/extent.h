/* Where a block's values lie in a mapped file, as they are or narrow, so that a cache can go back.
 */
#ifndef KM_TABLE_EXTENT_H
#define KM_TABLE_EXTENT_H

#include "base/buffer.h"
#include "base/text.h"
#include "kernel/narrow.h"

typedef struct {
    struct km_mapping *mapping; /* NULL if they do not */
    const char *starts[2];      /* of two runs of rows; the second may be NULL */
    uint32_t first_count;       /* rows in the first */
    uint32_t stride;            /* bytes from one row to the next */
    km_narrow narrow;           /* the type that float32 rows came from, in a mapped file or not */
} km_extent;

/* Both take an extent in a mapping, of `count` rows of `row_size` bytes. */

/* From the start of the first row to the end of the last. */
km_text km_extent_span(const km_extent *extent, size_t count, size_t row_size);

/* The rows with no gaps between them: where they lie, or else copied into `store`. */
const char *km_extent_values(const km_extent *extent, size_t count, size_t row_size,
                             km_buffer *store);

#endif
