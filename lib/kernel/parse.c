#include "kernel/parse.h"

#include <math.h>
#include <string.h>

#include "base/number.h"

static size_t find_marks(km_text text, const char set[KM_MARK_KINDS], uint16_t *marks)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.bytes[i];
        marks[count] = (uint16_t)i;
        count += (byte == set[0]) | (byte == set[1]) | (byte == set[2]) | (byte == set[3]);
    }
    return count;
}

static bool read_numbers(const km_text *cells, size_t count, char point, double *values)
{
    bool all = true;
    for (size_t i = 0; i < count; i++)
        if (!km_number_parse(km_text_trim(cells[i]), point, &values[i])) {
            values[i] = NAN;
            all = false;
        }
    return all;
}

const km_text_kernels km_text_kernels_scalar = {find_marks, read_numbers};

const km_text_kernels *km_text_kernels_pick(void)
{
    return KM_ISA_PICK(km_text_kernels);
}
