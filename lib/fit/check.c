#include "fit/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/sums.h"

/* Engines add in any order. Totals must agree to this share of the sums behind them. */
#define TOTALS_TOLERANCE 1e-9

static const char frozen_advice[] = "; if the table changes between passes, fit on a frozen copy";
static const char new_data_advice[] =
    "; for new data use km-fit --from MODEL or km-update --decay F";

static bool part_suits(const km_fit *fit, const km_part *part)
{
    bool sparse = fit->clusters.sparse != NULL;
    return (part->statistics.sparse != NULL) == (sparse && !km_fit_is_seeding(fit)) &&
           (part->rows != NULL) == (sparse && fit->wants_far) &&
           part->statistics.count == fit->clusters.count &&
           part->statistics.own == km_own_sums(&fit->clusters) &&
           (fit->stage != KM_SAMPLING ||
            km_coded_sample_follows(part->codes, fit->clusters.groups->coding.floats,
                                    fit->sampling));
}

void km_check_origin(const km_model *model, const km_state *state)
{
    if (state->survey)
        km_fail("this state is a survey, which is for km-init");
    bool same = state->model_id == km_model_id(model) && state->dim == model->geometry.dim &&
                state->part_count == model->fit_count;
    if (!same && state->pass < model->passes)
        km_fail("model check failed: the state is from an earlier iteration or another "
                "model (it is of pass %" PRIu64 ", and this model is at pass %" PRIu64 ")",
                state->pass + 1, model->passes + 1);
    for (size_t i = 0; same && i < model->fit_count; i++)
        same = !km_model_wants(model, &model->fits[i]) ||
               part_suits(&model->fits[i], &state->parts[i]);
    if (!same)
        km_fail("model check failed: the state is from a different model");
}

typedef struct {
    double weight, offsets, squares;
    double magnitude; /* of the terms of `squares`, which may cancel */
} totals;

/* One feature's sums over all clusters, moved from their centers to `origin`. */
static totals totals_about(const km_model *model, const km_state *state, size_t j, double origin)
{
    size_t index = 0;
    while (!km_model_wants(model, &model->fits[index]))
        index++;
    totals all = {0};
    for (size_t c = 0; c < model->fits[index].clusters.count; c++) {
        km_cluster_sums sums = km_statistics_of(&state->parts[index].statistics, c);
        double shift = model->fits[index].clusters.centers[c * state->dim + j] - origin;
        all.weight += sums.weight;
        all.offsets += sums.offsets[j] + sums.weight * shift;
        all.squares += sums.squares[j] + shift * (2 * sums.offsets[j] + sums.weight * shift);
        all.magnitude += sums.squares[j] + sums.weight * shift * shift;
    }
    return all;
}

km_moments km_pass_moments(const km_model *model, const km_state *state)
{
    km_moments moments = km_moments_make(state->dim);
    for (size_t j = 0; j < state->dim; j++) {
        double origin = model->fits[0].clusters.centers[j];
        totals all = totals_about(model, state, j, origin);
        moments.weight = all.weight;
        moments.means[j] = origin + all.offsets / all.weight;
        all = totals_about(model, state, j, moments.means[j]);
        moments.variances[j] = KM_MAX(all.squares / all.weight, 0);
    }
    return moments;
}

static void check_totals(const km_model *model, const km_state *state)
{
    const km_moments *moments = &model->geometry.table;
    for (size_t j = 0; j < state->dim && !km_model_lacks_moments(model); j++) {
        totals all = totals_about(model, state, j, moments->means[j]);
        double spread = all.magnitude / all.weight, rounding = fabs(moments->means[j]) * 0x1p-50;
        if (!(fabs(all.weight - moments->weight) <= TOTALS_TOLERANCE * moments->weight))
            km_fail("totals check failed: the weights have changed%s", frozen_advice);
        if (!(fabs(all.offsets / all.weight) <= TOTALS_TOLERANCE * sqrt(spread) + rounding &&
              fabs(all.squares / all.weight - moments->variances[j]) <=
                  TOTALS_TOLERANCE * spread + rounding * (rounding + sqrt(spread))))
            km_fail("totals check failed: column \"%s\" has changed%s",
                    model->pipeline.features[j].name, frozen_advice);
    }
}

void km_require_rows(km_row_counts counts)
{
    if (counts.rows == 0 && counts.skipped > 0)
        km_fail("no usable rows: all %" PRIu64 " were skipped for missing values%s", counts.skipped,
                counts.costliest);
    if (counts.rows == 0)
        km_fail("%s",
                counts.weightless ? "no usable rows: all have weight 0" : "the input has no rows");
}

void km_check_rows(const km_model *model, const km_state *state)
{
    if (km_model_is_centers(model)) {
        km_require_rows(state->counts);
        return;
    }
    km_row_counts seen = state->counts, expected = model->counts;
    bool fingerprinted = state->fingerprinted && model->fingerprinted;
    const char *advice =
        fingerprinted || km_model_finished(model) ? new_data_advice : frozen_advice;
    if (seen.rows != expected.rows)
        km_fail("row count check failed: the pass saw %" PRIu64 " rows, not %" PRIu64 ", so %s%s",
                seen.rows, expected.rows,
                seen.rows < expected.rows ? "a shard was lost or cut, or rows removed"
                                          : "a shard was repeated, or rows added",
                advice);
    if (!fingerprinted)
        check_totals(model, state);
    else if (seen.fingerprint != expected.fingerprint)
        km_fail("fingerprint check failed: the pass saw the right number of rows but other "
                "values, so a shard was changed or swapped%s",
                advice);
}
