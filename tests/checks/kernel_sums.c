/*
 * Exact sums on seeded cases: those that are corrected from pass to pass, and those of shuffled
 * shards, have the bits of plain C's fresh ones, which in turn are near a long double reference.
 * Usage: kernel_sums CASES [FIRST_SEED]. Prints how many passes had to see their rows again.
 */
#include <stdio.h>

#include "base/binned.h"
#include "kernel/column_sums.h"
#include "kernel/label_sums.h"
#include "kernel_examples.h"

enum { PASSES = 5, SHARDS = 3 };

typedef struct {
    const km_rows *rows;
    const uint32_t *labels;
    km_label_sums *sums;
    size_t piece;
} addition;

static void add_piece(void *context, size_t worker, size_t index)
{
    const addition *job = context;
    size_t first = index * job->piece;
    km_rows rows = km_rows_slice(job->rows, first, KM_MIN(job->piece, job->rows->count - first));
    km_label_sums_add(job->sums, worker, &rows, first, job->labels ? job->labels + first : NULL);
}

/* Returns whether it took the rows twice. */
static bool run_pass(example *e, km_label_sums *sums, const double *variances,
                     const uint32_t *labels, km_pool *pool, double *rounded)
{
    addition job = {&e->rows, labels, sums, 1 + below(e, 2 * e->rows.count)};
    km_label_sums_begin(sums, e->centers, variances);
    for (;; job.labels = NULL) {
        km_pool_for(pool, (e->rows.count - 1) / job.piece + 1, add_piece, &job);
        if (km_label_sums_end(sums, rounded))
            return !job.labels;
    }
}

/* Deals the rows to shards, last first, and merges those through their bytes. */
static void sum_in_shards(example *e, const double *variances, const uint32_t *labels,
                          double *rounded)
{
    size_t count = e->space.count, dim = e->space.dim;
    km_exact_sums **totals = km_alloc(count, sizeof(km_exact_sums *));
    km_label_sums *sums = km_label_sums_new(count, dim, NULL);
    for (size_t shard = 0; shard < SHARDS; shard++) {
        km_label_sums_begin(sums, e->centers, variances);
        for (size_t i = e->rows.count; i-- > 0;) {
            km_rows row = km_rows_slice(&e->rows, i, 1);
            if (km_mix(i) % SHARDS == shard)
                km_label_sums_add(sums, 0, &row, 0, labels + i);
        }
        km_exact_sums **parts = km_label_sums_take(sums);
        for (size_t c = 0; c < count; c++) {
            if (!parts[c])
                continue;
            km_buffer bytes = {0};
            km_exact_sums_free(km_exact_sums_wire(&(km_wire){.out = &bytes}, parts[c], dim));
            km_wire wire = {.in = {bytes.bytes, bytes.size}};
            km_exact_sums *read = km_exact_sums_wire(&wire, NULL, dim);
            require(e, !wire.bad && wire.in.size == 0, "the form of stored sums");
            if (totals[c])
                km_exact_sums_merge(read, totals[c]);
            km_exact_sums_free(totals[c]);
            totals[c] = read;
            free(bytes.bytes);
        }
        free(parts);
    }
    memset(rounded, 0, count * km_sums_stride(dim) * sizeof *rounded);
    for (size_t c = 0; c < count; c++) {
        if (totals[c])
            km_exact_sums_round(totals[c], rounded + c * km_sums_stride(dim));
        km_exact_sums_free(totals[c]);
    }
    free(totals);
    km_label_sums_free(sums);
}

/* Each term may be off by 2^-49 of the largest, about an origin up to 64 deviations away. */
static void check_digits(const example *e, const double *variances, const uint32_t *labels,
                         const double *rounded, size_t c, size_t j)
{
    long double weight = 0, offsets = 0, squares = 0, rows = 0, first = 0, second = 0;
    long double reach = 64 * sqrtl(variances[c * e->space.dim + j]);
    for (size_t i = 0; i < e->rows.count; i++) {
        long double t =
            (long double)km_rows_value(&e->rows, i, j) - e->centers[c * e->rows.dim + j];
        long double w = labels[i] == c ? km_rows_weight(&e->rows, i) : 0;
        weight += w, offsets += w * t, squares += w * t * t, rows += labels[i] == c;
        first = fmaxl(first, w * (fabsl(t) + reach));
        second = fmaxl(second, w * (fabsl(t) + reach) * (fabsl(t) + reach));
    }
    km_cluster_sums sums = km_sums_of(rounded, e->space.dim, c);
    long double share = rows * 0x1p-47L, underflow = rows * 0x1p-1060L * (1 + reach);
    require(e, sums.rows == rows && fabsl(sums.weight - weight) <= weight * 0x1p-45L, "a weight");
    require(e, fabsl(sums.offsets[j] - offsets) <= first * share + underflow, "a sum");
    require(e, fabsl(sums.squares[j] - squares) <= second * share + underflow, "a sum of squares");
}

