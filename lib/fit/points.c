#include "fit/points.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static uint64_t count_copies(const km_sample *sample)
{
    uint64_t rows = 0;
    for (size_t rank = 0; rank < km_sample_size(sample); rank++)
        rows += km_sample_entry_at(sample, rank)->copies;
    return rows;
}

bool km_sample_is_whole(const km_model *model, const km_sample *sample)
{
    return count_copies(sample) == model->counts.rows;
}

km_points km_columns_of_sample(const km_sample *sample, size_t width, uint64_t rows, size_t most)
{
    size_t count = KM_MIN(most, km_sample_size(sample));
    km_points points = {count, km_alloc_aligned(count * width, sizeof(double)),
                        km_alloc(count, sizeof(double))};
    /* In priority sampling, rows lighter than this stand for the others that were left out. */
    bool whole = count == km_sample_size(sample) && count_copies(sample) == rows;
    double least = whole ? 0 : 1 / km_sample_entry_at(sample, count - 1)->key;
    for (size_t i = 0; i < count; i++) {
        const km_sample_entry *entry = km_sample_entry_at(sample, i);
        points.weights[i] = (double)entry->copies * fmax(entry->weight, least);
        memcpy(points.values + i * width, km_sample_row_at(sample, i), width * sizeof(double));
    }
    return points;
}

km_points km_points_of_sample(const km_model *model, const km_sample *sample, size_t most)
{
    size_t width = model->schema->width;
    km_points points = km_columns_of_sample(sample, width, model->counts.rows, most);
    if (model->pipeline.count > 0) {
        km_rows columns = {points.values, KM_F64, points.count, .dim = width};
        points.values = km_pipeline_apply(&model->pipeline, &columns, NULL);
        free((void *)columns.values);
    }
    return points;
}

static km_type narrowest_type(const double *values, size_t count)
{
    size_t i = 0;
    while (i < count && values[i] >= 0 && values[i] <= UINT8_MAX && values[i] == (uint8_t)values[i])
        i++;
    if (i == count)
        return KM_U8;
    while (i < count && fabs(values[i]) <= FLT_MAX && values[i] == (float)values[i])
        i++;
    return i == count ? KM_F32 : KM_F64;
}

km_rows km_points_compact(km_points *points, size_t dim)
{
    size_t count = points->count * dim;
    km_rows rows = {points->values, narrowest_type(points->values, count), points->count,
                    .dim = dim};
    uint8_t *bytes = (uint8_t *)points->values;
    for (size_t i = 0; rows.type == KM_U8 && i < count; i++)
        bytes[i] = (uint8_t)points->values[i];
    for (size_t i = 0; rows.type == KM_F32 && i < count; i++) {
        float value = (float)points->values[i];
        memcpy(bytes + i * sizeof value, &value, sizeof value);
    }
    for (size_t i = 1; i < points->count; i++)
        if (points->weights[i] != points->weights[0])
            rows.weights = points->weights;
    return rows;
}
