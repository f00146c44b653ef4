/* Seeded rows and centers for the kernel checks: awkward shapes, ties, extremes, and guard pages.
 */
#ifndef KM_CHECKS_KERNEL_EXAMPLES_H
#define KM_CHECKS_KERNEL_EXAMPLES_H

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "kernel/grid.h"

typedef enum { BLOBS, NOISE, LATTICE, NEAR_TIES, OUTLIERS, DOMINANT, WILD, KINDS } data_kind;

typedef struct {
    uint64_t seed, state;
    data_kind kind;
    double unit, offset; /* values are offset + unit × something near 1 */
    km_rows rows;
    km_space space;
    void *values;
    double *centers, *precisions, *weights, *scales, *prices;
} example;

static void require(const example *e, bool condition, const char *what)
{
    if (!condition)
        km_fail("%s differs: seed %llu, %s, %zu x %zu of type %d and kind %d, k = %zu", what,
                (unsigned long long)e->seed, km_isa_name(km_isa_current()), e->rows.count,
                e->rows.dim, e->rows.type, e->kind, e->space.count);
}

static uint64_t next(example *e)
{
    return km_salt(e->seed, e->state++);
}

static size_t below(example *e, size_t limit)
{
    return limit > 1 ? next(e) % limit : 0;
}

/* Between -1 and 1. */
static double uniform(example *e)
{
    return 2 * km_draw(next(e), 0) - 1;
}

#define ONE_OF(e, choices) ((choices)[below(e, KM_LENGTH(choices))])

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t whole_pages(size_t bytes)
{
    return (bytes + page_size() - 1) / page_size() * page_size();
}

/* Memory that ends where an unreadable page begins. */
static void *guarded_new(size_t bytes)
{
    size_t usable = whole_pages(bytes);
    char *start = mmap(NULL, usable + page_size(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + usable, page_size(), PROT_NONE) != 0)
        km_fail("cannot map a guard page");
    return start + usable - bytes;
}

static void guarded_free(void *memory, size_t bytes)
{
    munmap((char *)memory + bytes - whole_pages(bytes), whole_pages(bytes) + page_size());
}

static void put(example *e, size_t index, double value)
{
    if (e->rows.type == KM_F64)
        ((double *)e->values)[index] = value;
    else if (e->rows.type == KM_F32)
        ((float *)e->values)[index] = (float)value;
    else
        ((uint8_t *)e->values)[index] = (uint8_t)fmin(fmax(value, 0), 255);
}

static double draw_value(example *e, size_t row, size_t feature)
{
    static const double wild[] = {0, -0.0, 1, 1e100, 1e-100, 5e-324, 1e-310, 1e-160, 1e38, 1e-42};
    uint64_t blob = km_salt(e->seed, km_mix(row) % (2 + e->seed % 40));
    double value = 6 * km_draw(blob, feature) + uniform(e);
    if (e->kind == NOISE || e->kind == NEAR_TIES)
        value = uniform(e);
    else if (e->kind == LATTICE)
        value = (double)below(e, 3);
    else if (e->kind == OUTLIERS && row % 13 == 0)
        value *= pow(10, (double)(row % 31));
    else if (e->kind == DOMINANT && feature == 0)
        value *= 1e4;
    else if (e->kind == WILD)
        value = ONE_OF(e, wild) * (below(e, 2) ? 1 : -1);
    double limit = e->rows.type == KM_F64 ? KM_MAX_MAGNITUDE : 3e38;
    return fmin(fmax(e->offset + e->unit * value, -limit), limit);
}

/* Puts a center on a row, between two rows, or where a row is about as near to another center. */
static void place_center(example *e, size_t c)
{
    size_t dim = e->rows.dim, a = below(e, e->rows.count), b = below(e, e->rows.count);
    const double *other = e->centers + below(e, c + 1) * dim;
    double nudge = pow(10, -(double)below(e, 18));
    bool between = below(e, 2);
    for (size_t j = 0; j < dim; j++) {
        double value = km_rows_value(&e->rows, a, j);
        if (e->kind == NEAR_TIES && c > 0)
            value = between ? value + (value - other[j]) * (1 + nudge)
                            : other[j] + nudge * uniform(e) * (value - other[j]);
        else if (between)
            value = (value + km_rows_value(&e->rows, b, j)) / 2;
        e->centers[c * dim + j] = fmin(fmax(value, -KM_MAX_MAGNITUDE), KM_MAX_MAGNITUDE);
    }
}

