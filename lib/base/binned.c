#include "base/binned.h"

#include <math.h>
#include <string.h>

enum {
    WIDTH = 32,
    LOWEST_EXPONENT = -1074, /* of the last bit of a denormal, which is bit 0 of bin 0 */
    HIGHEST_BIN = 63,        /* a full total there is still a finite double */
};

/* Wraps where a damaged file would otherwise make the addition undefined. */
static int64_t plus(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static void add_to_bin(int64_t *sum, size_t bins, int64_t bin, int64_t amount)
{
    if (bin > sum[0]) {
        size_t shift = (size_t)(bin - sum[0]);
        for (size_t i = bins; i >= 1; i--)
            sum[i] = i > shift ? sum[i - shift] : 0;
        sum[0] = bin;
    }
    size_t depth = (size_t)(sum[0] - bin);
    if (depth < bins)
        sum[1 + depth] = plus(sum[1 + depth], amount);
}

void km_binned_add(int64_t *sum, size_t bins, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    unsigned exponent = bits >> 52 & 0x7ff, position = exponent ? exponent - 1 : 0;
    uint64_t mantissa = (bits & ((UINT64_C(1) << 52) - 1)) | (uint64_t)(exponent != 0) << 52;
    unsigned shift = position % WIDTH;
    uint64_t above = mantissa >> (WIDTH - shift);
    uint32_t pieces[] = {(uint32_t)(mantissa << shift), (uint32_t)above,
                         (uint32_t)(above >> WIDTH)};
    for (int i = 2; i >= 0; i--)
        if (pieces[i])
            add_to_bin(sum, bins, (int64_t)(position / WIDTH) + i,
                       value < 0 ? -(int64_t)pieces[i] : (int64_t)pieces[i]);
}

void km_binned_merge(int64_t *into, const int64_t *from, size_t bins)
{
    for (size_t i = 0; i < bins; i++)
        add_to_bin(into, bins, from[0] - (int64_t)i, from[1 + i]);
}

/* Carries, so that the sum becomes bins + 1 exact doubles that cannot cancel, largest first. */
static void split(const int64_t *sum, size_t bins, double *terms)
{
    int64_t carry = 0;
    int exponent = ((int)sum[0] - (int)bins + 1) * WIDTH + LOWEST_EXPONENT;
    for (size_t i = bins; i >= 1; i--, exponent += WIDTH) {
        int64_t total = plus(sum[i], carry), digit = (int32_t)(uint32_t)total;
        carry = plus(total, -digit) / ((int64_t)1 << WIDTH);
        terms[i] = ldexp((double)digit, exponent);
    }
    terms[0] = ldexp((double)carry, exponent);
}

double km_binned_value(const int64_t *sum, size_t bins)
{
    double terms[KM_WIDE_BINS + 1], value = 0;
    split(sum, bins, terms);
    for (size_t i = 0; i <= bins; i++)
        value += terms[i];
    return value;
}

void km_binned_add_product(int64_t *sum, size_t bins, double a, double b, double c)
{
    double halves[] = {a * b, fma(a, b, -(a * b))};
    for (size_t i = 0; i < 2; i++) {
        km_binned_add(sum, bins, halves[i] * c);
        km_binned_add(sum, bins, fma(halves[i], c, -(halves[i] * c)));
    }
}

void km_binned_add_multiple(int64_t *sum, size_t bins, double a, double b, const int64_t *other)
{
    double terms[KM_WIDE_BINS + 1];
    split(other, bins, terms);
    for (size_t i = 0; i <= bins; i++)
        km_binned_add_product(sum, bins, terms[i], a, b);
}

bool km_binned_valid(const int64_t *sum, size_t bins)
{
    return sum[0] >= 0 && sum[0] <= HIGHEST_BIN && isfinite(km_binned_value(sum, bins));
}
