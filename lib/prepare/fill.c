/* --missing mean and median: a gap gets its column's. Those are the parameters. */
#include <stdlib.h>

#include "prepare/preparation.h"
#include "prepare/quantiles.h"

static bool is_filled(const km_feature *feature)
{
    return !(feature->marks & (KM_MARK_CATEGORY | KM_MARK_IGNORED));
}

static void learn(km_transform *transform, km_lesson *lesson)
{
    km_missing missing = lesson->schema->missing;
    for (size_t j = 0; j < transform->width; j++) {
        if (!is_filled(&transform->takes[j]))
            continue;
        double present = km_moment_sums_weight(&lesson->observed->columns, j), median = NAN;
        if (!(present > 0))
            km_fail("--missing %s: column \"%s\" has no values", km_missing_name(missing),
                    transform->takes[j].name);
        if (missing == KM_MISSING_MEDIAN) {
            km_sorted_column column = km_sort_column(&lesson->sample, j);
            median = km_median(&column);
            free(column.values);
        }
        transform->parameters[j] = isnan(median) ? lesson->moments.means[j] : median;
        km_moments_fill(&lesson->moments, j, present, transform->parameters[j]);
    }
}

static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    if (!block->gaps)
        return;
    double *values = km_block_own(block, batch);
    for (size_t i = 0; i < block->rows.count; i++, values += transform->width)
        for (size_t j = 0; j < transform->width; j++)
            if (isnan(values[j]) && is_filled(&transform->takes[j]))
                values[j] = transform->parameters[j];
    block->gaps = false;
}

static bool implied(const km_schema *schema)
{
    return km_missing_fills(schema->missing);
}

const km_preparation km_fill = {"fill",         .implied = implied, .samples = true,
                                .per_value = 1, .learn = learn,     .apply = apply};
