#include "base/number.h"

#include <stdio.h>
#include <stdlib.h>

void km_number_append(km_buffer *out, double value)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    km_buffer_append_string(out, text);
}
