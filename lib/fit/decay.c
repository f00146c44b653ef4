#include "fit/decay.h"

#include <math.h>
#include <string.h>

#include "fit/check.h"
#include "fit/iterate.h"
#include "kernel/sums.h"
#include "method/method.h"

/* A batch from SQL has no fingerprint, so its moments serve, less the bits that rounding stirs. */
static uint64_t batch_identity(const km_model *model, const km_state *batch)
{
    uint64_t identity = km_mix(batch->counts.rows);
    if (batch->fingerprinted)
        return identity ^ batch->counts.fingerprint;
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

/*
 * A cluster's past rows have their mean at its center, so they add no offsets. One that gets no new
 * row, and whose past has decayed to less than half a row, is left empty, to be restarted.
 */
static void add_past(const km_model *model, km_fit *fit, km_part *part, double decay)
{
    size_t dim = model->schema->dim;
    double half_row = model->census.weight / (double)model->census.counts.rows / 2;
    fit->wants_far = false;
    for (size_t c = 0; c < fit->count; c++) {
        double *offsets = part->sums + c * km_sums_stride(dim);
        double *squares = offsets + km_sums_half(dim), weight = decay * fit->weights[c];
        bool fading = decay < 1 && squares[dim] == 0;
        /* Far rows slow a pass, so the next collects them only if they may be needed. */
        fit->wants_far |= fading && fit->phase == KM_LLOYD;
        if (fading && weight + offsets[dim] < half_row) {
            memset(offsets, 0, km_sums_stride(dim) * sizeof *offsets);
            continue;
        }
        /* A mixture's variance in a constant feature is made up. */
        for (size_t j = 0; j < dim; j++)
            squares[j] += km_feature_varies(model, j) ? weight * fit->variances[c * dim + j] : 0;
        offsets[dim] += weight;
        /* A rounded count stops decaying at a few rows, so the weight serves where it can. */
        bool counts_rows = !model->schema->weight_name && fit->phase == KM_LLOYD;
        squares[dim] += round(counts_rows ? weight : decay * (double)fit->sizes[c]);
    }
    part->sums[km_part_length(part, dim) - 1] += decay * fit->objective;
}

/*
 * A mixture's pass has no far rows: its components grow to cover them. So an empty one takes half
 * of the component that holds the largest share of any feature's variance.
 */
static void split_widest(const km_model *model, km_fit *fit, size_t empty)
{
    size_t dim = model->schema->dim, widest = 0, along = 0;
    double most = 0;
    for (size_t c = 0; c < fit->count; c++) {
        for (size_t j = 0; j < dim; j++) {
            double spread = fit->weights[c] * fit->variances[c * dim + j];
            if (km_feature_varies(model, j) && spread > most * model->census.variances[j]) {
                most = spread / model->census.variances[j];
                widest = c;
                along = j;
            }
        }
    }
    if (most == 0)
        return;
    /* The halves of a Gaussian, which together keep its mean and variance. */
    double shift = sqrt(M_2_PI * fit->variances[widest * dim + along]);
    fit->variances[widest * dim + along] *= 1 - M_2_PI;
    memcpy(fit->centers + empty * dim, fit->centers + widest * dim, dim * sizeof(double));
    memcpy(fit->variances + empty * dim, fit->variances + widest * dim, dim * sizeof(double));
    fit->centers[widest * dim + along] -= shift;
    fit->centers[empty * dim + along] += shift;
    fit->weights[empty] = fit->weights[widest] /= 2;
    fit->priors[empty] = fit->priors[widest] /= 2;
    fit->sizes[empty] = fit->sizes[widest] / 2;
    fit->sizes[widest] -= fit->sizes[empty];
}

void km_decay(km_model *model, km_state *batch, double decay, km_pool *pool)
{
    if (!km_model_finished(model))
        km_fail("--decay needs a finished model; finish this one with km-fit -c");
    km_require_rows(batch->counts);
    note_batch(model, batch_identity(model, batch));
    for (size_t i = 0; i < model->fit_count; i++)
        add_past(model, &model->fits[i], &batch->parts[i], decay);

    km_census census = km_pass_census(model, batch);
    census.counts.skipped += (uint64_t)round(decay * (double)model->census.counts.skipped);
    km_census_release(&model->census);
    model->census = census;

    const km_method *method = km_method_of(model);
    for (size_t i = 0; i < model->fit_count; i++) {
        km_fit *fit = &model->fits[i];
        fit->objective = km_fit_objective(model, fit, &batch->parts[i]);
        double gain = km_fit_move(model, fit, &batch->parts[i], pool);
        km_fit_restart_empty(model, fit, &batch->parts[i]);
        for (size_t c = 0; method->mixture && c < fit->count; c++)
            if (fit->weights[c] == 0)
                split_widest(model, fit, c);
        if (method->reshape)
            gain += method->reshape(model, fit);
        if (!method->mixture)
            fit->objective = fmax(fit->objective - gain, 0);
    }
    model->census.counts.rows = 0;
    for (size_t c = 0; c < model->fits[0].count; c++)
        model->census.counts.rows += model->fits[0].sizes[c];
    model->passes++;
}
