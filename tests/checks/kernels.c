/*
 * Compares every variant of every kernel with the plain C definition, on seeded cases.
 * Usage: kernels CASES [FIRST_SEED]. Prints the instruction sets that ran.
 */
#include <stdio.h>

#include "kernel/nearest.h"
#include "kernel/sums.h"
#include "kernel_examples.h"

/* A kernel under test, which fills in zeroed memory. */
typedef void kernel(const example *e, const uint32_t *labels, void *out);

static void compare(const example *e, const uint32_t *labels, const char *what, kernel *run,
                    size_t words)
{
    size_t bytes = words * sizeof(double);
    void *expected = km_alloc(bytes, 1), *actual = guarded_new(bytes);
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        run(e, labels, isa == KM_SCALAR ? expected : memset(actual, 0, bytes));
        require(e, isa == KM_SCALAR || memcmp(expected, actual, bytes) == 0, what);
    }
    free(expected);
    guarded_free(actual, bytes);
}

static void inspect(const example *e, const uint32_t *labels, void *out)
{
    (void)labels;
    uint64_t *words = out;
    words[0] = km_rows_inspect(&e->rows, words + 1);
    require(e, words[0] == km_rows_inspect(&e->rows, NULL), "the range check without hashes");
}

static void unit_scales(const example *e, const uint32_t *labels, void *out)
{
    (void)labels;
    km_rows_unit_scales(&e->rows, out);
}

static void own_distances(const example *e, const uint32_t *labels, void *out)
{
    km_distances_own(&e->space, &e->rows, labels, out);
}

static void all_distances(const example *e, const uint32_t *labels, void *out)
{
    (void)labels;
    km_distances_all(&e->space, &e->rows, out);
}

