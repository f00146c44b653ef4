/* Binned sums of a run of rows. Lanes are features, and a vector's totals stay in registers. */
#include "kernel/exact_sums.h"
#include "base/memory.h"
#include "kernel/simd/lanes.h"

/* How far ahead things are fetched: bytes of a row, and sums. */
enum { LOOKAHEAD = 256, SUMS_AHEAD = 64 };

typedef struct {
    f64v scale; /* 1 over the unit of the level's bin */
    u64v high, low;
} binned;

INLINE binned binned_new(const uint8_t *levels)
{
    u64v exponents = 2046 - u64_multiply_halves(u64_load_bytes(levels), u64_splat(KM_BIN_BITS));
    return (binned){.scale = (f64v)(exponents << 52)};
}

/* The product is exact, so it does not matter whether it is fused. Returns the biased high part. */
INLINE f64v add_term(binned *sum, f64v term)
{
    f64v high = f64_multiply_add(term, sum->scale, f64_splat(KM_HIGH_BIAS));
    sum->high += (u64v)high;
    sum->low += (u64v)f64_multiply_add(term, sum->scale, KM_HIGH_BIAS + KM_LOW_BIAS - high);
    return high;
}

INLINE u64v exceeds(const binned *sum, f64v magnitude)
{
    return (u64v)(magnitude * sum->scale > (double)(INT64_C(1) << (KM_BIN_BITS - 1)));
}

INLINE void add_lanes(int64_t *totals, u64v amounts, bool leaving)
{
    u64_store((uint64_t *)totals, u64_load(totals) + (leaving ? -amounts : amounts));
}

INLINE void commit(const km_exact_sums *sums, const km_run *run, size_t index, binned sum)
{
    u64v high_bias = (u64v)f64_splat(KM_HIGH_BIAS), low_bias = (u64v)f64_splat(KM_LOW_BIAS);
    add_lanes(sums->totals[0] + index, sum.high - high_bias * run->count, run->leaving);
    add_lanes(sums->totals[1] + index, sum.low - low_bias * run->count, run->leaving);
}

/* As km_exact_sums_reach, for a vector. Every sum's first term comes here. */
static void lift_levels(km_exact_sums *sums, size_t index, f64v magnitudes)
{
    if (sums->carries) {
        for (size_t i = 0; i < LANES64; i++)
            km_exact_sums_reach(sums, index + i, magnitudes[i]);
        return;
    }
    typedef uint8_t bytes __attribute__((vector_size(LANES64), aligned(1)));
    u64v exponents = ((((u64v)magnitudes - 1) >> 52) + 1) & (u64v)(magnitudes > 0);
    u64v wanted = u64_multiply_halves(exponents, u64_splat((1 << 16) / KM_BIN_BITS + 1)) >> 16;
    u64v old = u64_load_bytes(sums->levels + index), stays = (u64v)(wanted <= old);
    u64v high = u64_load(sums->totals[0] + index), low = u64_load(sums->totals[1] + index);
    u64_store((uint64_t *)sums->totals[0] + index, high & stays);
    u64_store((uint64_t *)sums->totals[1] + index,
              (low & stays) | (high & (u64v)(wanted == old + 1)));
    *(bytes *)(sums->levels + index) =
        __builtin_convertvector(u64_select(stays, old, wanted), bytes);
    if (sums->counts && index < sums->dim) {
        u64v counts = u64_load(sums->counts + index);
        u64v lower = ((counts & UINT32_MAX) ^ 0x80000000U) - 0x80000000U;
        u64_store((uint64_t *)sums->counts + index, u64_select(stays, counts, lower));
    }
}

typedef struct {
    km_exact_sums *sums;
    km_exact_sums copy; /* which no store can seem to change */
    km_run run;
    const char *end, *starts[KM_LONGEST_RUN];
    double weights[KM_LONGEST_RUN], scales[KM_LONGEST_RUN];
} addition;

/* What a vector of features gathers over a run. */
typedef struct {
    binned offsets, squares;
    f64v largest, largest_square; /* of the terms, in magnitude */
    u64v counts;
} gathered;

