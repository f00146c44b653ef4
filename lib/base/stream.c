#include "base/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

enum { SMALLEST_READ = 4096 };

km_stream *km_stream_adopt(int fd, const char *name)
{
    km_stream *stream = km_alloc(1, sizeof *stream);
    stream->fd = fd;
    stream->name = name;
    if (fstat(fd, &stream->opened) != 0)
        km_fail("%s: %s", name, strerror(errno));
    return stream;
}

km_stream *km_stream_open(const char *path)
{
    if (strcmp(path, "-") == 0)
        return km_stream_adopt(STDIN_FILENO, "stdin");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        km_fail("%s: %s", path, strerror(errno));
    return km_stream_adopt(fd, path);
}

void km_require_unchanged(const char *name, const struct stat *then, const struct stat *now)
{
    if (now->st_size != then->st_size || now->st_mtim.tv_sec != then->st_mtim.tv_sec ||
        now->st_mtim.tv_nsec != then->st_mtim.tv_nsec)
        km_fail("%s: the file %s while it was being read", name,
                now->st_size < then->st_size ? "shrank" : "changed");
}

static size_t read_some(km_stream *stream, char *bytes, size_t size)
{
    if (stream->viewed) {
        km_text seen = km_stream_peek(stream->viewed, stream->viewed_bytes + size);
        size = seen.size - stream->viewed_bytes;
        memcpy(bytes, seen.bytes + stream->viewed_bytes, size);
        stream->viewed_bytes += size;
        stream->ended = size == 0;
        return size;
    }
    ssize_t got;
    while ((got = read(stream->fd, bytes, size)) < 0)
        if (errno != EINTR)
            km_fail("%s: %s", stream->name, strerror(errno));
    stream->ended = got == 0;
    /* To read(2), a file that was cut meanwhile merely ends. */
    struct stat now;
    if (stream->ended && S_ISREG(stream->opened.st_mode) && fstat(stream->fd, &now) == 0)
        km_require_unchanged(stream->name, &stream->opened, &now);
    return (size_t)got;
}

km_text km_stream_peek(km_stream *stream, size_t size)
{
    km_buffer *ahead = &stream->ahead;
    km_buffer_reserve(ahead, 0);
    if (ahead->size - stream->taken < size && stream->taken > 0) {
        ahead->size -= stream->taken;
        memmove(ahead->bytes, ahead->bytes + stream->taken, ahead->size);
        stream->taken = 0;
    }
    while (ahead->size - stream->taken < size && !stream->ended) {
        /* Memory follows the bytes that really come, not a size that a damaged file claims. */
        size_t step = KM_MAX(KM_MIN(size - ahead->size, ahead->size), SMALLEST_READ);
        ahead->size += read_some(stream, km_buffer_reserve(ahead, step), step);
    }
    return (km_text){ahead->bytes + stream->taken, KM_MIN(size, ahead->size - stream->taken)};
}

void km_stream_skip(km_stream *stream, size_t size)
{
    stream->taken += size;
}

size_t km_stream_read(km_stream *stream, void *bytes, size_t size)
{
    size_t filled = KM_MIN(size, stream->ahead.size - stream->taken);
    if (filled > 0)
        memcpy(bytes, stream->ahead.bytes + stream->taken, filled);
    stream->taken += filled;
    while (filled < size && !stream->ended)
        filled += read_some(stream, (char *)bytes + filled, size - filled);
    return filled;
}

void km_stream_close(km_stream *stream)
{
    if (stream->fd > STDIN_FILENO)
        close(stream->fd);
    free(stream->ahead.bytes);
    free(stream);
}

km_text km_inputs_peek(km_inputs *inputs, size_t size)
{
    if (!inputs->first)
        inputs->first = km_stream_open(inputs->paths[0]);
    return km_stream_peek(inputs->first, size);
}

km_stream *km_inputs_view(km_inputs *inputs)
{
    km_inputs_peek(inputs, 0);
    if (S_ISREG(inputs->first->opened.st_mode) && inputs->first->fd != STDIN_FILENO)
        return km_stream_open(inputs->paths[0]);
    km_stream *view = km_alloc(1, sizeof *view);
    *view = (km_stream){.fd = -1, .name = inputs->first->name, .viewed = inputs->first};
    return view;
}

km_stream *km_inputs_open(km_inputs *inputs, size_t index)
{
    km_stream *stream = index == 0 ? inputs->first : NULL;
    if (!stream)
        return km_stream_open(inputs->paths[index]);
    inputs->first = NULL;
    return stream;
}