/* Gives most clusters their means and variances, and some rows other labels. */
static void iterate(example *e, const double *rounded, double *variances, uint32_t *labels,
                    size_t used)
{
    size_t dim = e->space.dim;
    for (size_t c = 0; c < e->space.count; c++) {
        km_cluster_sums sums = km_sums_of(rounded, dim, c);
        for (size_t j = 0, moves = below(e, 2); moves && sums.rows > 0 && j < dim; j++) {
            double shift = sums.offsets[j] / sums.weight;
            e->centers[c * dim + j] += shift;
            variances[c * dim + j] = fmax(sums.squares[j] / sums.weight - shift * shift, 0);
        }
    }
    /* Every thirteenth row may be an outlier, which takes a sum's level with it. */
    size_t step = below(e, 2) ? 13 : 1 + below(e, 40), label = below(e, used);
    for (size_t i = 0; i < e->rows.count; i += step)
        labels[i] = (uint32_t)(step == 13 ? label : below(e, used));
}

typedef int64_t column_total[3][KM_WIDE_BINS + 1];

static void take_part(void *totals, size_t column, size_t power, double part)
{
    km_binned_add(((column_total *)totals)[column][power], KM_WIDE_BINS, part);
}

/* Every set gives the same parts, and they add up to the unrounded products. */
static void check_columns(example *e)
{
    size_t dim = e->rows.dim, j = below(e, dim);
    bool gaps = e->rows.type != KM_U8 && !below(e, 4);
    if (gaps)
        put(e, below(e, e->rows.count) * dim + j, NAN);
    column_total *expected = km_alloc(2 * dim, sizeof *expected), *actual = expected + dim;
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        km_column_sums(&e->rows, gaps, take_part,
                       isa == KM_SCALAR ? expected : memset(actual, 0, dim * sizeof *actual));
        require(e, isa == KM_SCALAR || !memcmp(expected, actual, dim * sizeof *actual), "a part");
    }
    for (size_t power = 0; power < 3; power++) {
        int64_t *total = expected[j][power];
        double size = 0;
        for (size_t i = 0; i < e->rows.count; i++) {
            double x = km_rows_value(&e->rows, i, j), w = km_rows_weight(&e->rows, i);
            if (isnan(x))
                continue;
            km_binned_add_product(total, KM_WIDE_BINS, -w, power > 0 ? x : 1, power > 1 ? x : 1);
            size += w * pow(fabs(x), (double)power);
        }
        require(e, fabs(km_binned_value(total, KM_WIDE_BINS)) <= size * 0x1p-200, "a column's sum");
    }
    free(expected);
}

static size_t check_example(uint64_t seed, km_pool *pool)
{
    example e = example_new(seed);
    size_t count = e.space.count, dim = e.space.dim, length = count * km_sums_stride(dim);
    size_t used = below(&e, 2) ? count : KM_MIN(count, 3), repeats = 0;
    double *variances = km_alloc(count * dim, sizeof *variances);
    double *expected = km_alloc(2 * length, sizeof *expected), *actual = expected + length;
    uint32_t *labels = km_alloc(e.rows.count, sizeof *labels);
    for (size_t i = 0; i < e.rows.count; i++)
        labels[i] = (uint32_t)below(&e, used);
    km_label_sums *fresh = km_label_sums_new(count, dim, NULL), *kept[KM_ISA_COUNT];
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
        kept[isa] = km_label_sums_new(count, dim, pool);
        km_label_sums_remember(kept[isa],
                               &(km_allowance){e.rows.count, .budget = seed % 7 ? SIZE_MAX : 0});
    }
    for (size_t pass = 0; pass < PASSES; pass++) {
        km_isa_force(KM_SCALAR);
        run_pass(&e, fresh, variances, labels, NULL, expected);
        check_digits(&e, variances, labels, expected, labels[0], below(&e, dim));
        for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
            if (!km_isa_supported(isa))
                continue;
            km_isa_force(isa);
            repeats += run_pass(&e, kept[isa], variances, labels, pool, actual);
            require(&e, memcmp(expected, actual, length * sizeof *actual) == 0, "a corrected sum");
        }
        if (pass == seed % PASSES) {
            sum_in_shards(&e, variances, labels, actual);
            require(&e, memcmp(expected, actual, length * sizeof *actual) == 0, "a sum of shards");
        }
        iterate(&e, expected, variances, labels, used);
    }
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++)
        km_label_sums_free(kept[isa]);
    km_label_sums_free(fresh);
    free(labels);
    free(expected);
    free(variances);
    check_columns(&e);
    example_free(&e);
    return repeats;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        km_fail("usage: kernel_sums CASES [FIRST_SEED]");
    uint64_t cases = strtoull(argv[1], NULL, 10),
             first = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    km_pool *pool = km_pool_new(3);
    size_t repeats = 0;
    for (uint64_t seed = first; seed < first + cases; seed++)
        repeats += check_example(seed, seed % 4 ? NULL : pool);
    km_pool_free(pool);
    printf("%zu\n", repeats);
    return 0;
}
