#include "method/label.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kernel/mixture.h"
#include "kernel/nearest.h"
#include "method/method.h"

/* Exactly one is set. */
struct km_labeler {
    km_finder *finder;
    km_mixture *mixture;
};

km_labeler *km_labeler_new(const km_model *model, const km_fit *fit, km_pool *pool)
{
    km_labeler *labeler = km_alloc(1, sizeof *labeler);
    km_space space = km_fit_space(model, fit);
    if (fit->phase == KM_EXPECT)
        labeler->mixture = km_mixture_new(&space, fit->priors, km_pool_size(pool));
    else
        labeler->finder = km_finder_new(&space, pool);
    return labeler;
}

void km_labeler_free(km_labeler *labeler)
{
    if (labeler->mixture)
        km_mixture_free(labeler->mixture);
    else
        km_finder_free(labeler->finder);
    free(labeler);
}

void km_labeler_label(km_labeler *labeler, size_t worker, const km_rows *rows, uint32_t *labels)
{
    if (labeler->mixture)
        km_mixture_label(labeler->mixture, worker, rows, labels, NULL, NULL);
    else
        km_finder_label(labeler->finder, worker, rows, 0, labels);
}

void km_labeler_weigh(km_labeler *labeler, size_t worker, const km_rows *rows, uint32_t *labels,
                      double *log_densities, double *memberships)
{
    km_mixture_label(labeler->mixture, worker, rows, labels, log_densities, memberships);
}