/* Sums the rows as they come, and again from a list. */
static void sums(const example *e, const uint32_t *labels, void *out)
{
    size_t count = e->rows.count, length = e->space.count * km_sums_stride(e->space.dim) + 1;
    double *part = km_alloc(length, sizeof *part);
    uint32_t *order = km_alloc(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    km_sums_add_rows(&e->space, &e->rows, labels, NULL, count, out);
    km_sums_add_rows(&e->space, &e->rows, labels, order, count, part);
    require(e, memcmp(part, out, length * sizeof *part) == 0, "a sum of listed rows");
    km_sums_fold(out, part, length);
    km_sums_fold(out, part, length);
    free(order);
    free(part);
}

/* km_distances_all, which is checked in its turn, plus prices. The caller frees the result. */
static double *priced_distances(const example *e, const km_rows *rows)
{
    double *distances = km_alloc(rows->count * e->space.count, sizeof *distances);
    km_distances_all(&e->space, rows, distances);
    for (size_t i = 0; e->prices && i < rows->count * e->space.count; i++)
        distances[i] += e->prices[i / rows->count];
    return distances;
}

/* Labels by the definition of nearest. */
static void find_nearest(const example *e, uint32_t *labels)
{
    size_t count = e->rows.count;
    double *distances = priced_distances(e, &e->rows);
    for (size_t i = 0; i < count; i++) {
        labels[i] = 0;
        for (uint32_t c = 1; c < e->space.count; c++)
            if (distances[c * count + i] < distances[labels[i] * count + i])
                labels[i] = c;
    }
    free(distances);
}

/* Whether the scores and results of a tile bound the `distances` of all pairs. */
static bool bounds_hold(const km_screen *screen, const km_screen_work *work, const km_tile *tile,
                        const double *distances)
{
    size_t tile_rows = screen->kernels->tile_rows;
    bool hold = true;
    for (size_t slot = 0; slot < tile->count; slot++) {
        for (size_t c = 0; c < work->scored && work->uppers[slot] < INFINITY; c++) {
            double square =
                distances[c * tile->rows->count + slot] * screen->frame.scale * screen->frame.scale;
            hold &= work->scores[c * tile_rows + slot] <= square * (1 + 0x1p-20) + KM_FRAME_FLOOR;
            if (c == work->labels[slot])
                hold &= work->uppers[slot] >= sqrt(square);
            else if (work->lowers[slot] > work->uppers[slot])
                hold &= work->lowers[slot] <= sqrt(square + KM_FRAME_FLOOR);
        }
    }
    return hold;
}

/* A bound that is too tight seldom changes a label, so the first tile's are checked themselves. */
static void check_scores(const example *e)
{
    km_rows rows = km_rows_slice(&e->rows, 0, KM_MIN(e->rows.count, KM_MAX_TILE));
    double *distances = priced_distances(e, &rows);
    for (km_isa isa = KM_SCALAR + 1; isa < KM_ISA_COUNT; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        km_screen screen;
        km_screen_init(&screen, e->space.count, e->space.dim, 1);
        km_screen_move(&screen, &e->space, e->prices, NULL);
        km_screen_work *work = km_screen_work_of(&screen, 0);
        km_tile tile = {&rows, screen.numbers, 0, KM_MIN(rows.count, screen.kernels->tile_rows),
                        .known = 0};
        km_screen_tile(&screen, work, &tile);
        km_screen_settle(&screen, work, &tile);
        require(e, bounds_hold(&screen, work, &tile, distances), "a bound");
        km_screen_destroy(&screen);
    }
    free(distances);
}

/* A finder lays one only for very many rows. */
static void check_grids(const example *e, km_pool *pool)
{
    uint32_t *expected = km_alloc(e->rows.count, sizeof *expected), labels[KM_GRID_BATCH];
    find_nearest(e, expected);
    for (km_isa isa = KM_SCALAR + 1; isa < KM_ISA_COUNT && !e->rows.scales; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        km_screen screen;
        km_screen_init(&screen, e->space.count, e->space.dim, 1);
        km_screen_move(&screen, &e->space, e->prices, NULL);
        km_grid *grid = km_grid_suits(&screen) ? km_grid_new(&screen, pool) : NULL;
        for (size_t first = 0; grid && first < e->rows.count; first += KM_GRID_BATCH) {
            km_rows rows =
                km_rows_slice(&e->rows, first, KM_MIN(KM_GRID_BATCH, e->rows.count - first));
            km_grid_label(grid, km_screen_work_of(&screen, 0), &rows, labels);
            require(e, !memcmp(expected + first, labels, rows.count * sizeof *labels),
                    "a cell's label");
        }
        km_grid_free(grid);
        km_screen_destroy(&screen);
    }
    free(expected);
}

/* Mostly as Lloyd's algorithm would, but also by a hair, by a leap, or not at all. */
static void move_centers(example *e, const uint32_t *labels)
{
    static const double paces[] = {1, 1, 1, 0.1, 1e-3, 1e-7, 1e-15, 0};
    size_t dim = e->space.dim;
    double pace = ONE_OF(e, paces), *totals = km_alloc(e->space.count, km_sums_stride(dim) * 8);
    km_sums_add_rows(&e->space, &e->rows, labels, NULL, e->rows.count, totals);
    for (size_t c = 0; c < e->space.count; c++) {
        km_cluster_sums cluster = km_sums_of(totals, dim, c);
        for (size_t j = 0; j < dim && cluster.weight > 0; j++)
            e->centers[c * dim + j] += pace * cluster.offsets[j] / cluster.weight;
    }
    free(totals);
    if (!below(e, 4))
        place_center(e, below(e, e->space.count));
    if (!below(e, 12))
        draw_precisions(e);
    if (!below(e, 3))
        draw_prices(e);
}

typedef struct {
    const km_rows *rows;
    km_finder *finder;
    size_t piece;
    uint32_t *labels;
} labeling;

static void label_piece(void *context, size_t worker, size_t index)
{
    const labeling *job = context;
    size_t first = index * job->piece;
    km_rows rows = km_rows_slice(job->rows, first, KM_MIN(job->piece, job->rows->count - first));
    km_finder_label(job->finder, worker, &rows, first, job->labels + first);
}

/* Follows the centers through some moves with one finder per vector instruction set. */
static void check_finders(example *e, km_pool *pool)
{
    size_t count = e->rows.count, moves = below(e, 3) ? 9 : 0;
    size_t budgets[] = {SIZE_MAX, SIZE_MAX, below(e, count * 4),
                        below(e, count * 2 * e->space.count)};
    size_t budget = ONE_OF(e, budgets);
    uint32_t *expected = km_alloc(count, sizeof *expected);
    labeling job = {.rows = &e->rows, .labels = guarded_new(count * sizeof *job.labels)};
    job.piece = KM_MAX_TILE * (1 + below(e, 2 * count / KM_MAX_TILE));
    km_finder *finders[KM_ISA_COUNT] = {0};
    for (size_t move = 0; move <= moves; move++) {
        find_nearest(e, expected);
        for (km_isa isa = move ? KM_SCALAR + 1 : KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
            if (!km_isa_supported(isa))
                continue;
            km_isa_force(isa);
            if (move == 0)
                finders[isa] = km_finder_new(&e->space, pool);
            km_finder_move(finders[isa], &e->space, e->prices, pool);
            km_allowance allowance = {count, .budget = budget};
            if (move == 0 && moves > 0)
                km_finder_remember(finders[isa], &allowance, pool);
            require(e, allowance.budget <= budget, "memory");
            job.finder = finders[isa];
            memset(job.labels, 0xff, count * sizeof *expected);
            km_pool_for(pool, (count + job.piece - 1) / job.piece, label_piece, &job);
            require(e, memcmp(expected, job.labels, count * sizeof *expected) == 0, "a label");
        }
        move_centers(e, expected);
    }
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++)
        km_finder_free(finders[isa]);
    guarded_free(job.labels, count * sizeof *job.labels);
    free(expected);
}

