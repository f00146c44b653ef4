/* --missing mean: a gap gets its column's mean. The parameters are the means. */
#include <math.h>

#include "base/memory.h"
#include "prepare/preparation.h"

/* Variances already count a gap as a value at the mean. */
static void learn(km_transform *transform, const km_moment_sums *sums, km_moments *moments,
                  char *const *names)
{
    for (size_t j = 0; j < transform->width; j++)
        if (!(km_moment_sums_weight(sums, j) > 0))
            km_fail("--missing mean: column \"%s\" has no values", names[j]);
    transform->count = transform->width;
    transform->parameters = km_copy(moments->means, transform->width, sizeof(double));
}

static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    if (!block->gaps)
        return;
    double *values = km_batch_own(batch, KM_F64);
    for (size_t i = 0; i < batch->rows.count; i++, values += transform->width)
        for (size_t j = 0; j < transform->width; j++)
            values[j] = isnan(values[j]) ? transform->parameters[j] : values[j];
    block->rows = batch->rows;
    block->gaps = false;
}

static bool implied(const km_schema *schema)
{
    return schema->missing == KM_MISSING_MEAN;
}

const km_preparation km_fill_mean = {"fill", .implied = implied, .learn = learn, .apply = apply};
