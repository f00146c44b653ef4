#include "prepare/pipeline.h"

#include <stdlib.h>

#include "base/memory.h"

static const km_preparation *const preparations[] = {&km_fill_mean, &km_unit_length};

const km_preparation *km_preparation_at(size_t index)
{
    return index < KM_LENGTH(preparations) ? preparations[index] : NULL;
}

km_pipeline km_pipeline_make(const km_schema *schema, const km_choices *choices)
{
    km_pipeline pipeline = {0, km_alloc(KM_LENGTH(preparations), sizeof(km_transform)),
                            schema->width, schema->names};
    for (size_t i = 0; i < KM_LENGTH(preparations); i++) {
        const km_preparation *preparation = preparations[i];
        const char *argument = km_chosen(choices, preparation->name);
        if (argument || (preparation->implied && preparation->implied(schema)))
            pipeline.transforms[pipeline.count++] =
                (km_transform){preparation, km_copy_string(argument), .width = pipeline.dim};
    }
    return pipeline;
}

void km_pipeline_release(km_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->count; i++) {
        free(pipeline->transforms[i].argument);
        free(pipeline->transforms[i].parameters);
    }
    free(pipeline->transforms);
}

const km_transform *km_pipeline_find(const km_pipeline *pipeline, const km_preparation *preparation)
{
    for (size_t i = 0; i < pipeline->count; i++)
        if (pipeline->transforms[i].preparation == preparation)
            return &pipeline->transforms[i];
    return NULL;
}

static size_t count_ready(const km_pipeline *pipeline)
{
    const km_transform *next = pipeline->transforms, *end = next + pipeline->count;
    while (next < end && (next->parameters || !next->preparation->learn))
        next++;
    return (size_t)(next - pipeline->transforms);
}

bool km_pipeline_ready(const km_pipeline *pipeline)
{
    return count_ready(pipeline) == pipeline->count;
}

km_moments km_pipeline_learn(km_pipeline *pipeline, const km_moment_sums *sums)
{
    km_moments moments = km_moments_of(sums);
    for (km_transform *each = pipeline->transforms; each < pipeline->transforms + pipeline->count;
         each++)
        if (each->preparation->learn)
            each->preparation->learn(each, sums, &moments, pipeline->names);
    return moments;
}

/* `batches` has one per transform. */
static void prepare_block(const km_pipeline *pipeline, km_block *block, km_batch *batches)
{
    block->columns = block->rows;
    for (size_t i = 0, ready = count_ready(pipeline); i < ready && block->rows.count > 0; i++) {
        batches[i].rows = block->rows;
        pipeline->transforms[i].preparation->apply(&pipeline->transforms[i], block, &batches[i]);
    }
    if (block->rows.values != block->columns.values) {
        block->extent = (km_extent){0};
        block->rows.upcoming = NULL;
    }
}

static void free_batches(km_batch *batches, size_t count)
{
    for (size_t i = 0; i < count; i++)
        km_batch_release(&batches[i]);
    free(batches);
}

typedef struct {
    const km_pipeline *pipeline;
    const km_scan *scan;
    km_batch *batches; /* per worker and transform */
} preparing;

static void visit(void *context, size_t worker, const km_block *columns)
{
    const preparing *job = context;
    km_block block = *columns;
    prepare_block(job->pipeline, &block, job->batches + worker * job->pipeline->count);
    job->scan->visit(job->scan->context, worker, &block);
}

static km_row_counts scan_features(const km_table *table, km_pool *pool, const km_scan *scan)
{
    const km_pipeline *pipeline = table->state;
    size_t batches = km_pool_size(pool) * pipeline->count;
    preparing job = {pipeline, scan, km_alloc(batches, sizeof(km_batch))};
    km_scan outer = *scan;
    outer.visit = visit;
    outer.context = &job;
    km_row_counts counts = km_table_scan(table->source, pool, &outer);
    free_batches(job.batches, batches);
    return counts;
}

km_table km_pipeline_table(const km_pipeline *pipeline, const km_table *columns)
{
    return (km_table){scan_features, (void *)pipeline, columns};
}

double *km_pipeline_apply(const km_pipeline *pipeline, const km_rows *columns)
{
    km_block block = {.rows = *columns, .gaps = true};
    km_batch *batches = km_alloc(pipeline->count, sizeof *batches);
    prepare_block(pipeline, &block, batches);
    double *features = km_alloc_aligned(columns->count * pipeline->dim, sizeof *features);
    for (size_t i = 0; i < columns->count; i++)
        km_rows_get(&block.rows, i, features + i * pipeline->dim);
    free_batches(batches, pipeline->count);
    return features;
}

double *km_pipeline_restore(const km_pipeline *pipeline, const double *centers, size_t count)
{
    double *restored = km_copy(centers, count * pipeline->dim, sizeof *restored);
    for (size_t i = pipeline->count; i-- > 0;) {
        const km_transform *transform = &pipeline->transforms[i];
        for (size_t c = 0; transform->preparation->restore && c < count; c++)
            transform->preparation->restore(transform, restored + c * pipeline->dim);
    }
    return restored;
}

void km_pipeline_wire(km_wire *wire, km_pipeline *pipeline)
{
    for (km_transform *each = pipeline->transforms; each < pipeline->transforms + pipeline->count;
         each++) {
        if (!each->preparation->learn)
            continue;
        each->count = km_wire_count(wire, each->count, SIZE_MAX);
        each->parameters = km_wire_finite(wire, each->parameters, each->count);
        km_wire_require(wire, each->count >= each->width);
    }
}

void km_choose_preparations(km_choices *into, const km_choices *from)
{
    for (size_t i = 0; i < KM_LENGTH(preparations); i++)
        km_choose(into, preparations[i]->name, km_chosen(from, preparations[i]->name));
}
