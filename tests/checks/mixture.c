/*
 * On seeded cases, holds the mixture's definition against a long double one that uses libm, and
 * every vector variant against the definition, bit for bit.
 * Usage: mixture CASES. Prints the instruction sets that it checked.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "kernel/isa.h"
#include "kernel/mixture.h"
#include "kernel/sums.h"

typedef enum { OVERLAPPING, TIGHT, OFFSET, TWINS, REMOTE, KINDS } data_kind;

typedef struct {
    uint64_t seed, draws;
    data_kind kind;
    km_rows rows;
    km_space space;
    void *values;
    double *means, *precisions, *priors, *weights;
    double *regressions; /* or NULL */
    size_t stride;
} example;

/* All that the kernel gives. */
typedef struct {
    double likelihood;
    double *sums, *products, *log_densities, *memberships;
    uint32_t *labels;
} outcome;

static double uniform(example *e)
{
    return km_draw(e->draws++, km_mix(e->seed));
}

static size_t below(example *e, size_t limit)
{
    return (size_t)(uniform(e) * (double)limit);
}

static void expect(bool holds, const example *e, const char *what)
{
    if (!holds)
        km_fail("%s, seed %zu: wrong %s", km_isa_name(km_isa_current()), (size_t)e->seed, what);
}

static void draw_components(example *e, size_t count, size_t dim)
{
    e->means = km_alloc(count * dim, sizeof(double));
    e->precisions = km_alloc(count * dim, sizeof(double));
    e->priors = km_alloc(count, sizeof(double));
    for (size_t i = 0; i < count * dim; i++) {
        bool twin = e->kind == TWINS && i >= 2 * dim;
        double spread = e->kind == TIGHT ? 1e6 : 12 / sqrt((double)dim);
        double mean = (e->kind == OFFSET ? 1.7e9 : 20) + spread * uniform(e);
        double precision = (e->kind == REMOTE ? 1e250 : 1) * (0.5 + uniform(e));
        e->means[i] = twin ? e->means[i - 2 * dim] : mean;
        e->precisions[i] = twin ? e->precisions[i - 2 * dim] : precision;
    }
    for (size_t c = 0; c < count; c++)
        e->priors[c] = c + 1 < count && below(e, 8) == 0 ? 0 : 1 / (double)count;
    e->space = (km_space){count, dim, e->means, e->precisions, dim};
}

static void draw_regressions(example *e)
{
    size_t pairs = km_pair_count(e->space.dim);
    e->stride = below(e, 3) ? pairs : 0;
    e->regressions = km_alloc(e->space.count * pairs, sizeof(double));
    /* Remote rows overflow these to infinities of both signs. */
    double size = e->kind == REMOTE ? 1e250 : 1 / sqrt((double)e->space.dim);
    for (size_t i = 0; i < e->space.count * pairs; i++)
        e->regressions[i] = size * (uniform(e) - 0.5);
}

static void draw_rows(example *e, km_type type, size_t count, size_t dim)
{
    e->values = km_alloc(count * dim, km_type_size(type));
    e->weights = below(e, 2) ? km_alloc(count, sizeof(double)) : NULL;
    for (size_t row = 0; row < count; row++) {
        const double *mean = e->means + below(e, e->space.count) * dim;
        for (size_t j = 0; j < dim; j++) {
            double value = mean[j] + 4 * uniform(e) - 2;
            if (type == KM_F64)
                ((double *)e->values)[row * dim + j] = e->kind == REMOTE ? value * 1e98 : value;
            else if (type == KM_F32)
                ((float *)e->values)[row * dim + j] = (float)value;
            else
                ((uint8_t *)e->values)[row * dim + j] = (uint8_t)fmin(value, 255);
        }
        if (e->weights)
            e->weights[row] = (e->kind == REMOTE ? KM_MAX_WEIGHT : 5) * uniform(e);
    }
    e->rows = (km_rows){
        .values = e->values, .type = type, .count = count, .dim = dim, .weights = e->weights};
}

