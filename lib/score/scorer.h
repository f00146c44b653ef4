/*
 * The scores of one fit, from two scans of the rows. The first finds the clusters' means, and the
 * second measures each row against them. Workers take blocks at once.
 */
#ifndef KM_SCORE_SCORER_H
#define KM_SCORE_SCORER_H

#include "kernel/top.h"
#include "model/model.h"
#include "score/scores.h"

typedef struct {
    const km_fit *fit;
    km_assigner assigner;
    km_totals sums, measures; /* of the first scan, and of the second */

    km_geometry geometry; /* Euclidean, with the precisions that all centers share */
    km_clusters means;    /* of these very rows, with their weights and variances */
    double weight, rows_per_weight;

    /* The clusters that have a row, on which alone the second scan and the scores spend time. */
    km_space occupied;
    uint32_t *places;            /* per cluster, among these */
    double *weights, *variances; /* the second is the mean squared distance from the mean */
    km_top *top;                 /* by distance plus variance */
    km_pool *pool;
} km_scorer;

km_scorer *km_scorer_new(const km_fit *fit, km_pool *pool);
void km_scorer_free(km_scorer *scorer);

/* The first scan, which labels the rows; what follows it; and the second. */
void km_scorer_sum(km_scorer *scorer, size_t worker, const km_block *block, uint32_t *labels);
void km_scorer_find_means(km_scorer *scorer, uint64_t rows);
void km_scorer_measure(km_scorer *scorer, size_t worker, const km_block *block,
                       const uint32_t *labels);

/* After the means are found: each row's squared silhouette, and its squared distance from its mean.
 */
void km_scorer_silhouettes(const km_scorer *scorer, size_t worker, const km_rows *rows,
                           const uint32_t *labels, double *silhouettes, double *distances);

/* Both silhouettes are the squared one, and the agreement with the truth is left NaN. */
km_score km_scorer_result(const km_scorer *scorer, uint64_t row_count);

#endif
