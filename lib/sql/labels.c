#include "sql/labels.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/mixture_tile.h"
#include "method/balanced.h"
#include "method/covariance.h"
#include "sql/queries.h"

/* The cost of a component whose prior is 0. */
static const double hopeless = 1e300;

/* `value` is as km_sql_times takes it, and `factor` is any number. */
static const char *scaled(km_sql *sql, const char *value, double factor)
{
    if (factor == 0 || fabs(factor) >= KM_SQL_SAFE_FACTOR)
        return km_sql_piece(sql, "%s * %s", value, km_sql_number(sql, factor));
    return km_sql_piece(
        sql, "%s(%s)", factor < 0 ? "-" : "",
        km_sql_times(sql, km_sql_number(sql, fabs(factor)), km_sql_piece(sql, "(%s)", value)));
}

/* The square of what a feature's regression on those before it leaves of its offset. */
static const char *squared_residual(km_sql *sql, const char *const *offsets, size_t feature,
                                    const double *regressions)
{
    if (!regressions)
        return km_sql_piece(sql, "%s * %s", offsets[feature], offsets[feature]);
    const char **terms = km_sql_pieces(sql, feature + 1);
    for (size_t j = 0; j < feature; j++)
        terms[j] = scaled(sql, offsets[j], regressions[km_pair_count(feature) + j]);
    terms[feature] = offsets[feature];
    return km_sql_piece(sql, "power(%s, 2)",
                        km_sql_coarse(sql, km_sql_sum(sql, terms, feature + 1)));
}

static const char *cost(km_sql *sql, const km_clusters *clusters, size_t center)
{
    const double *regressions = km_regressions_of(clusters, center);
    km_space space =
        regressions ? km_precision_layout.space(clusters) : km_clusters_space(clusters);
    const char **offsets = km_sql_pieces(sql, space.dim), **terms = km_sql_pieces(sql, space.dim);
    for (size_t j = 0; j < space.dim; j++) {
        offsets[j] = km_sql_piece(sql, "(x%zu - %s)", j + 1,
                                  km_sql_coordinate(sql, space.centers[center * space.dim + j]));
        terms[j] = squared_residual(sql, offsets, j, regressions);
        if (space.precisions)
            terms[j] = scaled(sql, terms[j], km_space_precision(&space, center, j));
    }
    const char *distance = km_sql_sum(sql, terms, space.dim);
    if (!clusters->method->penalty)
        return distance;
    double penalty = fmin(clusters->method->penalty(clusters, center), hopeless);
    return km_sql_piece(sql, "%s / 2 + %s", distance, km_sql_number(sql, penalty));
}

/* Level 0 holds the costs. Each further level holds the least of each group in the one before. */
static const char *entry(km_sql *sql, size_t level, size_t fit, size_t index)
{
    return km_sql_piece(sql, "%s_%zu_%zu", level ? km_sql_piece(sql, "least%zu", level) : "cost",
                        fit, index);
}

/* The least of the entries from `first` up to `end`. */
static void add_least(km_sql *sql, size_t level, size_t fit, size_t first, size_t end)
{
    const char *last = entry(sql, level, fit, end - 1);
    if (first + 1 == end) {
        km_sql_column(sql, "%s", last);
    } else if (sql->dialect->least) {
        km_sql_column(sql, "%s(", sql->dialect->least);
        for (size_t i = first; i + 1 < end; i++)
            km_sql_put(sql, "%s, ", entry(sql, level, fit, i));
        km_sql_put(sql, "%s)", last);
    } else {
        km_sql_column(sql, "CASE");
        for (size_t i = first; i + 1 < end; i++) {
            for (size_t other = i + 1; other < end; other++)
                km_sql_put(sql, " %s %s <= %s", other == i + 1 ? "WHEN" : "AND",
                           entry(sql, level, fit, i), entry(sql, level, fit, other));
            km_sql_put(sql, " THEN %s", entry(sql, level, fit, i));
        }
        km_sql_put(sql, " ELSE %s END", last);
    }
}

/* Adds a fit's columns for one level, from 1. Returns whether it needs another. */
static bool add_level(km_sql *sql, size_t level, size_t fit, size_t count)
{
    size_t arity = sql->dialect->least_arity;
    for (size_t below = 1; below < level; below++)
        count = count > arity ? (count + arity - 1) / arity : 0;
    for (size_t first = 0; first < count; first += arity) {
        add_least(sql, level - 1, fit, first, KM_MIN(first + arity, count));
        km_sql_put(sql, " AS %s",
                   count > arity ? entry(sql, level, fit, first / arity)
                                 : km_sql_piece(sql, "least_%zu", fit));
    }
    return count > arity;
}

