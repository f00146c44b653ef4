/* Running a pipeline over rows. */
#include <stdlib.h>

#include "base/memory.h"
#include "prepare/pipeline.h"

double *km_block_own(km_block *block, km_batch *batch)
{
    double *values = km_batch_own(batch, KM_F64);
    block->rows = batch->rows;
    return values;
}

double *km_block_reshape(km_block *block, km_batch *batch, size_t dim, const double **values)
{
    bool usable = block->rows.type == KM_F64 && (uintptr_t)block->rows.values % sizeof(double) == 0;
    *values = usable ? block->rows.values : km_block_own(block, batch);
    /* The old values stay in the spare buffer, and the next transform changes the new in place. */
    km_buffer spare = batch->scale_store;
    batch->scale_store = batch->value_store;
    batch->value_store = spare;
    double *room = km_store_reset(&batch->value_store,
                                  block->rows.count * dim + KM_EXPANSION_MARGIN, sizeof *room);
    block->rows.values = room;
    block->rows.dim = dim;
    return room;
}

/* Leaves out the columns past the model's, as KM_WANT_EXTRAS adds them. */
static void drop_extras(size_t width, km_block *block, km_batch *batch)
{
    const double *values;
    batch->rows = block->rows;
    double *out = km_block_reshape(block, batch, width, &values);
    for (size_t i = 0; i < block->rows.count; i++)
        memcpy(out + i * width, values + i * block->columns.dim, width * sizeof *out);
}

static void prepare_block(const km_pipeline *pipeline, const km_preparation *without,
                          km_block *block, km_batch *batch)
{
    block->columns = block->rows;
    if (block->rows.dim > pipeline->width)
        drop_extras(pipeline->width, block, batch);
    for (size_t i = 0; i < pipeline->count && km_pipeline_ready(pipeline); i++) {
        const km_transform *each = &pipeline->transforms[i];
        batch->rows = block->rows;
        if (each->preparation != without && block->rows.count > 0)
            each->preparation->apply(each, block, batch);
        block->rows.dim = each->dim;
    }
    if (block->rows.values != block->columns.values) {
        block->extent = (km_extent){0};
        block->rows.upcoming = NULL;
    }
}

typedef struct {
    const km_pipeline *pipeline;
    const km_scan *scan;
    km_batch *batches; /* per worker */
} preparing;

static void visit(void *context, size_t worker, const km_block *columns)
{
    const preparing *job = context;
    km_block block = *columns;
    prepare_block(job->pipeline, NULL, &block, job->batches + worker);
    job->scan->visit(job->scan->context, worker, &block);
}

static km_row_counts scan_features(const km_table *table, km_pool *pool, const km_scan *scan)
{
    preparing job = {table->state, scan, km_alloc(km_pool_size(pool), sizeof(km_batch))};
    km_scan outer = *scan;
    outer.visit = visit;
    outer.context = &job;
    km_row_counts counts = km_table_scan(table->source, pool, &outer);
    for (size_t i = 0; i < km_pool_size(pool); i++)
        km_batch_release(&job.batches[i]);
    free(job.batches);
    return counts;
}

km_table km_pipeline_table(const km_pipeline *pipeline, const km_table *columns)
{
    return (km_table){scan_features, (void *)pipeline, columns};
}

double *km_pipeline_apply(const km_pipeline *pipeline, const km_rows *columns,
                          const km_preparation *without)
{
    km_block block = {.rows = *columns, .gaps = true};
    km_batch batch = {0};
    prepare_block(pipeline, without, &block, &batch);
    double *features = km_alloc_aligned(columns->count * pipeline->dim, sizeof *features);
    for (size_t i = 0; i < columns->count; i++)
        km_rows_get(&block.rows, i, features + i * pipeline->dim);
    km_batch_release(&batch);
    return features;
}

double *km_pipeline_apply_to_gaps(const km_pipeline *pipeline)
{
    double *gaps = km_alloc(pipeline->width, sizeof *gaps);
    for (size_t j = 0; j < pipeline->width; j++)
        gaps[j] = NAN;
    double *features =
        km_pipeline_apply(pipeline, &(km_rows){gaps, KM_F64, 1, .dim = pipeline->width}, NULL);
    free(gaps);
    return features;
}
