/* From options to scores. */
#ifndef KM_CLI_SCORING_H
#define KM_CLI_SCORING_H

#include "cli/args.h"
#include "score/profile.h"
#include "score/scores.h"

/*
 * Scores `fit`, or every fit if that is NULL, on the operands. Shows progress, and says how many
 * rows were skipped. Release the result with free(3).
 */
km_scores *km_score_inputs(km_args *args, const km_model *model, const km_fit *fit);

/*
 * The operands as the model's columns, and then those that these options name, which end in NULL.
 * With none, all other columns follow.
 */
km_reader *km_open_rows_with_extras(km_args *args, const km_model *model,
                                    const char *const *options, unsigned wants);

/* Of the model's columns, and the one that `option` names or else all others. */
km_profile *km_profile_inputs(km_args *args, const km_model *model, const km_fit *fit,
                              const char *option);

#endif
