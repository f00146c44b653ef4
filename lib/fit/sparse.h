/* The steps of a fit that differ for sparse rows. */
#ifndef KM_FIT_SPARSE_H
#define KM_FIT_SPARSE_H

#include "fit/start.h"
#include "model/sparse.h"

/*
 * The end of km_start. A sample depends on the base of the indexes and on the rows' mean square,
 * which only the whole survey tells. So unless that holds `all` the rows, the first pass draws it:
 * for the last fit, on behalf of all.
 */
void km_sparse_start(km_model *model, const km_recipe *plan, km_sparse_sample *all, km_pool *pool);

/* What follows that pass. */
void km_sparse_take_sample(km_model *model, km_sparse_sample *sample, km_pool *pool);

/* As km_start_from_centers. Takes over the array too. */
km_model *km_sparse_start_from_centers(km_schema *schema, const km_metric *metric,
                                       km_sparse *centers, size_t count);

/* Gives the table's moments their one variance: the sum of those of all the features. */
void km_sparse_measure_table(km_model *model, const km_clusters *clusters, const km_part *part);

/* Sets the silhouettes and the best k, as a dense model would with the features hashed. */
void km_sparse_choose_best(km_model *model, km_pool *pool);

/* For --decay: adds a cluster's past, as rows of that weight with their mean at its center. */
void km_sparse_add_past(const km_clusters *clusters, size_t cluster, double weight, km_part *part);

#endif
