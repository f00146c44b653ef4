/* Scores, written out. */
#ifndef KM_REPORT_SCORECARD_H
#define KM_REPORT_SCORECARD_H

#include "report/tabular.h"
#include "score/scores.h"

/* A line per fit. An aligned table is followed by the model's best k and why. */
void km_scorecard_table(km_buffer *out, const km_model *model, const km_scores *scores,
                        km_tabular_style style);

void km_scorecard_json(km_buffer *out, const km_model *model, const km_scores *scores);

#endif
