#include "kernel/text.h"

#include <simde/x86/avx2.h>

#include "base/decimal.h"

enum { WIDTH = 32 };

typedef simde__m256i bytes;

static inline bytes load(const char *at)
{
    return simde_mm256_loadu_si256((const void *)at);
}

static inline bytes equal(bytes text, char byte)
{
    return simde_mm256_cmpeq_epi8(text, simde_mm256_set1_epi8(byte));
}

static inline uint32_t bits_of(bytes lanes)
{
    return (uint32_t)simde_mm256_movemask_epi8(lanes);
}

static inline uint64_t find_in(const char *at, const char *set)
{
    bytes text = load(at);
    return bits_of(
        simde_mm256_or_si256(simde_mm256_or_si256(equal(text, set[0]), equal(text, set[1])),
                             simde_mm256_or_si256(equal(text, set[2]), equal(text, set[3]))));
}

static size_t find_marks(km_text text, const char set[KM_MARK_KINDS], uint16_t *marks)
{
    const char sought[] = {set[0], set[1], set[2], set[3]};
    uint16_t *end = marks;
    for (size_t at = 0; at < text.size; at += (size_t)2 * WIDTH) {
        uint64_t found = find_in(text.bytes + at, sought) | find_in(text.bytes + at + WIDTH, sought)
                                                                << WIDTH;
        if (text.size - at < (size_t)2 * WIDTH)
            found &= (UINT64_C(1) << (text.size - at)) - 1;
        uint16_t *next = end;
        end += __builtin_popcountll(found);
        /* Eight at a time, wanted or not, keeps the branch predictable. */
        do {
#pragma GCC unroll 8
            for (int i = 0; i < 8; i++, found &= found - 1)
                *next++ = (uint16_t)(at + (size_t)__builtin_ctzll(found | UINT64_C(1) << 63));
        } while (found);
    }
    return (size_t)(end - marks);
}

/* All ones in the last `count` lanes. */
static inline bytes last_lanes(size_t count)
{
    static const uint64_t ramp[] = {0, 0, 0, 0, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    return load((const char *)ramp + count);
}

/* Of 32 digits, if they make less than 10^19. */
static inline bool add_up(bytes digits, uint64_t *number)
{
    bytes twos = simde_mm256_srli_epi16(
        simde_mm256_mullo_epi16(digits, simde_mm256_set1_epi16(10 << 8 | 1)), 8);
    bytes fours = simde_mm256_madd_epi16(twos, simde_mm256_set1_epi32(1 << 16 | 100));
    bytes eights = simde_mm256_madd_epi16(simde_mm256_packs_epi32(fours, fours),
                                          simde_mm256_set1_epi32(1 << 16 | 10000));
    uint64_t high = (uint64_t)simde_mm_cvtsi128_si64(simde_mm256_castsi256_si128(eights));
    uint64_t low = (uint64_t)simde_mm_cvtsi128_si64(simde_mm256_extracti128_si256(eights, 1));
    *number = ((high >> 32) * 100000000 + (uint32_t)low) * 100000000 + (low >> 32);
    return (uint32_t)high == 0 && high >> 32 < 1000;
}

/*
 * The `size` bytes before `end`, as digits with at most one point. They are loaded flush right,
 * and those left of the point again from one byte earlier, which closes the gap.
 */
static inline bool read_digits(const char *end, size_t size, char point, km_decimal *number)
{
    bytes text = load(end - WIDTH);
    uint64_t points = (uint64_t)bits_of(equal(text, point)) >> (WIDTH - size);
    size_t before = (size_t)__builtin_ctzll(points | UINT64_C(1) << size);
    size_t count = size - (points != 0), decimals = count - before;
    bytes in_place = last_lanes(points ? decimals : WIDTH);
    text = simde_mm256_blendv_epi8(load(end - WIDTH - 1), text, in_place);
    bytes digits = simde_mm256_and_si256(simde_mm256_sub_epi8(text, simde_mm256_set1_epi8('0')),
                                         last_lanes(count));
    uint32_t others = bits_of(simde_mm256_adds_epu8(digits, simde_mm256_set1_epi8(127 - 9)));
    number->exponent = -(int)decimals;
    return add_up(digits, &number->digits) & (others == 0) & (count > 0);
}

/* Takes an exponent of the usual form, such as e-05, off the end. */
static inline int take_exponent(const char **end, size_t *size)
{
    const char *at = *end - 4;
    unsigned tens = (unsigned)(at[2] - '0'), units = (unsigned)(at[3] - '0');
    if ((at[0] | 0x20) != 'e' || *size < 4 || ((at[1] - '+') & ~2) || tens > 9 || units > 9)
        return 0;
    *end = at;
    *size -= 4;
    return (',' - at[1]) * (int)(10 * tens + units);
}

static inline bool read_number(km_text cell, char point, double *value)
{
    uint64_t negative = cell.bytes[0] == '-', bits;
    const char *end = cell.bytes + cell.size;
    size_t size = cell.size - negative;
    km_decimal number;
    if (size - 1 >= WIDTH)
        return false;
    int exponent = take_exponent(&end, &size);
    if (!read_digits(end, size, point, &number))
        return false;
    number.exponent += exponent;
    /* By size, which is steady down a column, as whether 16 digits fit in 53 bits is not. */
    double magnitude;
    if (!(size < 16 && km_decimal_round_short(number, &magnitude)) &&
        !km_decimal_round(number, &magnitude))
        return false;
    memcpy(&bits, &magnitude, sizeof bits);
    bits |= negative << 63;
    memcpy(value, &bits, sizeof bits);
    return true;
}

static bool read_numbers(const km_text *cells, size_t count, char point, double *values)
{
    bool all = true;
    for (size_t i = 0; i < count; i++)
        if (__builtin_expect(!read_number(cells[i], point, &values[i]), 0))
            all &= km_text_kernels_scalar.read_numbers(&cells[i], 1, point, &values[i]);
    return all;
}

const km_text_kernels KM_ISA_SYMBOL(km_text_kernels) = {find_marks, read_numbers};
