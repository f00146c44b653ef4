/* --metric cosine: rows get length 1. Kernels take a scale per row, so no value is copied. */
#include "prepare/preparation.h"

static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    double *scales = km_store_reset(&batch->scale_store, block->rows.count, sizeof *scales);
    (void)transform;
    km_rows_unit_scales(&block->rows, scales);
    block->rows.scales = scales;
}

static bool implied(const km_schema *schema)
{
    return schema->needs_direction;
}

const km_preparation km_unit_length = {"unit-length", .implied = implied, .apply = apply};
