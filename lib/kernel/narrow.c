#include "kernel/narrow.h"

#include <math.h>
#include <string.h>

enum { F16_INFINITY = 0x7c00, BF16_INFINITY = 0x7f80, SIGN = 0x8000 };

uint16_t km_narrow_round(km_narrow narrow, double value)
{
    int digits = narrow == KM_F16 ? 10 : 7, least = narrow == KM_F16 ? -14 : -126;
    unsigned infinity = narrow == KM_F16 ? F16_INFINITY : BF16_INFINITY;
    if (isnan(value))
        return SIGN - 1;
    int exponent = fabs(value) < ldexp(1, least) ? least : ilogb(fmin(fabs(value), 1e40));
    /* The leading 1 of a normal number carries into the exponent's bits. */
    double bits = ldexp(exponent - least, digits) + rint(ldexp(fabs(value), digits - exponent));
    return (uint16_t)((signbit(value) ? SIGN : 0) | (unsigned)fmin(bits, infinity));
}

static float widen_one(km_narrow narrow, const char *in)
{
    if (narrow == KM_I8)
        return (int8_t)*in;
    uint16_t half;
    memcpy(&half, in, sizeof half);
    uint32_t bits = (uint32_t)half << 16;
    /* The same bits in a float's places stand for the value times 2^-112, subnormals included. */
    if (narrow == KM_F16)
        bits = (bits & 0x80000000) | (half & (SIGN - 1U)) << 13 |
               ((half & F16_INFINITY) == F16_INFINITY ? 0x7f800000 : 0);
    float value;
    memcpy(&value, &bits, sizeof value);
    return narrow == KM_F16 ? value * 0x1p112F : value;
}

static void widen(km_narrow narrow, const void *in, size_t count, float *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = widen_one(narrow, (const char *)in + i * km_narrow_size(narrow));
}

static void unwiden(km_narrow narrow, const float *in, size_t count, void *out)
{
    for (size_t i = 0; i < count; i++)
        if (narrow == KM_I8)
            ((int8_t *)out)[i] = (int8_t)in[i];
        else
            memcpy((char *)out + 2 * i, &(uint16_t){km_narrow_round(narrow, in[i])}, 2);
}

const km_narrow_kernels km_narrow_kernels_scalar = {widen, unwiden};

void km_widen(km_narrow narrow, const void *in, size_t count, float *out)
{
    KM_ISA_PICK(km_narrow_kernels)->widen(narrow, in, count, out);
}

void km_unwiden(km_narrow narrow, const float *in, size_t count, void *out)
{
    KM_ISA_PICK(km_narrow_kernels)->unwiden(narrow, in, count, out);
}
