/*
 * A pass as one GROUP BY. Each labeled row is paired with every slot: a fit has one slot, or in
 * a mixture one per component. A pair is summed about its center, at its share of the row.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/mixture.h"
#include "method/balanced.h"
#include "sql/labels.h"
#include "sql/queries.h"

typedef struct {
    const km_model *model;
    size_t dim, count;
    size_t *fits; /* the indexes of those that the pass computes */
    bool mixture, far, borders;
    size_t pairs; /* of features, whose products are summed */
} plan;

static plan plan_of(const km_model *model)
{
    plan pass = {model, model->geometry.dim, .fits = km_alloc(model->fit_count, sizeof(size_t))};
    for (size_t i = 0; i < model->fit_count; i++) {
        const km_fit *fit = &model->fits[i];
        if (!km_model_wants(model, fit))
            continue;
        pass.fits[pass.count++] = i;
        pass.mixture |= km_fit_is_mixture(fit);
        pass.pairs = fit->clusters.method->matrices ? km_pair_count(pass.dim) : pass.pairs;
        pass.borders |= km_fit_wants_borders(fit);
        pass.far |= fit->wants_far && !km_fit_wants_borders(fit);
    }
    return pass;
}

static const km_fit *fit_at(const plan *pass, size_t i)
{
    return &pass->model->fits[pass->fits[i]];
}

/* A component of -1 stands for the row's own center. */
static void write_slots(km_sql *sql, const plan *pass)
{
    km_sql_stage(sql, "km_slots", "slot, part, component");
    for (size_t i = 0, slot = 0; i < pass->count; i++) {
        bool soft = km_fit_is_mixture(fit_at(pass, i));
        for (size_t c = 0; c < (soft ? fit_at(pass, i)->clusters.count : 1); c++, slot++)
            km_sql_put(sql, "%s(%zu, %zu, %d)", slot ? ", " : "VALUES ", slot, pass->fits[i],
                       soft ? (int)c : -1);
    }
    km_sql_put(sql, ")");
}

static void write_centers(km_sql *sql, const plan *pass)
{
    km_sql_stage(sql, "km_points",
                 km_sql_piece(sql, "fit, center, %s", km_sql_series(sql, "c", pass->dim)));
    for (size_t i = 0; i < pass->count; i++) {
        const km_fit *fit = fit_at(pass, i);
        for (size_t c = 0; c < fit->clusters.count; c++) {
            km_sql_put(sql, "%s\n  (%zu, %zu", i || c ? "," : "VALUES", pass->fits[i], c);
            for (size_t j = 0; j < pass->dim; j++)
                km_sql_put(sql, ", %s",
                           km_sql_coordinate(sql, fit->clusters.centers[c * pass->dim + j]));
            km_sql_put(sql, ")");
        }
    }
    km_sql_put(sql, ")");
}

/* Adds a column with the pair's own one of prefix_0, prefix_1, ... */
static void add_own(km_sql *sql, const plan *pass, const char *prefix, const char *name)
{
    km_sql_column(sql, "CASE part");
    for (size_t i = 0; i < pass->count; i++)
        km_sql_put(sql, " WHEN %zu THEN %s_%zu", pass->fits[i], prefix, pass->fits[i]);
    km_sql_put(sql, " END AS %s", name);
}

/* A row's log-density goes with its first component. */
static void add_shares(km_sql *sql, const plan *pass)
{
    const km_schema *schema = pass->model->schema;
    km_buffer shares = {0}, densities = {0};
    for (size_t i = 0, slot = 0; i < pass->count; i++) {
        if (!km_fit_is_mixture(fit_at(pass, i))) {
            slot++;
            continue;
        }
        const char *density = km_sql_log_density(sql, pass->fits[i]);
        km_buffer_printf(&densities, " WHEN %zu THEN %s", slot,
                         km_sql_weigh(sql, schema, "w", density, 1));
        for (size_t c = 0; c < fit_at(pass, i)->clusters.count; c++)
            km_buffer_printf(
                &shares, " WHEN %zu THEN %s", slot++,
                km_sql_weigh(sql, schema, "w", km_sql_membership(sql, pass->fits[i], c), 1));
    }
    km_sql_column(sql, "CASE slot%s ELSE w END AS share", km_sql_keep(sql, &shares));
    km_sql_column(sql, "CASE slot%s END AS likelihood", km_sql_keep(sql, &densities));
}

