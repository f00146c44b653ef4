/* Zstandard, in any number of frames. */
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"
#include "table/bytes/bytes.h"

enum { INPUT_BYTES = 256 << 10 };

typedef struct {
    ZSTD_DCtx *context;
    bool within_frame;
} unzstd;

static size_t read_zstd(km_bytes *bytes, char *out, size_t size)
{
    unzstd *state = bytes->state;
    km_bytes *inner = bytes->inner;
    km_text packed = km_bytes_peek(inner, inner->rest.size ? inner->rest.size : INPUT_BYTES);
    bytes->ended = packed.size == 0 && !state->within_frame;
    if (bytes->ended)
        return 0;
    ZSTD_inBuffer from = {packed.bytes, KM_MIN(packed.size, INPUT_BYTES), 0};
    ZSTD_outBuffer to = {out, size, 0};
    size_t status = ZSTD_decompressStream(state->context, &to, &from);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        km_fail("%s: its zstd window is past the limit of 128 MiB; pipe in the output of: "
                "zstd -dc --long=31 FILE",
                inner->name);
    if (ZSTD_isError(status))
        km_fail("%s: the zstd data is damaged (%s)", inner->name, ZSTD_getErrorName(status));
    if (status > 0 && packed.size == 0 && to.pos == 0)
        km_fail("%s: the zstd data is cut short", inner->name);
    km_bytes_skip(inner, from.pos);
    state->within_frame = status > 0;
    return to.pos;
}

static void close_zstd(void *state)
{
    ZSTD_freeDCtx(((unzstd *)state)->context);
    free(state);
}

km_bytes *km_bytes_unzstd(km_bytes *inner)
{
    static const km_filter filter = {read_zstd, close_zstd};
    unzstd *state = km_alloc(1, sizeof *state);
    if (!(state->context = ZSTD_createDCtx()))
        km_fail_memory();
    return km_bytes_filter(inner, &filter, state);
}
