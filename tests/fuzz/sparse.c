/* libsvm, Matrix Market and SciPy's .npz, kept sparse and made dense. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    km_text bytes = {(const char *)data, size};
    const char *format = km_text_starts(bytes, "PK")  ? "npz"
                         : km_text_starts(bytes, "%") ? "mtx"
                                                      : "libsvm";
    fuzz_rows(bytes, (km_read_options){.format = format});
    fuzz_rows(bytes, (km_read_options){.format = format, .wants = KM_WANT_SPARSE});
    fuzz_rows(bytes, (km_read_options){.format = "libsvm",
                                       .weight = "label",
                                       .id = "qid",
                                       .needs_direction = true,
                                       .wants = KM_WANT_SPARSE});
    return 0;
}
