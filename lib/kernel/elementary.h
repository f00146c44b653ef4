/*
 * exp and log from additions, products, one division and integer steps, so that every machine
 * rounds them alike; both are within 2 units in the last place. SLEEF's cinz_ variants are as
 * reproducible, but cost a call per vector, and a second copy of the library for cross builds.
 *
 * The includer first defines km_real as double or a vector of them, and km_real_bits as the
 * matching uint64_t type.
 */
#ifndef KM_KERNEL_ELEMENTARY_H
#define KM_KERNEL_ELEMENTARY_H

#include <stdint.h>

/* ln 2 in two parts. The first has 32 bits, so its product with an exponent is exact. */
#define KM_LN2_HIGH 0x1.62e42feep-1
#define KM_LN2_LOW 0x1.a39ef35793c76p-33

typedef union {
    km_real real;
    km_real_bits bits;
} km_real_view;

/* For |x| ≤ 708. With x = n·ln 2 + r, e^x is 2^n times the Taylor series of e^r. */
static inline km_real km_exp_moderate(km_real x)
{
    const double rounder = 0x1.8p52; /* leaves the nearest integer in the lowest bits */
    km_real_view shifted = {x * 0x1.71547652b82fep0 + rounder};
    km_real n = shifted.real - rounder;
    km_real r = (x - n * KM_LN2_HIGH) - n * KM_LN2_LOW;

    /* Paired terms keep the chain of dependent operations short. */
    km_real r2 = r * r;
    km_real r4 = r2 * r2;
    km_real low = (r * (1.0 / 6) + 1.0 / 2) + r2 * (r * (1.0 / 120) + 1.0 / 24);
    km_real middle = (r * (1.0 / 5040) + 1.0 / 720) + r2 * (r * (1.0 / 362880) + 1.0 / 40320);
    km_real high =
        (r * (1.0 / 39916800) + 1.0 / 3628800) + r2 * (r * (1.0 / 6227020800) + 1.0 / 479001600);
    km_real_view result = {(r + r2 * (low + r4 * (middle + r4 * high))) + 1.0};
    result.bits += shifted.bits << 52;
    return result.real;
}

/* For normal x > 0. With x = 2^n·m and √½ ≤ m < √2, ln m is the series of 2·atanh((m-1)/(m+1)). */
static inline km_real km_log_normal(km_real x)
{
    const uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
    const uint64_t two_to_52 = 0x4330000000000000, fraction = 0x000fffffffffffff;
    km_real_bits bits = (km_real_view){x}.bits + (one - root_half);
    km_real n = (km_real_view){.bits = bits >> 52 | two_to_52}.real - (0x1p52 + 1023);
    km_real f = (km_real_view){.bits = (bits & fraction) + root_half}.real - 1.0;

    km_real s = f / (f + 2.0);
    km_real z = s * s;
    km_real z2 = z * z;
    km_real z4 = z2 * z2;
    km_real low = (z * (2.0 / 5) + 2.0 / 3) + z2 * (z * (2.0 / 9) + 2.0 / 7);
    km_real middle = (z * (2.0 / 13) + 2.0 / 11) + z2 * (z * (2.0 / 17) + 2.0 / 15);
    km_real tail = z * (low + z4 * (middle + z4 * (z * (2.0 / 21) + 2.0 / 19)));
    /* 2s is f - s·f, and f is exact. */
    return n * KM_LN2_HIGH + (f - (s * (f - tail) - n * KM_LN2_LOW));
}

#endif
