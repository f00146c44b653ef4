#include "report/remarks.h"

#include <inttypes.h>

#include "base/memory.h"
#include "report/contrast.h"
#include "report/format.h"

enum { NAME_WIDTH = 40 };

/* One column's share of the variance, above which it alone decides the clusters. */
#define DOMINANT_SHARE 0.9

static void remark_on_scale(km_buffer *out, const km_model *model)
{
    const km_metric *metric = model->geometry.metric;
    size_t dim = model->geometry.dim, widest = 0, varying = 0;
    if (metric->standardizes || metric->unit_length || metric->own_variances ||
        (model->schema->width == 2 && model->pipeline.shown < dim))
        return;
    const double *variances = model->geometry.table.variances;
    double total = 0;
    for (size_t j = 0; j < dim; j++) {
        total += variances[j];
        varying += km_moments_vary(&model->geometry.table, j);
    }
    km_largest(variances, dim, 1, &widest);
    if (varying < 2 || variances[widest] < DOMINANT_SHARE * total)
        return;
    km_buffer_append_string(out, "Column \"");
    km_append_name(out, model->pipeline.features[widest].name, NAME_WIDTH);
    km_buffer_printf(out,
                     "\" holds %s of the variance, so it all but decides the clusters.\n"
                     "To give every column the same say, fit with --metric standardized.\n",
                     km_figure_share(variances[widest] / total).text);
}

static void remark_on_lone_rows(km_buffer *out, const km_fit *fit)
{
    size_t lone = 0;
    uint32_t number = 0;
    for (size_t c = 0; c < fit->clusters.count; c++) {
        if (fit->clusters.sizes[c] == 1) {
            lone++;
            number = fit->numbers[c];
        }
    }
    if (lone == 0 || lone == fit->clusters.count)
        return;
    if (lone == 1)
        km_buffer_printf(out, "Cluster %" PRIu32 " has only one row, which may be an outlier.\n",
                         number);
    else
        km_buffer_printf(out, "%zu clusters have only one row each, which may be outliers.\n",
                         lone);
}

void km_report_remarks(km_buffer *out, const km_model *model, const km_fit *fit)
{
    remark_on_scale(out, model);
    if (fit && fit->stage == KM_FINISHED)
        remark_on_lone_rows(out, fit);
}