static example example_new(uint64_t seed)
{
    static const size_t dims[] = {1, 2, 3, 4, 7, 8, 9, 16, 19, 31, 32, 33, 40, 63, 64, 65, 131};
    example e = {.seed = seed, .kind = (data_kind)(seed % KINDS)};
    size_t dim = dims[below(&e, KM_LENGTH(dims))];
    draw_components(&e, 1 + below(&e, dim < 9 ? 70 : 9), dim);
    if (seed % 2 && dim < 100)
        draw_regressions(&e);
    km_type type = (km_type)below(&e, 3);
    draw_rows(&e, type, below(&e, 200), dim);
    return e;
}

static void example_free(example *e)
{
    free(e->values);
    free(e->means);
    free(e->precisions);
    free(e->regressions);
    free(e->priors);
    free(e->weights);
}

static outcome run(const example *e, km_isa isa)
{
    size_t rows = e->rows.count, count = e->space.count;
    outcome got = {
        .sums = km_alloc(count * km_sums_stride(e->rows.dim), sizeof(double)),
        .products = km_alloc(count * km_pair_count(e->rows.dim), sizeof(double)),
        .log_densities = km_alloc(rows, sizeof(double)),
        .memberships = km_alloc(rows * count, sizeof(double)),
        .labels = km_alloc(rows, sizeof(uint32_t)),
    };
    km_isa_force(isa);
    km_mixture *mixture = km_mixture_new(&e->space, e->priors, 1);
    if (e->regressions)
        km_mixture_correlate(mixture, e->regressions, e->stride);
    got.likelihood = km_mixture_add_rows(mixture, 0, &e->rows, got.sums, got.products);
    km_mixture_label(mixture, 0, &e->rows, got.labels, got.log_densities, got.memberships);
    km_mixture_free(mixture);
    return got;
}

static void outcome_free(outcome *got)
{
    free(got->sums);
    free(got->products);
    free(got->log_densities);
    free(got->memberships);
    free(got->labels);
}

static long double offset_of(const example *e, size_t row, size_t c, size_t j)
{
    return (long double)km_rows_value(&e->rows, row, j) - e->means[c * e->rows.dim + j];
}

static long double log_joint(const example *e, size_t row, size_t c)
{
    long double total = logl(e->priors[c]);
    for (size_t j = 0; j < e->rows.dim; j++) {
        long double offset = offset_of(e, row, c, j);
        for (size_t m = 0; e->regressions && m < j; m++)
            offset +=
                e->regressions[c * e->stride + km_pair_count(j) + m] * offset_of(e, row, c, m);
        double precision = e->precisions[c * e->rows.dim + j];
        total += (log(precision / (2 * M_PI)) - offset * offset * precision) / 2;
    }
    return total;
}

static bool close_to(long double got, long double wanted, long double size)
{
    return fabsl(got - wanted) <= 1e-12 * size;
}

static void check_row(const example *e, const outcome *got, size_t row)
{
    const double *memberships = got->memberships + row * e->space.count;
    long double size = 1 + fabs(got->log_densities[row]), total = 0, wanted = 0;
    bool resolved = size < 1e9; /* farther out, a log-density's rounding hides the memberships */
    size_t likeliest = 0;
    for (size_t c = 0; c < e->space.count; c++) {
        total += memberships[c];
        likeliest = memberships[c] > memberships[likeliest] ? c : likeliest;
        if (!resolved)
            continue;
        long double membership = expl(log_joint(e, row, c) - got->log_densities[row]);
        expect(close_to(memberships[c], membership, size), e, "membership");
        wanted += membership;
    }
    expect(isfinite(got->log_densities[row]), e, "log-density");
    expect(!resolved || close_to(wanted, 1, size), e, "log-density");
    expect(close_to(total, 1, 1), e, "total membership");
    expect(got->labels[row] == likeliest, e, "label");
}

static void check_sums(const example *e, const outcome *got, size_t c)
{
    km_cluster_sums sums = km_sums_of(got->sums, e->rows.dim, c);
    for (size_t j = 0; j < e->rows.dim; j++) {
        long double weight = 0, offsets = 0, squares = 0, rows = 0;
        for (size_t row = 0; row < e->rows.count; row++) {
            long double share =
                km_rows_weight(&e->rows, row) * got->memberships[row * e->space.count + c];
            long double offset = offset_of(e, row, c, j);
            weight += share;
            offsets += share * offset;
            squares += share * offset * offset;
            rows += got->labels[row] == c;
        }
        expect(close_to(sums.weight, weight, weight) && sums.rows == rows, e, "size");
        expect(close_to(sums.offsets[j], offsets, sqrtl(weight * squares)), e, "sum of offsets");
        expect(close_to(sums.squares[j], squares, squares), e, "sum of squares");
    }
}

