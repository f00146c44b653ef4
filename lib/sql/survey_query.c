#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "sql/labels.h"
#include "sql/queries.h"

/* Feature j, from 1, as its moments are taken. */
static const char *value_of(km_sql *sql, const km_schema *schema, size_t j)
{
    return schema->needs_direction ? km_sql_unit(sql, j) : km_sql_piece(sql, "x%zu", j);
}

static const char *weight_of(km_sql *sql, const km_schema *schema, size_t j)
{
    if (schema->missing != KM_MISSING_MEAN)
        return "sum(w)";
    return km_sql_piece(sql, "sum(CASE WHEN x%zu IS NOT NULL THEN w END)", j);
}

static const char *sum_of(km_sql *sql, const km_schema *schema, const char *value, int power)
{
    return km_sql_piece(sql, "sum(%s)", km_sql_weigh(sql, schema, "w", value, power));
}

/* The weighted mean, made coarse. */
static const char *mean_of(km_sql *sql, const km_schema *schema, const char *value, size_t j)
{
    const char *sum = sum_of(sql, schema, value, 1), *weight = weight_of(sql, schema, j);
    const char *mean = km_sql_piece(sql, "(%s / %s)", sum, weight);
    if (sql->dialect->underflow_fails && schema->weight_name)
        mean = km_sql_piece(sql, "CASE WHEN %s > 1 AND abs(%s) < %s THEN 0 ELSE %s END", weight,
                            sum, km_sql_number(sql, 1e-200), mean);
    return km_sql_coarse(sql, mean);
}

/* Rough means. Sums about them keep their digits however large the offset. */
static void write_origins(km_sql *sql, const km_schema *schema)
{
    km_sql_begin(sql, "km_origins");
    for (size_t j = 1; j <= schema->width; j++)
        km_sql_column(sql, "%s AS o%zu", mean_of(sql, schema, value_of(sql, schema, j), j), j);
    km_sql_end(sql, "km_rows");
}

static km_sql_lines totals(km_sql *sql, const km_schema *schema)
{
    size_t dim = schema->width;
    const char **values = km_sql_pieces(sql, KM_SQL_FEATURES + 3 * dim);
    const char *weightless = "count(CASE WHEN given = 0 THEN 1 END)";
    values[KM_SQL_ROWS] = "count(w)";
    values[KM_SQL_WEIGHT] = "sum(w)";
    values[KM_SQL_EXTRA] = km_sql_piece(sql, "count(*) - count(w) - %s", weightless);
    /* A little too much of the tiny correction takes a constant column to 0, not to rounding error.
     */
    const char *generous = km_sql_number(sql, 1.000001);
    for (size_t j = 1; j <= dim; j++) {
        const char *offset = km_sql_piece(sql, "(%s - o%zu)", value_of(sql, schema, j), j);
        const char *shift = mean_of(sql, schema, offset, j);
        const char *weight = weight_of(sql, schema, j);
        const char **feature = values + KM_SQL_FEATURES + j - 1;
        feature[0] =
            km_sql_piece(sql, "%s(o%zu) + %s", sql->dialect->loose_columns ? "" : "max", j, shift);
        feature[dim] = km_sql_piece(sql, "%s - %s * %s", sum_of(sql, schema, offset, 2),
                                    km_sql_weigh(sql, schema, weight, shift, 2), generous);
        feature[2 * dim] = weight;
    }
    size_t per_feature = schema->missing == KM_MISSING_MEAN ? 3 : 2;
    return (km_sql_lines){KM_SQL_TOTALS, .item = weightless, .values = values,
                          .value_count = KM_SQL_FEATURES + per_feature * dim,
                          .from = "km_rows CROSS JOIN km_origins"};
}

/*
 * A positive number whose fraction is a uniform draw from the row's values. Engines share no hash
 * function, but they all have sin, and at this frequency neighboring doubles are radians apart.
 */
static const char *noise(km_sql *sql, size_t dim, uint64_t seed)
{
    const char **waves = km_sql_pieces(sql, dim + 1);
    for (size_t j = 0; j <= dim; j++) {
        const char *value = j ? km_sql_piece(sql, "coalesce(x%zu, 7)", j) : "w";
        double frequency = 1e120 * (1 + km_draw(j, km_salt(seed, 0)));
        waves[j] = km_sql_piece(sql, "sin(%s * %s)", value, km_sql_number(sql, frequency));
    }
    return km_sql_piece(sql, "(%s + %zu) * 65536", km_sql_sum(sql, waves, dim + 1), dim + 2);
}