/* Equal values hash alike in any type, with either sign of zero, and with weights of 1 or none. */
static void check_hash_equality(const example *e)
{
    size_t count = e->rows.count, dim = e->rows.dim;
    double *values = km_alloc(count * dim, sizeof *values), *ones = km_alloc(count, sizeof *ones);
    for (size_t i = 0; i < count * dim; i++) {
        double value = km_rows_stored(&e->rows, i / dim, i % dim);
        values[i] = value == 0 || isnan(value) ? -value : value;
        ones[i / dim] = 1;
    }
    km_rows wide = {values, KM_F64, count, dim, .weights = e->rows.weights ? e->weights : ones};
    uint64_t *hashes = km_alloc(2 * count, sizeof *hashes);
    km_rows_inspect(&e->rows, hashes);
    km_rows_inspect(&wide, hashes + count);
    require(e, memcmp(hashes, hashes + count, count * sizeof *hashes) == 0, "an equal row's hash");
    free(hashes);
    free(ones);
    free(values);
}

/*
 * Far from zero, float32 cannot hold the frame's origin, or not to within the centers' spread.
 * Labels would survive a frame that ignored this, but only by measuring every pair. So rows that
 * lie on centers must be told apart by the screen alone. Returns whether there was a screen.
 */
static bool screens_far_from_zero(double offset, double unit)
{
    enum { COUNT = 4 };
    double centers[COUNT];
    for (size_t c = 0; c < COUNT; c++)
        centers[c] = offset + unit * (double)c;
    km_space space = {.count = COUNT, .dim = 1, .centers = centers};
    km_rows rows = {centers, KM_F64, .count = COUNT, .dim = 1};
    km_screen screen;
    km_screen_init(&screen, COUNT, 1, 1);
    km_screen_move(&screen, &space, NULL, NULL);
    km_screen_work *work = km_screen_work_of(&screen, 0);
    km_screen_rows(&screen, work, &rows, screen.numbers, COUNT, COUNT);
    bool screened = screen.kernels->tile_rows > 0;
    for (size_t c = 0; c < COUNT; c++)
        if (work->labels[c] != c || (screened && !(work->lowers[c] > work->uppers[c])))
            km_fail("%s cannot screen rows near %g", km_isa_name(km_isa_current()), offset);
    km_screen_destroy(&screen);
    return screened;
}

static void check_example(uint64_t seed, km_pool *pool)
{
    example e = example_new(seed);
    size_t count = e.rows.count, k = e.space.count;
    uint32_t *labels = km_alloc(count, sizeof *labels);
    for (size_t i = 0; i < count; i++)
        labels[i] = (uint32_t)below(&e, k);
    require(&e, km_rows_inspect(&e.rows, NULL), "the range check on sound rows");
    compare(&e, labels, "a hash", inspect, 1 + count);
    compare(&e, labels, "a scale", unit_scales, count);
    compare(&e, labels, "an own distance", own_distances, count);
    compare(&e, labels, "a distance", all_distances, count * k);
    compare(&e, labels, "a sum", sums, k * km_sums_stride(e.space.dim) + 1);
    check_scores(&e);
    if (e.rows.dim <= KM_GRID_DIM)
        check_grids(&e, pool);
    check_finders(&e, pool);

    static const double unsound[] = {NAN, -NAN, INFINITY, -INFINITY, 1.0000000000000002e100};
    put(&e, below(&e, count * e.rows.dim), ONE_OF(&e, unsound));
    require(&e, km_rows_inspect(&e.rows, NULL) == (e.rows.type == KM_U8), "the range check");
    compare(&e, labels, "an unsound row's hash", inspect, 1 + count);
    check_hash_equality(&e);
    free(labels);
    example_free(&e);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        km_fail("usage: kernels CASES [FIRST_SEED]");
    uint64_t cases = strtoull(argv[1], NULL, 10),
             first = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    km_pool *pool = km_pool_new(3);
    for (uint64_t seed = first; seed < first + cases; seed++)
        check_example(seed, seed % 4 ? NULL : pool);
    km_pool_free(pool);
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        bool vectors = screens_far_from_zero(1e15, 1) && screens_far_from_zero(1e39, 1e30) &&
                       screens_far_from_zero(-1e90, 1e80);
        puts(vectors ? km_isa_name(km_isa_current()) : "scalar");
    }
    return 0;
}
