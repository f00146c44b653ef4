/* The formats with no magic number. */
#include "base/memory.h"
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const formats[] = {"fvecs", "bvecs", "ivecs", "fbin",
                                          "u8bin", "i8bin", "ibin"};
    km_text bytes = {(const char *)data, size};
    for (size_t i = 0; i < KM_LENGTH(formats); i++)
        fuzz_rows(bytes, (km_read_options){.format = formats[i]});
    fuzz_rows(bytes, (km_read_options){.format = "f32", .dim = "3"});
    fuzz_rows(bytes, (km_read_options){.format = "f16", .dim = "3"});
    fuzz_rows(bytes, (km_read_options){.format = "bf16", .dim = "17"});
    return 0;
}
