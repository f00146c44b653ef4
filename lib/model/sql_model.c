#include "model/sql_model.h"

#include <math.h>
#include <stdlib.h>

#include "model/sql_result.h"

/* SQLite may miss the last bits of a number that it reads or prints. The file has them all. */
static const double stored_tolerance = 1e-14;

/* Reads the file from the lines at *next, and moves past them. */
static km_model *read_file(const km_sql_result *result, size_t *next, const char *name,
                           km_error *error)
{
    km_stream file = {.fd = -1, .name = name, .ended = true};
    for (; *next < result->count && result->lines[*next].kind == KM_SQL_FILE; ++*next) {
        const km_buffer *piece = &result->lines[*next].bytes;
        if (piece->size > 0)
            km_buffer_append(&file.ahead, piece->bytes, piece->size);
    }
    km_model *model = NULL;
    if (file.ahead.size > 0)
        model = km_model_read(&file, error);
    else
        km_error_set(error, "%s: the database holds no model of that name", name);
    free(file.ahead.bytes);
    return model;
}

static bool matches_center(const km_sql_line *line, const double *center, size_t dim)
{
    double position = km_sql_value(line, 0);
    if (!(position >= 1 && position <= (double)dim))
        return false;
    double mean = center[(size_t)position - 1];
    return fabs(km_sql_value(line, 1) - mean) <= stored_tolerance * fabs(mean) + 0x1p-1000;
}

/* Whether the lines from `next` on are the model's centers, so that no edit goes unnoticed. */
static bool matches_centers(const km_model *model, const km_sql_result *result, size_t next)
{
    size_t dim = model->geometry.dim;
    bool same = true;
    for (const km_fit *fit = model->fits; same && fit < model->fits + model->fit_count; fit++) {
        uint32_t *order = km_fit_order(fit);
        same = fit->clusters.count * dim <= result->count - next;
        for (size_t i = 0; same && i < fit->clusters.count * dim; i++) {
            const km_sql_line *line = &result->lines[next++];
            same = line->part == (int64_t)fit->k && line->item == (int64_t)(i / dim) &&
                   matches_center(line, fit->clusters.centers + order[i / dim] * dim, dim);
        }
        free(order);
    }
    return same && next == result->count;
}

static km_model *build_model(const km_sql_result *result, const char *name, km_error *error)
{
    size_t next = 0;
    km_model *model = read_file(result, &next, name, error);
    if (!model || matches_centers(model, result, next))
        return model;
    km_model_free(model);
    km_error_set(error,
                 "%s: km_centers was edited after the model was stored; to start from other "
                 "centers, give them to --from as a table",
                 name);
    return NULL;
}

bool km_sql_model_recognize(km_text start)
{
    return km_sql_result_recognize(start, KM_SQL_MODEL_TAG);
}

km_model *km_sql_model_read(km_stream *stream, km_error *error)
{
    km_sql_result result;
    km_model *model = NULL;
    if (km_sql_result_read(stream, KM_SQL_MODEL_TAG, &result, error)) {
        if (km_stream_peek(stream, 1).size == 0)
            model = build_model(&result, stream->name, error);
        else
            km_error_set(error, "%s: other text follows the model", stream->name);
    }
    km_sql_result_release(&result);
    return model;
}
