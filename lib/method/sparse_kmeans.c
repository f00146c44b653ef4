#include "method/sparse_kmeans.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/sparse_search.h"
#include "method/kmeans.h"

/* A sum of squares below this share of the rows' own has lost too many digits to be kept. */
#define CANCELLED 1e-3

typedef struct {
    size_t count;
    km_pool *pool;
    km_sparse_search *search;
    km_sparse_sums *sums;
    km_row_notes labels; /* of all rows, or of none */
    bool corrects;       /* the sums are those of these labels */
} centers;

static void *prepare(const km_clusters *clusters, void *previous, km_pool *pool)
{
    centers *self = previous ? previous : km_alloc(1, sizeof *self);
    self->count = clusters->count;
    self->pool = pool;
    self->search =
        km_sparse_search_new(self->search, clusters->sparse, clusters->count, NULL, pool);
    return self;
}

static void release(void *state)
{
    centers *self = state;
    km_sparse_search_free(self->search);
    km_sparse_sums_drop(self->sums);
    km_row_notes_release(&self->labels);
    free(self);
}

static void assign(void *state, size_t worker, const km_rows *rows, km_assignment result)
{
    km_sparse_search_find(((centers *)state)->search, worker, rows, 1, result.labels, NULL);
}

static void cache_rows(void *state, km_allowance *allowance)
{
    centers *self = state;
    self->labels = km_row_notes_make(sizeof(uint32_t), allowance);
    if (self->labels.rows < allowance->rows) {
        km_row_notes_release(&self->labels);
        self->labels = (km_row_notes){0};
    }
}

static void begin(void *state)
{
    centers *self = state;
    if (self->corrects)
        return;
    km_sparse_sums_drop(self->sums);
    self->sums = km_sparse_sums_new(self->count, km_pool_size(self->pool));
}

static void accumulate(void *state, size_t worker, const km_block *block, uint32_t *labels,
                       km_totals *totals)
{
    const centers *self = state;
    const km_rows *rows = &block->rows;
    (void)totals;
    km_sparse_search_find(self->search, worker, rows, 1, labels, NULL);
    uint32_t *old =
        self->labels.rows ? km_row_notes_open(&self->labels, block->first_row, rows->count) : NULL;
    for (size_t i = 0; i < rows->count; i++)
        km_sparse_sums_move(self->sums, worker, old && self->corrects ? old[i] : SIZE_MAX,
                            labels[i], block->lasting, rows, i);
    if (!old)
        return;
    memcpy(old, labels, rows->count * sizeof *old);
    km_row_notes_close(&self->labels, block->first_row, rows->count, old);
}

void km_sparse_statistics_round(km_statistics *statistics)
{
    free(statistics->sums);
    statistics->sums = km_statistics_make(statistics->count, 1, 0).sums;
    for (size_t c = 0; c < statistics->count; c++) {
        km_sparse_totals totals = km_sparse_sums_totals(statistics->sparse, c);
        double *own = statistics->sums + c * km_sums_stride(1);
        own[1] = totals.weight;
        own[km_sums_half(1) + 1] = totals.rows;
    }
}

static bool end(void *state, km_statistics *statistics, bool shard)
{
    centers *self = state;
    (void)shard;
    km_sparse_sums_settle(self->sums, self->pool);
    self->corrects = self->labels.rows > 0;
    statistics->sparse = km_sparse_sums_hold(self->sums);
    km_sparse_statistics_round(statistics);
    return true;
}

bool km_sparse_project(const km_geometry *geometry, km_sparse *center)
{
    double scale = geometry->metric->unit_length ? 1 / km_sparse_length(center) : 1;
    for (size_t i = 0; scale != 1 && scale < INFINITY && i < center->count; i++)
        ((double *)center->values)[i] *= scale;
    return scale < INFINITY;
}

typedef struct {
    km_clusters *clusters;
    const km_sparse_sums *sums;
    bool moves;
    double *errors, *gains; /* per cluster: about the old center, and what the new one takes off */
} update;