INLINE void add_values(bool plain, bool counted, const addition *job, size_t i, f64v values,
                       f64v origin, gathered *to)
{
    f64v offset = (plain ? values : values * job->scales[i]) - origin;
    f64v term = plain ? offset : job->weights[i] * offset, square = term * offset;
    f64v high = add_term(&to->offsets, term);
    add_term(&to->squares, square);
    to->largest = f64_max_magnitude(to->largest, term);
    if (!plain)
        to->largest_square = f64_max(to->largest_square, square);
    if (counted) {
        to->counts = u64_add_unless_equal(to->counts, 1, term, (f64v){0});
        to->counts =
            u64_add_unless_equal(to->counts, UINT64_C(1) << 32, high, f64_splat(KM_HIGH_BIAS));
    }
}

#if VECTOR_BYTES == 64
/* The lower half of the lanes twice; and the upper half combined with the lower, then zeros. */
#define TWICE(vector) _mm512_shuffle_f64x2(vector, vector, 0x44)
#define UPPER(vector) _mm512_maskz_shuffle_f64x2(0x0f, (f64v)(vector), (f64v)(vector), 0x0e)
#define LOWER(vector) _mm512_maskz_mov_pd(0x0f, (f64v)(vector))
#define ADD_HALVES(vector) ((u64v)LOWER(vector) + (u64v)UPPER(vector))

/* Where the last features fill half a vector at most, rows go two at a time. Returns how many. */
INLINE size_t add_pairs(km_type type, bool counted, const addition *job, size_t j, f64v origin,
                        gathered *to)
{
    size_t lanes = job->copy.dim - j, count = job->run.count / 2 * 2;
    if (lanes > LANES64 / 2 || type == KM_U8 || count < 8)
        return 0;
    gathered both = {.offsets.scale = TWICE(to->offsets.scale),
                     .squares.scale = TWICE(to->squares.scale)};
    __mmask8 lower = (__mmask8)((1U << lanes) - 1), upper = (__mmask8)(lower << 4);
    for (size_t i = 0; i < count; i += 2) {
        /* Lanes that a mask leaves out are not read. */
        const char *a = job->starts[i] + j * km_type_size(type);
        const char *b = job->starts[i + 1] + (j - 4) * km_type_size(type);
        f64v values =
            type == KM_F64
                ? _mm512_mask_loadu_pd(_mm512_maskz_loadu_pd(lower, a), upper, b)
                : _mm512_cvtps_pd(_mm256_mask_loadu_ps(_mm256_maskz_loadu_ps(lower, a), upper, b));
        add_values(true, counted, job, i, values, TWICE(origin), &both);
    }
    /* The upper lanes get what as many terms of 0 would give. */
    u64v biases = (u64v)(UPPER(f64_splat(1)) == 0) & count;
    u64v high = (u64v)f64_splat(KM_HIGH_BIAS) * biases, low = (u64v)f64_splat(KM_LOW_BIAS) * biases;
    to->offsets.high = ADD_HALVES(both.offsets.high) + high;
    to->offsets.low = ADD_HALVES(both.offsets.low) + low;
    to->squares.high = ADD_HALVES(both.squares.high) + high;
    to->squares.low = ADD_HALVES(both.squares.low) + low;
    to->counts = ADD_HALVES(both.counts);
    to->largest = f64_max(LOWER(both.largest), UPPER(both.largest));
    return count;
}
#else
#define add_pairs(...) 0
#endif

