#include "table/bytes/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "table/bytes/scratch.h"

enum { SMALLEST_STEP = 16 << 10, PIPE_BYTES = 256 << 10, COPY_BYTES = 1 << 20 };

static km_bytes *new_bytes(const char *name)
{
    km_bytes *bytes = km_alloc(1, sizeof *bytes);
    bytes->name = name;
    bytes->rest = km_text_join(&bytes->ahead, (km_text){0}, (km_text){0});
    return bytes;
}

/* Where the stream's next byte lies in its file. A shell may hand over stdin part read. */
static off_t stream_offset(const km_stream *stream)
{
    return lseek(stream->fd, 0, SEEK_CUR) - (off_t)(stream->ahead.size - stream->taken);
}

km_bytes *km_bytes_open(km_stream *stream)
{
    km_bytes *bytes = new_bytes(stream->name);
    bytes->stream = stream;
    struct stat status = stream->opened;
    if (S_ISFIFO(status.st_mode))
        fcntl(stream->fd, F_SETPIPE_SZ, PIPE_BYTES); /* fewer wake-ups; a refusal costs only time */
    off_t offset = S_ISREG(status.st_mode) ? stream_offset(stream) : -1;
    if (offset < 0 || offset >= status.st_size)
        return bytes;
    bytes->size = (uint64_t)(status.st_size - offset);
    bytes->mapping = km_mapping_open(stream);
    if (bytes->mapping) {
        bytes->rest = km_mapping_text(bytes->mapping);
        bytes->ended = true;
        km_bytes_skip(bytes, KM_MIN((size_t)offset, bytes->rest.size));
        bytes->position = 0;
        lseek(stream->fd, 0, SEEK_END);
    }
    return bytes;
}

km_bytes *km_bytes_drawn(const char *name, uint64_t size, const km_filter *filter, void *state)
{
    km_bytes *bytes = new_bytes(name);
    bytes->size = size;
    bytes->filter = filter;
    bytes->state = state;
    return bytes;
}

km_bytes *km_bytes_filter(km_bytes *inner, const km_filter *filter, void *state)
{
    km_bytes *bytes = km_bytes_drawn(inner->name, 0, filter, state);
    bytes->inner = inner;
    return bytes;
}

typedef struct {
    int fd;
    uint64_t next, end;
} slice;

static size_t read_slice(km_bytes *bytes, char *out, size_t size)
{
    slice *self = bytes->state;
    size = (size_t)KM_MIN(size, self->end - self->next);
    km_read_at(self->fd, bytes->name, out, size, self->next);
    self->next += size;
    bytes->ended = self->next == self->end;
    return size;
}

km_bytes *km_bytes_slice(const km_bytes *file, const char *name, uint64_t offset, uint64_t size)
{
    static const km_filter filter = {read_slice, free};
    slice part = {file->stream->fd, offset, offset + size};
    km_bytes *bytes = km_bytes_drawn(name, size, &filter, km_copy(&part, 1, sizeof part));
    bytes->mapping = km_mapping_hold(file->mapping);
    bytes->ended = bytes->mapping != NULL;
    if (bytes->mapping)
        bytes->rest = (km_text){km_mapping_text(bytes->mapping).bytes + offset, size};
    return bytes;
}

void km_bytes_close(km_bytes *bytes)
{
    while (bytes) {
        km_bytes *inner = bytes->inner;
        if (bytes->filter)
            bytes->filter->close(bytes->state);
        else
            km_stream_close(bytes->stream);
        km_mapping_drop(bytes->mapping);
        free(bytes->ahead.bytes);
        free(bytes);
        bytes = inner;
    }
}

/* A store is a margin, its text, and room for another margin. This seals it. */
static km_text text_of_store(km_buffer *store)
{
    memset(km_buffer_reserve(store, KM_TEXT_MARGIN), 0, KM_TEXT_MARGIN);
    return (km_text){store->bytes + KM_TEXT_MARGIN, store->size - KM_TEXT_MARGIN};
}

