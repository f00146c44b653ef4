#include "fit/tree/coded_lloyd.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"

enum { CENTERS_PER_TASK = 32, LABELS_PER_TASK = 1024, ROWS_PER_TASK = 8192, ADDED_AT_ONCE = 64 };

#define TOWARD_ROW 0.15F

void km_coded_fit_init(km_coded_fit *fit)
{
    fit->labels = km_alloc_aligned(fit->rows.count, sizeof *fit->labels);
    fit->distances = km_alloc_aligned(fit->rows.count, sizeof *fit->distances);
}

void km_coded_fit_release(km_coded_fit *fit)
{
    km_coded_rows_release(&fit->rows);
    free(fit->centers);
    free(fit->variances);
    free(fit->routes);
    free(fit->labels);
    free(fit->distances);
}

static void place_center(const km_coding *coding, const double *center, float *vector)
{
    km_rows row = {center, KM_F64, .count = 1, .dim = coding->dim};
    coding->kernels->to_frame(coding, &row, 0, vector);
}

void km_coded_approach(const km_coding *coding, double *center, const km_code *code)
{
    float *origin = km_alloc(2 * coding->width, sizeof *origin), *step = origin + coding->width;
    place_center(coding, center, origin);
    coding->kernels->add(coding, (const km_code * [1 + KM_CODE_ROWS]){code}, &(float){TOWARD_ROW},
                         1, origin, step, NULL);
    for (size_t j = 0; j < coding->dim; j++)
        center[j] += step[j] * coding->shrink[j];
    free(origin);
}

typedef struct {
    km_coded_fit *fit;
    km_coded_range range;
    km_groups clusters; /* the range's rows by center */
} move;

static size_t next_empty(const move *job, size_t from)
{
    while (from < job->range.centers && job->clusters.starts[from] < job->clusters.starts[from + 1])
        from++;
    return from;
}

/*
 * Gives each empty cluster every other row of another, so that the next labels split that in two.
 * Rows come in random order, so the first far ones pick donors that tend to be large and wide.
 * Returns whether any row moved.
 */
static bool fill_empty_clusters(const move *job)
{
    size_t rows = job->range.rows, centers = job->range.centers;
    size_t first = next_empty(job, 0), empty = first;
    uint32_t *labels = job->fit->labels + job->range.first_row;
    const float *distances = job->fit->distances + job->range.first_row;
    double mean = 0;
    for (size_t i = 0; empty < centers && i < rows; i++)
        mean += distances[i] / (double)rows;
    const double bars[] = {mean, -INFINITY};
    for (size_t round = 0; round < KM_LENGTH(bars); round++) {
        for (size_t i = 0; i < rows && empty < centers; i++) {
            const uint32_t *donor = job->clusters.members + job->clusters.starts[labels[i]];
            size_t size = job->clusters.starts[labels[i] + 1] - job->clusters.starts[labels[i]];
            if (distances[i] <= bars[round] || size < 2 || labels[donor[0]] != labels[donor[1]])
                continue;
            for (size_t member = 1; member < size; member += 2)
                labels[donor[member]] = (uint32_t)empty;
            empty = next_empty(job, empty + 1);
        }
    }
    return empty > first;
}

/* Sums are taken about where the center was, which keeps the digits of a tight cluster. */
static void move_center(const move *job, size_t c, float *origin)
{
    const km_coded_fit *fit = job->fit;
    const km_coding *coding = fit->coding;
    const km_code *const *codes = fit->rows.codes + job->range.first_row;
    const double *weights = fit->rows.weights + job->range.first_row;
    size_t dim = coding->dim, at = (job->range.first_center + c) * dim;
    float *means = origin + coding->width, *squares = means + coding->width;
    double *center = fit->centers + at, weight = 0;
    place_center(coding, center, origin);
    memset(means, 0, 2 * coding->width * sizeof *means);
    const uint32_t *members = job->clusters.members;
    size_t first = job->clusters.starts[c], end = job->clusters.starts[c + 1];
    for (size_t i = first; i < end; i++)
        weight += weights[members[i]];
    for (; first < end; first += ADDED_AT_ONCE) {
        const km_code *some[ADDED_AT_ONCE + KM_CODE_ROWS];
        float shares[ADDED_AT_ONCE];
        size_t count = KM_MIN(ADDED_AT_ONCE, end - first);
        for (size_t i = 0; i < count + KM_CODE_ROWS; i++)
            some[i] = codes[members[KM_MIN(first + i, job->range.rows - 1)]];
        for (size_t i = 0; i < count; i++)
            shares[i] = (float)(weights[members[first + i]] / weight);
        coding->kernels->add(coding, some, shares, count, origin, means,
                             fit->variances ? squares : NULL);
    }
    for (size_t j = 0; weight > 0 && j < dim; j++)
        center[j] = coding->origin[j] +
                    ((double)origin[j] + means[j] * (1 + fit->overshoot)) * coding->shrink[j];
    for (size_t j = 0; fit->variances && j < dim; j++) {
        double variance = squares[j] - (double)means[j] * means[j];
        fit->variances[at + j] = KM_MAX(variance, 0) * coding->shrink[j] * coding->shrink[j];
    }
    if (fit->geometry && !km_geometry_project(fit->geometry, center))
        center[0] = 1; /* Its rows point opposite ways, so any direction is as good. */
}