static void write_pairs(km_sql *sql, const plan *pass, const char *labeled)
{
    const char *features = km_sql_series(sql, "x", pass->dim);
    km_sql_begin(sql, "km_pairs");
    km_sql_column(sql, "%s, w, part, component", features);
    add_own(sql, pass, "label", "label");
    if (pass->far)
        add_own(sql, pass, "least", "distance");
    if (pass->borders) {
        add_own(sql, pass, "gap", "gap");
        add_own(sql, pass, "remoteness", "remoteness");
    }
    if (pass->mixture)
        add_shares(sql, pass);
    km_sql_end(sql, km_sql_piece(sql, "%s CROSS JOIN km_slots", labeled));
}

static km_sql_lines sums(km_sql *sql, const plan *pass)
{
    const km_schema *schema = pass->model->schema;
    const char *share = pass->mixture ? "share" : "w";
    const char *factor = pass->mixture || schema->weight_name ? share : NULL;
    size_t width = 2 * pass->dim + pass->pairs;
    if (sql->dialect->most_features)
        km_sql_limit(sql, width, 2 * sql->dialect->most_features, "sums for each cluster");
    const char **values = km_sql_pieces(sql, KM_SQL_FEATURES + width);
    const char **product = values + KM_SQL_FEATURES + 2 * pass->dim;
    values[KM_SQL_ROWS] = "count(*)";
    values[KM_SQL_WEIGHT] = km_sql_piece(sql, "sum(%s)", share);
    values[KM_SQL_EXTRA] = "NULL";
    for (size_t j = 1; j <= pass->dim; j++) {
        const char *offset = km_sql_piece(sql, "(x%zu - c%zu)", j, j);
        const char **feature = values + KM_SQL_FEATURES + j - 1;
        feature[0] = km_sql_piece(sql, "sum(%s)", km_sql_weigh(sql, schema, factor, offset, 1));
        feature[pass->dim] =
            km_sql_piece(sql, "sum(%s)", km_sql_weigh(sql, schema, factor, offset, 2));
        for (size_t i = 1; pass->pairs && i < j; i++) {
            const char *both = km_sql_piece(sql, "(%s * (x%zu - c%zu))", offset, i, i);
            *product++ = km_sql_piece(sql, "sum(%s)", km_sql_weigh(sql, schema, factor, both, 1));
        }
    }

    const char *item = "label";
    if (pass->mixture) {
        /* A row counts in its likeliest component; a skipped one in the first. */
        values[KM_SQL_ROWS] = "count(CASE WHEN component IN (-1, label) "
                              "OR (label < 0 AND component = 0) THEN 1 END)";
        values[KM_SQL_EXTRA] = "sum(likelihood)";
        km_sql_extend(sql, "km_shares");
        km_sql_column(sql, "CASE WHEN component < 0 OR label < 0 THEN label ELSE component END "
                           "AS target");
        /* Most shares are 0. Without a fence, the engine would copy all the costs into a filter. */
        km_sql_end(sql, sql->dialect->fence ? "km_pairs WHERE share > 0 OR label < 0" : NULL);
        item = "target";
    }
    return (km_sql_lines){
        KM_SQL_SUMS,
        "part",
        item,
        NULL,
        values,
        KM_SQL_FEATURES + width,
        km_sql_piece(sql, "%s LEFT JOIN km_points ON fit = part AND center = %s GROUP BY part, %s",
                     sql->stage, item, item)};
}

