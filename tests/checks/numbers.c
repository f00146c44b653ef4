/* Holds number parsing against strtod, on every instruction set, and printing against printf. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/number.h"
#include "kernel/parse.h"

enum { LONGEST = 900, MOST_CELLS = 20 };

static uint64_t next(uint64_t *seed)
{
    return km_mix(++*seed);
}

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double random_double(uint64_t *seed)
{
    uint64_t bits = next(seed) >> 1;
    double value;
    if (next(seed) % 4 == 0)
        bits &= UINT64_MAX << next(seed) % 56;
    if (next(seed) % 16 == 0)
        bits >>= next(seed) % 64;
    memcpy(&value, &bits, sizeof value);
    if (next(seed) % 2)
        value = ldexp(frexp(value, &(int){0}), (int)(next(seed) % 120) - 50);
    return isfinite(value) ? value : 1;
}

/* In any lane, beside short or long cells, whose values must stay right too. */
static double read_among_others(km_text cell, char point, uint64_t *seed)
{
    static const char others[3 * KM_TEXT_MARGIN] = {[KM_TEXT_MARGIN] = '-',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '0',
                                                    '4',
                                                    '2'};
    km_text cells[MOST_CELLS];
    double values[MOST_CELLS];
    size_t count = 1 + next(seed) % MOST_CELLS, place = next(seed) % count,
           cut = next(seed) % 2 * 17;
    for (size_t i = 0; i < count; i++)
        cells[i] = i == place ? cell : (km_text){others + KM_TEXT_MARGIN + cut, 19 - cut};
    bool all = km_text_kernels_pick()->read_numbers(cells, count, point, values);
    for (size_t i = 0; i < count; i++)
        if (i == place ? all == isnan(values[i]) : values[i] != (cut ? 42 : -42))
            km_fail("\"%.*s\" spoiled the cells around it", (int)cell.size, cell.bytes);
    return values[place];
}

/* The cell stands among bytes that would change its value if they were read as part of it. */
static void check_parse(const char *text, uint64_t *seed)
{
    char *end, padded[LONGEST + 2 * KM_TEXT_MARGIN], point = next(seed) % 2 ? '.' : ',';
    double expected = strtod(text, &end);
    if (end > text)
        end += strspn(end, " ");
    km_text cell = {padded + KM_TEXT_MARGIN, strlen(text)};
    bool valid = cell.size > 0 && !*end && strspn(text, " 0123456789+-.eE") == cell.size;
    for (size_t i = 0; i < cell.size + (size_t)2 * KM_TEXT_MARGIN; i++)
        padded[i] = "12.,e-"[km_mix(*seed + i) % 6];
    for (size_t i = 0; i < cell.size; i++)
        padded[KM_TEXT_MARGIN + i] = text[i] == '.' ? point : text[i];
    for (km_isa isa = 0; isa < KM_ISA_COUNT; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        double value = read_among_others(cell, point, seed);
        if (isnan(value) == valid || (valid ? bits_of(value) != bits_of(expected) : !isnan(value)))
            km_fail("%s read \"%s\" as %.17g, not %.17g", km_isa_name(isa), text, value,
                    valid ? expected : NAN);
    }
}

static void check_random_text(uint64_t *seed)
{
    const char *alphabet = next(seed) % 2 ? "0000123456789999." : "0123456789.-+eE/: x";
    char text[48] = {0};
    for (size_t i = 0, size = next(seed) % (next(seed) % 2 ? 8 : 40); i < size; i++)
        text[i] = alphabet[next(seed) % strlen(alphabet)];
    check_parse(text, seed);
}

static void check_printed(double value, uint64_t *seed)
{
    char text[LONGEST];
    snprintf(text, sizeof text, "%.*e", (int)(next(seed) % 22), -value);
    check_parse(text, seed);
    snprintf(text, sizeof text, "%.*f", (int)(next(seed) % 25), value);
    check_parse(text, seed);
    /* At and next to the tie between two doubles. */
    long double tie = ((long double)value + nextafter(value, 0)) / 2;
    snprintf(text, sizeof text, "%.*Lg", 16 + (int)(next(seed) % 5), tie);
    check_parse(text, seed);
}

static size_t significant_digits(const char *text)
{
    size_t count = 0, zeros = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        zeros = *text == '0' ? zeros + 1 : *text == '.' ? zeros : 0;
    }
    return count - zeros;
}

static void check_print(double value)
{
    km_buffer out = {0};
    km_number_append(&out, value);
    const char *text = km_buffer_string(&out);
    int digits = (int)significant_digits(text);
    char nearest[40], shorter[40];
    snprintf(nearest, sizeof nearest, "%.*e", KM_MAX(digits - 1, 0), value);
    snprintf(shorter, sizeof shorter, "%.*e", KM_MAX(digits - 2, 0), value);
    if (bits_of(strtod(text, NULL)) != bits_of(value))
        km_fail("%s does not read back as %.17g", text, value);
    if (digits > 1 && strtod(shorter, NULL) == value)
        km_fail("%s is longer than %s", text, shorter);
    if (strtod(nearest, NULL) == value && strtold(nearest, NULL) != strtold(text, NULL))
        km_fail("%s is farther from the value than %s", text, nearest);
    free(out.bytes);
}

static void check_spellings(void)
{
    static const char *const spellings[] = {"0",
                                            "-0",
                                            "7",
                                            "-42",
                                            "99999999",
                                            "100000000",
                                            "1700000000.125",
                                            "0.1",
                                            "0.0001",
                                            "1e-05",
                                            "1.5e-07",
                                            "1e+17",
                                            "1e+23",
                                            "5e-324",
                                            "9007199254740992",
                                            "1200",
                                            "120000000000",
                                            "inf",
                                            "-inf",
                                            "nan",
                                            "1.7976931348623157e+308"};
    km_buffer out = {0};
    for (size_t i = 0; i < KM_LENGTH(spellings); i++, out.size = 0) {
        km_number_append(&out, strtod(spellings[i], NULL));
        if (strcmp(km_buffer_string(&out), spellings[i]) != 0)
            km_fail("%s was written as %s", spellings[i], out.bytes);
    }
    free(out.bytes);
}

int main(int argc, char **argv)
{
    static const char *const edges[] = {"9007199254740993",
                                        "18446744073709551616",
                                        "1e23",
                                        "1e309",
                                        "2.2250738585072011e-308",
                                        "4.9e-324",
                                        "1e-400",
                                        "0e999999",
                                        "9999999999999999999",
                                        "1e99999999999999999999",
                                        "+.5",
                                        "5.",
                                        "e-05",
                                        ".e+01",
                                        "-",
                                        "--1",
                                        "1e+05e+05",
                                        "-e-05"};
    uint64_t seed = 0, rounds = argc > 1 ? strtoull(argv[1], NULL, 10) : 30000;
    for (size_t i = 0; i < KM_LENGTH(edges); i++)
        check_parse(edges[i], &seed);
    check_spellings();
    for (int power = -1074; power <= 1023; power++)
        check_print(ldexp(1, power));
    for (uint64_t i = 0; i < rounds; i++) {
        double value = random_double(&seed);
        check_random_text(&seed);
        check_printed(value, &seed);
        check_print(i % 2 ? value : -value);
        check_print((double)(next(&seed) >> next(&seed) % 64) / (i % 2 ? 1 : 1000));
    }
    printf("%llu rounds agree\n", (unsigned long long)rounds);
    return 0;
}
