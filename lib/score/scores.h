/* How well fits suit a table, which need not be the one they were fitted to. */
#ifndef KM_SCORE_SCORES_H
#define KM_SCORE_SCORES_H

#include "model/model.h"
#include "table/reader.h"

/*
 * A score that is not defined, such as the silhouette of one cluster, is NaN. Sums of squares and
 * the scores built on them are taken in km_clusters_common_space, about the means of these very
 * rows.
 */
typedef struct {
    size_t k;
    double objective, within_ss, between_ss;
    double silhouette, silhouette_squared, calinski_harabasz, davies_bouldin;
    double log_likelihood, bic, aic; /* for a mixture */
    double adjusted_bic;             /* as the fit has it stored */
    double adjusted_rand, nmi;       /* against the truth */
    size_t clusters;
    const double *stability; /* per cluster, or NULL */
} km_score;

typedef struct {
    km_row_counts counts;
    size_t silhouette_rows; /* the size of its sample; 0 if the silhouette is exact */
    uint64_t unclassed;     /* rows whose truth is missing */
    bool mixture, has_truth;
    size_t count;
    km_score fits[];
} km_scores;

typedef struct {
    const km_model *model;
    const km_fit *fits; /* some of the model's: all, or the one that was picked */
    size_t count;
    bool has_truth; /* the reader's options name a `truth` column */
    bool stability;
    const km_request *reading; /* says which truths are missing */
    km_pool *pool;

    /* Optional. Told of each stage of the work, and may add progress to its scan, if any. */
    void (*announce)(void *context, const char *stage, km_scan *scan);
    void *context;
} km_scoring;

/*
 * `reader` is unread, knows the model's schema, and was opened with KM_WANT_WEIGHTS. Fails if it
 * has no rows to use. The result is the same for any pool; release it with free(3).
 */
km_scores *km_score_rows(const km_scoring *scoring, km_reader *reader);

#endif
