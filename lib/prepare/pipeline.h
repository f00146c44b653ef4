/* From a table's columns to a model's features, by a list of preparations that the model stores. */
#ifndef KM_PREPARE_PIPELINE_H
#define KM_PREPARE_PIPELINE_H

#include "base/choices.h"
#include "prepare/preparation.h"

typedef struct {
    size_t count;
    km_transform *transforms; /* in the order of km_preparation_at */
    km_feature *columns;      /* the schema's */
    size_t width;

    /* Those of the columns, until it is ready. */
    size_t dim;
    const km_feature *features;
    size_t shown; /* the first so many are left of a center in the input's units */
} km_pipeline;

/* Of the preparations that `choices` name or the schema asks for. The schema must outlive it. */
km_pipeline km_pipeline_make(const km_schema *schema, const km_choices *choices);
void km_pipeline_release(km_pipeline *pipeline);

bool km_schema_asks_for(const km_schema *schema, const km_preparation *preparation);

/* NULL if that preparation is not in use. */
const km_transform *km_pipeline_find(const km_pipeline *pipeline,
                                     const km_preparation *preparation);

/* The shown feature with this name, which is often at `likely`; or SIZE_MAX. */
size_t km_pipeline_find_feature(const km_pipeline *pipeline, const char *name, size_t likely);

/* Whether none waits for the survey. Until then, rows pass unchanged. */
bool km_pipeline_ready(const km_pipeline *pipeline);

/*
 * Whether it at most fills gaps, or gives rows length 1. The survey then has the exact moments of
 * the features; otherwise the first pass gives them.
 */
bool km_pipeline_is_plain(const km_pipeline *pipeline);

/* Has each learn from the survey and its weighted sample. Returns the moments of the features. */
km_moments km_pipeline_learn(km_pipeline *pipeline, const km_schema *schema,
                             const km_observations *observed, const km_rows *sample);

/* The factors on squared differences that give every column the same say. The caller frees them. */
double *km_pipeline_standardize(const km_pipeline *pipeline, const km_moments *moments);

/* The features of `columns`, which may have extras. Both must outlive the result. */
km_table km_pipeline_table(const km_pipeline *pipeline, const km_table *columns);

/*
 * The features of rows in memory, which may have gaps, in float64. The preparation `without`, if
 * any, is left out. The caller frees them.
 */
double *km_pipeline_apply(const km_pipeline *pipeline, const km_rows *columns,
                          const km_preparation *without);

/* The same for a row of nothing but gaps. */
double *km_pipeline_apply_to_gaps(const km_pipeline *pipeline);

/* Takes `count` centers to the input's units, `shown` values each. The caller frees the result. */
double *km_pipeline_restore(const km_pipeline *pipeline, const double *centers, size_t count);

/* Of columns as km_pipeline_restore gives them, for a writer. The caller frees it. */
km_schema *km_pipeline_shown_schema(const km_pipeline *pipeline, const km_schema *schema);

/* Takes one back, in place: from `shown` values to `dim`. */
void km_pipeline_convert(const km_pipeline *pipeline, double *center);

/* What was learned. A reading wire fills in a pipeline fresh from km_pipeline_make. */
void km_pipeline_wire(km_wire *wire, km_pipeline *pipeline);

/* Copies those of `from` that are options of preparations. */
void km_choose_preparations(km_choices *into, const km_choices *from);

#endif
