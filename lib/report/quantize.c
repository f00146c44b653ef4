#include "report/quantize.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "model/model.h"

struct km_quantizer {
    const km_fit *fit;
    size_t dim;
    double *gap; /* a row of missing values */
    km_assigner assigner;
    double *centers; /* in the input's units */
    km_write_options options;
    km_writer *writer;
    km_buffer *codebook; /* each center as it is written; NULL where rows also have ids */
    km_turnstile turnstile;
    size_t worker_count;
    km_buffer *encoded; /* per worker */
};

static void encode_row(const km_quantizer *self, const double *values, const km_text *id,
                       km_buffer *out)
{
    km_rows row = {.values = values, .type = KM_F64, .count = 1, .dim = self->dim};
    km_writer_encode(self->writer, &row, id, out);
}

static void visit(void *context, size_t worker, const km_block *block)
{
    km_quantizer *self = context;
    km_buffer encoded = self->encoded[worker];
    uint32_t *labels = km_alloc(block->rows.count, sizeof *labels), *next = labels;
    km_assign(&self->assigner, worker, &block->rows, (km_assignment){.labels = labels});
    for (size_t i = 0; i < block->input_count; i++) {
        const km_text *id = block->ids ? &block->ids[i] : NULL;
        if (block->skipped && block->skipped[i]) {
            encode_row(self, self->gap, id, &encoded);
        } else if (self->codebook) {
            const km_buffer *center = &self->codebook[*next++];
            km_buffer_append(&encoded, center->bytes, center->size);
        } else {
            encode_row(self, self->centers + *next++ * self->dim, id, &encoded);
        }
    }
    free(labels);

    km_turnstile_wait(&self->turnstile, block->index);
    km_writer_put(self->writer, &encoded, block->input_count);
    km_turnstile_pass(&self->turnstile);
    self->encoded[worker] = encoded;
}

km_quantizer *km_quantizer_begin(const km_model *model, const km_fit *fit, bool header,
                                 const km_reader *reader, km_pool *pool, km_output *output)
{
    km_quantizer *self = km_alloc(1, sizeof *self);
    km_encoding encoding = km_reader_encoding(reader);
    self->fit = fit;
    self->dim = model->geometry.dim;
    self->gap = km_alloc(self->dim, sizeof *self->gap);
    for (size_t j = 0; j < self->dim; j++)
        self->gap[j] = NAN;
    self->centers =
        km_pipeline_restore(&model->pipeline, fit->clusters.centers, fit->clusters.count);
    self->assigner = km_assigner_make(&fit->clusters, pool);
    self->options = (km_write_options){
        .encoding = encoding,
        .schema = model->schema,
        .id_name = km_reader_id_name(reader),
        .rounds = true,
        .headless = !header || !encoding.header,
        .rows = KM_UNKNOWN_ROWS,
    };
    self->writer = km_writer_open(output, &self->options);
    km_turnstile_init(&self->turnstile);
    self->worker_count = km_pool_size(pool);
    self->encoded = km_alloc(self->worker_count, sizeof *self->encoded);
    if (!self->options.id_name) {
        self->codebook = km_alloc(fit->clusters.count, sizeof *self->codebook);
        for (size_t c = 0; c < fit->clusters.count; c++)
            encode_row(self, self->centers + c * self->dim, NULL, &self->codebook[c]);
    }
    return self;
}

km_scan km_quantizer_scan(km_quantizer *quantizer)
{
    return (km_scan){.visit = visit, .context = quantizer};
}

void km_quantizer_end(km_quantizer *quantizer)
{
    km_writer_close(quantizer->writer);
    for (size_t i = 0; i < quantizer->worker_count; i++)
        free(quantizer->encoded[i].bytes);
    for (size_t c = 0; quantizer->codebook && c < quantizer->fit->clusters.count; c++)
        free(quantizer->codebook[c].bytes);
    km_turnstile_destroy(&quantizer->turnstile);
    km_assigner_release(&quantizer->assigner);
    free(quantizer->centers);
    free(quantizer->encoded);
    free(quantizer->codebook);
    free(quantizer->gap);
    free(quantizer);
}
