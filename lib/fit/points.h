/* From a survey's sample to weighted points that stand for the table. */
#ifndef KM_FIT_POINTS_H
#define KM_FIT_POINTS_H

#include "model/state.h"

/* Whether the sample holds every row of the table. */
bool km_sample_is_whole(const km_model *model, const km_sample *sample);

/*
 * Up to `most` rows of a sorted sample, as features. The weights are in proportion to the rows that
 * each stands for.
 */
km_points km_points_of_sample(const km_model *model, const km_sample *sample, size_t most);

/* The same as columns, of a table that has `rows`. */
km_points km_columns_of_sample(const km_sample *sample, size_t width, uint64_t rows, size_t most);

/* The points as rows, narrowed in place to the smallest type that holds them exactly. */
km_rows km_points_compact(km_points *points, size_t dim);

#endif
