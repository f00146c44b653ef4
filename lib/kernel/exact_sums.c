#include "kernel/exact_sums.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* A term adds up to 2^(KM_BIN_BITS - 1) to a total, and two totals may be added before a carry. */
enum { MOST_PENDING = 1 << (62 - KM_BIN_BITS) };
#define MOST_TOTAL (INT64_C(1) << 61)

/* No term within the limits of rows.h goes higher, and no total there overflows a double. */
enum { HIGHEST_LEVEL = 38 };

/* That of a term of 1. Files hold levels less this, which takes fewer bits. */
enum { USUAL_LEVEL = 20 };

/* The kernels fetch the rest as they go. */
enum { FETCHED_SUMS = 64 };

/* Of all that lies from the totals on. */
static size_t cleared_bytes(size_t dim, bool counted)
{
    return (4 + counted) * km_sums_half(dim) * sizeof(int64_t) + km_sums_stride(dim);
}

km_exact_sums *km_exact_sums_new(size_t dim, bool counted)
{
    size_t half = km_sums_half(dim), head = KM_ROUND_UP(sizeof(km_exact_sums), KM_CACHE_LINE);
    char *memory =
        km_alloc_zeroed_aligned(head + half * sizeof(double) + cleared_bytes(dim, counted), 1);
    int64_t *totals = (int64_t *)(memory + head) + half;
    km_exact_sums sums = {.dim = dim,
                          .levels = (uint8_t *)(totals + (4 + counted) * half),
                          .totals = {totals, totals + 2 * half},
                          .counts = counted ? totals + 4 * half : NULL,
                          .shift = (double *)(memory + head)};
    return memcpy(memory, &sums, sizeof sums);
}

void km_exact_sums_fetch(const km_exact_sums *sums, size_t dim, const double *origin)
{
    size_t half = km_sums_half(dim), head = KM_ROUND_UP(sizeof *sums, KM_CACHE_LINE);
    const int64_t *totals = (const int64_t *)((const char *)sums + head) + half;
    __builtin_prefetch(sums);
    __builtin_prefetch(totals + 4 * half);
    __builtin_prefetch((const char *)(totals + 4 * half) + half);
    for (size_t j = 0; j < KM_MIN(half, FETCHED_SUMS); j += KM_CACHE_LINE / sizeof *totals) {
        __builtin_prefetch(origin + j);
        for (size_t i = 0; i < 4; i++)
            __builtin_prefetch(totals + i * half + j, 1);
    }
}

void km_exact_sums_free(km_exact_sums *sums)
{
    if (sums)
        free(sums->carries);
    free(sums);
}

static bool is_clear(const km_exact_sums *sums)
{
    return sums->pending == 0 && !sums->carries;
}

void km_exact_sums_clear(km_exact_sums *sums)
{
    if (is_clear(sums))
        return;
    memset(sums->totals[0], 0, cleared_bytes(sums->dim, sums->counts));
    free(sums->carries);
    sums->carries = NULL;
    sums->pending = 0;
}

