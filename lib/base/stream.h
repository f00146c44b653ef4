/* Bytes from a file or a pipe, with look-ahead. A read error ends the process. */
#ifndef KM_BASE_STREAM_H
#define KM_BASE_STREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#include "base/text.h"

typedef struct km_stream {
    int fd;
    const char *name; /* for messages: the path, or "stdin" */
    km_buffer ahead;  /* read from fd; the bytes from `taken` on are not yet consumed */
    size_t taken;
    bool ended;
    struct stat opened;       /* the file as it was at first */
    struct km_stream *viewed; /* set for a view, which has no fd */
    size_t viewed_bytes;
} km_stream;

/* "-" is stdin. `path` must outlive the stream. */
km_stream *km_stream_open(const char *path);

/* Takes over `fd`. */
km_stream *km_stream_adopt(int fd, const char *name);

/* The next `size` bytes, not consumed; fewer only at the end. Valid until the next call. */
km_text km_stream_peek(km_stream *stream, size_t size);

/* Consumes bytes that were peeked at. */
void km_stream_skip(km_stream *stream, size_t size);

/* Fills `bytes`; returns less than `size` only at the end. */
size_t km_stream_read(km_stream *stream, void *bytes, size_t size);

void km_stream_close(km_stream *stream);

/* Fails if a file's size or time differs between two looks at it. */
void km_require_unchanged(const char *name, const struct stat *then, const struct stat *now);

/* The FILE operands of a tool. */
typedef struct {
    const char *const *paths;
    size_t count;     /* at least 1 */
    km_stream *first; /* paths[0], if it is already open */
} km_inputs;

/* Looks at the start of the first input, whoever goes on to read it. */
km_text km_inputs_peek(km_inputs *inputs, size_t size);

/* A stream of the first input that leaves it unread. What it takes from a pipe stays in memory. */
km_stream *km_inputs_view(km_inputs *inputs);

/* The caller closes the stream. */
km_stream *km_inputs_open(km_inputs *inputs, size_t index);

#endif