static void move_centers(void *context, size_t worker, size_t task)
{
    const move *job = context;
    float *vectors = km_alloc_aligned(3 * job->fit->coding->width, sizeof *vectors);
    size_t first = task * CENTERS_PER_TASK;
    (void)worker;
    for (size_t c = first; c < KM_MIN(first + CENTERS_PER_TASK, job->range.centers); c++)
        move_center(job, c, vectors);
    free(vectors);
}

size_t km_coded_move(km_coded_fit *fit, km_coded_range range, km_pool *pool)
{
    const uint32_t *labels = fit->labels + range.first_row;
    move job = {fit, range, km_group_by_label(labels, range.rows, range.centers)};
    size_t emptied = 0;
    for (size_t c = next_empty(&job, 0); c < range.centers; c = next_empty(&job, c + 1))
        emptied++;
    while (fill_empty_clusters(&job)) {
        km_groups_release(&job.clusters);
        job.clusters = km_group_by_label(labels, range.rows, range.centers);
    }
    km_pool_for(pool, (range.centers + CENTERS_PER_TASK - 1) / CENTERS_PER_TASK, move_centers,
                &job);
    km_groups_release(&job.clusters);
    return emptied;
}

typedef struct {
    km_coded_fit *fit;
    km_coded_range range;
    uint32_t *panel;
} labeling;

static void label_rows(void *context, size_t worker, size_t task)
{
    const labeling *job = context;
    km_coded_fit *fit = job->fit;
    size_t blocks = km_panel_blocks(job->range.centers), stride = blocks * KM_CODE_LANES;
    size_t row = job->range.first_row + task * LABELS_PER_TASK;
    size_t end = KM_MIN(row + LABELS_PER_TASK, job->range.first_row + job->range.rows);
    float *scores = km_alloc_aligned(stride * KM_CODE_ROWS, sizeof *scores);
    (void)worker;
    while (row < end) {
        uint32_t places[KM_CODE_ROWS];
        size_t count = km_codes_score(fit->coding, fit->rows.codes + row, end - row, job->panel,
                                      blocks, scores);
        fit->coding->kernels->least(scores, blocks, places);
        for (size_t i = 0; i < count; i++, row++) {
            fit->labels[row] = places[i];
            fit->distances[row] = scores[i * stride + places[i]];
        }
    }
    free(scores);
}

void km_coded_lloyd(km_coded_fit *fit, km_coded_range range, size_t moves, km_pool *pool)
{
    const km_coding *coding = fit->coding;
    labeling job = {fit, range,
                    km_alloc_aligned(km_panel_blocks(range.centers) * km_block_words(coding),
                                     sizeof(uint32_t))};
    for (size_t done = 0; done < moves; done++) {
        km_panel_fill(coding, fit->centers + range.first_center * coding->dim, range.centers,
                      job.panel);
        km_pool_for(pool, (range.rows + LABELS_PER_TASK - 1) / LABELS_PER_TASK, label_rows, &job);
        km_coded_move(fit, range, pool);
    }
    free(job.panel);
}

typedef struct {
    km_coded_fit *fit;
    double *errors; /* per task */
} assignment;

static void assign_rows(void *context, size_t worker, size_t task)
{
    const assignment *job = context;
    km_coded_fit *fit = job->fit;
    size_t first = task * ROWS_PER_TASK, count = KM_MIN(ROWS_PER_TASK, fit->rows.count - first);
    km_ivf_search(fit->ivf, worker, fit->rows.codes + first, fit->routes + first * fit->probes,
                  count, fit->labels + first, fit->distances + first);
    double error = 0;
    for (size_t i = first; i < first + count; i++)
        error += km_coded_error(fit, i);
    job->errors[task] = error;
}

double km_coded_assign(km_coded_fit *fit)
{
    size_t tasks = (fit->rows.count + ROWS_PER_TASK - 1) / ROWS_PER_TASK;
    assignment job = {fit, km_alloc(tasks, sizeof(double))};
    km_pool_for(fit->pool, tasks, assign_rows, &job);
    double error = 0;
    for (size_t task = 0; task < tasks; task++)
        error += job.errors[task];
    free(job.errors);
    return error;
}