km_text km_text_join(km_buffer *store, km_text first, km_text second)
{
    static const char margin[KM_TEXT_MARGIN];
    store->size = 0;
    km_buffer_append(store, margin, sizeof margin);
    km_buffer_append(store, first.bytes, first.size);
    km_buffer_append(store, second.bytes, second.size);
    return text_of_store(store);
}

/* Memory follows the bytes that really come, not a size that a damaged file claims. */
static km_text read_until(km_bytes *bytes, km_buffer *store, size_t size)
{
    while (store->size - KM_TEXT_MARGIN < size && !bytes->ended) {
        size_t room = KM_MAX(store->capacity - store->size, store->size + SMALLEST_STEP);
        size_t step = KM_MIN(size - (store->size - KM_TEXT_MARGIN), room - KM_TEXT_MARGIN);
        char *out = km_buffer_reserve(store, step + KM_TEXT_MARGIN);
        size_t got = bytes->filter ? bytes->filter->read(bytes, out, step)
                                   : km_stream_read(bytes->stream, out, step);
        store->size += got;
        bytes->ended |= !bytes->filter && got < step;
    }
    return text_of_store(store);
}

km_text km_bytes_peek(km_bytes *bytes, size_t size)
{
    if (bytes->rest.size < size && !bytes->ended) {
        memmove(bytes->ahead.bytes + KM_TEXT_MARGIN, bytes->rest.bytes, bytes->rest.size);
        bytes->ahead.size = KM_TEXT_MARGIN + bytes->rest.size;
        bytes->rest = read_until(bytes, &bytes->ahead, size);
    }
    return (km_text){bytes->rest.bytes, KM_MIN(size, bytes->rest.size)};
}

static km_text consume(km_bytes *bytes, size_t size)
{
    km_text taken = {bytes->rest.bytes, KM_MIN(size, bytes->rest.size)};
    bytes->rest = km_text_after(bytes->rest, taken.size);
    bytes->position += taken.size;
    return taken;
}

void km_bytes_skip(km_bytes *bytes, size_t size)
{
    km_text skipped = consume(bytes, size);
    if (bytes->mapping)
        km_mapping_passed(bytes->mapping, skipped);
}

km_text km_bytes_take(km_bytes *bytes, size_t size, km_buffer *store)
{
    km_text start = consume(bytes, size);
    if (bytes->mapping)
        return start;
    km_text_join(store, start, (km_text){0});
    km_text taken = read_until(bytes, store, size);
    bytes->position += taken.size - start.size;
    return taken;
}

void km_bytes_untake(km_bytes *bytes, km_text tail)
{
    bytes->position -= tail.size;
    if (bytes->mapping) {
        bytes->rest = (km_text){tail.bytes, tail.size + bytes->rest.size};
        return;
    }
    km_buffer joined = {0};
    bytes->rest = km_text_join(&joined, tail, bytes->rest);
    free(bytes->ahead.bytes);
    bytes->ahead = joined;
}

int km_bytes_file(const km_bytes *bytes, uint64_t *offset)
{
    if (bytes->size == 0 || bytes->filter)
        return -1;
    *offset = bytes->mapping ? km_mapping_text(bytes->mapping).size
                             : (uint64_t)stream_offset(bytes->stream);
    *offset -= bytes->rest.size;
    return bytes->stream->fd;
}

int km_bytes_require_file(km_bytes **bytes)
{
    uint64_t offset;
    if (km_bytes_file(*bytes, &offset) >= 0 && offset == 0)
        return (*bytes)->stream->fd;
    km_output *scratch = km_output_scratch();
    for (km_text part; (part = km_bytes_peek(*bytes, COPY_BYTES)).size > 0;
         km_bytes_skip(*bytes, part.size))
        km_output_write(scratch, part.bytes, part.size);
    km_bytes *copy = km_bytes_open(km_scratch_read(scratch, (*bytes)->name));
    km_output_discard(scratch);
    km_bytes_close(*bytes);
    *bytes = copy;
    return copy->stream->fd;
}

double km_bytes_fraction(const km_bytes *bytes)
{
    while (bytes->inner)
        bytes = bytes->inner;
    return bytes->size ? KM_MIN((double)bytes->position / (double)bytes->size, 1) : -1;
}
