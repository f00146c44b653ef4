#include "report/label_array.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "model/model.h"
#include "table/source.h"
#include "table/writer.h"

struct km_label_array {
    const km_fit *fit;
    km_assigner assigner;
    km_writer *writer;
    km_turnstile turnstile;
};

/* Version 1.0, padded to 128 bytes whatever the count. */
static void begin_array(const km_write_options *options, uint64_t rows, km_buffer *out)
{
    static const char start[] = "\x93NUMPY\1\0\x76\0";
    (void)options;
    char *header =
        km_format("{'descr': '<i4', 'fortran_order': False, 'shape': (%" PRIu64 ",), }", rows);
    km_buffer_append(out, start, sizeof start - 1);
    km_buffer_printf(out, "%-*s\n", 0x76 - 1, header);
    free(header);
}

static const km_row_format array_format = {.name = "npy", .counted = true, .begin = begin_array};

static void visit(void *context, size_t worker, const km_block *block)
{
    km_label_array *self = context;
    uint32_t *labels = km_resize(NULL, block->rows.count + 1, sizeof *labels), *next = labels;
    km_assign(&self->assigner, worker, &block->rows, (km_assignment){.labels = labels});
    km_buffer encoded = {0};
    int32_t *numbers = (int32_t *)km_buffer_reserve(&encoded, block->input_count * sizeof *numbers);
    for (size_t i = 0; i < block->input_count; i++)
        numbers[i] =
            block->skipped && block->skipped[i] ? -1 : (int32_t)self->fit->numbers[*next++];
    encoded.size = block->input_count * sizeof *numbers;
    free(labels);

    km_turnstile_wait(&self->turnstile, block->index);
    km_writer_put(self->writer, &encoded, block->input_count);
    km_turnstile_pass(&self->turnstile);
    free(encoded.bytes);
}

km_label_array *km_label_array_begin(const km_model *model, const km_fit *fit, km_pool *pool,
                                     km_output *output)
{
    km_label_array *self = km_alloc(1, sizeof *self);
    self->fit = fit;
    self->assigner = km_assigner_make(&fit->clusters, pool);
    self->writer = km_writer_open(output, &(km_write_options){.encoding.format = &array_format,
                                                              .schema = model->schema,
                                                              .rows = KM_UNKNOWN_ROWS});
    km_turnstile_init(&self->turnstile);
    return self;
}

km_scan km_label_array_scan(km_label_array *array)
{
    return (km_scan){.visit = visit, .context = array};
}

void km_label_array_end(km_label_array *array)
{
    km_writer_close(array->writer);
    km_turnstile_destroy(&array->turnstile);
    km_assigner_release(&array->assigner);
    free(array);
}
