#include "report/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "report/breaks.h"
#include "report/cluster_table.h"
#include "report/contrast.h"
#include "report/format.h"
#include "report/remarks.h"
#include "report/tabular.h"
#include "report/terms.h"

enum { DIGITS = 6, NAME_WIDTH = 40, MOST_FITS = 60 };

/* The part of the table's variance that the centers explain; NaN where that has no meaning. */
static double explained(const km_model *model, const km_fit *fit)
{
    const km_metric *metric = model->geometry.metric;
    if (metric->own_variances || metric->unit_length || km_model_is_centers(model))
        return NAN;
    double total = 0;
    for (size_t j = 0; j < model->geometry.dim; j++)
        total += model->geometry.table.variances[j] *
                 (model->geometry.precisions ? model->geometry.precisions[j] : 1);
    double share = 1 - fit->clusters.objective / (total * model->geometry.table.weight);
    return fit->clusters.count > 1 && share >= 0 ? share : NAN;
}

static const char *status_of(const km_fit *fit)
{
    if (km_fit_is_seeding(fit))
        return "seeding";
    if (fit->stage != KM_FINISHED)
        return "unfinished";
    return fit->approximate ? "approximate" : fit->converged ? "converged" : "not converged";
}

void km_report_table_size(km_buffer *out, km_row_counts counts, size_t dim)
{
    km_buffer_append_string(out, km_figure_counted(counts.rows, "row").text);
    if (counts.skipped)
        km_buffer_printf(out, " (%s skipped)", km_figure_count(counts.skipped).text);
    km_buffer_printf(out, " of %zu column%s", dim, km_plural(dim));
}

void km_report_method(km_buffer *out, const km_model *model)
{
    km_buffer_printf(out, "method %s", model->settings.method->name);
    if (model->settings.method->covariance)
        km_buffer_printf(out, ", covariance %s", model->settings.method->covariance);
    if (model->settings.method->metrics[1].name)
        km_buffer_printf(out, ", metric %s", model->settings.metric->name);
}

static void write_heading(km_buffer *out, const km_model *model)
{
    size_t columns = 0;
    for (size_t j = 0; j < model->schema->width; j++)
        columns += !(km_schema_marks(model->schema, j) & KM_MARK_IGNORED);
    km_report_table_size(out, model->counts,
                         model->schema->sparse ? km_model_width(model) : columns);
    if (model->schema->weight_name) {
        km_buffer_append_string(out, ", weighted by ");
        km_append_name(out, model->schema->weight_name, NAME_WIDTH);
    }
    km_buffer_append_string(out, "; ");
    km_report_method(out, model);
    km_buffer_append_string(out, ".\n");
    if (!km_model_finished(model))
        km_buffer_printf(out, "Unfinished after %" PRIu64 " pass%s: km-fit -c continues it.\n",
                         model->passes, model->passes == 1 ? "" : "es");
}

void km_report_outcome(km_buffer *out, const km_fit *fit)
{
    if (km_fit_is_seeding(fit)) {
        km_buffer_printf(out, "k = %zu: still seeding", fit->k);
        return;
    }
    km_buffer_printf(out, "%zu cluster%s", fit->clusters.count, km_plural(fit->clusters.count));
    if (fit->variant)
        km_buffer_printf(out, " with %s covariances", fit->variant->covariance);
    if (fit->clusters.count < fit->k)
        km_buffer_printf(out, " (not %zu: too few distinct rows)", fit->k);
    if (fit->approximate)
        km_buffer_printf(out, " by --fast from %s sampled rows; sizes are approximate",
                         km_figure_count(fit->sampled).text);
    else
        km_buffer_printf(out, ", %s after %zu iteration%s", status_of(fit), fit->iterations,
                         km_plural(fit->iterations));
}

static void write_fit(km_buffer *out, const km_model *model, const km_fit *fit, bool complete)
{
    km_report_outcome(out, fit);
    km_buffer_append_string(out, ".\n");
    if (km_fit_is_seeding(fit))
        return;
    if (km_fit_is_measured(fit)) {
        km_buffer_printf(out, "The %s is %s", model->geometry.metric->objective_name,
                         km_figure_of(fit->clusters.objective, DIGITS).text);
        if (!isnan(explained(model, fit)))
            km_buffer_printf(out, ", so %s of the variance is explained",
                             km_figure_share(explained(model, fit)).text);
        km_buffer_append_string(out, ".\n");
    }
    km_report_breaks(out, model, fit, complete);
    (model->schema->sparse ? km_report_terms : km_report_cluster_table)(out, model, fit, complete);
}

