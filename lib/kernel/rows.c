#include "kernel/rows.h"

#include <math.h>

#include "kernel/sparse.h"

km_rows km_rows_slice(const km_rows *rows, size_t first, size_t count)
{
    size_t offset = first * rows->dim * km_type_size(rows->type);
    km_rows slice = *rows;
    slice.values = (const char *)rows->values + offset;
    slice.count = count;
    slice.weights = rows->weights ? rows->weights + first : NULL;
    slice.scales = rows->scales ? rows->scales + first : NULL;
    slice.upcoming = rows->upcoming ? (const char *)rows->upcoming + offset : NULL;
    slice.sparse = rows->sparse ? rows->sparse + first : NULL;
    return slice;
}

void km_rows_get(const km_rows *rows, size_t row, double *values)
{
    for (size_t j = 0; j < rows->dim; j++)
        values[j] = km_rows_value(rows, row, j);
}

/* One pattern for both zeros, and that of infinity for every NaN. */
static uint64_t bits_of(double value)
{
    uint64_t bits;
    value = (value < INFINITY ? value : INFINITY) + 0.0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static bool in_range(const km_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        for (size_t j = 0; j < rows->dim; j++)
            if (!(fabs(km_rows_stored(rows, i, j)) <= KM_MAX_MAGNITUDE))
                return false;
    return true;
}

static bool hash_terms(const km_rows *rows, uint64_t *sums)
{
    for (size_t i = 0; i < rows->count; i++) {
        sums[i] = 0;
        for (size_t j = 0; j < rows->dim; j++) {
            uint64_t bits = bits_of(km_rows_stored(rows, i, j));
            uint64_t keyed = bits ^ (bits >> KM_HASH_FOLD) ^ km_hash_key(j);
            sums[i] += (keyed & UINT32_MAX) * (keyed >> 32) + keyed;
        }
    }
    return in_range(rows);
}

static void mix(uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = km_mix(words[i]);
}

static double inverse_length(const km_rows *rows, size_t row, double boost)
{
    double parts[KM_PARTS] = {0};
    for (size_t j = 0; j < rows->dim; j++) {
        double value = km_rows_stored(rows, row, j) * boost;
        parts[j % KM_PARTS] += value * value;
    }
    return boost / sqrt(KM_ADD_PARTS(parts));
}

static void inverse_lengths(const km_rows *rows, double *inverses)
{
    for (size_t i = 0; i < rows->count; i++)
        inverses[i] = inverse_length(rows, i, 1);
}

const km_row_kernels km_row_kernels_scalar = {in_range, hash_terms, mix, inverse_lengths};

bool km_rows_inspect(const km_rows *rows, uint64_t *hashes)
{
    const km_row_kernels *kernels = KM_ISA_PICK(km_row_kernels);
    if (!hashes)
        return kernels->in_range(rows);
    bool sound = kernels->hash_terms(rows, hashes);
    size_t count = rows->count;
    /* km_mix(0) is 0, so a weight of 1 adds nothing. */
    if (rows->weights)
        for (size_t i = 0; i < count; i++)
            hashes[i] += km_mix(bits_of(rows->weights[i]) ^ bits_of(1));
    for (size_t i = 0; rows->sparse && i < count; i++)
        hashes[i] += km_sparse_hash(&rows->sparse[i], 0);
    kernels->mix(hashes, count);
    return sound;
}

void km_rows_unit_scales(const km_rows *rows, double *scales)
{
    KM_ISA_PICK(km_row_kernels)->inverse_lengths(rows, scales);
    for (size_t i = 0; i < rows->count; i++) {
        if (scales[i] <= KM_MAX_MAGNITUDE)
            continue;
        /* The squares may have underflowed. A length with no finite inverse counts as zero. */
        double scale = inverse_length(rows, i, 0x1p600);
        scales[i] = scale < INFINITY ? scale : 0;
    }
}
