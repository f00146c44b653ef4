#include "report/segments.h"

#include <stdlib.h>

#include "base/memory.h"

enum { LINE_WIDTH = 80, NAME_WIDTH = 38, TRAITS = 4, DIGITS = 2 };

/* In standard deviations, and as a share of a cluster's rows. Less does not set it apart. */
static const double least_score = 0.25, least_share = 0.25;

static bool is_level(const km_contrast *contrast, size_t feature)
{
    return contrast->features[feature].marks & KM_MARK_CATEGORY;
}

static double value_of(const km_contrast *contrast, size_t number, size_t feature)
{
    return number < contrast->count ? contrast->centers[number * contrast->dim + feature]
                                    : contrast->means[feature];
}

km_figure km_segment_value(const km_contrast *contrast, size_t number, size_t feature)
{
    double value = value_of(contrast, number, feature);
    if (!is_level(contrast, feature) || isnan(value))
        return km_figure_at(value, contrast->deviations[feature], DIGITS);
    if (value > 1e-9 && value < 0.005)
        return (km_figure){"<1%"};
    return value > 0.995 && value < 1 - 1e-9 ? (km_figure){">99%"}
                                             : km_figure_format("%.0f%%", fabs(100 * value));
}

/* A column speaks once. So does a fact that several repeat, as "No internet service" does. */
static bool repeats(const km_contrast *contrast, size_t number, size_t a, size_t b)
{
    return contrast->features[a].column == contrast->features[b].column ||
           (is_level(contrast, a) && is_level(contrast, b) &&
            fabs(value_of(contrast, number, a) - value_of(contrast, number, b)) < 1e-9 &&
            fabs(contrast->means[a] - contrast->means[b]) < 1e-9 && contrast->count > 2);
}

static size_t choose_traits(const km_contrast *contrast, size_t number, size_t traits[TRAITS])
{
    double *strengths =
        km_copy(contrast->scores + number * contrast->dim, contrast->dim, sizeof(double));
    /* A cluster is known by the levels that it has. */
    for (size_t j = 0; j < contrast->dim; j++)
        strengths[j] = is_level(contrast, j) &&
                               (strengths[j] < 0 || value_of(contrast, number, j) < least_share)
                           ? 0
                           : km_coarse(strengths[j], 1);
    size_t count = 0;
    while (count < TRAITS && km_largest(strengths, contrast->dim, 1, &traits[count]) &&
           fabs(strengths[traits[count]]) >= least_score) {
        for (size_t j = 0; j < contrast->dim; j++)
            if (repeats(contrast, number, j, traits[count]))
                strengths[j] = 0;
        count++;
    }
    free(strengths);
    return count;
}

void km_segment_traits(km_tabular *table, const km_contrast *contrast, size_t number, size_t blanks)
{
    size_t traits[TRAITS], count = choose_traits(contrast, number, traits);
    if (count == 0) {
        km_tabular_text(table, contrast->count > 1 ? "nothing: close to the average" : "");
        km_tabular_end_row(table);
    }
    for (size_t i = 0; i < count; i++) {
        size_t j = traits[i];
        for (size_t cell = 0; i > 0 && cell < blanks; cell++)
            km_tabular_text(table, "");
        km_buffer text = {0};
        if (!is_level(contrast, j))
            km_buffer_append_string(
                &text, contrast->scores[number * contrast->dim + j] > 0 ? "high " : "low ");
        km_append_name(&text, contrast->features[j].name, NAME_WIDTH);
        km_buffer_printf(&text, " (%s vs %s)", km_segment_value(contrast, number, j).text,
                         km_segment_value(contrast, contrast->count, j).text);
        km_tabular_text(table, km_buffer_string(&text));
        km_tabular_end_row(table);
        free(text.bytes);
    }
}

void km_segment_values(km_buffer *out, const km_contrast *contrast, const size_t *features,
                       size_t count, size_t clusters)
{
    km_tabular *table = km_tabular_begin(out, KM_TABULAR_ALIGNED, NULL);
    km_tabular_wrap(table, LINE_WIDTH);
    km_tabular_text(table, "cluster");
    for (size_t number = 0; number < clusters; number++)
        km_tabular_count(table, number);
    km_tabular_figure(table, "all");
    km_tabular_end_row(table);
    for (size_t i = 0; i < count; i++) {
        char *name = km_short_name(contrast->features[features[i]].name, NAME_WIDTH);
        km_tabular_text(table, name);
        free(name);
        for (size_t number = 0; number <= clusters; number++)
            km_tabular_figure(table, km_segment_value(contrast,
                                                      number < clusters ? number : contrast->count,
                                                      features[i])
                                         .text);
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
}
