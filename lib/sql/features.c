/* Preparations in SQL. Each is a stage that makes new x1, x2, ... of the old. */
#include <strings.h>

#include "base/memory.h"
#include "prepare/place.h"
#include "sql/relation.h"

static const char *old(km_sql *sql, size_t j)
{
    return km_sql_piece(sql, "x%zu", j + 1);
}

static void take_logs(km_sql *sql, const km_transform *transform, const char **values)
{
    for (size_t j = 0; j < transform->width; j++)
        if (transform->takes[j].marks & KM_MARK_LOG)
            values[j] = km_sql_expand(sql, "CASE WHEN $1 < 0 THEN -ln(1 - $1) ELSE ln(1 + $1) END",
                                      old(sql, j), NULL);
}

static void clip(km_sql *sql, const km_transform *transform, const char **values)
{
    for (size_t j = 0; j < transform->width; j++) {
        const char *low = km_sql_coordinate(sql, transform->parameters[2 * j]);
        const char *high = km_sql_coordinate(sql, transform->parameters[2 * j + 1]);
        if (km_is_amount(&transform->takes[j]))
            values[j] = km_sql_piece(
                sql, "CASE WHEN x%zu < %s THEN %s WHEN x%zu > %s THEN %s ELSE x%zu END", j + 1, low,
                low, j + 1, high, high, j + 1);
    }
}

static void make_point(km_sql *sql, const km_transform *transform, const char **values)
{
    size_t at[3];
    km_place_find(transform->gives, transform->dim, at);
    const char *angles[2], *radius = km_sql_number(sql, KM_EARTH_RADIUS);
    for (size_t i = 0; i < 2; i++)
        angles[i] = km_sql_piece(sql, "x%zu * %s", transform->gives[at[i]].column + 1,
                                 km_sql_number(sql, M_PI / 180));
    static const char *const patterns[] = {"cos($1) * cos($2)", "cos($1) * sin($2)", "sin($1)"};
    for (size_t i = 0; i < 3; i++)
        values[at[i]] =
            km_sql_coarse(sql, km_sql_piece(sql, "(%s * %s)", radius,
                                            km_sql_expand(sql, patterns[i], angles[0], angles[1])));
}

static void ignore(km_sql *sql, const km_transform *transform, const char **values)
{
    for (size_t j = 0; j < transform->width; j++)
        if (!(transform->takes[j].marks & KM_MARK_IGNORED))
            *values++ = old(sql, j);
}

/* A category arrives as the number of its level, from 1; see km_sql_level. */
static void expand_levels(km_sql *sql, const km_transform *transform, const char **values)
{
    for (size_t j = 0; j < transform->width; j++) {
        if (transform->levels[j].count == 0)
            *values++ = old(sql, j);
        for (size_t i = 1; i <= transform->levels[j].count; i++)
            *values++ = km_sql_real(
                sql, km_sql_piece(sql, "CASE WHEN x%zu = %zu THEN 1 ELSE 0 END", j + 1, i));
    }
}

/* A row of nothing but unseen levels stays at 0. */
static void write_scales(km_sql *sql, size_t dim)
{
    const char **squares = km_sql_pieces(sql, dim);
    for (size_t j = 0; j < dim; j++)
        squares[j] = km_sql_expand(sql, "$1 * $1", old(sql, j), NULL);
    km_sql_extend(sql, "km_scales");
    km_sql_column(sql, "coalesce(1 / sqrt(nullif(%s, 0)), 0) AS scale",
                  km_sql_sum(sql, squares, dim));
    km_sql_end(sql, NULL);
}

static const struct {
    const km_preparation *preparation;
    const char *stage;
    void (*write)(km_sql *sql, const km_transform *transform, const char **values);
} writers[] = {
    {&km_logarithm, "km_logs", take_logs},        {&km_clip, "km_clipped", clip},
    {&km_place, "km_places", make_point},         {&km_ignore, "km_kept", ignore},
    {&km_categories, "km_levels", expand_levels},
};

void km_sql_prepare(km_sql *sql, const km_pipeline *pipeline, size_t ids)
{
    for (const km_transform *each = pipeline->transforms;
         each < pipeline->transforms + pipeline->count; each++) {
        /* km_rows has filled the gaps, and has the scale of rows that are not prepared further. */
        if (each->preparation == &km_fill || km_pipeline_is_plain(pipeline))
            continue;
        if (each->preparation == &km_unit_length) {
            write_scales(sql, each->dim);
            continue;
        }
        size_t i = 0;
        while (i < KM_LENGTH(writers) && writers[i].preparation != each->preparation)
            i++;
        if (i == KM_LENGTH(writers))
            km_fail("SQL cannot express --%s for this model; export the table",
                    each->preparation->name);
        km_sql_limit(sql, each->dim,
                     sql->dialect->most_features && !ids ? sql->dialect->most_features
                                                         : sql->dialect->most_columns,
                     "features");
        const char **values = km_sql_pieces(sql, each->dim);
        writers[i].write(sql, each, values);
        km_sql_begin(sql, writers[i].stage);
        if (ids > 0)
            km_sql_column(sql, "%s", km_sql_series(sql, "id", ids));
        km_sql_column(sql, "w");
        for (size_t j = 0; j < each->dim; j++)
            km_sql_column(sql, "%s AS x%zu", values[j] ? values[j] : old(sql, j), j + 1);
        km_sql_end(sql, NULL);
    }
}

/* As text, an engine's boolean reads true or 1, whatever its export wrote. */
static void add_boolean(km_buffer *cases, const char *name, size_t number)
{
    static const char *const spellings[2][5] = {{"t", "true", "True", "TRUE", "1"},
                                                {"f", "false", "False", "FALSE", "0"}};
    for (size_t value = 0; value < 2; value++)
        for (size_t i = 0; i < KM_LENGTH(*spellings); i++)
            if (!strcmp(name, spellings[value][0]) || !strcasecmp(name, spellings[value][1]))
                km_buffer_printf(cases, " WHEN '%s' THEN %zu", spellings[value][i], number);
}

const char *km_sql_level(km_sql *sql, const km_request *na, const char *cell,
                         const km_levels *levels)
{
    bool text = false;
    for (size_t i = 0; i < levels->count; i++)
        text |= km_is_code(levels->items[i].value);
    const char *gap = text ? "'NA'" : km_sql_number(sql, KM_LEAST_CODE);
    km_buffer cases = {0};
    for (size_t i = 0; i < levels->count; i++) {
        const km_level *level = &levels->items[i];
        const char *key = text ? km_sql_string(sql, level->name) : km_sql_number(sql, level->value);
        km_buffer_printf(&cases, " WHEN %s THEN %zu", isnan(level->value) ? gap : key, i + 1);
    }
    for (size_t i = 0; levels->count <= 3 && i < levels->count; i++)
        add_boolean(&cases, levels->items[i].name, i + 1);
    const char *value = text ? km_sql_cell_text(sql, na, cell) : km_sql_cell(sql, na, cell, false);
    return km_sql_real(sql, km_sql_piece(sql, "CASE coalesce(%s, %s)%s ELSE 0 END", value, gap,
                                         km_sql_keep(sql, &cases)));
}
