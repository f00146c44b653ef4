#include "report/plot/plotted_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "fit/pass.h"
#include "model/model.h"
#include "table/sample.h"

enum {
    MOST_POINTS = 5000,
    MOST_VALUES = 3 << 20, /* 24 MiB: wide rows get fewer points */
    LEAST_PER_CLUSTER = 25,
};

typedef struct {
    uint32_t *labels; /* of one block */
    uint64_t *sizes;
    double *row;
} workspace;

struct km_gatherer {
    const km_model *model;
    const km_fit *fit;
    km_assigner assigner;
    double *rarities; /* per cluster, up to 1: a row's chance of being drawn is divided by it */
    workspace *workspaces;
    size_t workers;
    pthread_mutex_t lock; /* over the sample */
    km_sample *sample;
};

km_gatherer *km_gatherer_new(const km_model *model, const km_fit *fit, km_pool *pool)
{
    size_t dim = model->geometry.dim, capacity = KM_MIN(MOST_POINTS, MOST_VALUES / dim);
    km_gatherer *self = km_alloc(1, sizeof *self);
    self->model = model;
    self->fit = fit;
    self->assigner = km_assigner_make(&fit->clusters, pool);
    self->workers = km_pool_size(pool);
    self->workspaces = km_alloc(self->workers, sizeof *self->workspaces);
    self->sample = km_sample_new(dim, capacity);
    pthread_mutex_init(&self->lock, NULL);

    /* Small clusters together may claim a quarter of the sample. */
    double least_share =
        fmin(LEAST_PER_CLUSTER / (double)capacity, 0.25 / (double)fit->clusters.count);
    double least_rows = least_share * (double)model->counts.rows;
    self->rarities = km_alloc(fit->clusters.count, sizeof *self->rarities);
    for (size_t c = 0; c < fit->clusters.count; c++)
        self->rarities[c] =
            fit->clusters.sizes[c] ? fmin(1, (double)fit->clusters.sizes[c] / least_rows) : 1;
    return self;
}

static void gather(void *context, size_t worker, const km_block *block)
{
    km_gatherer *self = context;
    workspace *own = &self->workspaces[worker];
    const km_rows *rows = &block->rows;
    if (!own->labels)
        *own = (workspace){km_alloc(km_block_rows(rows->dim), sizeof *own->labels),
                           km_alloc(self->fit->clusters.count, sizeof *own->sizes),
                           km_alloc(rows->dim, sizeof *own->row)};
    km_assign(&self->assigner, worker, rows, (km_assignment){.labels = own->labels});

    pthread_mutex_lock(&self->lock);
    double threshold = km_sample_threshold(self->sample);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; i < rows->count; i++) {
        own->sizes[own->labels[i]]++;
        double key = km_draw(block->hashes[i], 0) * self->rarities[own->labels[i]];
        if (key > threshold)
            continue;
        km_rows_get(rows, i, own->row);
        km_sample_entry entry = {key, block->hashes[i], km_rows_weight(rows, i), 1};
        pthread_mutex_lock(&self->lock);
        km_sample_offer(self->sample, entry, own->row);
        pthread_mutex_unlock(&self->lock);
    }
}

km_scan km_gatherer_scan(km_gatherer *gatherer)
{
    return (km_scan){.block_rows = km_block_rows(gatherer->model->geometry.dim),
                     .hashes = true,
                     .visit = gather,
                     .context = gatherer};
}

static void take_points(km_plotted_rows *plotted, km_gatherer *self)
{
    size_t dim = self->model->geometry.dim, count = km_sample_size(self->sample);
    km_points *points = &plotted->points;
    *points =
        (km_points){count, km_alloc(count * dim, sizeof(double)), km_alloc(count, sizeof(double))};
    plotted->labels = km_alloc(count, sizeof *plotted->labels);
    km_sample_sort(self->sample);
    for (size_t i = 0; i < count; i++)
        memcpy(points->values + i * dim, km_sample_row_at(self->sample, i), dim * sizeof(double));
    km_rows rows = {.values = points->values, .type = KM_F64, .count = count, .dim = dim};
    km_assign(&self->assigner, 0, &rows, (km_assignment){.labels = plotted->labels});

    uint64_t copies = 0;
    double threshold = fmin(km_sample_threshold(self->sample), 1);
    for (size_t i = 0; i < count; i++) {
        const km_sample_entry *entry = km_sample_entry_at(self->sample, i);
        double chance = fmin(threshold / self->rarities[plotted->labels[i]], 1);
        points->weights[i] = entry->weight * (double)entry->copies / chance;
        copies += entry->copies;
    }
    plotted->complete = copies == plotted->rows;
}

km_plotted_rows km_gatherer_finish(km_gatherer *gatherer)
{
    km_plotted_rows plotted = {.model = gatherer->model, .fit = gatherer->fit};
    plotted.sizes = km_alloc(plotted.fit->clusters.count, sizeof *plotted.sizes);
    for (size_t worker = 0; worker < gatherer->workers; worker++) {
        workspace *own = &gatherer->workspaces[worker];
        for (size_t c = 0; own->sizes && c < plotted.fit->clusters.count; c++) {
            plotted.sizes[c] += own->sizes[c];
            plotted.rows += own->sizes[c];
        }
        free(own->labels);
        free(own->sizes);
        free(own->row);
    }
    if (plotted.rows == 0)
        km_fail("there are no rows to plot");
    take_points(&plotted, gatherer);
    pthread_mutex_destroy(&gatherer->lock);
    km_sample_free(gatherer->sample);
    km_assigner_release(&gatherer->assigner);
    free(gatherer->workspaces);
    free(gatherer->rarities);
    free(gatherer);
    return plotted;
}

void km_plotted_rows_release(km_plotted_rows *plotted)
{
    free(plotted->sizes);
    free(plotted->points.values);
    free(plotted->points.weights);
    free(plotted->labels);
}
