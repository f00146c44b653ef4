/* From options to scores. */
#ifndef KM_CLI_SCORING_H
#define KM_CLI_SCORING_H

#include "cli/args.h"
#include "score/scores.h"

/*
 * Scores `fit`, or every fit if that is NULL, on the operands. Shows progress, and says how many
 * rows were skipped. Release the result with free(3).
 */
km_scores *km_score_inputs(km_args *args, const km_model *model, const km_fit *fit);

#endif
