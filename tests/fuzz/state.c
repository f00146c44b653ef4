/* States: as they come, which covers those from SQL, and with their checksums made right. */
#include <stdlib.h>

#include "cli/models.h"
#include "harness.h"
#include "model/envelope.h"

static void merge_with_itself(km_text bytes, void *context)
{
    km_state *total = NULL;
    (void)context;
    for (int i = 0; i < 2; i++) {
        km_stream *stream = fuzz_stream(bytes);
        km_read_states(stream, &total);
        km_stream_close(stream);
    }
    km_state_round(total);
    km_state_free(total);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    km_text bytes = {(const char *)data, size};
    km_buffer frame = fuzz_reframe(KM_ENVELOPE_STATE, bytes);
    fuzz_try(merge_with_itself, bytes, NULL);
    fuzz_try(merge_with_itself, (km_text){frame.bytes, frame.size}, NULL);
    free(frame.bytes);
    return 0;
}
