/* UTF-16 that starts with its byte order mark, as UTF-8. */
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "table/bytes/source.h"

enum { INPUT_BYTES = 32 << 10 };

typedef struct {
    iconv_t converter;
    km_text ready; /* within `bytes` */
    char bytes[2 * INPUT_BYTES];
} recoder;

static bool convert_some(km_source *source, recoder *state)
{
    km_text wide = km_source_peek(source->inner, INPUT_BYTES);
    char *in = (char *)wide.bytes, *out = state->bytes;
    size_t in_left = wide.size, out_left = sizeof state->bytes;
    if (wide.size == 0)
        return false;
    iconv(state->converter, &in, &in_left, &out, &out_left);
    km_source_skip(source->inner, wide.size - in_left);
    state->ready = (km_text){state->bytes, sizeof state->bytes - out_left};
    return in_left < wide.size || km_error_set(&source->error, "the UTF-16 text is damaged");
}

static size_t read_utf16(km_source *source, char *bytes, size_t size)
{
    recoder *state = source->state;
    size_t filled = 0;
    while (filled < size && (state->ready.size > 0 || convert_some(source, state))) {
        size_t part = KM_MIN(size - filled, state->ready.size);
        memcpy(bytes + filled, state->ready.bytes, part);
        state->ready = km_text_after(state->ready, part);
        filled += part;
    }
    return filled;
}

static void close_utf16(void *state)
{
    iconv_close(((recoder *)state)->converter);
    free(state);
}

km_source *km_source_from_utf16(km_source *inner)
{
    static const km_filter filter = {read_utf16, close_utf16};
    recoder *state = km_alloc(1, sizeof *state);
    state->converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)state->converter == -1)
        km_fail("%s: cannot convert UTF-16: %s", inner->name, strerror(errno));
    return km_source_filter(inner, &filter, state);
}
