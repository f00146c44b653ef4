#include "report/covariances.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "method/covariance.h"
#include "report/contrast.h"
#include "report/format.h"
#include "report/tabular.h"

enum { STRONGEST = 3, USUAL_LINES = 18, NAME_WIDTH = 28 };

/* A weaker correlation is not worth a mention. */
#define LEAST_CORRELATION 0.25

void km_export_covariances(km_json *json, const km_fit *fit)
{
    const km_clusters *clusters = &fit->clusters;
    size_t dim = clusters->geometry->dim;
    if (!km_fit_is_mixture(fit))
        return;
    km_json_string(json, "covariance", clusters->method->covariance);
    km_json_number(json, "adjusted_bic", fit->adjusted_bic);
    if (!clusters->method->matrices)
        return;
    uint32_t *order = km_fit_order(fit);
    km_json_begin_array(json, "covariances");
    for (size_t number = 0; number < clusters->count; number++) {
        km_json_begin_array(json, NULL);
        for (size_t i = 0; i < dim; i++)
            km_json_numbers(json, NULL, km_covariance_of(clusters, order[number]) + i * dim, dim);
        km_json_end(json);
    }
    km_json_end(json);
    free(order);
}

static void add_strongest(km_tabular *table, const km_model *model, const km_clusters *clusters,
                          size_t component, const char *label, size_t most)
{
    size_t dim = model->geometry.dim, top[STRONGEST];
    const double *matrix = km_covariance_of(clusters, component),
                 *variances = clusters->variances + component * dim;
    double *correlations = km_alloc(dim * dim, sizeof *correlations);
    /* Levels of one column exclude each other, and a place's features are not its degrees. */
    const km_feature *features = model->pipeline.features;
    for (size_t i = 0; i < dim; i++)
        for (size_t j = i + 1; j < dim; j++)
            if (features[i].column != features[j].column &&
                !((features[i].marks | features[j].marks) & KM_MARK_PLACE))
                correlations[i * dim + j] =
                    matrix[i * dim + j] / sqrt(variances[i]) / sqrt(variances[j]);
    size_t count = km_largest(correlations, dim * dim, most, top);
    for (size_t i = 0; i < count; i++) {
        bool strong = fabs(correlations[top[i]]) >= LEAST_CORRELATION;
        if (i > 0 && !strong)
            break;
        km_buffer text = {0};
        km_buffer_printf(&text, "%+.2f  ", correlations[top[i]]);
        km_append_name(&text, features[top[i] / dim].name, NAME_WIDTH);
        km_buffer_append_string(&text, " and ");
        km_append_name(&text, features[top[i] % dim].name, NAME_WIDTH);
        km_tabular_figure(table, i == 0 ? label : "");
        km_tabular_text(table, strong ? km_buffer_string(&text) : "none to speak of");
        km_tabular_end_row(table);
        free(text.bytes);
    }
    free(correlations);
}

void km_report_correlations(km_buffer *out, const km_model *model, const km_fit *fit, size_t most)
{
    km_matrices matrices = fit->clusters.method->matrices;
    if (!matrices || model->geometry.dim < 2)
        return;
    uint32_t *order = km_fit_order(fit);
    km_buffer_append_string(out, "\n");
    km_tabular *table = km_tabular_begin(out, KM_TABULAR_ALIGNED, "cluster",
                                         "strongest correlations within it", NULL);
    bool shared = matrices == KM_MATRIX_SHARED;
    size_t count = shared ? 1 : KM_MIN(most, fit->clusters.count);
    for (size_t number = 0; number < count; number++)
        add_strongest(table, model, &fit->clusters, order[number],
                      shared ? "each" : km_figure_count(number).text,
                      KM_MIN(KM_MAX(USUAL_LINES / count, 1), STRONGEST));
    km_tabular_end(table);
    free(order);
}