static void add_label(km_sql *sql, const km_fit *fit, size_t index)
{
    km_sql_column(sql, "CASE");
    for (size_t c = 0; c < fit->clusters.count; c++)
        km_sql_put(sql, " WHEN %s = least_%zu THEN %zu", entry(sql, 0, index, c), index, c);
    km_sql_put(sql, " ELSE -1 END AS label_%zu", index);

    /* The cut-off is the kernel's. It also spares PostgreSQL an underflow, which fails there. */
    for (size_t c = 0; km_fit_is_mixture(fit) && c < fit->clusters.count; c++) {
        const char *gap = km_sql_piece(sql, "least_%zu - %s", index, entry(sql, 0, index, c));
        const char *cutoff = km_sql_number(sql, KM_NEGLIGIBLE);
        km_sql_column(
            sql, "CASE WHEN %s > %s THEN exp(%s) WHEN w IS NOT NULL THEN %s END AS odds_%zu_%zu",
            gap, cutoff, gap, km_sql_number(sql, 0), index, c);
    }
}

static void add_total(km_sql *sql, const km_fit *fit, size_t index)
{
    const char **odds = km_sql_pieces(sql, fit->clusters.count);
    for (size_t c = 0; c < fit->clusters.count; c++)
        odds[c] = km_sql_piece(sql, "odds_%zu_%zu", index, c);
    km_sql_column(sql, "%s AS total_%zu", km_sql_sum(sql, odds, fit->clusters.count), index);
}

void km_sql_check_size(const km_sql *sql, size_t centers, size_t matrices, size_t dim)
{
    km_sql_limit(sql, centers * dim + matrices * km_pair_count(dim), sql->dialect->most_terms,
                 matrices ? "centers times covariances" : "centers times features");
    km_sql_limit(sql, centers + dim, sql->dialect->most_columns, "columns in a select list");
}

void km_sql_labels(km_sql *sql, const km_model *model, const size_t *fits, size_t count)
{
    size_t centers = 0, matrices = 0;
    for (size_t i = 0; i < count; i++) {
        const km_clusters *clusters = &model->fits[fits[i]].clusters;
        centers += clusters->count;
        matrices += clusters->method->matrices ? clusters->count : 0;
    }
    km_sql_check_size(sql, centers, matrices, model->geometry.dim);
    km_sql_extend(sql, "km_costs");
    /* CASE also keeps DuckDB from a search for common terms, which takes quadratic time. */
    for (size_t i = 0; i < count; i++)
        for (size_t c = 0; c < model->fits[fits[i]].clusters.count; c++)
            km_sql_column(sql, "CASE WHEN w IS NOT NULL THEN %s END AS %s",
                          cost(sql, &model->fits[fits[i]].clusters, c), entry(sql, 0, fits[i], c));
    km_sql_end(sql, NULL);

    bool more = true, mixture = false;
    for (size_t level = 1; more; level++) {
        km_sql_extend(sql, km_sql_piece(sql, "km_least%zu", level));
        more = false;
        for (size_t i = 0; i < count; i++)
            more |= add_level(sql, level, fits[i], model->fits[fits[i]].clusters.count);
        km_sql_end(sql, NULL);
    }

    km_sql_extend(sql, "km_labels");
    for (size_t i = 0; i < count; i++) {
        add_label(sql, &model->fits[fits[i]], fits[i]);
        mixture |= km_fit_is_mixture(&model->fits[fits[i]]);
    }
    km_sql_end(sql, NULL);
    if (!mixture)
        return;

    km_sql_extend(sql, "km_odds");
    for (size_t i = 0; i < count; i++)
        if (km_fit_is_mixture(&model->fits[fits[i]]))
            add_total(sql, &model->fits[fits[i]], fits[i]);
    km_sql_end(sql, NULL);
}