static void update_cluster(void *context, size_t worker, size_t c)
{
    const update *job = context;
    const km_geometry *geometry = job->clusters->geometry;
    km_sparse *center = &job->clusters->sparse[c];
    km_sparse_totals totals = km_sparse_sums_totals(job->sums, c);
    (void)worker;
    if (!(totals.weight > 0))
        return;
    km_sparse target = km_sparse_sums_mean(job->sums, c);
    double length = km_sparse_length(&target);
    double within = totals.squares - totals.weight * length * length;
    if (!(within > CANCELLED * totals.squares))
        within = km_sparse_sums_error(job->sums, c, &target);
    bool placed = km_sparse_project(geometry, &target);
    /* For unit vectors t and c, |length × t - c|² = length × |t - c|² + (1 - length)². */
    bool unit = geometry->metric->unit_length;
    job->gains[c] = totals.weight * (unit ? length : 1) * km_sparse_gap(&target, center);
    job->errors[c] = within + job->gains[c] + unit * totals.weight * (1 - length) * (1 - length);
    job->clusters->variances[c] = within / totals.weight;
    km_sparse_release(job->moves && placed ? center : &target);
    if (job->moves && placed)
        *center = target;
}

static double update_all(km_clusters *clusters, const km_statistics *statistics, bool moves,
                         km_pool *pool)
{
    size_t count = clusters->count;
    update job = {clusters, statistics->sparse, moves, km_alloc(count, sizeof(double)),
                  km_alloc(count, sizeof(double))};
    km_clusters_count(clusters, statistics, pool);
    km_pool_for(pool, count, update_cluster, &job);
    double weight = 0, error = 0, gain = 0;
    for (size_t c = 0; c < count; c++) {
        weight += clusters->weights[c];
        error += job.errors[c];
        gain += job.gains[c];
    }
    for (size_t c = 0; c < count; c++)
        clusters->priors[c] = weight > 0 ? clusters->weights[c] / weight : 0;
    clusters->objective = error * clusters->geometry->metric->factor;
    free(job.errors);
    free(job.gains);
    return gain * clusters->geometry->metric->factor;
}

static void measure(km_clusters *clusters, const km_statistics *statistics, km_pool *pool)
{
    update_all(clusters, statistics, false, pool);
}

static double move(km_clusters *clusters, const km_statistics *statistics, km_pool *pool)
{
    return update_all(clusters, statistics, true, pool);
}

static void wire_centers(km_wire *wire, km_clusters *clusters)
{
    if (km_wire_reading(wire) && !wire->bad)
        clusters->sparse = km_alloc(clusters->count, sizeof *clusters->sparse);
    const km_indexing *indexing = clusters->geometry->indexing;
    size_t base = km_indexing_base(indexing), end = base + km_indexing_width(indexing);
    for (size_t c = 0; !wire->bad && c < clusters->count; c++) {
        km_sparse center = clusters->sparse[c] = km_sparse_wire(wire, clusters->sparse[c]);
        km_wire_require(wire, center.count == 0 ||
                                  (center.indexes[0] >= base && km_sparse_end(&center) <= end));
    }
}

static const km_parameter_layout layout = {km_clusters_common_space, .wire = wire_centers};

static const km_assignment_step nearest = {prepare,    release, assign, accumulate,
                                           cache_rows, begin,   end};

const km_method km_sparse_kmeans = {
    .name = "kmeans",
    .metrics = km_kmeans_metrics,
    .assignment = &nearest,
    .layout = &layout,
    .measure = measure,
    .update = move,
    .reshape = km_kmeans_reshape,
    .converged = km_kmeans_converged,
};

static void pass_over(void *state, size_t worker, const km_block *block, uint32_t *labels,
                      km_totals *totals)
{
    (void)state, (void)worker, (void)totals;
    memset(labels, 0, block->rows.count * sizeof *labels);
}

static const km_assignment_step idle = {prepare, release, assign, .accumulate = pass_over};

const km_method km_sparse_sampling = {
    .name = "kmeans", .metrics = km_kmeans_metrics, .assignment = &idle, .layout = &layout};
