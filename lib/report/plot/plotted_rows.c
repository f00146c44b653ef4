#include "report/plot/plotted_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/sample.h"

enum {
    MOST_POINTS = 5000,
    MOST_VALUES = 3 << 20, /* 24 MiB: wide rows get fewer points */
    LEAST_PER_CLUSTER = 25,
};

typedef struct {
    km_plotted_rows *plotted;
    km_assigner assigner;
    double *rarities;     /* per cluster, up to 1: a row's chance of being drawn is divided by it */
    pthread_mutex_t lock; /* over the sample and the sizes */
    km_sample *sample;
} sampling;

static void sample_block(void *context, size_t worker, const km_block *block)
{
    sampling *self = context;
    const km_rows *rows = &block->rows;
    uint32_t *labels = km_alloc(rows->count, sizeof *labels);
    double *row = km_alloc(rows->dim + 2, sizeof *row);
    km_assign(&self->assigner, worker, rows, (km_assignment){.labels = labels});
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < rows->count; i++) {
        self->plotted->sizes[labels[i]]++;
        double key = km_draw(block->hashes[i], 0) * self->rarities[labels[i]];
        if (key > km_sample_threshold(self->sample))
            continue;
        km_rows_get(rows, i, row);
        for (size_t axis = 0; axis < 2 && self->plotted->columns[axis] != KM_NO_COLUMN; axis++)
            row[rows->dim + axis] =
                km_rows_stored(&block->columns, i, self->plotted->columns[axis]);
        km_sample_entry entry = {key, block->hashes[i], km_rows_weight(rows, i), 1};
        km_sample_offer(self->sample, entry, row);
    }
    pthread_mutex_unlock(&self->lock);
    free(labels);
    free(row);
}

static void take_points(km_plotted_rows *plotted, sampling *self)
{
    size_t dim = plotted->model->geometry.dim, count = km_sample_size(self->sample);
    km_points *points = &plotted->points;
    *points =
        (km_points){count, km_alloc(count * dim, sizeof(double)), km_alloc(count, sizeof(double))};
    plotted->labels = km_alloc(count, sizeof *plotted->labels);
    plotted->cells = km_alloc(2 * count, sizeof *plotted->cells);
    km_sample_sort(self->sample);
    for (size_t i = 0; i < count; i++) {
        memcpy(points->values + i * dim, km_sample_row_at(self->sample, i), dim * sizeof(double));
        memcpy(plotted->cells + 2 * i, km_sample_row_at(self->sample, i) + dim, 2 * sizeof(double));
    }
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

void km_plotted_rows_sample(km_plotted_rows *plotted,
                            km_row_counts (*scan_rows)(void *context, km_scan scan), void *context,
                            km_pool *pool)
{
    const km_model *model = plotted->model;
    const km_clusters *clusters = &plotted->fit->clusters;
    size_t dim = model->geometry.dim, capacity = KM_MIN(MOST_POINTS, MOST_VALUES / dim);
    plotted->sizes = km_alloc(clusters->count, sizeof(uint64_t));
    sampling self = {plotted, km_assigner_make(clusters, pool),
                     km_alloc(clusters->count, sizeof(double)), PTHREAD_MUTEX_INITIALIZER,
                     km_sample_new(dim + 2, capacity)};

    /* Small clusters together may claim a quarter of the sample. */
    double least_share = fmin(LEAST_PER_CLUSTER / (double)capacity, 0.25 / (double)clusters->count);
    double least_rows = least_share * (double)model->counts.rows;
    for (size_t c = 0; c < clusters->count; c++)
        self.rarities[c] =
            clusters->sizes[c] ? fmin(1, (double)clusters->sizes[c] / least_rows) : 1;

    km_scan scan = {km_block_rows(dim), .hashes = true, .visit = sample_block, .context = &self};
    plotted->rows = scan_rows(context, scan).rows;
    if (plotted->rows == 0)
        km_fail("there are no rows to plot");
    take_points(plotted, &self);
    km_sample_free(self.sample);
    km_assigner_release(&self.assigner);
    free(self.rarities);
}

void km_plotted_rows_release(km_plotted_rows *plotted)
{
    free(plotted->sizes);
    free(plotted->points.values);
    free(plotted->points.weights);
    free(plotted->labels);
    free(plotted->cells);
}
