#include "report/scorecard.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "report/export.h"
#include "report/format.h"

typedef struct {
    const char *key;
    const char *heading; /* short, so that a table fits a terminal; NULL leaves the column out */
    size_t offset;
    enum { ALWAYS, FOR_MIXTURE, FOR_TRUTH, FOR_CHOICE } when;
    bool near_one; /* people read it best at fixed decimals */
} column;

static const column columns[] = {
    {"objective", "objective", offsetof(km_score, objective), ALWAYS, false},
    {"within_ss", "within", offsetof(km_score, within_ss), ALWAYS, false},
    {"between_ss", "between", offsetof(km_score, between_ss), ALWAYS, false},
    {"silhouette", "silhouette", offsetof(km_score, silhouette), ALWAYS, true},
    {"silhouette_squared", "squared", offsetof(km_score, silhouette_squared), ALWAYS, true},
    {"calinski_harabasz", "Calinski", offsetof(km_score, calinski_harabasz), ALWAYS, false},
    {"davies_bouldin", "Davies", offsetof(km_score, davies_bouldin), ALWAYS, true},
    {"log_likelihood", NULL, offsetof(km_score, log_likelihood), FOR_MIXTURE, false},
    {"bic", "BIC", offsetof(km_score, bic), FOR_MIXTURE, false},
    {"aic", NULL, offsetof(km_score, aic), FOR_MIXTURE, false},
    {"adjusted_rand", "ARI", offsetof(km_score, adjusted_rand), FOR_TRUTH, true},
    {"nmi", "NMI", offsetof(km_score, nmi), FOR_TRUTH, true},
    {"adjusted_bic", "adj. BIC", offsetof(km_score, adjusted_bic), FOR_CHOICE, false},
};

static bool applies(const column *item, const km_scores *scores)
{
    if (item->when == FOR_CHOICE)
        return !isnan(scores->fits[0].adjusted_bic);
    return item->when == FOR_MIXTURE ? scores->mixture
           : item->when == FOR_TRUTH ? scores->has_truth
                                     : true;
}

static double value_of(const column *item, const km_score *score)
{
    return *(const double *)((const char *)score + item->offset);
}

/* One cell, with a blank between clusters. */
static void add_stability(km_tabular *table, const km_score *score, bool aligned)
{
    km_buffer list = {0};
    for (size_t c = 0; c < score->clusters; c++) {
        km_buffer_append_string(&list, c ? " " : "");
        if (aligned || isnan(score->stability[c]))
            km_buffer_append_string(&list, km_figure_at(score->stability[c], 1, 3).text);
        else
            km_number_append(&list, score->stability[c]);
    }
    km_tabular_text(table, km_buffer_string(&list));
    free(list.bytes);
}

/* The heading, or with a `score` its line. */
static void write_line(km_tabular *table, const km_scores *scores, const km_score *score,
                       bool aligned)
{
    if (score)
        km_tabular_count(table, score->k);
    else
        km_tabular_text(table, "k");
    for (const column *item = columns; item < columns + KM_LENGTH(columns); item++) {
        if (!applies(item, scores) || (aligned && !item->heading))
            continue;
        if (!score)
            km_tabular_text(table, aligned ? item->heading : item->key);
        else if (aligned && item->near_one && isfinite(value_of(item, score)))
            km_tabular_figure(table, km_figure_at(value_of(item, score), 1, 5).text);
        else
            km_tabular_number(table, value_of(item, score));
    }
    if (score && score->stability)
        add_stability(table, score, aligned);
    else if (scores->fits->stability)
        km_tabular_text(table, "stability");
    km_tabular_end_row(table);
}

static void write_footer(km_buffer *out, const km_model *model, const km_scores *scores)
{
    km_buffer_printf(out, "\n%s", km_figure_counted(scores->counts.rows, "row").text);
    if (scores->silhouette_rows)
        km_buffer_printf(out, "; the silhouette is from a sample of %s",
                         km_figure_count(scores->silhouette_rows).text);
    km_buffer_append_string(out, ".\n");
    if (!model->best_rule)
        return;
    if (model->best_k)
        km_buffer_printf(out, "The model's best k is %zu: ", model->best_k);
    else
        km_buffer_append_string(out, "The model has no clear best k: ");
    km_append_name(out, model->best_rule, SIZE_MAX);
    km_buffer_append_string(out, ".\n");
}

void km_scorecard_table(km_buffer *out, const km_model *model, const km_scores *scores,
                        km_tabular_style style)
{
    bool aligned = style == KM_TABULAR_ALIGNED;
    km_tabular *table = km_tabular_begin(out, style, NULL);
    write_line(table, scores, NULL, aligned);
    for (size_t f = 0; f < scores->count; f++)
        write_line(table, scores, &scores->fits[f], aligned);
    km_tabular_end(table);
    if (aligned)
        write_footer(out, model, scores);
}

void km_scorecard_json(km_buffer *out, const km_model *model, const km_scores *scores)
{
    km_json json = {.out = out};
    km_json_begin_object(&json, NULL);
    km_json_count(&json, "rows", scores->counts.rows);
    km_json_count(&json, "skipped", scores->counts.skipped);
    km_json_bool(&json, "silhouette_exact", !scores->silhouette_rows);
    km_export_choice(&json, model);
    km_json_begin_array(&json, "fits");
    for (size_t f = 0; f < scores->count; f++) {
        km_json_begin_object(&json, NULL);
        km_json_count(&json, "k", scores->fits[f].k);
        for (const column *item = columns; item < columns + KM_LENGTH(columns); item++)
            if (applies(item, scores))
                km_json_number(&json, item->key, value_of(item, &scores->fits[f]));
        if (scores->fits[f].stability)
            km_json_numbers(&json, "stability", scores->fits[f].stability,
                            scores->fits[f].clusters);
        km_json_end(&json);
    }
    km_json_end(&json);
    km_json_end(&json);
}
