/* From a table's columns to a model's features, by a list of preparations that the model stores. */
#ifndef KM_PREPARE_PIPELINE_H
#define KM_PREPARE_PIPELINE_H

#include "base/choices.h"
#include "prepare/preparation.h"

typedef struct {
    size_t count;
    km_transform *transforms; /* in the order of km_preparation_at */
    size_t dim;               /* the number of features; that of columns is the schema's `width` */
    char *const *names;
} km_pipeline;

/* Of the preparations that `choices` name or the schema implies. The schema must outlive it. */
km_pipeline km_pipeline_make(const km_schema *schema, const km_choices *choices);
void km_pipeline_release(km_pipeline *pipeline);

/* NULL if that preparation is not in use. */
const km_transform *km_pipeline_find(const km_pipeline *pipeline,
                                     const km_preparation *preparation);

/* Whether none waits for the survey. Until then, rows pass only those before the first that does.
 */
bool km_pipeline_ready(const km_pipeline *pipeline);

/* Has each learn from the survey's sums. Returns the moments of the features. */
km_moments km_pipeline_learn(km_pipeline *pipeline, const km_moment_sums *sums);

/* The features of `columns`. Both must outlive the result. */
km_table km_pipeline_table(const km_pipeline *pipeline, const km_table *columns);

/* The features of rows in memory, which may have gaps, in float64. The caller frees them. */
double *km_pipeline_apply(const km_pipeline *pipeline, const km_rows *columns);

/* Takes `count` centers to the input's units. The caller frees the result. */
double *km_pipeline_restore(const km_pipeline *pipeline, const double *centers, size_t count);

/* What was learned. A reading wire fills in a pipeline fresh from km_pipeline_make. */
void km_pipeline_wire(km_wire *wire, km_pipeline *pipeline);

/* Copies those of `from` that are options of preparations. */
void km_choose_preparations(km_choices *into, const km_choices *from);

#endif
