/* States: as they come, which covers those from SQL, and with their checksums made right. */
#include "model/state.h"

#include <stdlib.h>

#include "harness.h"
#include "model/envelope.h"

static void merge_with_itself(km_text bytes, void *context)
{
    km_state *total = NULL;
    bool good = true;
    for (int i = 0; good && i < 2; i++) {
        km_stream *stream = fuzz_stream(bytes);
        good = km_state_read_all(stream, &total, context);
        km_stream_close(stream);
    }
    if (good)
        km_state_round(total);
    km_state_free(total);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    km_error error;
    km_text bytes = {(const char *)data, size};
    km_buffer frame = fuzz_reframe(KM_ENVELOPE_STATE, bytes);
    fuzz_try(merge_with_itself, bytes, &error);
    fuzz_try(merge_with_itself, (km_text){frame.bytes, frame.size}, &error);
    free(frame.bytes);
    return 0;
}