static void draw_precisions(example *e)
{
    static const double sizes[] = {1, 1, 1, 1, 1e-200, 1e200}, ranges[] = {0, 0.3, 0.3, 3, 60};
    double size = ONE_OF(e, sizes), range = ONE_OF(e, ranges);
    size_t sets = e->space.precision_stride ? e->space.count : 1;
    for (size_t i = 0; i < sets * e->space.dim; i++)
        e->precisions[i] = below(e, 20) ? size * pow(10, range * uniform(e)) : 0;
}

/* Prices like the distances between centers, or far from them. */
static void draw_prices(example *e)
{
    static const double shares[] = {1, 0.1, 1e-3, 1e-9, 1e9};
    const double *other = e->centers + below(e, e->space.count) * e->space.dim;
    double most = fmin(ONE_OF(e, shares) * km_distance(&e->space, 0, other), 1e200);
    for (size_t c = 0; e->prices && c < e->space.count; c++)
        e->prices[c] = most * fabs(uniform(e));
}

static void draw_rows(example *e)
{
    static const double units[] = {1, 1, 1, 1, 1e-100, 1e90, 1e-160, 1e-320, 1e-42, 1e-20, 1e30};
    static const double offsets[] = {0, 0, 0, 10, 1e4, 1e7, 1e15};
    size_t count = e->rows.count, dim = e->rows.dim;
    e->unit = e->rows.type == KM_U8 ? 30 : ONE_OF(e, units);
    e->offset = e->rows.type == KM_U8 ? 30 : e->unit * ONE_OF(e, offsets);
    e->rows.values = e->values = guarded_new(count * dim * km_type_size(e->rows.type));
    for (size_t i = 0; i < count * dim; i++)
        put(e, i, draw_value(e, i / dim, i % dim));
    e->weights = km_alloc(count, sizeof(double));
    e->scales = km_alloc(count, sizeof(double));
    for (size_t i = 0; i < count; i++)
        e->weights[i] = below(e, 2) ? 1 : pow(10, 3 * uniform(e));
    km_rows_unit_scales(&e->rows, e->scales);
    e->rows.weights = below(e, 3) ? NULL : e->weights;
    e->rows.scales = below(e, 4) ? NULL : e->scales;
}

static size_t precision_bytes(const km_space *space)
{
    return (space->precision_stride ? space->count : 1) * space->dim * sizeof(double);
}

static example example_new(uint64_t seed)
{
    static const size_t dims[] = {1,  2,  3,  4,  5,  7,   8,   9,   15,  16,  17,  19,
                                  24, 31, 33, 48, 65, 100, 128, 131, 257, 530, 1030};
    static const size_t ks[] = {1, 2, 3, 5, 8, 9, 16, 17, 33, 47, 64, 100, 129, 300, 700};
    example e = {.seed = seed};
    size_t dim = ONE_OF(&e, dims), k = ONE_OF(&e, ks);
    k = KM_MIN(k, 140000 / dim);
    size_t count = 1 + below(&e, KM_MIN(1500, 150 + 1000000 / (k * dim)));
    if (dim <= KM_GRID_DIM && k >= 8 && k <= 47)
        count += 20000; /* enough to fall near the borders of a grid's cells, and to carry */
    e.kind = below(&e, 3) ? below(&e, KINDS) : BLOBS;
    e.rows = (km_rows){.type = below(&e, 3), .count = count, .dim = dim};
    draw_rows(&e);
    e.space = (km_space){.count = k, .dim = dim};
    e.space.centers = e.centers = guarded_new(k * dim * sizeof(double));
    for (size_t c = 0; c < k; c++)
        place_center(&e, c);
    e.space.precision_stride = below(&e, 5) ? 0 : dim;
    e.precisions = guarded_new(precision_bytes(&e.space));
    draw_precisions(&e);
    e.space.precisions = e.space.precision_stride || !below(&e, 4) ? e.precisions : NULL;
    e.prices = seed % 5 ? NULL : km_alloc(k, sizeof(double));
    draw_prices(&e);
    return e;
}

static void example_free(example *e)
{
    guarded_free(e->values, e->rows.count * e->rows.dim * km_type_size(e->rows.type));
    guarded_free(e->centers, e->space.count * e->space.dim * sizeof(double));
    guarded_free(e->precisions, precision_bytes(&e->space));
    free(e->weights);
    free(e->scales);
    free(e->prices);
}

#endif
