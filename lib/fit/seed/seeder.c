#include "fit/seed/seeder.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "fit/iterate.h"
#include "fit/pass.h"
#include "kernel/nearest.h"
#include "method/kmeans.h"

enum { BLOCK_ROWS = 1024, MEMORY_BYTES = 64 << 20, FEW_ITERATIONS = 4 };

/* Below this, waking other threads takes longer than they would save. */
#define SHARED_WORK 3e6

double km_seeder_draw(km_seeder *seeder)
{
    return km_draw(km_salt(seeder->seed, seeder->draws++), 0);
}

km_clusters km_seeder_clusters(const km_seeder *seeder)
{
    return (km_clusters){&km_kmeans, .geometry = &seeder->geometry};
}

km_space km_seeder_space(const km_seeder *seeder, const double *centers, size_t count)
{
    return (km_space){count, seeder->rows.dim, centers, seeder->geometry.precisions, 0};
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
    const km_scan *scan;
} walk;

static void visit_block(void *context, size_t worker, size_t index)
{
    const walk *job = context;
    size_t first = index * job->scan->block_rows;
    size_t count = KM_MIN(job->scan->block_rows, job->rows->count - first);
    km_block block = {index, km_rows_slice(job->rows, first, count), .first_row = first};
    job->scan->visit(job->scan->context, worker, &block);
}

static km_row_counts scan_rows(const km_table *table, km_pool *pool, const km_scan *scan)
{
    walk job = {table->state, scan};
    km_pool_for(pool, (job.rows->count - 1) / scan->block_rows + 1, visit_block, &job);
    return (km_row_counts){.rows = job.rows->count};
}

typedef struct {
    const km_space *space;
    km_finder *finder;
    km_labeling found;
} labeler;

static void label_block(void *context, size_t worker, const km_block *block)
{
    const labeler *job = context;
    uint32_t *labels = job->found.labels + block->first_row;
    km_finder_label(job->finder, worker, &block->rows, 0, labels);
    km_distances_own(job->space, &block->rows, labels, job->found.distances + block->first_row);
}

km_labeling km_seeder_nearest(km_seeder *seeder, const km_space *space)
{
    km_pool *pool = km_seeder_pool(seeder, space->count);
    km_labeling found = {km_alloc(seeder->rows.count, sizeof(uint32_t)),
                         km_alloc(seeder->rows.count, sizeof(double))};
    labeler job = {space, km_finder_new(space, pool), found};
    scan_rows(&(km_table){.state = &seeder->rows}, pool,
              &(km_scan){BLOCK_ROWS, .visit = label_block, .context = &job});
    km_finder_free(job.finder);
    seeder->work += km_seeder_pass_work(seeder, space->count);
    return found;
}

/* Rows in memory are a table like any other, so the ordinary pass and update do the work. */
void km_seeder_lloyd(km_seeder *seeder, km_clusters *clusters, size_t most, double tolerance)
{
    km_settings settings = {&km_kmeans, .max_iterations = most, .tolerance = tolerance};
    km_fit fit = {clusters->count, .clusters = *clusters};
    km_fit_begin(&fit, &settings);

    km_pool *pool = km_seeder_pool(seeder, clusters->count);
    km_pass *pass = km_pass_new(&fit, 1, pool);
    if (most > FEW_ITERATIONS)
        km_pass_remember(pass, seeder->rows.count, MEMORY_BYTES);
    while (fit.stage == KM_ITERATING) {
        km_state *state = km_pass_run(pass, &(km_table){scan_rows, &seeder->rows, NULL});
        km_fit_iterate(&fit, &settings, state->parts, pool);
        km_state_free(state);
        seeder->work += km_seeder_pass_work(seeder, fit.clusters.count);
    }
    km_pass_free(pass);
    *clusters = fit.clusters;
    fit.clusters = (km_clusters){0};
    km_fit_release(&fit);
    clusters->objective = 0;
    for (size_t c = 0; c < clusters->count; c++)
        clusters->objective +=
            km_clusters_spread(clusters, c, seeder->geometry.precisions) * clusters->weights[c];
}