/* Adds the vector of features at j. Or, if it may, lifts levels that were too low and says no. */
INLINE bool add_vector(km_type type, bool plain, bool counted, bool whole, const addition *job,
                       size_t j, bool may_lift)
{
    const km_exact_sums *sums = &job->copy;
    size_t half = km_sums_half(sums->dim);
    gathered all = {binned_new(sums->levels + j), .squares = binned_new(sums->levels + half + j)};
    f64v origin = f64_load(job->run.origin + j);
    if (whole && j * sizeof(double) % KM_CACHE_LINE == 0) {
        __builtin_prefetch(job->run.origin + j + SUMS_AHEAD);
        UNROLLED
        for (size_t i = 0; i < 4U + counted; i++)
            __builtin_prefetch(sums->totals[0] + i * half + j + SUMS_AHEAD, 1);
    }
    size_t i = plain && !whole ? add_pairs(type, counted, job, j, origin, &all) : 0;
    for (; i < job->run.count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it loses count of them */
        const char *row = job->starts[i];
        if (whole)
            __builtin_prefetch(row + j * km_type_size(type) + LOOKAHEAD);
        f64v values = whole ? f64_load_values(type, row, j)
                            : f64_load_some(type, row, j, sums->dim - j, job->end);
        add_values(plain, counted, job, i, values, origin, &all);
    }
    if (plain)
        all.largest_square = all.largest * all.largest;
    if (may_lift &&
        u64_any(exceeds(&all.offsets, all.largest) | exceeds(&all.squares, all.largest_square))) {
        lift_levels(job->sums, j, all.largest);
        lift_levels(job->sums, half + j, all.largest_square);
        return false;
    }
    commit(sums, &job->run, j, all.offsets);
    commit(sums, &job->run, half + j, all.squares);
    if (counted)
        add_lanes(sums->counts + j, all.counts, job->run.leaving);
    return true;
}

INLINE void add_run(km_type type, bool plain, bool counted, const addition *job)
{
    size_t dim = job->copy.dim, j = 0;
    for (bool added = true; j + LANES64 <= dim; j += added ? LANES64 : 0)
        added = add_vector(type, plain, counted, true, job, j, added);
    for (bool added = true; j < dim; j += added ? LANES64 : 0)
        added = add_vector(type, plain, counted, false, job, j, added);
}

static void add(km_exact_sums *sums, const km_run *run)
{
    const km_rows *rows = run->rows;
    row_array array = array_of(rows->type, rows->values, rows->count, rows->dim);
    bool plain = !rows->weights && !rows->scales;
    addition job;
    job.sums = sums;
    job.copy = *sums;
    job.run = *run;
    job.end = array.end;
    locate(array, run->which, run->count, job.starts);
    for (size_t i = 0; i < run->count && !plain; i++) {
        job.weights[i] = km_rows_weight(rows, run->which[i]);
        job.scales[i] = rows->scales ? rows->scales[run->which[i]] : 1;
    }
    if (plain && sums->counts)
        WITH_TYPE(rows->type, add_run, true, true, &job);
    else if (plain)
        WITH_TYPE(rows->type, add_run, true, false, &job);
    else if (sums->counts)
        WITH_TYPE(rows->type, add_run, false, true, &job);
    else
        WITH_TYPE(rows->type, add_run, false, false, &job);
}

INLINE f64v value_of(const km_exact_sums *sums, size_t index)
{
    typedef int64_t i64v __attribute__((vector_size(VECTOR_BYTES)));
    f64v high = __builtin_convertvector((i64v)u64_load(sums->totals[0] + index), f64v);
    f64v low = __builtin_convertvector((i64v)u64_load(sums->totals[1] + index), f64v);
    return (high + low / (double)(INT64_C(1) << KM_BIN_BITS)) /
           binned_new(sums->levels + index).scale;
}

static void round_features(const km_exact_sums *sums, double weight, double *rounded)
{
    size_t half = km_sums_half(sums->dim);
    for (size_t j = 0; j < sums->dim; j += LANES64) {
        f64v shift = f64_load(sums->shift + j), about_origin = value_of(sums, j);
        f64v offsets = about_origin - weight * shift;
        f64v squares = value_of(sums, half + j) - shift * (about_origin + offsets);
        f64_store(rounded + j, offsets);
        f64_store(rounded + half + j, (f64v)((u64v)squares & (u64v)(squares > 0)));
    }
}

const km_exact_sum_kernels KM_ISA_SYMBOL(km_exact_sum_kernels) = {add, round_features};
