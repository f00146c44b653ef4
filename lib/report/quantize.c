#include "report/quantize.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "table/writer.h"

struct km_quantizer {
    const km_fit *fit;
    km_assigner assigner;
    km_writer *writer;
    km_schema *schema;
    size_t dim;
    double *centers;     /* in the input's units, then a row of missing values; NULL for numbers */
    km_buffer *codebook; /* each center as it is written; NULL where rows also have ids */
};

static void encode_center(const km_quantizer *self, size_t center, const km_text *id,
                          km_buffer *out)
{
    km_rows row = {
        .values = self->centers + center * self->dim, .type = KM_F64, .count = 1, .dim = self->dim};
    km_writer_encode(self->writer, &row, id, out);
}

static void visit(void *context, size_t worker, const km_block *block)
{
    km_quantizer *self = context;
    km_buffer encoded = {0};
    uint32_t *labels = km_resize(NULL, block->rows.count + 1, sizeof *labels), *next = labels;
    km_assign(&self->assigner, worker, &block->rows, (km_assignment){.labels = labels});
    if (!self->centers) {
        int32_t *numbers = km_store_reset(&encoded, block->input_count, sizeof *numbers);
        for (size_t i = 0; i < block->input_count; i++)
            numbers[i] =
                block->skipped && block->skipped[i] ? -1 : (int32_t)self->fit->numbers[*next++];
    }
    for (size_t i = 0; self->centers && i < block->input_count; i++) {
        bool skipped = block->skipped && block->skipped[i];
        size_t center = skipped ? self->fit->clusters.count : *next++;
        if (self->codebook && !skipped)
            km_buffer_append(&encoded, self->codebook[center].bytes, self->codebook[center].size);
        else
            encode_center(self, center, block->texts ? &block->texts[i] : NULL, &encoded);
    }
    free(labels);
    km_writer_put_block(self->writer, block->index, encoded, block->input_count);
}

static km_quantizer *begin(const km_fit *fit, km_pool *pool, km_output *output,
                           km_write_options options)
{
    options.rows = KM_UNKNOWN_ROWS;
    km_quantizer *self = km_alloc(1, sizeof *self);
    self->fit = fit;
    self->assigner = km_assigner_make(&fit->clusters, pool);
    self->writer = km_writer_open(output, &options);
    return self;
}

km_quantizer *km_label_array_begin(const km_fit *fit, km_pool *pool, km_output *output)
{
    return begin(fit, pool, output, (km_write_options){.encoding = km_encoding_of("npy", KM_F64)});
}

km_encoding km_quantizer_encoding(const km_reader *reader)
{
    km_encoding own = km_reader_encoding(reader);
    return own.format->encode ? own
                              : km_encoding_of(own.format->element.size ? "csv" : "npy", own.type);
}

km_quantizer *km_quantizer_begin(const km_model *model, const km_fit *fit, bool header,
                                 const km_reader *reader, km_pool *pool, km_output *output)
{
    km_schema *schema = km_pipeline_shown_schema(&model->pipeline, model->schema);
    km_write_options options = {.encoding = km_quantizer_encoding(reader),
                                .schema = schema,
                                .id_name = km_reader_id_name(reader),
                                .id_type = km_reader_type(reader, km_reader_id_name(reader)),
                                .rounds = true};
    options.headless = !header || !options.encoding.header;
    km_quantizer *self = begin(fit, pool, output, options);
    self->schema = schema;
    size_t count = fit->clusters.count, dim = self->dim = schema->width;
    self->centers = km_resize(km_pipeline_restore(&model->pipeline, fit->clusters.centers, count),
                              (count + 1) * dim, sizeof *self->centers);
    for (size_t j = 0; j < dim; j++)
        self->centers[count * dim + j] = NAN;
    self->codebook = options.id_name ? NULL : km_alloc(count, sizeof *self->codebook);
    for (size_t c = 0; self->codebook && c < count; c++)
        encode_center(self, c, NULL, &self->codebook[c]);
    return self;
}

km_scan km_quantizer_scan(km_quantizer *quantizer)
{
    return (km_scan){.visit = visit, .context = quantizer};
}

void km_quantizer_end(km_quantizer *quantizer)
{
    km_writer_close(quantizer->writer);
    for (size_t c = 0; quantizer->codebook && c < quantizer->fit->clusters.count; c++)
        free(quantizer->codebook[c].bytes);
    km_assigner_release(&quantizer->assigner);
    km_schema_free(quantizer->schema);
    free(quantizer->centers);
    free(quantizer->codebook);
    free(quantizer);
}
