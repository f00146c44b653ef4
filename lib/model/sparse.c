#include "model/sparse.h"

#include <stdlib.h>

#include "base/memory.h"
#include "table/sparse/adapt.h"

void km_fit_take_sparse(km_fit *fit, km_sparse *centers, size_t count)
{
    km_fit_take_centers(fit, km_alloc(count, sizeof(double)), count);
    fit->clusters.sparse = centers;
}

void km_model_cover_centers(km_model *model)
{
    for (const km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++) {
        for (size_t c = 0; fit->clusters.sparse && c < fit->clusters.count; c++) {
            const km_sparse *center = &fit->clusters.sparse[c];
            km_indexing_meet(&model->schema->indexing,
                             &(km_indexing){.end = km_sparse_end(center),
                                            .has_zero = center->count && !center->indexes[0]});
        }
    }
}

/* Hashing with random signs keeps distances, on average (Weinberger et al., 2009). */
void km_model_spread(const km_model *model, const km_sparse *vector, size_t dim, double *values)
{
    size_t base = km_indexing_base(&model->schema->indexing);
    bool hashed = dim < km_model_width(model);
    memset(values, 0, dim * sizeof *values);
    for (size_t i = 0; i < vector->count; i++) {
        uint64_t place = vector->indexes[i] - base, hash = km_salt(place, 0);
        values[(hashed ? hash / 2 : place) % dim] +=
            km_sparse_value(vector, i) * (hashed && hash % 2 ? -1 : 1);
    }
}

static void spread_fit(const km_model *model, const km_fit *from, km_fit *fit)
{
    size_t count = from->clusters.count, dim = fit->clusters.geometry->dim;
    km_fit_take_centers(fit, km_alloc(count, dim * sizeof(double)), count);
    km_clusters *clusters = &fit->clusters;
    for (size_t c = 0; c < count; c++) {
        km_model_spread(model, &from->clusters.sparse[c], dim, clusters->centers + c * dim);
        for (size_t j = 0; j < dim; j++)
            clusters->variances[c * dim + j] = from->clusters.variances[c] / (double)dim;
        clusters->weights[c] = from->clusters.weights[c];
        clusters->priors[c] = from->clusters.priors[c];
        clusters->sizes[c] = from->clusters.sizes[c];
        fit->numbers[c] = from->numbers[c];
    }
    clusters->objective = from->clusters.objective;
    fit->stage = from->stage;
    fit->converged = from->converged;
    fit->silhouette = from->silhouette;
    fit->iterations = from->iterations;
    fit->history = km_copy(from->history, from->iterations, sizeof *from->history);
}

km_model *km_model_spread_all(const km_model *model, km_schema *schema)
{
    km_model *dense = km_model_new(schema, &model->settings);
    dense->counts = model->counts;
    dense->passes = model->passes;
    dense->best_k = model->best_k;
    dense->best_rule = km_copy_string(model->best_rule);
    for (const km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++)
        spread_fit(model, fit, km_model_add_fit(dense, fit->k, fit->restart));
    km_moments *table = &dense->geometry.table;
    const km_clusters *last = &dense->fits[dense->fit_count - 1].clusters;
    size_t dim = schema->width;
    table->weight = model->geometry.table.weight;
    for (size_t i = 0; i < last->count * dim; i++)
        table->means[i % dim] += last->priors[i / dim] * last->centers[i];
    for (size_t i = 0; i < last->count * dim; i++) {
        double offset = last->centers[i] - table->means[i % dim];
        table->variances[i % dim] += last->priors[i / dim] * (last->variances[i] + offset * offset);
    }
    return dense;
}

km_model *km_model_make_dense(km_model *model, const char *need)
{
    if (!model->schema->sparse)
        return model;
    km_schema *schema = km_sparse_dense_schema(model->schema, need);
    double values = 0;
    for (size_t i = 0; i < model->fit_count; i++)
        values += (double)model->fits[i].clusters.count * (double)schema->width;
    km_require_memory(2 * values * sizeof(double), need);
    km_model *dense = km_model_spread_all(model, schema);
    km_model_free(model);
    return dense;
}
