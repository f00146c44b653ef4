/*
 * The bytes of one input: mapped, read, or drawn through a filter. Whatever text is handed
 * out has KM_TEXT_MARGIN readable bytes either side.
 */
#ifndef KM_TABLE_BYTES_BYTES_H
#define KM_TABLE_BYTES_BYTES_H

#include "base/stream.h"
#include "kernel/parse.h"
#include "table/bytes/mapping.h"

typedef struct km_bytes km_bytes;

typedef struct {
    /* Gives up to `size` bytes, and sets `ended` once there are no more. */
    size_t (*read)(km_bytes *bytes, char *out, size_t size);
    void (*close)(void *state);
} km_filter;

struct km_bytes {
    const char *name;
    km_stream *stream;   /* NULL for a filter or a slice */
    km_mapping *mapping; /* NULL unless `rest` is the remainder of a mapped file */
    km_text rest;        /* at hand and not yet consumed */
    km_buffer ahead;     /* holds `rest` where there is no mapping */
    bool ended;          /* nothing follows `rest` */
    uint64_t position;   /* bytes consumed */
    uint64_t size;       /* all told, or 0 if that is unknown */

    const km_filter *filter;
    km_bytes *inner;
    void *state;
};

/* Both take over their first argument. */
km_bytes *km_bytes_open(km_stream *stream);
km_bytes *km_bytes_filter(km_bytes *inner, const km_filter *filter, void *state);

/* For `size` bytes that a filter draws from elsewhere. */
km_bytes *km_bytes_drawn(const char *name, uint64_t size, const km_filter *filter, void *state);

/* Part of the file that km_bytes_require_file gave, which must outlive it. */
km_bytes *km_bytes_slice(const km_bytes *file, const char *name, uint64_t offset, uint64_t size);

void km_bytes_close(km_bytes *bytes);

km_bytes *km_bytes_gunzip(km_bytes *inner);
km_bytes *km_bytes_unzstd(km_bytes *inner);
km_bytes *km_bytes_from_utf16(km_bytes *inner);

/* The next `size` bytes, not consumed; fewer only at the end. Valid until the next call. */
km_text km_bytes_peek(km_bytes *bytes, size_t size);
void km_bytes_skip(km_bytes *bytes, size_t size);

/*
 * Consumes `size` bytes, or fewer at the end. They lie in the mapping, which the caller must then
 * tell when they are passed, or else in `store`.
 */
km_text km_bytes_take(km_bytes *bytes, size_t size, km_buffer *store);

/* Puts back the end of what was just taken. */
void km_bytes_untake(km_bytes *bytes, km_text tail);

/* Makes `store` a copy of `first` and `second` with margins; neither may lie in it. */
km_text km_text_join(km_buffer *store, km_text first, km_text second);

/* The descriptor of the plain regular file behind the bytes, and where the next one is; or -1. */
int km_bytes_file(const km_bytes *bytes, uint64_t *offset);

/* Makes unread bytes all of a regular file, by a copy in $TMPDIR if need be. Gives its descriptor.
 */
int km_bytes_require_file(km_bytes **bytes);

/* For a file that is read by other means: says that `done` of its `total` rows are. */
static inline void km_bytes_advance_to(km_bytes *bytes, uint64_t done, uint64_t total)
{
    bytes->position = total ? (uint64_t)((double)bytes->size * (double)done / (double)total) : 0;
}

/* How much of the input has been consumed; negative if its size is unknown. */
double km_bytes_fraction(const km_bytes *bytes);

#endif
