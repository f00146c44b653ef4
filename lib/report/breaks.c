#include "report/breaks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "report/format.h"

enum { MOST_SHOWN = 30, DIGITS = 6 };

double *km_breaks(const km_model *model, const km_fit *fit)
{
    const km_clusters *clusters = &fit->clusters;
    const km_method *method = clusters->method;
    if (model->geometry.dim != 1 || model->schema->sparse || model->schema->width != 1 ||
        km_fit_is_mixture(fit) || model->geometry.metric->unit_length || km_fit_is_seeding(fit) ||
        clusters->count < 2)
        return NULL;
    km_keyed *order = km_alloc(clusters->count, sizeof *order);
    for (size_t c = 0; c < clusters->count; c++)
        order[c] = (km_keyed){clusters->centers[c], c};
    km_sort_by_key(order, clusters->count);
    km_space space = km_clusters_space(clusters);
    double *features = km_alloc(clusters->count - 1, sizeof *features);
    for (const km_keyed *low = order, *high = low + 1; high < order + space.count; low = high++) {
        double slope = (high->key - low->key) * km_space_precision(&space, low->index, 0);
        features[low - order] = (low->key + high->key) / 2;
        if (method->penalty && slope > 0)
            features[low - order] +=
                (method->penalty(clusters, high->index) - method->penalty(clusters, low->index)) /
                slope;
    }
    double *breaks = km_pipeline_restore(&model->pipeline, features, clusters->count - 1);
    free(features);
    free(order);
    return breaks;
}

void km_report_breaks(km_buffer *out, const km_model *model, const km_fit *fit, bool complete)
{
    double *breaks = km_breaks(model, fit);
    if (!breaks)
        return;
    size_t count = fit->clusters.count - 1, shown = complete ? count : KM_MIN(count, MOST_SHOWN);
    km_buffer_append_string(out, "Breaks:");
    for (size_t i = 0; i < shown; i++)
        km_buffer_printf(out, " %s", km_figure_of(breaks[i], DIGITS).text);
    if (shown < count)
        km_buffer_printf(out, " and %zu more", count - shown);
    km_buffer_append_string(out, "\n");
    free(breaks);
}
