/* Which of several k is best. */
#ifndef KM_FIT_CHOOSE_K_H
#define KM_FIT_CHOOSE_K_H

#include "base/threads.h"
#include "model/model.h"

/* The most rows in the validation sample of a model with several k. */
size_t km_validation_rows(size_t dim, size_t largest_k);

/*
 * Sets `best_k` and `best_rule` of a finished model with several fits, from the fits and the
 * validation sample, which it smooths. The answer is the same on every machine and for any pool.
 */
void km_choose_best(km_model *model, km_pool *pool);

/* Whether any fit's clusters have sure gaps between them, and those of `best` do not plainly cut
 * through groups. `rounding` is per feature. */
bool km_has_valleys(const km_model *model, const km_fit *best, const double *rounding,
                    km_pool *pool);

#endif
