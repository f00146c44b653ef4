/* The formats whose header describes an array. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    km_text bytes = {(const char *)data, size};
    fuzz_rows(bytes, (km_read_options){.format = "npy"});
    fuzz_rows(bytes, (km_read_options){.format = "npy", .id = "1", .weight = "2", .na = "3"});
    fuzz_rows(bytes, (km_read_options){.format = "idx"});
    return 0;
}
