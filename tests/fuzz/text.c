/* Text, and whatever else is known by its first bytes. The input's size picks the options. */
#include "base/memory.h"
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const km_read_options choices[] = {
        {0},
        {.missing = "mean", .na = "-200,x"},
        {.columns = "2-", .id = "1"},
        {.weight = "2", .needs_direction = true},
        {.skip = "1", .no_header = true},
        {.delimiter = ";", .decimal = ",", .header = true},
        {.exclude = "*a*"},
        {.quote = "backslash"},
        {.quote = "none"},
    };
    fuzz_rows((km_text){(const char *)data, size}, choices[size % KM_LENGTH(choices)]);
    return 0;
}
