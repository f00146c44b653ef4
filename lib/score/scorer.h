/*
 * The scores of one fit, from two scans of the rows. The first finds the clusters' means, and the
 * second measures each row against them. In both, workers take blocks at once; then each folds its
 * block in, one at a time and in order, which makes the sums the same for any number of workers.
 */
#ifndef KM_SCORE_SCORER_H
#define KM_SCORE_SCORER_H

#include "model/model.h"
#include "score/scores.h"

typedef struct km_scorer km_scorer;

km_scorer *km_scorer_new(const km_model *model, const km_fit *fit, km_pool *pool,
                         size_t block_rows);
void km_scorer_free(km_scorer *scorer);

const km_assigner *km_scorer_assigner(const km_scorer *scorer);

/* The first scan. */
void km_scorer_sum(km_scorer *scorer, size_t worker, const km_rows *rows);
void km_scorer_fold_sums(km_scorer *scorer, size_t worker);

/* Between the scans. Returns what turns a weight into a number of rows. */
double km_scorer_find_means(km_scorer *scorer, uint64_t rows);

/* After that: the weight of each cluster. */
const double *km_scorer_weights(const km_scorer *scorer);

/* The second scan. */
void km_scorer_measure(km_scorer *scorer, size_t worker, const km_rows *rows);
void km_scorer_fold_measures(km_scorer *scorer, size_t worker);

/* The usual silhouette and the agreement with the truth are left NaN. */
km_score km_scorer_result(const km_scorer *scorer);

#endif
