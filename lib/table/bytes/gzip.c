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

/* Tapes and block devices pad a file with zeros. */
static void skip_padding(km_bytes *inner)
{
    for (km_text rest; (rest = km_bytes_peek(inner, INPUT_BYTES)).size > 0;) {
        for (size_t i = 0; i < rest.size; i++)
            if (rest.bytes[i] != 0)
                km_fail("%s: garbage follows the gzip data", inner->name);
        km_bytes_skip(inner, rest.size);
    }
}

static size_t read_gzip(km_bytes *bytes, char *out, size_t size)
{
    gunzip *state = bytes->state;
    z_stream *stream = &state->stream;
    km_bytes *inner = bytes->inner;
    km_text packed = km_bytes_peek(inner, inner->rest.size < 2 ? INPUT_BYTES : inner->rest.size);
    if (state->between_members && !km_text_starts(packed, "\x1f\x8b")) {
        skip_padding(inner);
        bytes->ended = true;
        return 0;
    }
    packed.size = KM_MIN(packed.size, INPUT_BYTES);
    stream->next_in = (const Bytef *)packed.bytes;
    stream->avail_in = (uInt)packed.size;
    stream->next_out = (Bytef *)out;
    stream->avail_out = (uInt)KM_MIN(size, OUTPUT_BYTES);
    int status = inflate(stream, Z_NO_FLUSH);
    km_bytes_skip(inner, packed.size - stream->avail_in);
    state->between_members = status == Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(stream);
    if (status == Z_BUF_ERROR)
        km_fail("%s: the gzip data is cut short", inner->name);
    if (status == Z_MEM_ERROR)
        km_fail_memory();
    if (status != Z_OK)
        km_fail("%s: the gzip data is damaged (%s)", inner->name,
                stream->msg ? stream->msg : "unknown cause");
    return (size_t)((char *)stream->next_out - out);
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
        km_fail_memory();
    return km_bytes_filter(inner, &filter, state);
}
