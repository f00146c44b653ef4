#include "kernel/rows.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"

km_rows km_rows_slice(const km_rows *rows, size_t first, size_t count)
{
    size_t offset = first * rows->dim * km_type_size(rows->type);
    km_rows slice = *rows;
    slice.values = (const char *)rows->values + offset;
    slice.count = count;
    slice.weights = rows->weights ? rows->weights + first : NULL;
    slice.scales = rows->scales ? rows->scales + first : NULL;
    slice.upcoming = rows->upcoming ? (const char *)rows->upcoming + offset : NULL;
    return slice;
}

void km_rows_get(const km_rows *rows, size_t row, double *values)
{
    for (size_t j = 0; j < rows->dim; j++)
        values[j] = km_rows_value(rows, row, j);
}

static uint64_t bits_of(double value)
{
    uint64_t bits;
    value = (value < INFINITY ? value : INFINITY) + 0.0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

bool km_rows_inspect(const km_rows *rows, uint64_t *hashes)
{
    bool sound = true;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t sum = 0;
        for (size_t j = 0; j < rows->dim; j++) {
            double value = km_rows_stored(rows, i, j);
            sound &= fabs(value) <= KM_MAX_MAGNITUDE;
            uint64_t bits = bits_of(value);
            uint64_t keyed = bits ^ (bits >> 43) ^ km_mix(j + 1);
            sum += (keyed & UINT32_MAX) * (keyed >> 32) + keyed;
        }
        if (hashes)
            hashes[i] = km_mix(sum + km_mix(bits_of(km_rows_weight(rows, i)) ^ bits_of(1)));
    }
    return sound;
}

static double inverse_length(const km_rows *rows, size_t row, double boost)
{
    double parts[KM_PARTS] = {0};
    for (size_t j = 0; j < rows->dim; j++) {
        double value = km_rows_stored(rows, row, j) * boost;
        parts[j % KM_PARTS] += value * value;
    }
    return boost / sqrt(km_add_parts(parts));
}

void km_rows_unit_scales(const km_rows *rows, double *scales)
{
    for (size_t i = 0; i < rows->count; i++) {
        double scale = inverse_length(rows, i, 1);
        if (scale > 1e100)
            scale = inverse_length(rows, i, 0x1p600);
        scales[i] = scale < INFINITY ? scale : 0;
    }
}
