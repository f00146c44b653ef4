#include "fit/decay.h"

#include <math.h>
#include <string.h>

#include "fit/check.h"
#include "fit/iterate.h"
#include "fit/sparse.h"
#include "method/gmm.h"

/* A batch from SQL has no fingerprint, so its moments serve, less the bits that rounding stirs. */
static uint64_t batch_identity(const km_model *model, const km_state *batch)
{
    uint64_t identity = km_mix(batch->counts.rows);
    if (batch->fingerprinted)
        return identity ^ batch->counts.fingerprint;
    km_moments table = km_pass_moments(model, batch);
    for (size_t j = 0; j < batch->dim; j++) {
        /* A mean near 0 would be all rounding, were it not set off by the spread. */
        float moments = (float)(fabs(table.means[j]) + sqrt(table.variances[j]));
        identity = km_salt(identity, km_checksum(&moments, sizeof moments));
    }
    km_moments_release(&table);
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
    size_t dim = model->geometry.dim;
    double half_row = model->geometry.table.weight / (double)model->counts.rows / 2;
    fit->wants_far = false;
    for (size_t c = 0; c < fit->clusters.count; c++) {
        double *offsets = part->statistics.sums + c * km_sums_stride(dim);
        double *squares = offsets + km_sums_half(dim), weight = decay * fit->clusters.weights[c];
        bool fading = decay < 1 && squares[dim] == 0;
        /* Far rows slow a pass, so the next collects them only if they may be needed. */
        fit->wants_far |= fading && !fit->clusters.method->split;
        if (fading && weight + offsets[dim] < half_row) {
            memset(offsets, 0, km_sums_stride(dim) * sizeof *offsets);
            continue;
        }
        if (part->statistics.sparse)
            km_sparse_add_past(&fit->clusters, c, weight, part);
        else
            km_add_spread(&fit->clusters, c, weight, &part->statistics);
        offsets[dim] += weight;
        /* A rounded count stops decaying at a few rows, so the weight serves where it can. */
        bool counts_rows = !model->schema->weight_name && !km_fit_is_mixture(fit);
        squares[dim] += round(counts_rows ? weight : decay * (double)fit->clusters.sizes[c]);
    }
    *km_statistics_likelihood(&part->statistics) += decay * fit->clusters.objective;
}

static void fold_in(km_fit *fit, const km_part *part, km_pool *pool)
{
    km_clusters *clusters = &fit->clusters;
    const km_method *method = clusters->method;
    if (part->statistics.sparse)
        km_sparse_sums_settle(part->statistics.sparse, pool);
    else
        clusters->objective = method->objective(clusters, &part->statistics);
    double gain = method->update(clusters, &part->statistics, pool);
    km_fit_restart_empty(fit, part);
    for (size_t c = 0; method->split && c < clusters->count; c++)
        if (clusters->weights[c] == 0)
            method->split(clusters, c);
    gain += method->reshape(clusters);
    if (!km_method_has_likelihood(method))
        clusters->objective = fmax(clusters->objective - gain, 0);
}

void km_decay(km_model *model, km_state *batch, double decay, km_pool *pool)
{
    if (!km_model_finished(model))
        km_fail("--decay needs a finished model; finish this one with km-fit -c");
    if (model->settings.method->penalty && !km_method_has_likelihood(model->settings.method))
        km_fail("--decay cannot keep bounds on sizes; refit with km-fit --from MODEL");
    km_require_rows(batch->counts);
    note_batch(model, batch_identity(model, batch));
    for (size_t i = 0; i < model->fit_count; i++)
        add_past(model, &model->fits[i], &batch->parts[i], decay);

    km_moments table = km_pass_moments(model, batch);
    km_moments_release(&model->geometry.table);
    model->geometry.table = table;
    uint64_t past_skipped = (uint64_t)round(decay * (double)model->counts.skipped);
    model->counts = batch->counts;
    model->counts.skipped += past_skipped;
    model->fingerprinted = batch->fingerprinted;

    for (size_t i = 0; i < model->fit_count; i++)
        fold_in(&model->fits[i], &batch->parts[i], pool);
    km_model_cover_centers(model);
    if (model->schema->sparse)
        km_sparse_measure_table(model, &model->fits->clusters, batch->parts);
    model->counts.rows = 0;
    for (size_t c = 0; c < model->fits[0].clusters.count; c++)
        model->counts.rows += model->fits[0].clusters.sizes[c];
    model->passes++;
}
