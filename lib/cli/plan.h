/* What km-init and km-fit share: from the options of a new model to the model. */
#ifndef KM_CLI_PLAN_H
#define KM_CLI_PLAN_H

#include "cli/progress.h"
#include "fit/start.h"
#include "table/reader.h"

/* The options that choose a new model, as km_args_exclude takes them. Centers take --metric. */
#define KM_START_OPTION_NAMES                                                                  \
    "clusters from method covariance init fast best balanced min-size max-size restarts seed " \
    "max-iter tol names"
#define KM_COLUMN_OPTION_NAMES \
    "columns exclude id weight missing auto categories log clip geo ignore"

typedef struct {
    km_recipe plan;
    km_model *from;
    km_schema *known; /* the column choices of `from`, if that is a model */
    char *vocabulary; /* from --names, or NULL */
    char *features;   /* those as a list, where other choices are made anew */
    bool metric_given;
    const km_reader *reader;
} km_planning;

/* A survey may leave k open. */
km_planning km_planning_parse(km_args *args);
void km_planning_release(km_planning *planning);

km_reader *km_planning_open_rows(km_args *args, km_planning *planning);

/* The operands as surveys, merged. Their method and metric carry over unless given anew. */
km_state *km_planning_open_surveys(km_args *args, km_planning *planning);

/* The first read. */
km_state *km_planning_survey(const km_args *args, const km_planning *planning,
                             const km_pipeline *pipeline, const km_table *features);

/* Checks the survey of the whole table, and seeds. */
km_model *km_planning_start(const km_args *args, km_planning *planning, km_state *survey,
                            km_progress *progress);

#endif
