/* gzip, through inflate(3): gzread would pass over a cut stream or trailing garbage. */
#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

#include "base/memory.h"
#include "table/bytes/bytes.h"

enum { INPUT_BYTES = 128 << 10, OUTPUT_BYTES = 1 << 30, GZIP_ONLY = 16 };

typedef struct {
    z_stream stream;
    bool between_members;
} gunzip;

/* Tapes and block devices pad a file with zeros. Returns whether nothing else follows. */
static bool skip_padding(km_bytes *inner)
{
    for (km_text rest; (rest = km_bytes_peek(inner, INPUT_BYTES)).size > 0;) {
        for (size_t i = 0; i < rest.size; i++)
            if (rest.bytes[i] != 0)
                return false;
        km_bytes_skip(inner, rest.size);
    }
    return true;
}

/* Returns false at the end of the input, good or bad. */
static bool inflate_some(km_bytes *bytes, gunzip *state)
{
    z_stream *stream = &state->stream;
    km_bytes *inner = bytes->inner;
    km_text packed = km_bytes_peek(inner, inner->rest.size < 2 ? INPUT_BYTES : inner->rest.size);
    if (state->between_members && !km_text_starts(packed, "\x1f\x8b")) {
        if (!skip_padding(inner))
            km_error_set(&bytes->error, "garbage follows the gzip data");
        return false;
    }
    packed.size = KM_MIN(packed.size, INPUT_BYTES);
    stream->next_in = (const Bytef *)packed.bytes;
    stream->avail_in = (uInt)packed.size;
    int status = inflate(stream, Z_NO_FLUSH);
    km_bytes_skip(inner, packed.size - stream->avail_in);
    state->between_members = status == Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(stream);
    if (status == Z_BUF_ERROR)
        return km_error_set(&bytes->error, "the gzip data is cut short");
    if (status == Z_MEM_ERROR)
        km_fail("out of memory");
    return status == Z_OK || km_error_set(&bytes->error, "the gzip data is damaged (%s)",
                                          stream->msg ? stream->msg : "unknown cause");
}

static size_t read_gzip(km_bytes *bytes, char *out, size_t size)
{
    gunzip *state = bytes->state;
    size_t filled = 0;
    for (bool more = true; more && filled < size;) {
        state->stream.next_out = (Bytef *)out + filled;
        state->stream.avail_out = (uInt)KM_MIN(size - filled, OUTPUT_BYTES);
        more = inflate_some(bytes, state);
        filled = (size_t)((char *)state->stream.next_out - out);
    }
    /* The caller learns of a fault from a short read, so one in the last byte must not be lost. */
    return *bytes->error.text && filled == size ? filled - 1 : filled;
}

static void close_gzip(void *state)
{
    inflateEnd(&((gunzip *)state)->stream);
    free(state);
}

km_bytes *km_bytes_gunzip(km_bytes *inner)
{
    static const km_filter filter = {read_gzip, close_gzip};
    gunzip *state = km_alloc(1, sizeof *state);
    if (inflateInit2(&state->stream, GZIP_ONLY + MAX_WBITS) != Z_OK)
        km_fail("out of memory");
    return km_bytes_filter(inner, &filter, state);
}
