/* UTF-16 that starts with its byte order mark, as UTF-8. */
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "table/bytes/bytes.h"

enum { INPUT_BYTES = 32 << 10 };

typedef struct {
    iconv_t converter;
    km_text ready; /* within `bytes` */
    char bytes[2 * INPUT_BYTES];
} recoder;

static size_t read_utf16(km_bytes *bytes, char *out, size_t size)
{
    recoder *state = bytes->state;
    if (state->ready.size == 0) {
        km_text wide = km_bytes_peek(bytes->inner, INPUT_BYTES);
        char *in = (char *)wide.bytes, *end = state->bytes;
        size_t in_left = wide.size, room = sizeof state->bytes;
        iconv(state->converter, &in, &in_left, &end, &room);
        bytes->ended = wide.size == 0;
        if (!bytes->ended && in_left == wide.size)
            km_fail("%s: the UTF-16 text is damaged", bytes->name);
        km_bytes_skip(bytes->inner, wide.size - in_left);
        state->ready = (km_text){state->bytes, sizeof state->bytes - room};
    }
    size = KM_MIN(size, state->ready.size);
    memcpy(out, state->ready.bytes, size);
    state->ready = km_text_after(state->ready, size);
    return size;
}

static void close_utf16(void *state)
{
    iconv_close(((recoder *)state)->converter);
    free(state);
}

km_bytes *km_bytes_from_utf16(km_bytes *inner)
{
    static const km_filter filter = {read_utf16, close_utf16};
    recoder *state = km_alloc(1, sizeof *state);
    state->converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)state->converter == -1)
        km_fail("%s: cannot convert UTF-16: %s", inner->name, strerror(errno));
    return km_bytes_filter(inner, &filter, state);
}
