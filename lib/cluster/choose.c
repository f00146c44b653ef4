#include "cluster/choose.h"

#include "base/memory.h"
#include "kernel/mixture.h"

size_t km_choose_witness_rows(size_t dim, size_t largest_k)
{
    size_t affordable = ((size_t)4 << 20) / (dim * sizeof(double));
    return KM_MIN(KM_MAX(8192, 256 * largest_k), KM_MAX(affordable, 256));
}

static size_t lowest_bic(const km_model *model)
{
    size_t best = 0;
    double least = 0;
    for (size_t i = 0; i < model->fit_count; i++) {
        const km_fit *fit = &model->fits[i];
        double parameters = (double)(fit->count * (2 * model->schema->dim + 1) - 1);
        double bic = parameters * km_log(model->census.weight) - 2 * fit->objective;
        if (!best || bic < least) {
            best = fit->k;
            least = bic;
        }
    }
    return best;
}

/* How fast the objective falls from one fit to the next, on logarithmic axes. */
static double slope(const km_fit *fit)
{
    if (fit[0].objective <= 0 || fit[1].objective <= 0)
        return 0;
    return km_log(fit[0].objective / fit[1].objective) / km_log((double)fit[1].k / (double)fit->k);
}

static size_t sharpest_knee(const km_model *model)
{
    size_t best = 0;
    double sharpest = 2;
    for (size_t i = 1; i + 1 < model->fit_count; i++) {
        double sharpness = slope(&model->fits[i - 1]) / KM_MAX(slope(&model->fits[i]), 1e-9);
        if (sharpness > sharpest) {
            best = model->fits[i].k;
            sharpest = sharpness;
        }
    }
    return best;
}

void km_choose_best(km_model *model, km_pool *pool)
{
    (void)pool;
    bool mixture = model->fits[0].phase == KM_EXPECT;
    model->best_k = mixture ? lowest_bic(model) : sharpest_knee(model);
    model->best_rule = km_copy_string(mixture         ? "lowest BIC"
                                      : model->best_k ? "sharpest knee in the objective"
                                                      : "the objective has no knee");
}