static int64_t bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* 1 over the unit of a bin. */
static double scale_of(unsigned level)
{
    uint64_t bits = (uint64_t)(2046 - level * KM_BIN_BITS) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

/* Wraps where a damaged file would otherwise make the addition undefined. */
static void add_to(int64_t *total, int64_t times, uint64_t amount)
{
    *total = (int64_t)((uint64_t)*total + (uint64_t)times * amount);
}

static void carry(km_exact_sums *sums)
{
    size_t stride = km_sums_stride(sums->dim);
    if (!sums->carries)
        sums->carries = km_alloc(2 * stride, sizeof *sums->carries);
    for (size_t i = 0; i < 2 * stride; i++) {
        int64_t *total = &sums->totals[i % 2][i / 2];
        add_to(&sums->carries[i], 1, (uint64_t)(*total >> KM_CARRY_BITS));
        *total &= (INT64_C(1) << KM_CARRY_BITS) - 1;
    }
    sums->pending = 1;
}

static void note_terms(km_exact_sums *sums, size_t terms)
{
    sums->pending += terms;
    if (sums->pending > MOST_PENDING)
        carry(sums);
}

static void lift(km_exact_sums *sums, size_t index, unsigned level)
{
    if (level <= sums->levels[index])
        return;
    bool adjacent = level == sums->levels[index] + 1U;
    sums->totals[1][index] = adjacent ? sums->totals[0][index] : 0;
    sums->totals[0][index] = 0;
    if (sums->carries) {
        sums->carries[2 * index + 1] = adjacent ? sums->carries[2 * index] : 0;
        sums->carries[2 * index] = 0;
    }
    if (sums->counts && index < sums->dim)
        sums->counts[index] = (int32_t)sums->counts[index];
    sums->levels[index] = (uint8_t)level;
}

/* A term reaches a bin if it exceeds half the bin's unit. */
static unsigned level_of(double magnitude)
{
    return magnitude > 0 ? (unsigned)(((bits_of(magnitude) - 1) >> 52) + 1) / KM_BIN_BITS : 0;
}

void km_exact_sums_reach(km_exact_sums *sums, size_t index, double magnitude)
{
    lift(sums, index, level_of(magnitude));
}

/* A term's shares of the two totals of a sum, whose level it may not pass. */
typedef struct {
    uint64_t high, low;
} split;

static split split_term(double term, double scale)
{
    double high = term * scale + KM_HIGH_BIAS;
    double low = term * scale + (KM_HIGH_BIAS + KM_LOW_BIAS - high);
    return (split){(uint64_t)bits_of(high) - (uint64_t)bits_of(KM_HIGH_BIAS),
                   (uint64_t)bits_of(low) - (uint64_t)bits_of(KM_LOW_BIAS)};
}

static void add_split(km_exact_sums *sums, size_t index, split shares, int64_t times)
{
    add_to(&sums->totals[0][index], times, shares.high);
    add_to(&sums->totals[1][index], times, shares.low);
}

/* The definition. Returns whether the term reaches the sum's level. */
static bool add_term(km_exact_sums *sums, size_t index, double term, int64_t times)
{
    km_exact_sums_reach(sums, index, fabs(term));
    split shares = split_term(term, scale_of(sums->levels[index]));
    add_split(sums, index, shares, times);
    return shares.high != 0;
}

static void add(km_exact_sums *sums, const km_run *run)
{
    int64_t sign = run->leaving ? -1 : 1;
    for (const uint32_t *row = run->which; row < run->which + run->count; row++) {
        for (size_t j = 0; j < sums->dim; j++) {
            double offset = km_rows_value(run->rows, *row, j) - run->origin[j];
            double term = km_rows_weight(run->rows, *row) * offset;
            uint64_t reaches = add_term(sums, j, term, sign);
            add_term(sums, km_sums_half(sums->dim) + j, term * offset, sign);
            if (sums->counts)
                add_to(&sums->counts[j], sign, (term != 0) + (reaches << 32));
        }
    }
}

static void add_weights(km_exact_sums *sums, const km_run *run)
{
    const double *weights = run->rows->weights;
    int64_t largest = 0;
    for (size_t i = 0; i < run->count; i++)
        largest = KM_MAX(largest, bits_of(weights[run->which[i]]));
    double magnitude;
    memcpy(&magnitude, &largest, sizeof magnitude);
    km_exact_sums_reach(sums, sums->dim, magnitude);
    double scale = scale_of(sums->levels[sums->dim]);
    split total = {0};
    for (size_t i = 0; i < run->count; i++) {
        split shares = split_term(weights[run->which[i]], scale);
        total = (split){total.high + shares.high, total.low + shares.low};
    }
    add_split(sums, sums->dim, total, run->leaving ? -1 : 1);
}

void km_exact_sums_add(km_exact_sums *sums, const km_run *run)
{
    int64_t count = run->leaving ? -(int64_t)run->count : (int64_t)run->count;
    KM_ISA_PICK(km_exact_sum_kernels)->add(sums, run);
    add_term(sums, km_sums_half(sums->dim) + sums->dim, 1, count);
    if (run->rows->weights)
        add_weights(sums, run);
    else
        add_term(sums, sums->dim, 1, count);
    note_terms(sums, run->count);
}

void km_exact_sums_merge(km_exact_sums *into, const km_exact_sums *from)
{
    if (is_clear(from))
        return;
    if (from->carries && !into->carries)
        carry(into);
    for (size_t i = 0; i < km_sums_stride(into->dim); i++) {
        lift(into, i, from->levels[i]);
        size_t below = (size_t)(into->levels[i] - from->levels[i]);
        for (size_t bin = below; bin < 2; bin++) {
            add_to(&into->totals[bin][i], 1, (uint64_t)from->totals[bin - below][i]);
            if (from->carries)
                add_to(&into->carries[2 * i + bin], 1,
                       (uint64_t)from->carries[2 * i + bin - below]);
        }
        if (into->counts && from->counts && i < into->dim)
            into->counts[i] += below ? (int32_t)from->counts[i] : from->counts[i];
    }
    note_terms(into, from->pending);
}

static inline __int128 total_of(const km_exact_sums *sums, size_t bin, size_t index)
{
    __int128 carried = sums->carries ? sums->carries[2 * index + bin] : 0;
    return carried * (INT64_C(1) << KM_CARRY_BITS) + sums->totals[bin][index];
}

bool km_exact_sums_settle(km_exact_sums *sums)
{
    size_t dim = sums->dim, half = km_sums_half(dim);
    if (total_of(sums, 0, half + dim) == 0) {
        km_exact_sums_clear(sums);
        return true;
    }
    /* Weights and squares are never negative, so their totals show if any reaches the level. */
    bool sound = total_of(sums, 0, dim) != 0;
    for (size_t j = 0; j < dim; j++) {
        if (sums->counts[j] == 0)
            sums->levels[j] = sums->levels[half + j] = 0;
        else if ((sums->counts[j] >> 32 == 0 && sums->levels[j] > 0) ||
                 (total_of(sums, 0, half + j) == 0 && sums->levels[half + j] > 0))
            sound = false;
    }
    return sound;
}

/* Each total rounds once, so it does not matter when it carried. */
static double value_of(const km_exact_sums *sums, size_t index)
{
    double low = (double)total_of(sums, 1, index) / (double)(INT64_C(1) << KM_BIN_BITS);
    return ((double)total_of(sums, 0, index) + low) / scale_of(sums->levels[index]);
}

static void round_features(const km_exact_sums *sums, double weight, double *rounded)
{
    size_t half = km_sums_half(sums->dim);
    for (size_t j = 0; j < sums->dim; j++) {
        double about_origin = value_of(sums, j), offsets = about_origin - weight * sums->shift[j];
        double squares = value_of(sums, half + j) - sums->shift[j] * (about_origin + offsets);
        rounded[j] = offsets;
        rounded[half + j] = squares > 0 ? squares : 0;
    }
}

const km_exact_sum_kernels km_exact_sum_kernels_scalar = {add, round_features};

void km_exact_sums_round(const km_exact_sums *sums, double *rounded)
{
    size_t dim = sums->dim, half = km_sums_half(dim);
    double weight = value_of(sums, dim);
    (sums->carries ? round_features : KM_ISA_PICK(km_exact_sum_kernels)->round)(sums, weight,
                                                                                rounded);
    for (size_t j = dim; j < half; j++) {
        rounded[j] = j == dim ? weight : 0;
        rounded[half + j] = j == dim ? value_of(sums, half + dim) : 0;
    }
}

/* Leaves carries only if some total needs them, and then as large as they can be. */
static void normalize(km_exact_sums *sums)
{
    size_t length = 2 * km_sums_stride(sums->dim), i = 0;
    if (!sums->carries)
        return;
    while (i < length && total_of(sums, i % 2, i / 2) <= MOST_TOTAL &&
           total_of(sums, i % 2, i / 2) >= -MOST_TOTAL)
        i++;
    if (i < length) {
        carry(sums);
        return;
    }
    for (i = 0; i < length; i++)
        sums->totals[i % 2][i / 2] = (int64_t)total_of(sums, i % 2, i / 2);
    free(sums->carries);
    sums->carries = NULL;
    sums->pending = MOST_PENDING;
}

/*
 * The squares of a single row follow from its sums. This takes those away, which leaves zeros to
 * store, or with a `sign` of 1 puts them back. It is undone exactly whatever the sums are.
 */
static void predict_squares(km_exact_sums *sums, int64_t *levels, int64_t sign)
{
    size_t half = km_sums_half(sums->dim);
    for (size_t j = 0; j < sums->dim; j++) {
        double low = (double)sums->totals[1][j] / (double)(INT64_C(1) << KM_BIN_BITS);
        double term = ((double)sums->totals[0][j] + low) / scale_of(sums->levels[j]);
        double square = KM_MIN(term * term, 0x1p900);
        unsigned level = level_of(square);
        add_to(&levels[j], sign, (uint64_t)level - USUAL_LEVEL);
        add_split(sums, half + j, split_term(square, scale_of(level)), sign);
    }
}

/* The sums of the offsets and the weight from 0, or those of the squares and the rows from half. */
static void wire_half(km_wire *wire, km_exact_sums *sums, size_t first, bool predicted,
                      int64_t *levels)
{
    size_t width = sums->dim + 1;
    bool reading = km_wire_reading(wire), valid = true;
    for (size_t j = 0; !reading && j < width; j++)
        levels[j] = sums->levels[first + j] - USUAL_LEVEL;
    if (predicted && !reading)
        predict_squares(sums, levels, -1);
    km_wire_packed(wire, levels, width);
    km_wire_packed(wire, sums->totals[0] + first, width);
    km_wire_packed(wire, sums->totals[1] + first, width);
    if (sums->carries)
        km_wire_packed(wire, sums->carries + 2 * first, 2 * width);
    if (predicted)
        predict_squares(sums, levels, 1);
    for (size_t j = 0; reading && j < width; j++) {
        uint64_t level = (uint64_t)levels[j] + USUAL_LEVEL;
        valid &= level <= HIGHEST_LEVEL;
        sums->levels[first + j] = (uint8_t)KM_MIN(level, HIGHEST_LEVEL);
    }
    km_wire_require(wire, valid);
}

km_exact_sums *km_exact_sums_wire(km_wire *wire, km_exact_sums *sums, size_t dim)
{
    enum { CARRIES = 1, ONE_ROW = 2 };
    size_t half = km_sums_half(dim);
    uint8_t flags = 0;
    if (!km_wire_reading(wire)) {
        normalize(sums);
        bool single = value_of(sums, dim) == 1 && value_of(sums, half + dim) == 1;
        flags = sums->carries ? CARRIES : single ? ONE_ROW : 0;
    }
    km_wire_bytes(wire, &flags, 1);
    if (!km_wire_require(wire, flags <= ONE_ROW && wire->in.size >= 7 * (dim / 8)))
        return NULL;
    if (km_wire_reading(wire))
        sums = km_exact_sums_new(dim, false);
    if (flags == CARRIES && !sums->carries)
        carry(sums);
    int64_t *levels = km_resize(NULL, half, sizeof *levels);
    km_wire_packed(wire, sums->shift, dim);
    wire_half(wire, sums, 0, false, levels);
    wire_half(wire, sums, half, flags == ONE_ROW, levels);
    free(levels);
    if (!km_wire_reading(wire))
        return sums;
    bool valid = true;
    for (size_t j = 0; j < dim; j++)
        valid &= fabs(sums->shift[j]) <= 2 * KM_MAX_MAGNITUDE;
    km_wire_require(wire, valid);
    /* As few terms as could make these totals, so that a merge seldom has to carry. */
    uint64_t bits = 0;
    for (const int64_t *total = sums->totals[0]; total < sums->totals[0] + 4 * half; total++)
        bits |= (uint64_t)(*total ^ *total >> 63);
    sums->pending = KM_MIN((bits >> (KM_BIN_BITS - 1)) + 1, MOST_PENDING);
    return sums;
}
