#include "table/bytes/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum { SMALLEST_STEP = 16 << 10, PIPE_BYTES = 256 << 10 };

static km_source *new_source(const char *name)
{
    km_source *source = km_alloc(1, sizeof *source);
    source->name = name;
    source->rest = km_text_join(&source->ahead, (km_text){0}, (km_text){0});
    return source;
}

/* Where the stream's next byte lies in its file. A shell may hand over stdin part read. */
static off_t stream_offset(const km_stream *stream)
{
    return lseek(stream->fd, 0, SEEK_CUR) - (off_t)(stream->ahead.size - stream->taken);
}

km_source *km_source_open(km_stream *stream)
{
    km_source *source = new_source(stream->name);
    source->stream = stream;
    struct stat status = stream->opened;
    if (S_ISFIFO(status.st_mode))
        fcntl(stream->fd, F_SETPIPE_SZ, PIPE_BYTES); /* fewer wake-ups; a refusal costs only time */
    off_t offset = S_ISREG(status.st_mode) ? stream_offset(stream) : -1;
    if (offset < 0 || offset >= status.st_size)
        return source;
    source->size = (uint64_t)(status.st_size - offset);
    source->mapping = km_mapping_open(stream);
    if (source->mapping) {
        source->rest = km_mapping_text(source->mapping);
        source->ended = true;
        km_source_skip(source, KM_MIN((size_t)offset, source->rest.size));
        source->position = 0;
        lseek(stream->fd, 0, SEEK_END);
    }
    return source;
}

km_source *km_source_filter(km_source *inner, const km_filter *filter, void *state)
{
    km_source *source = new_source(inner->name);
    source->filter = filter;
    source->inner = inner;
    source->state = state;
    return source;
}

void km_source_close(km_source *source)
{
    while (source) {
        km_source *inner = source->inner;
        if (source->filter)
            source->filter->close(source->state);
        else
            km_stream_close(source->stream);
        km_mapping_drop(source->mapping);
        free(source->ahead.bytes);
        free(source);
        source = inner;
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
static km_text read_until(km_source *source, km_buffer *store, size_t size)
{
    while (store->size - KM_TEXT_MARGIN < size && !source->ended) {
        size_t room = KM_MAX(store->capacity - store->size, store->size + SMALLEST_STEP);
        size_t step = KM_MIN(size - (store->size - KM_TEXT_MARGIN), room - KM_TEXT_MARGIN);
        char *bytes = km_buffer_reserve(store, step + KM_TEXT_MARGIN);
        size_t got = source->filter ? source->filter->read(source, bytes, step)
                                    : km_stream_read(source->stream, bytes, step);
        store->size += got;
        source->ended = got < step;
    }
    if (source->ended && source->inner && *source->inner->error.text)
        source->error = source->inner->error;
    return text_of_store(store);
}

km_text km_source_peek(km_source *source, size_t size)
{
    if (source->rest.size < size && !source->ended) {
        memmove(source->ahead.bytes + KM_TEXT_MARGIN, source->rest.bytes, source->rest.size);
        source->ahead.size = KM_TEXT_MARGIN + source->rest.size;
        source->rest = read_until(source, &source->ahead, size);
    }
    return (km_text){source->rest.bytes, KM_MIN(size, source->rest.size)};
}

static km_text consume(km_source *source, size_t size)
{
    km_text taken = {source->rest.bytes, KM_MIN(size, source->rest.size)};
    source->rest = km_text_after(source->rest, taken.size);
    source->position += taken.size;
    return taken;
}

void km_source_skip(km_source *source, size_t size)
{
    km_text skipped = consume(source, size);
    if (source->mapping)
        km_mapping_passed(source->mapping, skipped);
}

km_text km_source_take(km_source *source, size_t size, km_buffer *store)
{
    km_text start = consume(source, size);
    if (source->mapping)
        return start;
    km_text_join(store, start, (km_text){0});
    km_text taken = read_until(source, store, size);
    source->position += taken.size - start.size;
    return taken;
}

void km_source_untake(km_source *source, km_text tail)
{
    source->position -= tail.size;
    if (source->mapping) {
        source->rest = (km_text){tail.bytes, tail.size + source->rest.size};
        return;
    }
    km_buffer joined = {0};
    source->rest = km_text_join(&joined, tail, source->rest);
    free(source->ahead.bytes);
    source->ahead = joined;
}

int km_source_file(const km_source *source, uint64_t *offset)
{
    if (source->size == 0)
        return -1;
    *offset = source->mapping ? km_mapping_text(source->mapping).size
                              : (uint64_t)stream_offset(source->stream);
    *offset -= source->rest.size;
    return source->stream->fd;
}

double km_source_fraction(const km_source *source)
{
    while (source->inner)
        source = source->inner;
    return source->size ? KM_MIN((double)source->position / (double)source->size, 1) : -1;
}
