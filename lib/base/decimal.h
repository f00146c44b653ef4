/* Exact conversion between decimal and binary, on powers of ten kept to 128 bits. */
#ifndef KM_BASE_DECIMAL_H
#define KM_BASE_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

__extension__ typedef unsigned __int128 km_u128;

/* digits × 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} km_decimal;

enum { KM_LEAST_POWER = -307, KM_MOST_POWER = 324 };

/* The leading 128 bits of each power, rounded down. Filled in before main, and constant after. */
extern km_u128 km_powers_of_ten[KM_MOST_POWER - KM_LEAST_POWER + 1];

/* floor(log2(10^power)), for any power in the table. */
static inline int km_log2_of_power(int power)
{
    return (power * 1741647) >> 19;
}

/* Where both factors are exact in a double, one rounded operation gives the nearest. */
static inline bool km_decimal_round_short(km_decimal number, double *value)
{
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number.digits >> 53 || number.exponent < -22 || number.exponent > 22)
        return false;
    double digits = (double)(int64_t)number.digits;
    *value =
        number.exponent > 0 ? digits * exact[number.exponent] : digits / exact[-number.exponent];
    return true;
}

/*
 * The nearest double, after Eisel and Lemire. The leading 128 bits of the product fall short of
 * the truth by less than 2, which matters only next to a tie. Returns false there, and near the
 * ends of the range.
 */
static inline bool km_decimal_round(km_decimal number, double *value)
{
    *value = 0;
    if (number.digits == 0)
        return true;
    if (number.exponent < KM_LEAST_POWER || number.exponent > 288)
        return false;
    int zeros = __builtin_clzll(number.digits);
    uint64_t digits = number.digits << zeros;
    km_u128 power = km_powers_of_ten[number.exponent - KM_LEAST_POWER];
    km_u128 product = (power >> 64) * digits + ((km_u128)(uint64_t)power * digits >> 64);
    uint64_t high = (uint64_t)(product >> 64), low = (uint64_t)product;
    int top = (int)(high >> 63), spare = 10 + top;
    uint64_t half = UINT64_C(1) << (spare - 1), rest = high & (2 * half - 1);
    if (low + 2 <= 2 && rest + (low != 0) == half)
        return false;
    /* The leading bit, and any carry out of the rounding, add to the exponent field. */
    int biased = km_log2_of_power(number.exponent) + 63 - zeros + top + 1022;
    uint64_t bits = ((uint64_t)biased << 52) + (high >> spare) + (rest >= half);
    memcpy(value, &bits, sizeof bits);
    return true;
}

/* The fewest digits that round to `value`, which is finite and above 0. They may end in zeros. */
km_decimal km_decimal_shortest(double value);

#endif
