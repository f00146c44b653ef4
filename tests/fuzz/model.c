/* Models, as they come and with their checksums made right. One that reads must also write. */
#include <stdlib.h>

#include "cli/models.h"
#include "harness.h"
#include "model/envelope.h"

static void read_model(km_text bytes, void *context)
{
    km_stream *stream = fuzz_stream(bytes);
    km_model *model = km_read_model(stream);
    (void)context;
    km_stream_close(stream);
    km_model_id(model);
    for (size_t i = 0; i < model->fit_count; i++)
        free(km_fit_order(&model->fits[i]));
    km_model_free(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    km_text bytes = {(const char *)data, size};
    km_buffer frame = fuzz_reframe(KM_ENVELOPE_MODEL, bytes);
    fuzz_try(read_model, bytes, NULL);
    fuzz_try(read_model, (km_text){frame.bytes, frame.size}, NULL);
    free(frame.bytes);
    return 0;
}