static km_sql_lines far_rows(km_sql *sql, const plan *pass)
{
    const char *features = km_sql_series(sql, "x", pass->dim);
    km_sql_begin(sql, "km_distinct");
    km_sql_column(sql, "count(*) AS copies, part, w, %s", features);
    km_sql_column(sql, "max(CASE WHEN label < 0 THEN %s ELSE distance END) AS reach",
                  km_sql_number(sql, 0));
    km_sql_end(sql,
               km_sql_piece(sql, "km_pairs WHERE component < 0 GROUP BY %s, w, part", features));

    km_sql_extend(sql, "km_ranks");
    km_sql_column(sql, "row_number() OVER (PARTITION BY part ORDER BY reach DESC, x1) AS place");
    km_sql_end(sql, NULL);

    km_sql_extend(sql, "km_far");
    km_sql_put(sql, "\nFROM km_ranks WHERE reach > %s AND place <= CASE part",
               km_sql_number(sql, pass->model->geometry.metric->resolution));
    for (size_t i = 0; i < pass->count; i++)
        if (fit_at(pass, i)->wants_far && !km_fit_wants_borders(fit_at(pass, i)))
            km_sql_put(sql, " WHEN %zu THEN %zu", pass->fits[i],
                       km_far_rows(fit_at(pass, i)->clusters.count));
    km_sql_put(sql, " END)");
    return km_sql_row_lines(sql, pass->dim, "part", "reach");
}

/* As in fit/sizes/borders.h. Multiples of a row's rank by gap, modulo a prime, serve as draws. */
static km_sql_lines border_rows(km_sql *sql, const plan *pass)
{
    const char *features = km_sql_series(sql, "x", pass->dim);
    km_sql_begin(sql, "km_equals");
    km_sql_column(
        sql,
        "count(*) AS copies, part, w, %s, max(gap) AS own_gap, max(remoteness) AS own_remoteness",
        features);
    km_sql_end(sql, km_sql_piece(sql, "km_pairs GROUP BY %s, w, part", features));

    const char *lightest = km_sql_number(sql, KM_BORDER_LIGHTEST);
    km_sql_extend(sql, "km_keys");
    km_sql_column(sql,
                  "coalesce(own_remoteness * (dense_rank() OVER (PARTITION BY part ORDER BY "
                  "own_gap) %% 65521 * 25027 %% 65521 + 1) / %s / "
                  "CASE WHEN w > %s THEN w ELSE %s END, %s) AS draw",
                  km_sql_number(sql, 65522), lightest, lightest, km_sql_number(sql, -1));
    km_sql_end(sql, NULL);

    km_sql_extend(sql, "km_places");
    km_sql_column(sql, "row_number() OVER (PARTITION BY part ORDER BY draw, x1) AS place");
    km_sql_end(sql, NULL);

    km_sql_extend(sql, "km_borders");
    km_sql_put(sql, "\nFROM km_places WHERE draw >= 0 AND place <= CASE part");
    for (size_t i = 0; i < pass->count; i++)
        if (km_fit_wants_borders(fit_at(pass, i)))
            km_sql_put(sql, " WHEN %zu THEN %zu", pass->fits[i],
                       km_survey_sample_rows(pass->dim, fit_at(pass, i)->clusters.count));
    km_sql_put(sql, " END)");
    return km_sql_row_lines(sql, pass->dim, "part", "-draw");
}

void km_sql_step(km_sql *sql, const km_sql_relation *source, const km_model *model)
{
    plan pass = plan_of(model);
    km_sql_setup(sql, sql->dialect->result_setup);
    km_sql_scaled_rows(sql, source, model, NULL);
    km_sql_labels(sql, model, pass.fits, pass.count);
    if (pass.borders)
        km_sql_gaps(sql, model, pass.fits, pass.count);
    const char *labeled = sql->stage;
    write_slots(sql, &pass);
    write_centers(sql, &pass);
    write_pairs(sql, &pass, labeled);

    km_sql_lines lines[4] = {km_sql_about(sql, KM_SQL_PASS, km_sql_pass_about(model))};
    lines[1] = sums(sql, &pass);
    size_t count = 2;
    if (pass.far)
        lines[count++] = far_rows(sql, &pass);
    if (pass.borders)
        lines[count++] = border_rows(sql, &pass);
    km_sql_result_of(sql, KM_SQL_STATE_TAG, lines, count);
    free(pass.fits);
}
