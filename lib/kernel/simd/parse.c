#include "kernel/parse.h"

#include <math.h>

#include "base/decimal.h"
#include "base/memory.h"
#include "kernel/simd/vector.h"

enum { MARK_STEP = 64, SHORT_WORDS = 2, LONG_WORDS = 3, BATCH = 64 };

typedef int8_t i8v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t u16v __attribute__((vector_size(VECTOR_BYTES)));

#define EVERY_BYTE UINT64_C(0x0101010101010101)

INLINE uint64_t find_byte(integer_register text, char byte)
{
#if VECTOR_BYTES == 64
    return simde_mm512_cmpeq_epi8_mask(text, SIMDE(set1_epi8)(byte));
#else
    return (uint32_t)SIMDE(movemask_epi8)(SIMDE(cmpeq_epi8)(text, SIMDE(set1_epi8)(byte)));
#endif
}

static size_t find_marks(km_text text, const char set[KM_MARK_KINDS], uint16_t *marks)
{
    const char sought[] = {set[0], set[1], set[2], set[3]};
    uint16_t *end = marks;
    for (size_t at = 0; at < text.size; at += MARK_STEP) {
        uint64_t found = 0;
        UNROLLED
        for (int part = 0; part < MARK_STEP; part += VECTOR_BYTES) {
            integer_register bytes = (integer_register)u64_load(text.bytes + at + part);
            found |= (find_byte(bytes, sought[0]) | find_byte(bytes, sought[1]) |
                      find_byte(bytes, sought[2]) | find_byte(bytes, sought[3]))
                     << part;
        }
        __builtin_prefetch(text.bytes + at + text.size);
        if (text.size - at < MARK_STEP)
            found &= (UINT64_C(1) << (text.size - at)) - 1;
        uint16_t *next = end;
        end += __builtin_popcountll(found);
        /* Eight at a time, wanted or not, keeps the branch predictable. Volatile stops the
         * compiler from packing them into a vector, which is slower. */
        do {
            UNROLLED
            for (int i = 0; i < 8; i++, found &= found - 1)
                *(volatile uint16_t *)next++ =
                    (uint16_t)(at + (size_t)__builtin_ctzll(found | UINT64_C(1) << 63));
        } while (found);
    }
    return (size_t)(end - marks);
}

/* Sixteen bytes from each of every other address. */
INLINE integer_register load_alternate(const char *const *from)
{
#define PART(i) simde_mm_loadu_si128((const void *)from[i])
#if VECTOR_BYTES == 64
    integer_register all = simde_mm512_castsi128_si512(PART(0));
    all = simde_mm512_inserti32x4(all, PART(2), 1);
    all = simde_mm512_inserti32x4(all, PART(4), 2);
    return simde_mm512_inserti32x4(all, PART(6), 3);
#elif VECTOR_BYTES == 32
    return simde_mm256_inserti128_si256(simde_mm256_castsi128_si256(PART(0)), PART(2), 1);
#else
    return PART(0);
#endif
#undef PART
}

/* Lane i of the two words gets the sixteen bytes at from[i]. */
INLINE void load_words(const char *const *from, u64v *first, u64v *second)
{
    integer_register even = load_alternate(from), odd = load_alternate(from + 1);
    *first = (u64v)SIMDE(unpacklo_epi64)(even, odd);
    *second = (u64v)SIMDE(unpackhi_epi64)(even, odd);
}

/* A cell per lane. `valid`, like every mask here, is 0 or all ones. */
typedef struct {
    u64v digits, decimals, sign, valid;
} decimal_lanes;

/* Each cell flush right in `count` words, with digits as their values and all else cleared. */
INLINE u64v load_cells(const km_text *cells, int count, u64v *words, u64v *negative)
{
    const char *from[LANES64];
    u64v sizes, unused;
    UNROLLED
    for (int i = 0; i < LANES64; i++)
        from[i] = (const char *)&cells[i];
    load_words(from, &unused, &sizes);
    UNROLLED
    for (int last = count - 1; last >= 0; last -= 2) {
        UNROLLED
        for (int i = 0; i < LANES64; i++)
            from[i] = cells[i].bytes + cells[i].size - 8 * (size_t)(count + 1 - last);
        load_words(from, last > 0 ? &words[last - 1] : &unused, &words[last]);
    }
    u64v spread = u64_multiply_halves(sizes & 0x7f, u64_splat(0x01010101)), minus = {0};
    spread |= spread << 32;
    UNROLLED
    for (int k = 0; k < count; k++) {
        /* How far each byte is from the end of the cell, from 1. */
        i8v reach = (i8v)u64_splat(0x0102030405060708U + EVERY_BYTE * 8 * (count - 1 - k));
        u64v sign = (u64v)(((i8v)spread == reach) & ((i8v)words[k] == '-'));
        words[k] = (words[k] ^ EVERY_BYTE * '0') & (u64v)((i8v)spread >= reach) & ~sign;
        minus |= sign;
    }
    *negative = (u64v)(minus != 0);
    return sizes;
}

