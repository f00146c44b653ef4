#include "sql/labels.h"

#include <math.h>

#include "base/memory.h"
#include "kernel/mixture.h"
#include "kernel/mixture_tile.h"
#include "sql/source.h"

/* The cost of a component whose prior is 0. */
static const double hopeless = 1e300;

static const char *distance(km_sql *sql, const km_space *space, size_t center)
{
    const char **terms = km_sql_pieces(sql, space->dim);
    for (size_t j = 0; j < space->dim; j++) {
        const char *at = km_sql_coordinate(sql, space->centers[center * space->dim + j]);
        terms[j] = km_sql_piece(sql, "(x%zu - %s) * (x%zu - %s)", j + 1, at, j + 1, at);
        if (!space->precisions)
            continue;
        double precision = km_space_precision(space, center, j);
        const char *factor = km_sql_number(sql, precision);
        terms[j] = precision > 0 && precision < KM_SQL_SAFE_FACTOR
                       ? km_sql_times(sql, factor, km_sql_piece(sql, "(%s)", terms[j]))
                       : km_sql_piece(sql, "%s * %s", terms[j], factor);
    }
    return km_sql_sum(sql, terms, space->dim);
}

static const char *cost(km_sql *sql, const km_fit *fit, const km_space *space, size_t center)
{
    const km_clusters *clusters = &fit->clusters;
    if (!clusters->method->penalty)
        return distance(sql, space, center);
    double penalty = fmin(clusters->method->penalty(clusters, center), hopeless);
    return km_sql_piece(sql, "%s / 2 + %s", distance(sql, space, center),
                        km_sql_number(sql, penalty));
}

/* Level 0 holds the costs. Each further level holds the least of each group in the one before. */
static const char *entry(km_sql *sql, size_t level, size_t fit, size_t index)
{
    return km_sql_piece(sql, "%s_%zu_%zu", level ? km_sql_piece(sql, "least%zu", level) : "cost",
                        fit, index);
}

static void put_least(km_sql *sql, const char *const *values, size_t count)
{
    if (count == 1) {
        km_sql_put(sql, "%s", values[0]);
    } else if (sql->dialect->least) {
        km_sql_put(sql, "%s", sql->dialect->least);
        for (size_t i = 0; i < count; i++)
            km_sql_put(sql, "%s%s", i ? ", " : "(", values[i]);
        km_sql_put(sql, ")");
    } else {
        km_sql_put(sql, "CASE");
        for (size_t i = 0; i + 1 < count; i++) {
            for (size_t other = i + 1; other < count; other++)
                km_sql_put(sql, " %s %s <= %s", other == i + 1 ? "WHEN" : "AND", values[i],
                           values[other]);
            km_sql_put(sql, " THEN %s", values[i]);
        }
        km_sql_put(sql, " ELSE %s END", values[count - 1]);
    }
}

/* Adds a fit's columns for one level, from 1. Returns whether it needs another. */
static bool add_level(km_sql *sql, size_t level, size_t fit, size_t count)
{
    size_t arity = sql->dialect->least_arity;
    for (size_t below = 1; below < level; below++) {
        if (count <= arity)
            return false;
        count = (count + arity - 1) / arity;
    }
    const char **values = km_sql_pieces(sql, count);
    for (size_t i = 0; i < count; i++)
        values[i] = entry(sql, level - 1, fit, i);
    for (size_t first = 0; first < count; first += arity) {
        km_sql_column(sql, "%s", "");
        put_least(sql, values + first, KM_MIN(arity, count - first));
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

void km_sql_check_size(const km_sql *sql, size_t centers, size_t dim)
{
    km_sql_limit(sql, centers * dim, sql->dialect->most_terms, "centers times features");
    km_sql_limit(sql, centers + dim, sql->dialect->most_columns, "columns in a select list");
}

static void write_costs(km_sql *sql, const km_model *model, const size_t *fits, size_t count)
{
    size_t centers = 0;
    for (size_t i = 0; i < count; i++)
        centers += model->fits[fits[i]].clusters.count;
    km_sql_check_size(sql, centers, model->geometry.dim);
    km_sql_extend(sql, "km_costs");
    for (size_t i = 0; i < count; i++) {
        const km_fit *fit = &model->fits[fits[i]];
        km_space space = km_clusters_space(&fit->clusters);
        /* CASE also keeps DuckDB from a search for common terms, which takes quadratic time. */
        for (size_t c = 0; c < fit->clusters.count; c++)
            km_sql_column(sql, "CASE WHEN w IS NOT NULL THEN %s END AS %s",
                          cost(sql, fit, &space, c), entry(sql, 0, fits[i], c));
    }
    km_sql_end(sql, NULL);
}

void km_sql_labels(km_sql *sql, const km_model *model, const size_t *fits, size_t count)
{
    write_costs(sql, model, fits, count);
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

const char *km_sql_membership(km_sql *sql, size_t fit, size_t component)
{
    return km_sql_piece(sql, "(odds_%zu_%zu / total_%zu)", fit, component, fit);
}

const char *km_sql_log_density(km_sql *sql, size_t fit)
{
    return km_sql_piece(sql, "(ln(total_%zu) - least_%zu)", fit, fit);
}
