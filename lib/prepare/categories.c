/* --categories: a feature for each level of a column, 1 in its rows and 0 in the others. */
#include <stdlib.h>

#include "base/memory.h"
#include "prepare/preparation.h"

static bool is_category(const km_transform *transform, size_t j)
{
    return transform->takes[j].marks & KM_MARK_CATEGORY;
}

static void learn(km_transform *transform, km_lesson *lesson)
{
    size_t dim = 0;
    for (size_t j = 0; j < transform->width; j++) {
        const km_levels *seen = &lesson->observed->levels[transform->takes[j].column];
        if (is_category(transform, j)) {
            if (seen->overflowed)
                km_fail("--categories: column \"%s\" has more levels than the limit of %d, or over "
                        "3 MB of them",
                        transform->takes[j].name, KM_MOST_LEVELS);
            transform->levels[j].most = KM_MOST_LEVELS;
            km_levels_merge(&transform->levels[j], seen);
        }
        dim += is_category(transform, j) ? seen->count : 1;
    }
    km_moments moments = km_moments_make(dim), *old = &lesson->moments;
    moments.weight = old->weight;
    for (size_t j = 0, at = 0; j < transform->width; j++) {
        const km_levels *levels = &transform->levels[j];
        for (size_t i = 0; i < levels->count; i++, at++) {
            double share = fmin(km_level_weight(&levels->items[i]) / old->weight, 1);
            moments.means[at] = share;
            moments.variances[at] = share * (1 - share);
        }
        if (!is_category(transform, j)) {
            moments.means[at] = old->means[j];
            moments.variances[at++] = old->variances[j];
        }
    }
    km_moments_release(old);
    *old = moments;
}

static void describe(const km_transform *transform, km_buffer *features)
{
    for (size_t j = 0; j < transform->width; j++) {
        const km_feature *source = &transform->takes[j];
        const km_levels *levels = &transform->levels[j];
        if (levels->count == 0)
            km_feature_add(features, source, km_copy_string(source->name));
        else
            for (size_t i = 0; i < levels->count; i++)
                km_feature_add(features, source,
                               km_format("%s=%s", source->name, levels->items[i].name));
    }
}

static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    size_t *levels = km_alloc(transform->width, sizeof *levels);
    uint64_t *keys = km_alloc(transform->dim + KM_EXPANSION_MARGIN, sizeof *keys);
    for (size_t j = 0, at = 0; j < transform->width; at += KM_MAX(levels[j], 1), j++) {
        levels[j] = transform->levels[j].count;
        for (size_t i = 0; i < levels[j]; i++)
            keys[at + i] = km_level_bits(transform->levels[j].items[i].value);
    }
    const double *rows;
    double *features = km_block_reshape(block, batch, transform->dim, &rows);
    km_expand_levels((km_expansion){transform->width, levels, keys}, rows, block->rows.count,
                     features);
    block->gaps = false;
    free(keys);
    free(levels);
}

const km_preparation km_categories = {"categories",
                                      "LIST",
                                      "columns that get a 0/1 feature per level",
                                      KM_MARK_TEXT | KM_MARK_CATEGORY,
                                      .keeps_levels = true,
                                      .learn = learn,
                                      .describe = describe,
                                      .apply = apply};