INLINE u64v add_eight_digits(u64v digits)
{
#if VECTOR_BYTES > 16
    u16v twos =
        (u16v)SIMDE(maddubs_epi16)((integer_register)digits, SIMDE(set1_epi16)(1 << 8 | 10));
#else
    u16v twos = (u16v)digits * (10 << 8 | 1) >> 8;
#endif
    u64v fours = (u64v)SIMDE(madd_epi16)((integer_register)twos, SIMDE(set1_epi32)(1 << 16 | 100));
    return u64_multiply_halves(fours, u64_splat(10000)) + (fours >> 32);
}

/*
 * Reads cells of at most 8 × `count` bytes: a minus, and digits with one point, each optional.
 * Bytes up to the point move one place to the right, which closes the gap.
 */
INLINE decimal_lanes read_lanes(const km_text *cells, int count, char point)
{
    u64v words[LONG_WORDS], negative, pointed = {0}, others = {0}, after = {0}, eights[LONG_WORDS];
    u64v sizes = load_cells(cells, count, words, &negative);
    UNROLLED
    for (int k = count - 1; k >= 0; k--) {
        u64v points = (u64v)((i8v)words[k] == (int8_t)(point ^ '0')) & EVERY_BYTE;
        u64v found = (u64v)(points != 0), moving = pointed | (found & ((points << 8) - 1));
        u64v moved = words[k] << 8 | (k > 0 ? words[k - 1] >> 56 : (u64v){0});
        u64v digits = u64_select(moving, moved, words[k]);
        pointed |= found;
        after += ~moving & EVERY_BYTE;
        others |= digits | (digits + EVERY_BYTE * (127 - 9));
        eights[k] = add_eight_digits(digits);
    }
    decimal_lanes read = {.sign = negative << 63};
    read.decimals = pointed & (u64v)SIMDE(sad_epu8)((integer_register)after, (integer_register){0});
    read.digits = u64_multiply_halves(eights[count - 2], u64_splat(100000000)) + eights[count - 1];
    read.valid = (u64v)((others & EVERY_BYTE * 128) == 0) & (u64v)(sizes <= 8 * (uint64_t)count) &
                 (u64v)(sizes + negative + pointed != 0);
    if (count == LONG_WORDS) {
        read.digits += eights[0] * UINT64_C(10000000000000000);
        read.valid &= (u64v)(eights[0] < 1000);
    }
    return read;
}

/* Exact up to 10^22. `bits` is how many an exponent may have. */
INLINE f64v power_of_ten(u64v exponents, int bits)
{
    static const double factors[] = {1e1, 1e2, 1e4, 1e8, 1e16};
    f64v power = f64_splat(1);
    UNROLLED
    for (int bit = 0; bit < bits; bit++)
        power *=
            f64_select((u64v)((exponents & 1 << bit) != 0), f64_splat(factors[bit]), f64_splat(1));
    return power;
}

/* For integers below 2^52. */
INLINE f64v to_double(u64v integers)
{
    f64v bias = f64_splat(0x1p52);
    return (f64v)(integers | (u64v)bias) - bias;
}

/* Exactly a × b − product, where `product` is a × b rounded. */
INLINE f64v product_error(f64v a, f64v b, f64v product)
{
#ifdef __FMA__
    return SIMDE(fmadd_pd)(a, b, -product);
#else
    /* Dekker's way: halves of 26 bits multiply exactly. */
    f64v wide_a = a * (0x1p27 + 1), wide_b = b * (0x1p27 + 1);
    f64v high_a = wide_a - (wide_a - a), high_b = wide_b - (wide_b - b);
    f64v low_a = a - high_a, low_b = b - high_b;
    return high_a * high_b - product + high_a * low_b + low_a * high_b + low_a * low_b;
#endif
}

INLINE f64v finish(decimal_lanes read, u64v valid, f64v magnitude)
{
    return f64_select(read.valid & valid, (f64v)((u64v)magnitude | read.sign), f64_splat(NAN));
}

/* The digits and the power are both exact, so their quotient is the nearest double. */
INLINE f64v round_short(decimal_lanes read)
{
    return finish(read, (u64v)(read.digits >> 52 == 0),
                  to_double(read.digits) / power_of_ten(read.decimals, 4));
}

/*
 * The digits are exactly high + low. A first result and a correction of about an ulp, itself good
 * to 50 bits, bracket the truth; a lane whose bracket rounds two ways is left NaN.
 */
INLINE f64v round_long(decimal_lanes read, u64v exponents)
{
    u64v places = read.decimals - exponents, grows = (u64v)(places >> 63 != 0);
    places = (places ^ grows) - grows;
    f64v top = to_double(read.digits >> 32) * 0x1p32, bottom = to_double(read.digits & UINT32_MAX);
    f64v high = top + bottom, low = bottom - (high - top), power = power_of_ten(places, 5);
    f64v first = high / power, back = first * power;
    f64v correction = (high - back - product_error(first, power, back) + low) / power;
    if (u64_any(grows)) {
        f64v product = high * power;
        first = f64_select(grows, product, first);
        correction =
            f64_select(grows, product_error(high, power, product) + low * power, correction);
    }
    f64v slack = first * 0x1p-90, least = first + (correction - slack);
    return finish(read, (u64v)(least == first + (correction + slack)) & (u64v)(places <= 22),
                  least);
}

