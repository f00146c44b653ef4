#include "base/decimal.h"

enum { LIMBS = 28, LAST_EXACT_POWER = 55 };

km_u128 km_powers_of_ten[KM_MOST_POWER - KM_LEAST_POWER + 1];

/* Of a number in 32-bit limbs, least first, that has more than four. */
static km_u128 leading_bits(const uint32_t *limbs)
{
    int top = LIMBS - 1;
    while (limbs[top] == 0)
        top--;
    km_u128 bits = 0;
    for (int i = top; i > top - 4; i--)
        bits = bits << 32 | limbs[i];
    int zeros = __builtin_clz(limbs[top]);
    return bits << zeros | (uint64_t)limbs[top - 4] >> (32 - zeros);
}

/* A power of ten has the bits of that power of five. */
__attribute__((constructor)) static void compute_powers(void)
{
    uint32_t rising[LIMBS] = {[4] = 1}, falling[LIMBS] = {[LIMBS - 1] = UINT32_C(1) << 31};
    for (int power = 0; power <= KM_MOST_POWER; power++) {
        km_powers_of_ten[power - KM_LEAST_POWER] = leading_bits(rising);
        if (-power >= KM_LEAST_POWER)
            km_powers_of_ten[-power - KM_LEAST_POWER] = leading_bits(falling);
        uint64_t carry = 0, remainder = 0;
        for (int i = 0, j = LIMBS - 1; i < LIMBS; i++, j--) {
            carry += (uint64_t)rising[i] * 5;
            rising[i] = (uint32_t)carry;
            carry >>= 32;
            remainder = remainder << 32 | falling[j];
            falling[j] = (uint32_t)(remainder / 5);
            remainder %= 5;
        }
    }
}

/* The top 64 bits of the product, made odd if anything was cut off. */
static uint64_t scale(km_u128 power, uint64_t value)
{
    km_u128 product = (power >> 64) * value + ((km_u128)(uint64_t)power * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/*
 * Giulietti's Schubfach. Scaled by the right power of ten, the interval that rounds to `value`
 * holds at least one integer and at most one multiple of ten. All is in units of a quarter.
 */
km_decimal km_decimal_shortest(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    int field = (int)(bits >> 52), binary = (field ? field : 1) - 1075;
    uint64_t significand = fraction | (uint64_t)(field != 0) << 52, odd = significand & 1;
    bool narrow_below = fraction == 0 && field > 1;

    int exponent = (binary * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    int shift = binary + km_log2_of_power(-exponent) + 1;
    bool exact = exponent <= 0 && -exponent <= LAST_EXACT_POWER;
    km_u128 power = km_powers_of_ten[-exponent - KM_LEAST_POWER] + !exact;
    uint64_t least = scale(power, (4 * significand - 2 + narrow_below) << shift) + odd;
    uint64_t middle = scale(power, 4 * significand << shift);
    uint64_t most = scale(power, (4 * significand + 2) << shift) - odd;

    uint64_t below = middle / 4, tens = below / 10;
    bool down = least <= 40 * tens, up = 40 * tens + 40 <= most;
    if (below >= 10 && down != up)
        return (km_decimal){tens + up, exponent + 1};
    down = least <= 4 * below;
    up = 4 * below + 4 <= most;
    if (down == up)
        up = middle + (below & 1) > 4 * below + 2;
    return (km_decimal){below + up, exponent};
}
