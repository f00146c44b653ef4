#include "fit/seed/seeder.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "fit/iterate.h"
#include "fit/pass.h"
#include "kernel/nearest.h"
#include "method/method.h"

enum { SLICE = 1024, MEMORY_BYTES = 64 << 20, FEW_MOVES = 4 };

/* Below this, waking other threads takes longer than they would save. */
#define SHARED_WORK 3e6

double km_seeder_draw(km_seeder *seeder)
{
    return km_draw(km_salt(seeder->seed, seeder->draws++), 0);
}

static int compare_tickets(const void *left, const void *right)
{
    const km_keyed *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : (a->index < b->index ? -1 : 1);
}

void km_sort_by_key(km_keyed *tickets, size_t count)
{
    qsort(tickets, count, sizeof *tickets, compare_tickets);
}

km_space km_seeder_space(const km_seeder *seeder, const double *centers, size_t count)
{
    return (km_space){count, seeder->rows.dim, centers, seeder->precisions, 0};
}

double km_seeder_pass_work(const km_seeder *seeder, size_t centers)
{
    /* Finding the least and summing cost about as much as a few more features and centers. */
    return (double)seeder->rows.count * (double)(centers + 16) * (double)(seeder->rows.dim + 6);
}

km_pool *km_seeder_pool(const km_seeder *seeder, size_t centers)
{
    return km_seeder_pass_work(seeder, centers) < SHARED_WORK ? NULL : seeder->pool;
}

typedef struct {
    const km_rows *rows;
    const km_space *space;
    km_finder *finder;
    uint32_t *labels;
    double *distances;
} labeling;

static void label_slice(void *context, size_t worker, size_t index)
{
    const labeling *job = context;
    size_t first = index * SLICE;
    km_rows rows = km_rows_slice(job->rows, first, KM_MIN(SLICE, job->rows->count - first));
    km_finder_label(job->finder, worker, &rows, 0, job->labels + first);
    km_distances_own(job->space, &rows, job->labels + first, job->distances + first);
}

void km_seeder_nearest(km_seeder *seeder, const km_space *space, uint32_t *labels,
                       double *distances)
{
    km_pool *pool = km_seeder_pool(seeder, space->count);
    labeling job = {&seeder->rows, space, .finder = km_finder_new(space, pool)};
    job.labels = labels;
    job.distances = distances;
    km_pool_for(pool, (seeder->rows.count + SLICE - 1) / SLICE, label_slice, &job);
    km_finder_free(job.finder);
    seeder->work += km_seeder_pass_work(seeder, space->count);
}

typedef struct {
    const km_rows *rows;
    km_scan scan;
} walk;

static void visit_block(void *context, size_t worker, size_t index)
{
    const walk *job = context;
    size_t first = index * job->scan.block_rows;
    size_t count = KM_MIN(job->scan.block_rows, job->rows->count - first);
    km_block block = {index, km_rows_slice(job->rows, first, count), .first_row = first};
    job->scan.visit(job->scan.context, worker, &block);
}

static double error_of(const km_seeder *seeder, const km_fit *fit, size_t cluster)
{
    km_space space = km_seeder_space(seeder, fit->centers, fit->count);
    double variance = 0;
    for (size_t j = 0; j < space.dim; j++)
        variance += fit->variances[cluster * space.dim + j] * km_space_precision(&space, 0, j);
    return variance * fit->weights[cluster];
}

/* The cloud is a table like any other, so the ordinary pass and move do the work. */
void km_seeder_lloyd(km_seeder *seeder, km_fit *fit, size_t moves, double tolerance)
{
    const km_method *plain = km_method_find(NULL, NULL);
    km_model model = {
        .settings = {(char *)plain->method, (char *)plain->metric, .max_iterations = moves,
                     .tolerance = tolerance},
        .schema = &(km_schema){.dim = seeder->rows.dim},
        .precisions = (double *)seeder->precisions,
        .fit_count = 1,
        .fits = fit,
    };
    fit->k = fit->count;
    fit->iterations = 0;
    km_fit_begin_moves(&model, fit);
    km_pool *pool = km_seeder_pool(seeder, fit->count);
    km_pass *pass = km_pass_new(pool);
    if (moves > FEW_MOVES)
        km_pass_remember(pass, seeder->rows.count, MEMORY_BYTES);
    while (fit->stage == KM_MOVING) {
        walk job = {&seeder->rows, km_pass_begin(pass, &model)};
        km_pool_for(pool, (seeder->rows.count - 1) / job.scan.block_rows + 1, visit_block, &job);
        km_state *state = km_pass_end(pass, (km_row_counts){0});
        km_fit_advance(&model, fit, state->parts, pool);
        km_state_free(state);
        seeder->work += km_seeder_pass_work(seeder, fit->count);
    }
    km_pass_free(pass);
    fit->objective = 0;
    for (size_t c = 0; c < fit->count; c++)
        fit->objective += error_of(seeder, fit, c);
}