/* Of each feature with one before it. Components that share their factors share their sums. */
static void check_products(example *e, const outcome *got, size_t c)
{
    for (size_t i = 1; i < e->rows.dim; i++) {
        size_t j = below(e, i);
        long double sum = 0, size = 0;
        for (size_t at = 0; at < e->rows.count * e->space.count; at++) {
            size_t row = at / e->space.count, own = at % e->space.count;
            if (e->stride && own != c)
                continue;
            long double term = km_rows_weight(&e->rows, row) * got->memberships[at] *
                               offset_of(e, row, own, i) * offset_of(e, row, own, j);
            sum += term;
            size += fabsl(term);
        }
        expect(close_to(got->products[c * e->stride + km_pair_count(i) + j], sum, size), e,
               "sum of products");
    }
}

static void check_definition(example *e, const outcome *got)
{
    long double likelihood = 0;
    for (size_t row = 0; row < e->rows.count; row++) {
        check_row(e, got, row);
        likelihood += km_rows_weight(&e->rows, row) * got->log_densities[row];
    }
    expect(close_to(got->likelihood, likelihood, fabsl(likelihood)), e, "log-likelihood");
    for (size_t c = 0; c < e->space.count; c++)
        check_sums(e, got, c);
    if (e->regressions)
        check_products(e, got, below(e, e->space.count));
}

static bool same_bits(const double *a, const double *b, size_t count)
{
    return memcmp((const char *)a, (const char *)b, count * sizeof *a) == 0;
}

static void check_variant(const example *e, const outcome *wanted, km_isa isa)
{
    size_t rows = e->rows.count, count = e->space.count;
    outcome got = run(e, isa);
    expect(same_bits(&got.likelihood, &wanted->likelihood, 1), e, "log-likelihood");
    expect(same_bits(got.sums, wanted->sums, count * km_sums_stride(e->rows.dim)), e, "sums");
    expect(same_bits(got.products, wanted->products, count * km_pair_count(e->rows.dim)), e,
           "products");
    expect(same_bits(got.log_densities, wanted->log_densities, rows), e, "log-densities");
    expect(same_bits(got.memberships, wanted->memberships, rows * count), e, "memberships");
    expect(memcmp(got.labels, wanted->labels, rows * sizeof *got.labels) == 0, e, "labels");
    outcome_free(&got);
}

static bool within_two_units(double got, long double wanted)
{
    double size = fabs((double)wanted);
    return fabsl(got - wanted) <= 2 * (nextafter(size, INFINITY) - size);
}

static void check_exp_and_log(example *e)
{
    for (int i = 0; i < 100; i++) {
        double x = (2 * uniform(e) - 1) * (i % 2 ? 708 : 1);
        double positive = exp(i % 4 == 1 ? x - 36 : x); /* some are subnormal */
        expect(within_two_units(km_exp(x), expl(x)), e, "exp");
        expect(within_two_units(km_log(positive), logl(positive)), e, "log");
    }
    expect(km_exp(0) == 1 && km_exp(-INFINITY) == 0 && km_exp(710) == INFINITY, e, "edge of exp");
    expect(km_log(1) == 0 && km_log(0) == -INFINITY && isnan(km_log(-1)), e, "edge of log");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        km_fail("usage: mixture CASES");
    for (uint64_t seed = 0; seed < strtoull(argv[1], NULL, 10); seed++) {
        example e = example_new(seed);
        outcome wanted = run(&e, KM_SCALAR);
        check_exp_and_log(&e);
        check_definition(&e, &wanted);
        for (km_isa isa = KM_SCALAR + 1; isa < KM_ISA_COUNT; isa++)
            if (km_isa_supported(isa))
                check_variant(&e, &wanted, isa);
        outcome_free(&wanted);
        example_free(&e);
    }
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++)
        if (km_isa_supported(isa)) {
            km_isa_force(isa);
            puts(km_isa_name(km_isa_current()));
        }
    return 0;
}
