/* Seeded properties of binned sums and samples, against integer arithmetic and sorting. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/binned.h"
#include "base/hash.h"
#include "base/memory.h"
#include "table/sample.h"

enum { ROUNDS = 3000, TERMS = 40, SUM = KM_BINS + 1, KINDS = 60, OFFERS = 300 };

static void require(bool holds, const char *what, uint64_t round)
{
    if (!holds)
        km_fail("round %llu: %s", (unsigned long long)round, what);
}

static double any_double(uint64_t bits, int exponents)
{
    int exponent = (int)(km_mix(bits) % (uint64_t)exponents) - exponents / 2 - 130;
    int64_t mantissa = (int64_t)bits / 2048;
    return ldexp((double)mantissa, exponent);
}

static void check_order(uint64_t round)
{
    int64_t forward[SUM] = {0}, halves[2][SUM] = {{0}};
    int exponents = round % 2 ? 150 : 1940; /* bins that overlap, or the whole range */
    for (uint64_t i = 0; i < TERMS; i++) {
        double value = any_double(km_salt(round, i), exponents);
        int64_t alone[SUM] = {0};
        km_binned_add(alone, KM_BINS, value);
        require(km_binned_value(alone, KM_BINS) == value, "one double is not kept whole", round);
        km_binned_add(forward, KM_BINS, value);
        km_binned_add(halves[i % 2], KM_BINS, any_double(km_salt(round, TERMS - 1 - i), exponents));
    }
    km_binned_merge(halves[0], halves[1], KM_BINS);
    require(memcmp(forward, halves[0], sizeof forward) == 0, "the order changed a sum", round);
}

static void check_value(uint64_t round)
{
    int64_t sum[SUM] = {0}, expected = 0;
    for (uint64_t i = 0; i < TERMS; i++) {
        int64_t term = (int64_t)km_salt(round, i) / ((int64_t)1 << 17);
        km_binned_add(sum, KM_BINS, (double)term);
        expected += term;
    }
    require(km_binned_value(sum, KM_BINS) == (double)expected, "a sum is wrong", round);

    /* a × (a + 1) × 3 − a × a × 3 = 3a, though neither product fits a double. */
    int64_t wide[KM_WIDE_BINS + 1] = {0};
    double a = (double)(km_mix(round) >> 14);
    km_binned_add_product(wide, KM_WIDE_BINS, a, a + 1, 3);
    km_binned_add_product(wide, KM_WIDE_BINS, a, a, -3);
    require(km_binned_value(wide, KM_WIDE_BINS) == 3 * a, "a product was rounded", round);
}

/* A row's key is its value. Hashes collide on purpose. */
static void check_sample(uint64_t round)
{
    size_t capacity = round % KINDS + 1, rank = 0;
    km_sample *shards[] = {km_sample_new(1, capacity), km_sample_new(1, capacity)};
    uint64_t copies[KINDS] = {0};
    for (uint64_t i = 0; i < OFFERS; i++) {
        uint64_t bits = km_salt(round, i), kind = bits % KINDS;
        double value = (double)kind;
        km_sample_offer(shards[bits >> 63], (km_sample_entry){value, kind % 7, 1, 1}, &value);
        copies[kind]++;
    }
    km_sample_merge(shards[0], shards[1]);
    km_sample_sort(shards[0]);
    for (size_t kind = 0; kind < KINDS && rank < capacity; kind++) {
        if (copies[kind] == 0)
            continue;
        require(rank < km_sample_size(shards[0]) &&
                    *km_sample_row_at(shards[0], rank) == (double)kind &&
                    km_sample_entry_at(shards[0], rank)->copies == copies[kind],
                "a sample lost a row or a copy", round);
        rank++;
    }
    require(rank == km_sample_size(shards[0]), "a sample has rows too many", round);
    km_sample_free(shards[0]);
    km_sample_free(shards[1]);
}

int main(void)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        check_order(round);
        check_value(round);
        check_sample(round);
    }
    return 0;
}
