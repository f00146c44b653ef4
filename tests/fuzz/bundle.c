/* The files of several arrays. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    km_text bytes = {(const char *)data, size};
    const char *format = km_text_starts(bytes, "PK") ? "npz" : "safetensors";
    fuzz_rows(bytes, (km_read_options){.format = format});
    fuzz_rows(bytes, (km_read_options){.format = format, .columns = "v", .id = "1", .weight = "w"});
    return 0;
}