static void add_overview_row(km_tabular *table, const km_model *model, const km_fit *fit,
                             bool shares, size_t marked)
{
    bool measured = !km_fit_is_seeding(fit) && km_fit_is_measured(fit);
    double share = measured ? explained(model, fit) : NAN;
    km_tabular_count(table, fit->k);
    km_tabular_number(table, measured ? fit->clusters.objective : NAN);
    if (shares)
        km_tabular_figure(table, isnan(share) ? "-" : km_figure_share(share).text);
    if (!isnan(fit->adjusted_bic))
        km_tabular_number(table, fit->adjusted_bic);
    if (fit->variant)
        km_tabular_text(table, fit->variant->covariance);
    km_tabular_figure(table, km_figure_at(fit->silhouette, 1, 3).text);
    km_tabular_figure(table, measured ? km_figure_count(km_fit_smallest(fit)).text : "-");
    km_tabular_count(table, fit->iterations);
    km_tabular_text(table, fit->converged && fit->stage == KM_FINISHED ? "" : status_of(fit));
    km_tabular_text(table, fit->k != marked ? "" : model->best_k ? "<- best" : "<- suggested");
    km_tabular_end_row(table);
}

/* A long range of k is thinned evenly. */
static void write_overview(km_buffer *out, const km_model *model, bool complete)
{
    size_t last = model->fit_count - 1, step = complete ? 1 : last / MOST_FITS + 1;
    size_t marked = model->best_rule ? km_model_suggested_k(model) : 0;
    bool shares = !isnan(explained(model, &model->fits[last]));
    km_buffer_append_string(out, "\n");
    km_tabular *table = km_tabular_begin(out, KM_TABULAR_ALIGNED, NULL);
    km_tabular_text(table, "k");
    const char *objective = model->geometry.metric->objective_name;
    km_tabular_text(table, strlen(objective) > 14 ? "objective" : objective);
    if (shares)
        km_tabular_text(table, "explained");
    if (!isnan(model->fits->adjusted_bic))
        km_tabular_text(table, "adjusted BIC");
    if (model->fits->variant)
        km_tabular_text(table, "covariance");
    km_tabular_text(table, "silhouette");
    km_tabular_text(table, "smallest");
    km_tabular_text(table, "iterations");
    km_tabular_end_row(table);
    for (size_t i = 0; i <= last; i++)
        if (i % step == 0 || i == last || model->fits[i].k == marked)
            add_overview_row(table, model, &model->fits[i], shares, marked);
    km_tabular_end(table);
    if (step > 1)
        km_buffer_printf(out, "km-show --all lists all %zu fits.\n", model->fit_count);
}

/* Returns the best or the suggested fit, once the model is finished. */
static const km_fit *write_choice(km_buffer *out, const km_model *model)
{
    if (!model->best_rule)
        return NULL;
    if (model->best_k)
        km_buffer_printf(out, "\nThe best k is %zu: ", model->best_k);
    else
        km_buffer_append_string(out, "\nThere is no clear best k: ");
    km_append_name(out, model->best_rule, SIZE_MAX);
    size_t k = km_model_suggested_k(model);
    km_buffer_append_string(out, ".\n");
    if (!model->best_k)
        km_buffer_printf(out, "The suggestion is k = %zu; pick another with -k.\n", k);
    return km_model_fit(model, k);
}

void km_report_summary(km_buffer *out, const km_model *model, const km_fit *fit, bool complete)
{
    if (km_model_is_centers(model)) {
        size_t count = model->fits[0].clusters.count, dim = km_model_width(model);
        km_buffer_printf(out, "A file of %zu center%s of %zu column%s.\n", count, km_plural(count),
                         dim, km_plural(dim));
        (model->schema->sparse ? km_report_terms
                               : km_report_cluster_table)(out, model, &model->fits[0], complete);
        return;
    }
    write_heading(out, model);
    if (!fit && model->fit_count == 1) {
        fit = &model->fits[0];
    } else if (!fit) {
        write_overview(out, model, complete);
        fit = write_choice(out, model);
    }
    if (fit)
        write_fit(out, model, fit, complete);
    km_buffer remarks = {0};
    km_report_remarks(&remarks, model, fit);
    if (remarks.size > 0)
        km_buffer_printf(out, "\n%s", km_buffer_string(&remarks));
    free(remarks.bytes);
}

static void write_values(km_buffer *out, const char *label, const double *values, size_t count)
{
    km_buffer_printf(out, "    %-9s", label);
    for (size_t j = 0; j < count; j++)
        km_buffer_printf(out, " %.*g", DIGITS, values[j]);
    km_buffer_append_string(out, "\n");
}

void km_report_clusters(km_buffer *out, const km_model *model, const km_fit *fit)
{
    if (model->schema->sparse) {
        km_report_terms(out, model, fit, true);
        return;
    }
    size_t dim = model->geometry.dim;
    uint32_t *order = km_fit_order(fit);
    for (size_t number = 0; number < fit->clusters.count; number++) {
        size_t stored = order[number];
        km_buffer_printf(out, "  cluster %zu: prior %.*g\n", number, DIGITS,
                         fit->clusters.priors[stored]);
        write_values(out, "means", fit->clusters.centers + stored * dim, dim);
        write_values(out, "variances", fit->clusters.variances + stored * dim, dim);
    }
    free(order);
}
