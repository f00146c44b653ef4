#include "report/cluster_table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "report/contrast.h"
#include "report/covariances.h"
#include "report/format.h"
#include "report/segments.h"

enum {
    LINE_WIDTH = 80,
    NAME_WIDTH = 28,
    MOST_CLUSTERS = 30, /* beyond it, only the first and the last are shown */
    FIRST_CLUSTERS = 15,
    LAST_CLUSTERS = 5,
    MOST_FEATURES = 20, /* beyond it, only the telling ones are shown */
    TELLING_FEATURES = 5,
    MOST_LINES = 50, /* of prepared features, which get a line each */
    TRAITS = 3,
    LEAST_TRAITS = 2, /* shown even where long names make the line too wide */
    DEVIATION_DIGITS = 2,
};

/* In standard deviations. A smaller offset does not set a cluster apart. */
static const double least_trait = 0.25;

typedef struct {
    const km_model *model;
    const km_clusters *clusters;
    km_contrast contrast;
    size_t gap_start, gap_end; /* the cluster numbers that are left out */
} cluster_table;

/* How one feature's cells are laid out. */
typedef struct {
    size_t feature;
    double scale; /* the spread that rounding must preserve */
    int deviation_width;
} feature_layout;

static size_t next_shown(const cluster_table *self, size_t number)
{
    return number + 1 == self->gap_start ? self->gap_end : number + 1;
}

/* Here and below, cluster number `count` stands for the whole table. */
static km_figure deviation_of(const cluster_table *self, const feature_layout *layout,
                              size_t number)
{
    const km_contrast *contrast = &self->contrast;
    const double *variances = self->clusters->variances + layout->feature;
    double deviation = number < contrast->count
                           ? sqrt(variances[contrast->order[number] * contrast->dim])
                           : contrast->deviations[layout->feature];
    return km_figure_at(deviation, layout->scale, DEVIATION_DIGITS);
}

static feature_layout lay_out(const cluster_table *self, size_t feature)
{
    const km_contrast *contrast = &self->contrast;
    double whole = contrast->deviations[feature], pooled = 0;
    for (size_t c = 0; c < contrast->count; c++)
        pooled +=
            self->clusters->priors[c] * self->clusters->variances[c * contrast->dim + feature];
    /* Clusters with no spread of their own still get a few digits. */
    double fallback = (whole > 0 ? whole : fabs(contrast->means[feature])) / 10;
    feature_layout layout = {feature, sqrt(pooled) > 1e-6 * whole ? sqrt(pooled) : fallback, 0};
    if (layout.scale == 0)
        layout.scale = 10;
    for (size_t number = 0; number <= contrast->count; number = next_shown(self, number)) {
        int width = (int)strlen(deviation_of(self, &layout, number).text);
        layout.deviation_width = KM_MAX(layout.deviation_width, width);
    }
    return layout;
}

static void add_label(km_tabular *table, const cluster_table *self, size_t number)
{
    if (number == self->gap_end && self->gap_end > self->gap_start) {
        km_tabular_figure(table, "...");
        km_tabular_end_row(table);
    }
    km_tabular_figure(table,
                      number < self->contrast.count ? km_figure_format("%zu", number).text : "all");
}

static void add_center(km_tabular *table, const cluster_table *self, const feature_layout *layout,
                       size_t number)
{
    const km_contrast *contrast = &self->contrast;
    const double *center =
        number < contrast->count ? contrast->centers + number * contrast->dim : contrast->means;
    km_figure mean = km_figure_at(center[layout->feature], layout->scale, DEVIATION_DIGITS);
    km_figure deviation = deviation_of(self, layout, number);
    int padding = layout->deviation_width - (int)strlen(deviation.text);
    char *cell = km_format("%s %*s(%s)", mean.text, padding, "", deviation.text);
    km_tabular_figure(table, contrast->measured ? cell : mean.text);
    free(cell);
}