/* The distinct rows with the lowest keys, as in table/sample.h. */
static km_sql_lines sample(km_sql *sql, size_t dim, uint64_t seed, size_t rows)
{
    const char *features = km_sql_series(sql, "x", dim);
    km_sql_begin(sql, "km_distinct");
    km_sql_column(sql, "count(*) AS copies, w, %s", features);
    km_sql_end(sql, km_sql_piece(sql, "km_rows WHERE w IS NOT NULL GROUP BY %s, w", features));

    km_sql_extend(sql, "km_noise");
    km_sql_column(sql, "%s AS noise", noise(sql, dim, seed));
    km_sql_end(sql, NULL);

    km_sql_extend(sql, "km_sample");
    const char *least = km_sql_number(sql, KM_SQL_LEAST_DIVISOR);
    km_sql_column(sql, "(1 - (noise - floor(noise))) / CASE WHEN w > %s THEN w ELSE %s END AS draw",
                  least, least);
    km_sql_put(sql, "\nFROM km_noise ORDER BY draw, noise LIMIT %zu)", rows);

    return km_sql_row_lines(sql, dim, NULL, "draw");
}

/* Writes the widest step and assign that the fit can need, to meet their limits at once. */
static void try_queries(const km_sql *sql, const km_sql_relation *source, const km_recipe *plan,
                        const km_schema *schema)
{
    size_t centers = 0;
    for (size_t i = 0; i < plan->k_count; i++)
        centers += plan->ks[i];
    km_sql_check_size(sql, centers, plan->settings.method->matrices ? centers : 0, schema->width);
    double *zeros = km_alloc(centers * schema->width, sizeof *zeros);
    km_model *model = km_model_new(km_schema_copy(schema), &plan->settings);
    for (size_t i = 0; i < model->pipeline.count; i++) /* only gaps can be filled here */
        model->pipeline.transforms[i].parameters = km_alloc(schema->width, sizeof(double));
    for (size_t i = 0; i < plan->k_count; i++)
        km_model_add_fits(model, plan->ks[i], 1);
    for (km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++) {
        km_fit_set_centers(fit, zeros, fit->k);
        fit->wants_far = true;
        if (km_fit_is_mixture(fit))
            fit->clusters.method->reshape(&fit->clusters);
    }
    km_sql trial = {.dialect = sql->dialect};
    km_sql_step(&trial, source, model);
    km_sql_release(&trial);
    trial = (km_sql){.dialect = sql->dialect};
    km_sql_relation with_id = *source;
    with_id.id = "id";
    km_sql_assign(&trial, &with_id, model, &model->fits[model->fit_count - 1]);
    km_sql_release(&trial);
    km_model_free(model);
    free(zeros);
}

void km_sql_refuse_preparation(const char *option)
{
    km_fail("SQL cannot learn --%s; pipe an export of the table, once, into km-init with that "
            "option. km-sql step and assign then apply what the model has learned",
            option);
}

void km_sql_survey(km_sql *sql, const km_sql_relation *source, const km_recipe *plan,
                   const char *method, const char *metric)
{
    km_schema *schema = km_sql_relation_schema(sql, source, plan->from ? plan->from->schema : NULL);
    schema->needs_direction = plan->settings.metric->unit_length;
    if (schema->missing == KM_MISSING_MEDIAN || plan->settings.preparations.count > 0)
        km_sql_refuse_preparation(schema->missing == KM_MISSING_MEDIAN
                                      ? "missing median"
                                      : plan->settings.preparations.items->name);
    try_queries(sql, source, plan, schema);

    uint64_t seed = plan->settings.seed;
    size_t rows = km_recipe_sample_rows(plan, schema->width);
    km_sql_setup(sql, sql->dialect->result_setup);
    km_sql_rows(sql, source, schema);
    write_origins(sql, schema);

    km_survey survey = {schema, .seed = seed};
    km_choose(&survey.choices, "method", method);
    km_choose(&survey.choices, "covariance", plan->settings.method->covariance);
    km_choose(&survey.choices, "metric", metric);
    km_choose(&survey.choices, "missing", source->missing);
    km_sql_lines lines[3] = {km_sql_about(sql, KM_SQL_SURVEY, km_sql_survey_about(&survey, rows))};
    lines[1] = totals(sql, schema);
    lines[2] = sample(sql, schema->width, seed, rows);
    km_sql_result_of(sql, KM_SQL_STATE_TAG, lines, 3);
    km_choices_release(&survey.choices);
    km_schema_free(schema);
}
