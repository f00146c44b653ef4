/* What is particular to a model of sparse rows. */
#ifndef KM_MODEL_SPARSE_H
#define KM_MODEL_SPARSE_H

#include "base/memory.h"
#include "model/model.h"

/* Its features, dense or sparse. */
static inline size_t km_model_width(const km_model *model)
{
    return model->schema->sparse ? km_indexing_width(&model->schema->indexing)
                                 : model->geometry.dim;
}

/* The values in a row of its validation sample, into which sparse features are hashed. */
static inline size_t km_model_validation_dim(const km_model *model)
{
    return model->schema->sparse ? KM_MIN(km_model_width(model), 512) : model->geometry.dim;
}

/* As km_fit_take_centers, for an array of vectors of their own. */
void km_fit_take_sparse(km_fit *fit, km_sparse *centers, size_t count);

/* Has the model's width cover its centers. */
void km_model_cover_centers(km_model *model);

/* Writes a row or center as `dim` values: in place if they hold all the features, else hashed. */
void km_model_spread(const km_model *model, const km_sparse *vector, size_t dim, double *values);

/*
 * A dense model with the same fits, whose centers are so spread over the width of `schema`, which
 * it takes over. Each cluster's variance is the same in all features.
 */
km_model *km_model_spread_all(const km_model *model, km_schema *schema);

/* Replaces a sparse model by a dense one. Fails past the limit, naming `need`. */
km_model *km_model_make_dense(km_model *model, const char *need);

#endif
