#include "cluster/decay.h"

#include <math.h>
#include <string.h>

#include "cluster/check.h"
#include "cluster/method.h"
#include "cluster/move.h"
#include "kernel/sums.h"

/* A batch from SQL has no fingerprint, so its moments serve, less the bits that rounding stirs. */
static uint64_t batch_identity(const km_model *model, const km_state *batch)
{
    uint64_t identity = km_mix(batch->tally.rows);
    if (batch->fingerprinted)
        return identity ^ batch->tally.fingerprint;
    km_census census = km_pass_census(model, batch);
    for (size_t j = 0; j < batch->dim; j++) {
        /* A mean near 0 would be all rounding, were it not set off by the spread. */
        float moments = (float)(fabs(census.means[j]) + sqrt(census.variances[j]));
        identity = km_salt(identity, km_checksum(&moments, sizeof moments));
    }
    km_census_release(&census);
    return identity;
}

static void note_batch(km_model *model, uint64_t identity)
{
    for (size_t i = 0; i < model->batch_count; i++)
        if (model->batches[i] == identity)
            km_fail("this batch was already folded into the model, %zu update%s ago",
                    model->batch_count - i, km_plural(model->batch_count - i));
    if (model->batch_count == KM_RECENT_BATCHES)
        memmove(model->batches, model->batches + 1, --model->batch_count * sizeof identity);
    model->batches[model->batch_count++] = identity;
}

/* A cluster's past rows have their mean at its centre, so they add no offsets. */
static void add_past(km_part *part, const km_fit *fit, size_t dim, double decay)
{
    for (size_t c = 0; c < fit->count; c++) {
        double *offsets = part->sums + c * km_sums_stride(dim);
        double *squares = offsets + km_sums_half(dim), weight = decay * fit->weights[c];
        for (size_t j = 0; j < dim; j++)
            squares[j] += weight * fit->variances[c * dim + j];
        offsets[dim] += weight;
        squares[dim] += round(decay * (double)fit->sizes[c]);
    }
    part->sums[km_part_length(part, dim) - 1] += decay * fit->objective;
}

void km_decay(km_model *model, km_state *batch, double decay, km_pool *pool)
{
    if (!km_model_finished(model))
        km_fail("--decay needs a finished model; finish this one with km-fit -c");
    km_require_rows(batch->tally);
    note_batch(model, batch_identity(model, batch));
    for (size_t i = 0; i < model->fit_count; i++)
        add_past(&batch->parts[i], &model->fits[i], batch->dim, decay);

    km_census census = km_pass_census(model, batch);
    census.tally.skipped += (uint64_t)round(decay * (double)model->census.tally.skipped);
    km_census_release(&model->census);
    model->census = census;

    const km_method *method = km_method_of(model);
    for (size_t i = 0; i < model->fit_count; i++) {
        km_fit *fit = &model->fits[i];
        fit->objective = km_fit_objective(model, fit, &batch->parts[i]);
        double gain = km_fit_move(model, fit, &batch->parts[i], pool);
        if (method->reshape)
            gain += method->reshape(model, fit);
        if (!method->mixture)
            fit->objective = fmax(fit->objective - gain, 0);
    }
    model->census.tally.rows = 0;
    for (size_t c = 0; c < model->fits[0].count; c++)
        model->census.tally.rows += model->fits[0].sizes[c];
    model->passes++;
}
