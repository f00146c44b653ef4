/*
 * Compares the searches among many centers with measuring every center, on seeded cases.
 * Usage: search CASES. Prints the instruction sets that ran.
 */
#include <stdio.h>

#include "kernel/ivf.h"
#include "kernel/top.h"
#include "kernel_examples.h"

enum { MOST_ROWS = 150 };

/* The last rows, which end at a guard page. */
static km_rows last_rows(const example *e)
{
    size_t count = KM_MIN(e->rows.count, MOST_ROWS);
    return km_rows_slice(&e->rows, e->rows.count - count, count);
}

/* By the definition, a row after another. The caller frees them. */
static double *all_distances(const km_space *space, const km_rows *rows)
{
    double *all = km_alloc(rows->count * space->count, sizeof *all);
    double *row = km_alloc(rows->dim, sizeof *row);
    for (size_t i = 0; i < rows->count; i++) {
        km_rows_get(rows, i, row);
        for (size_t c = 0; c < space->count; c++)
            all[i * space->count + c] = km_distance(space, c, row);
    }
    free(row);
    return all;
}

/* The centers that come before `center`, by cost and then by number. */
static size_t rank_of(const double *distances, const double *handicaps, size_t count, size_t center)
{
    double own = distances[center] + (handicaps ? handicaps[center] : 0);
    size_t rank = 0;
    for (size_t c = 0; c < count; c++) {
        double cost = distances[c] + (handicaps ? handicaps[c] : 0);
        rank += cost < own || (cost == own && c < center);
    }
    return rank;
}

static void check_top(const example *e, const double *all, const double *handicaps, size_t depth)
{
    km_rows rows = last_rows(e);
    size_t k = e->space.count;
    uint32_t *centers = km_alloc(rows.count * depth, sizeof *centers);
    double *distances = km_alloc(rows.count * depth, sizeof *distances);
    km_top *top = km_top_new(&e->space, handicaps, depth, NULL);
    km_top_find(top, 0, &rows, centers, distances);
    for (size_t i = 0; i < rows.count * depth; i++) {
        const double *own = all + i / depth * k;
        require(e, centers[i] < k && distances[i] == own[centers[i]], "a wrong distance");
        require(e, rank_of(own, handicaps, k, centers[i]) == i % depth, "a wrong rank");
    }
    km_top_free(top);
    free(centers);
    free(distances);
}

/* Half of the rows leave out their best center. */
static void check_other(const example *e, const double *all, const double *handicaps)
{
    km_rows rows = last_rows(e);
    size_t k = e->space.count;
    uint32_t own[MOST_ROWS];
    double costs[MOST_ROWS];
    km_top *top = km_top_new(&e->space, handicaps, 1, NULL);
    km_top_find(top, 0, &rows, own, costs);
    for (size_t i = 0; i < rows.count; i += 2)
        own[i] = (uint32_t)KM_MIN(i, k - 1);
    km_top_other(top, 0, &rows, own, costs);
    for (size_t i = 0; i < rows.count; i++) {
        double least = INFINITY;
        for (size_t c = 0; c < k; c++)
            if (c != own[i])
                least = fmin(least, all[i * k + c] + (handicaps ? handicaps[c] : 0));
        require(e, costs[i] == least, "a wrong cost of the next center");
    }
    km_top_free(top);
}

static void check_overlaps(example *e)
{
    km_space space = e->space;
    space.precision_stride = 0;
    size_t k = space.count = KM_MIN(space.count, MOST_ROWS);
    double *all = all_distances(&space, &(km_rows){space.centers, KM_F64, k, .dim = space.dim});
    double radii[MOST_ROWS], overlaps[MOST_ROWS];
    for (size_t c = 0; c < k; c++)
        radii[c] = below(e, 3) ? sqrt(fmin(all[below(e, k * k)], 1e250)) * uniform(e) : 0;
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        km_top *top = km_top_new(&space, NULL, 1, NULL);
        km_top_overlaps(top, radii, overlaps, NULL);
        for (size_t c = 0; c < k; c++) {
            double most = 0;
            for (size_t other = 0; other < k; other++)
                if (all[c * k + other] > 0)
                    most = fmax(most, (radii[c] + radii[other]) / sqrt(all[c * k + other]));
            require(e, overlaps[c] == most, "a wrong overlap");
        }
        km_top_free(top);
    }
    free(all);
}

static void check_tops(example *e)
{
    km_rows rows = last_rows(e);
    size_t k = e->space.count, depth = 1 + below(e, KM_MIN(k, 12));
    double *all = all_distances(&e->space, &rows), *handicaps = NULL;
    if (below(e, 2)) {
        handicaps = km_alloc(k, sizeof *handicaps);
        double size = fmin(all[0], 1e250) * pow(10, 2 * uniform(e));
        for (size_t c = 0; c < k; c++)
            handicaps[c] = below(e, 8) ? size * uniform(e) : INFINITY;
    }
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        check_top(e, all, handicaps, depth);
        check_other(e, all, handicaps);
    }
    free(all);
    free(handicaps);
}