static void write_centers(km_buffer *out, const cluster_table *self, bool complete)
{
    const km_contrast *contrast = &self->contrast;
    size_t most = complete || contrast->dim <= MOST_FEATURES ? contrast->dim : TELLING_FEATURES;
    size_t *features = km_alloc(most, sizeof *features);
    size_t count = km_contrast_features(contrast, most, features);
    bool compared = contrast->measured && contrast->count > 1;
    km_buffer_append_string(out,
                            contrast->measured ? "\nCenter (standard deviation)" : "\nCenters");
    if (count < contrast->dim && compared)
        km_buffer_printf(out, " in the %zu columns that best separate the clusters", count);
    else if (count < contrast->dim)
        km_buffer_printf(out, " in the first %zu columns", count);
    km_buffer_append_string(out, ":\n");

    km_tabular *table = km_tabular_begin(out, KM_TABULAR_ALIGNED, NULL);
    km_tabular_wrap(table, LINE_WIDTH);
    km_tabular_text(table, "cluster");
    feature_layout *layouts = km_alloc(count, sizeof *layouts);
    for (size_t i = 0; i < count; i++) {
        layouts[i] = lay_out(self, features[i]);
        char *name = km_short_name(self->model->pipeline.features[features[i]].name, NAME_WIDTH);
        km_tabular_text(table, name);
        free(name);
    }
    km_tabular_end_row(table);
    for (size_t number = 0; number < contrast->count + compared;
         number = next_shown(self, number)) {
        add_label(table, self, number);
        for (size_t i = 0; i < count; i++)
            add_center(table, self, &layouts[i], number);
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
    free(layouts);
    free(features);
}

static void add_traits(km_tabular *table, const cluster_table *self, size_t number)
{
    const double *scores = self->contrast.scores + number * self->contrast.dim;
    size_t top[TRAITS], count = km_largest(scores, self->contrast.dim, TRAITS, top), width = 0;
    km_buffer text = {0};
    for (size_t i = 0; i < count && fabs(scores[top[i]]) >= least_trait; i++) {
        const char *name = self->model->pipeline.features[top[i]].name;
        width += KM_MIN(km_name_width(name), NAME_WIDTH) + strlen(" +0.0, ");
        if (i >= LEAST_TRAITS &&
            width > LINE_WIDTH - (self->clusters->method->covariance ? 29 : 22))
            break;
        km_buffer_append_string(&text, i > 0 ? ", " : "");
        km_append_name(&text, name, NAME_WIDTH);
        km_buffer_printf(&text, " %+.1f", scores[top[i]]);
    }
    km_tabular_text(table, text.size ? km_buffer_string(&text) : "nothing: close to the average");
    free(text.bytes);
}

static void write_sizes(km_buffer *out, const cluster_table *self)
{
    const km_clusters *clusters = self->clusters;
    const char *share = self->model->schema->weight_name ? "weight" : "share";
    bool prepared = self->model->schema->marks;
    const char *traits = clusters->count == 1 ? NULL
                         : prepared           ? "set apart by (vs all rows)"
                                              : "set apart by (standard deviations from the mean)";
    km_buffer_append_string(out, "\n");
    /* A component's prior counts the parts of rows that it does not label. */
    bool mixture = km_method_has_likelihood(clusters->method);
    km_tabular *table =
        km_tabular_begin(out, KM_TABULAR_ALIGNED, "cluster", "rows", mixture ? "share" : share,
                         mixture ? "prior" : traits, mixture ? traits : NULL, NULL);
    for (size_t number = 0; number < clusters->count; number = next_shown(self, number)) {
        size_t stored = self->contrast.order[number];
        add_label(table, self, number);
        km_tabular_count(table, clusters->sizes[stored]);
        if (mixture)
            km_tabular_figure(table, km_figure_share((double)clusters->sizes[stored] /
                                                     (double)self->model->counts.rows)
                                         .text);
        km_tabular_figure(table, km_figure_share(clusters->priors[stored]).text);
        if (traits && prepared) {
            km_segment_traits(table, &self->contrast, number, 3 + mixture);
            continue;
        }
        if (traits)
            add_traits(table, self, number);
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
}

/* Levels have long names and no spread to show, and logs one that would mislead. */
static void write_prepared(km_buffer *out, const km_contrast *contrast, size_t most,
                           size_t clusters)
{
    size_t *features = km_alloc(contrast->dim, sizeof *features);
    size_t count = km_contrast_features(contrast, most, features);
    km_buffer_append_string(out, count < contrast->dim ? "\nCenters, where they differ most:\n"
                                                       : "\nCenters:\n");
    km_segment_values(out, contrast, features, count, clusters);
    free(features);
}

void km_report_cluster_table(km_buffer *out, const km_model *model, const km_fit *fit,
                             bool complete)
{
    size_t count = fit->clusters.count, dim = model->pipeline.shown;
    size_t most = complete ? dim : model->schema->marks ? MOST_LINES : MOST_FEATURES;
    cluster_table self = {model, &fit->clusters, km_contrast_of(model, fit), 0, 0};
    bool cut = !complete && count > MOST_CLUSTERS;
    if (cut) {
        self.gap_start = FIRST_CLUSTERS;
        self.gap_end = count - LAST_CLUSTERS;
    }
    if (self.contrast.measured)
        write_sizes(out, &self);
    if (model->schema->marks)
        write_prepared(out, &self.contrast, most, cut ? FIRST_CLUSTERS : count);
    else
        write_centers(out, &self, complete);
    km_report_correlations(out, model, fit, cut ? FIRST_CLUSTERS : count);
    if (cut || dim > most)
        km_buffer_printf(out, "\nkm-show --all lists all %zu cluster%s and %zu column%s.\n", count,
                         km_plural(count), dim, km_plural(dim));
    km_contrast_release(&self.contrast);
}