/* The gaps are the least of the other costs, which pass for those of fits beyond the model's. */
/* As km_border_scale has it, but in the halves of distances that costs are. */
static void put_remoteness(km_sql *sql, const km_clusters *clusters, size_t fit, size_t c,
                           const char *gap)
{
    const char *half = km_sql_piece(sql, "(least_%zu - %s)", fit,
                                    km_sql_number(sql, clusters->method->penalty(clusters, c)));
    const char *width = km_sql_number(sql, km_border_width(clusters, c));
    double spread = km_clusters_spread(clusters, c, clusters->geometry->precisions);
    if (spread > 0) {
        const char *usual = km_sql_number(sql, spread / 2);
        const char *share = km_sql_piece(sql, "%s / %s * (%s / %s)", gap, half, usual, half);
        km_sql_put(
            sql, " WHEN label_%zu = %zu AND %s > %s THEN CASE WHEN %s < %s THEN %s / %s ELSE 1 END",
            fit, c, half, usual, share, width, share, width);
    }
    km_sql_put(sql, " WHEN label_%zu = %zu AND %s < %s * %s THEN %s / %s / %s", fit, c, gap, half,
               width, gap, half, width);
}

void km_sql_gaps(km_sql *sql, const km_model *model, const size_t *fits, size_t count)
{
    km_sql_extend(sql, "km_others");
    for (const size_t *f = fits; f < fits + count; f++)
        for (size_t c = 0; c < model->fits[*f].clusters.count; c++)
            km_sql_column(sql, "CASE WHEN label_%zu = %zu THEN %s ELSE %s - least_%zu END AS %s",
                          *f, c, km_sql_number(sql, hopeless), entry(sql, 0, *f, c), *f,
                          entry(sql, 0, model->fit_count + *f, c));
    km_sql_end(sql, NULL);
    for (size_t level = 1, more = true; more; level++) {
        km_sql_extend(sql, km_sql_piece(sql, "km_second%zu", level));
        more = false;
        for (const size_t *f = fits; f < fits + count; f++)
            more |= add_level(sql, level, model->fit_count + *f, model->fits[*f].clusters.count);
        km_sql_end(sql, NULL);
    }
    km_sql_extend(sql, "km_gaps");
    for (const size_t *f = fits; f < fits + count; f++) {
        const km_fit *fit = &model->fits[*f];
        const char *gap = km_sql_piece(sql, "least_%zu", model->fit_count + *f);
        km_sql_column(sql, "%s AS gap_%zu", gap, *f);
        km_sql_column(sql, "CASE WHEN label_%zu < 0 THEN NULL", *f);
        for (size_t c = 0; km_fit_wants_borders(fit) && c < fit->clusters.count; c++)
            if (km_border_width(&fit->clusters, c) > 0)
                put_remoteness(sql, &fit->clusters, *f, c, gap);
        km_sql_put(sql, " ELSE %s END AS remoteness_%zu", km_sql_number(sql, 1), *f);
    }
    km_sql_end(sql, NULL);
}

const char *km_sql_membership(km_sql *sql, size_t fit, size_t component)
{
    return km_sql_piece(sql, "(odds_%zu_%zu / total_%zu)", fit, component, fit);
}

const char *km_sql_log_density(km_sql *sql, size_t fit)
{
    return km_sql_piece(sql, "(ln(total_%zu) - least_%zu)", fit, fit);
}

void km_sql_assign(km_sql *sql, const km_sql_relation *source, const km_model *model,
                   const km_fit *fit)
{
    size_t index = (size_t)(fit - model->fits);
    km_sql_names ids = km_sql_relation_ids(sql, source, model->schema);
    km_sql_setup(sql, sql->dialect->query_setup);
    km_sql_scaled_rows(sql, source, model, &ids);
    km_sql_labels(sql, model, &index, 1);

    km_sql_put(sql, "\n");
    km_sql_select(sql);
    for (size_t i = 0; i < ids.count; i++)
        km_sql_column(sql, "id%zu AS %s", i + 1, km_sql_name(sql, ids.names[i]));
    km_sql_column(sql, "CASE label_%zu", index);
    for (size_t c = 0; c < fit->clusters.count; c++)
        km_sql_put(sql, " WHEN %zu THEN %u", c, (unsigned)fit->numbers[c]);
    km_sql_put(sql, " END AS %s", km_sql_name(sql, "cluster"));
    if (km_fit_is_mixture(fit)) {
        uint32_t *order = km_fit_order(fit);
        for (size_t number = 0; number < fit->clusters.count; number++)
            km_sql_column(sql, "%s AS p_%zu", km_sql_membership(sql, index, order[number]), number);
        km_sql_column(sql, "%s AS log_density", km_sql_log_density(sql, index));
        free(order);
    }
    km_sql_put(sql, "\nFROM %s", sql->stage);
    km_sql_finish(sql);
}