/* Takes a leading space and an exponent of one or two digits off a cell, and returns that. */
INLINE int strip(km_text *cell)
{
    const unsigned char *end = (const unsigned char *)cell->bytes + cell->size;
    *cell = km_text_after(*cell, cell->size > 0 && cell->bytes[0] == ' ');
    uint32_t tail;
    memcpy(&tail, end - sizeof tail, sizeof tail);
    /* Of the bytes in a number, only e and E have this bit. */
    if (!(tail &= 0x00404040))
        return 0;
    size_t size = 4 - (size_t)__builtin_ctz(tail) / 8;
    const unsigned char *mark = end - size;
    bool has_sign = mark[1] == '-' || mark[1] == '+';
    size_t digits = size - 1 - has_sign;
    unsigned units = end[-1] - '0', tens = digits == 2 ? end[-2] - '0' : 0;
    if ((*mark | 0x20) != 'e' || size > cell->size || digits > 2 || units > 9 || tens > 9)
        return 0;
    cell->size -= size;
    return (mark[1] == '-' ? -1 : 1) * (int)(10 * tens + units);
}

/* The second try, for the cells that `chosen` lists. What lanes cannot round is done one by one. */
static bool read_stripped(const km_text *cells, const size_t *chosen, size_t count, char point,
                          double *values)
{
    km_text bare[BATCH];
    int64_t exponents[BATCH];
    uint64_t digits[BATCH], decimals[BATCH], valid[BATCH];
    double rounded[BATCH];
    for (size_t i = 0; i < count || i % LANES64; i++) {
        km_text cell = cells[chosen[i < count ? i : 0]];
        exponents[i] = strip(&cell);
        bare[i] = cell;
    }
    for (size_t i = 0; i < count; i += LANES64) {
        decimal_lanes read = read_lanes(bare + i, LONG_WORDS, point);
        f64_store(rounded + i, round_long(read, u64_load(exponents + i)));
        u64_store(digits + i, read.digits);
        u64_store(decimals + i, read.decimals);
        u64_store(valid + i, read.valid);
    }
    bool all = true;
    for (size_t i = 0; i < count; i++) {
        double *value = &values[chosen[i]];
        if (!isnan(*value = rounded[i]))
            continue;
        km_decimal number = {digits[i], (int)exponents[i] - (int)decimals[i]};
        if (valid[i] && km_decimal_round(number, value))
            *value = bare[i].bytes[0] == '-' ? -*value : *value;
        else
            all &= km_text_kernels_scalar.read_numbers(&cells[chosen[i]], 1, point, value);
    }
    return all;
}

/* The first try, for cells with no exponent. `count` is at least LANES64. */
INLINE bool read_plain_as(int words, const km_text *cells, size_t count, char point, double *values)
{
    u64v failed = {0};
    for (size_t i = 0; i < count; i += LANES64) {
        size_t first = KM_MIN(i, count - LANES64);
        decimal_lanes read = read_lanes(cells + first, words, point);
        f64v rounded = words == SHORT_WORDS ? round_short(read) : round_long(read, (u64v){0});
        f64_store(values + first, rounded);
        failed |= (u64v)((u64v)rounded == (u64v)f64_splat(NAN));
    }
    return !u64_any(failed);
}

/* Three cells speak for the rest. A wrong guess costs a second try. */
static bool read_plain(const km_text *cells, size_t count, char point, double *values)
{
    if (KM_MAX(cells[0].size, KM_MAX(cells[count / 2].size, cells[count - 1].size)) > 16)
        return read_plain_as(LONG_WORDS, cells, count, point, values);
    return read_plain_as(SHORT_WORDS, cells, count, point, values);
}

static bool read_few(const km_text *cells, size_t count, char point, double *values)
{
    km_text padded[LANES64];
    double all_values[LANES64];
    for (size_t i = 0; i < LANES64; i++)
        padded[i] = cells[i < count ? i : 0];
    bool all = read_plain(padded, LANES64, point, all_values);
    for (size_t i = 0; i < count; i++)
        values[i] = all_values[i];
    return all;
}

static bool needs_stripping(km_text cell)
{
    size_t size = cell.size;
    strip(&cell);
    return cell.size < size;
}

static bool read_numbers(const km_text *cells, size_t count, char point, double *values)
{
    bool tried =
        count > 0 && !(needs_stripping(cells[count - 1]) && needs_stripping(cells[count / 2]));
    if (tried && (count < LANES64 ? read_few : read_plain)(cells, count, point, values))
        return true;
    bool all = true;
    for (size_t i = 0; i < count;) {
        size_t chosen[BATCH], waiting = 0;
        for (; i < count && waiting < BATCH; i++)
            if (!tried || isnan(values[i]))
                chosen[waiting++] = i;
        all &= read_stripped(cells, chosen, waiting, point, values);
    }
    return all;
}

const km_text_kernels KM_ISA_SYMBOL(km_text_kernels) = {find_marks, read_numbers};
