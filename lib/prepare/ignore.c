/* --ignore: columns that are read, and then left out. Only a whole survey can tell --auto which. */
#include "base/memory.h"
#include "prepare/preparation.h"

static bool is_kept(const km_transform *transform, size_t j)
{
    return !(transform->takes[j].marks & KM_MARK_IGNORED);
}

static void keep(const km_transform *transform, const double *row, double *out)
{
    for (size_t j = 0; j < transform->width; j++)
        if (is_kept(transform, j))
            *out++ = row[j];
}

static void learn(km_transform *transform, km_lesson *lesson)
{
    keep(transform, lesson->moments.means, lesson->moments.means);
    keep(transform, lesson->moments.variances, lesson->moments.variances);
}

static void describe(const km_transform *transform, km_buffer *features)
{
    for (size_t j = 0; j < transform->width; j++)
        if (is_kept(transform, j))
            km_feature_add(features, &transform->takes[j],
                           km_copy_string(transform->takes[j].name));
}

static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    const double *values;
    double *out = km_block_reshape(block, batch, transform->dim, &values);
    for (size_t i = 0; i < block->rows.count; i++)
        keep(transform, values + i * transform->width, out + i * transform->dim);
}

const km_preparation km_ignore = {"ignore",
                                  "LIST",
                                  "columns to read but leave out, as --auto does",
                                  KM_MARK_TEXT | KM_MARK_IGNORED,
                                  .learn = learn,
                                  .describe = describe,
                                  .apply = apply};
