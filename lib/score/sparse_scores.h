/* km_score_rows, for a model of sparse rows. */
#ifndef KM_SCORE_SPARSE_SCORES_H
#define KM_SCORE_SPARSE_SCORES_H

#include "score/scores.h"

km_scores *km_score_sparse_rows(const km_scoring *scoring, km_reader *reader);

#endif