/* Labels, each center's neighbor and its distance, and the sums and squares of the rows' codes. */
static void search(const example *e, const km_space *space, bool floats, size_t group_count,
                   size_t probes, uint32_t *out)
{
    km_rows rows = last_rows(e);
    km_ivf_groups *groups = km_ivf_groups_new(km_coding_around(space, floats));
    groups->count = group_count;
    groups->means = km_copy(space->centers, group_count * space->dim, sizeof(double));
    const km_coding *coding = &groups->coding;
    km_ivf *ivf = km_ivf_new(groups, probes, 1);
    km_ivf_place(ivf, space->centers, space->count, NULL);
    km_ivf_label(ivf, 0, &rows, out);
    float *distances = (float *)out + MOST_ROWS + space->count, *sums = distances + space->count;
    km_ivf_neighbors(ivf, out + MOST_ROWS, distances, NULL);
    float *vector = km_alloc(coding->width, sizeof *vector);
    km_code *code = guarded_new(coding->size + KM_CODE_SLACK);
    memset(code, 0xff, coding->size + KM_CODE_SLACK);
    for (size_t i = 0; i < rows.count; i++) {
        km_code_row(coding, &rows, i, KM_ROW_LEVELS, vector, code);
        require(e, km_code_is_sound(code, rows.dim, floats), "a code beyond the limits");
        const km_code *codes[5 + KM_CODE_ROWS] = {code, code, code, code, code};
        coding->kernels->add(coding, codes, (float[]){0.3F, 1, 0.1F, 2, 0.7F}, 1 + i % 5, vector,
                             sums, i % 2 ? sums + coding->width : NULL);
    }
    guarded_free(code, coding->size + KM_CODE_SLACK);
    free(vector);
    km_ivf_free(ivf);
    km_ivf_groups_free(groups);
}

/* With every group probed, a label may be wrong by no more than the rounding of row and centers. */
static void check_nearly_nearest(const example *e, const km_space *space, bool floats,
                                 const uint32_t *labels)
{
    km_rows rows = last_rows(e);
    km_coding coding = km_coding_around(space, floats);
    km_space origin = {1, space->dim, coding.origin, space->precisions, 0};
    km_rows centers = {space->centers, KM_F64, .count = space->count, .dim = space->dim};
    double *all = all_distances(space, &rows), *lengths = all_distances(&origin, &rows);
    double *center_lengths = all_distances(&origin, &centers);
    double rounding = floats ? 1e-4 : sqrt((double)space->dim) / KM_CENTER_LEVELS;
    for (size_t i = 0; i < rows.count; i++) {
        const double *own = all + i * space->count;
        for (size_t c = 0; c < space->count; c++) {
            double slack = rounding * (sqrt(lengths[i]) + sqrt(center_lengths[c]) +
                                       sqrt(center_lengths[labels[i]]));
            require(e, sqrt(own[labels[i]]) <= sqrt(own[c]) + slack, "a far label");
        }
    }
    free(all);
    free(lengths);
    free(center_lengths);
    km_coding_release(&coding);
}

static void check_inverted_file(example *e)
{
    km_space space = e->space;
    space.precision_stride = 0;
    bool floats = below(e, 3) == 0;
    size_t groups = 1 + below(e, KM_MIN(space.count, 24));
    size_t probes = below(e, 2) ? KM_MAX_PROBES : 1 + below(e, 3);
    size_t words = MOST_ROWS + 2 * space.count + 2 * KM_ROUND_UP(space.dim, KM_CODE_LANES);
    uint32_t *expected = km_alloc(2 * words, sizeof *expected), *actual = expected + words;
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++) {
        if (!km_isa_supported(isa))
            continue;
        km_isa_force(isa);
        memset(actual, 0, words * sizeof *actual);
        search(e, &space, floats, groups, probes, isa == KM_SCALAR ? expected : actual);
        require(e, isa == KM_SCALAR || memcmp(expected, actual, words * sizeof *actual) == 0,
                "codes differ from their definition");
    }
    bool tame = e->kind <= LATTICE && e->unit >= 1e-20 && !space.precisions && space.count > 8;
    if (probes >= groups && tame)
        check_nearly_nearest(e, &space, floats, expected);
    free(expected);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        km_fail("usage: search CASES");
    for (uint64_t seed = 0; seed < strtoull(argv[1], NULL, 10); seed++) {
        example e = example_new(seed);
        check_tops(&e);
        check_inverted_file(&e);
        check_overlaps(&e);
        example_free(&e);
    }
    for (km_isa isa = KM_SCALAR; isa < KM_ISA_COUNT; isa++)
        if (km_isa_supported(isa))
            puts(km_isa_name(isa));
    return 0;
}
