#include "prepare/observe.h"

#include <stdlib.h>

#include "base/memory.h"
#include "prepare/auto.h"

/* The preparations that a survey observes follow from the schema alone. */
static size_t observed_dim(const km_schema *schema, size_t index)
{
    const km_preparation *preparation = km_preparation_at(index);
    if (!preparation || !preparation->observed || !km_schema_asks_for(schema, preparation))
        return 0;
    return schema->width + (preparation->marks == KM_MARK_PLACE);
}

km_observations km_observations_make(const km_schema *schema)
{
    km_observations observed = {.columns = km_moment_sums_make(schema->width)};
    for (size_t i = 0; i < KM_MOST_PREPARATIONS; i++)
        if (observed_dim(schema, i))
            observed.given[i] = km_moment_sums_make(observed_dim(schema, i));
    observed.levels = schema->marks ? km_alloc(schema->width, sizeof(km_levels)) : NULL;
    for (size_t j = 0; schema->marks && j < schema->width; j++)
        observed.levels[j].most = schema->marks[j] & KM_MARK_CATEGORY ? KM_MOST_LEVELS
                                  : schema->marks[j] & KM_MARK_OPEN   ? KM_AUTO_LEVELS
                                                                      : 0;
    return observed;
}

void km_observations_release(km_observations *observed)
{
    free(observed->columns.sums);
    for (size_t i = 0; i < KM_MOST_PREPARATIONS; i++)
        free(observed->given[i].sums);
    km_levels_free(observed->levels, observed->columns.dim);
}

void km_observe(km_observations *observed, const km_pipeline *pipeline, const km_block *block,
                km_batch *batch)
{
    km_moment_sums_add_rows(&observed->columns, &block->rows, block->gaps);
    for (size_t i = 0; i < KM_MOST_PREPARATIONS; i++) {
        if (!observed->given[i].sums)
            continue;
        km_transform alone = {km_preparation_at(i), .width = block->rows.dim,
                              .takes = pipeline->columns};
        km_block changed = *block;
        batch->rows = block->rows;
        alone.preparation->apply(&alone, &changed, batch);
        km_moment_sums_add_rows(&observed->given[i], &changed.rows, block->gaps);
    }
    for (size_t j = 0; observed->levels && j < block->rows.dim; j++)
        km_levels_add_column(&observed->levels[j], &block->rows, j);
}

void km_observations_name(km_observations *observed, km_dictionary *dictionary)
{
    for (size_t j = 0; observed->levels && j < observed->columns.dim; j++)
        km_levels_name(&observed->levels[j], dictionary);
}

void km_observations_merge(km_observations *into, const km_observations *from)
{
    km_moment_sums_merge(&into->columns, &from->columns);
    for (size_t i = 0; i < KM_MOST_PREPARATIONS; i++)
        if (into->given[i].sums)
            km_moment_sums_merge(&into->given[i], &from->given[i]);
    for (size_t j = 0; into->levels && j < into->columns.dim; j++)
        km_levels_merge(&into->levels[j], &from->levels[j]);
}

void km_observations_wire(km_wire *wire, km_observations *observed, const km_schema *schema)
{
    for (size_t i = 0; i < KM_MOST_PREPARATIONS && !wire->bad; i++) {
        observed->given[i].dim = observed_dim(schema, i);
        if (observed->given[i].dim)
            km_moment_sums_wire(wire, &observed->given[i]);
    }
    if (schema->marks && !wire->bad)
        observed->levels = km_levels_wire(wire, observed->levels, schema->width);
}
