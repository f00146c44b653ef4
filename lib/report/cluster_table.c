#include "report/cluster_table.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "report/contrast.h"
#include "report/format.h"
#include "report/tabular.h"

enum {
    LINE_WIDTH = 80,
    NAME_WIDTH = 28,
    MOST_CLUSTERS = 30, /* beyond it, only the first and the last are shown */
    FIRST_CLUSTERS = 15,
    LAST_CLUSTERS = 5,
    MOST_FEATURES = 20, /* beyond it, only the telling ones are shown */
    TELLING_FEATURES = 5,
    TRAITS = 3,
    LEAST_TRAITS = 2, /* shown even where long names make the line too wide */
    DEVIATION_DIGITS = 2,
};

/* In standard deviations. A smaller offset does not set a cluster apart. */
static const double least_trait = 0.25;

typedef struct {
    const km_model *model;
    const km_fit *fit;
    km_contrast contrast;
    bool measured;
    size_t gap_start, gap_end; /* the cluster numbers that are left out */
} portrait;

/* How one feature's cells are laid out. */
typedef struct {
    size_t feature;
    double scale; /* the spread that rounding must preserve */
    int mean_width, deviation_width;
} feature_layout;

static size_t next_shown(const portrait *self, size_t number)
{
    return number + 1 == self->gap_start ? self->gap_end : number + 1;
}

/* Cluster number `count` stands for the whole table. */
static void figures_of(const portrait *self, const feature_layout *layout, size_t number,
                       km_figure *mean, km_figure *deviation)
{
    const km_contrast *contrast = &self->contrast;
    double center = contrast->means[layout->feature];
    double spread = contrast->deviations[layout->feature];
    if (number < self->fit->clusters.count) {
        size_t at = contrast->order[number] * contrast->dim + layout->feature;
        center = self->fit->clusters.centers[at];
        spread = sqrt(self->fit->clusters.variances[at]);
    }
    *mean = km_figure_at(center, layout->scale, DEVIATION_DIGITS);
    *deviation = km_figure_at(spread, layout->scale, DEVIATION_DIGITS);
}

static feature_layout lay_out(const portrait *self, size_t feature)
{
    const km_contrast *contrast = &self->contrast;
    double whole = contrast->deviations[feature], pooled = 0;
    for (size_t c = 0; c < self->fit->clusters.count; c++)
        pooled += self->fit->clusters.priors[c] *
                  self->fit->clusters.variances[c * contrast->dim + feature];
    /* Clusters with no spread of their own still get a few digits. */
    double fallback = (whole > 0 ? whole : fabs(contrast->means[feature])) / 10;
    feature_layout layout = {feature, sqrt(pooled) > 1e-6 * whole ? sqrt(pooled) : fallback, 0, 0};
    if (layout.scale == 0)
        layout.scale = 10;
    for (size_t number = 0; number <= self->fit->clusters.count;
         number = next_shown(self, number)) {
        km_figure mean, deviation;
        figures_of(self, &layout, number, &mean, &deviation);
        layout.mean_width = KM_MAX(layout.mean_width, (int)strlen(mean.text));
        layout.deviation_width = KM_MAX(layout.deviation_width, (int)strlen(deviation.text) + 2);
    }
    return layout;
}

static size_t layout_width(const portrait *self, const feature_layout *layout)
{
    size_t name = KM_MIN(km_name_width(self->model->pipeline.names[layout->feature]), NAME_WIDTH);
    size_t cell = (size_t)layout->mean_width + (self->measured ? layout->deviation_width + 1U : 0);
    return KM_MAX(name, cell) + 2;
}

static void add_label(km_tabular *table, const portrait *self, size_t number)
{
    if (number == self->gap_end && self->gap_end > self->gap_start) {
        km_tabular_figure(table, "...");
        km_tabular_end_row(table);
    }
    char label[24] = "all";
    if (number < self->fit->clusters.count)
        snprintf(label, sizeof label, "%zu", number);
    km_tabular_figure(table, label);
}

static void add_mean(km_tabular *table, const portrait *self, const feature_layout *layout,
                     size_t number)
{
    km_figure mean, deviation;
    figures_of(self, layout, number, &mean, &deviation);
    int padding = layout->deviation_width - (int)strlen(deviation.text) - 1;
    char *cell = km_format("%s%*s(%s)", mean.text, padding, "", deviation.text);
    km_tabular_figure(table, self->measured ? cell : mean.text);
    free(cell);
}

static void write_means_block(km_buffer *out, const portrait *self, const feature_layout *layouts,
                              size_t count)
{
    km_tabular *table = km_tabular_begin(out, KM_TABULAR_ALIGNED);
    km_buffer name = {0};
    km_tabular_text(table, "cluster");
    for (size_t i = 0; i < count; i++) {
        name.size = 0;
        km_append_name(&name, self->model->pipeline.names[layouts[i].feature], NAME_WIDTH);
        km_tabular_text(table, km_buffer_string(&name));
    }
    km_tabular_end_row(table);
    size_t end = self->fit->clusters.count + (self->measured && self->fit->clusters.count > 1);
    for (size_t number = 0; number < end; number = next_shown(self, number)) {
        add_label(table, self, number);
        for (size_t i = 0; i < count; i++)
            add_mean(table, self, &layouts[i], number);
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
    free(name.bytes);
}

static void write_means(km_buffer *out, const portrait *self, bool complete)
{
    size_t dim = self->contrast.dim;
    size_t most = complete || dim <= MOST_FEATURES ? dim : TELLING_FEATURES;
    size_t *features = km_alloc(most, sizeof *features);
    size_t count = km_contrast_features(&self->contrast, most, features);
    feature_layout *layouts = km_alloc(count, sizeof *layouts);
    for (size_t i = 0; i < count; i++)
        layouts[i] = lay_out(self, features[i]);

    km_buffer_append_string(out, self->measured ? "\nCenter (standard deviation)" : "\nCenters");
    if (count < dim && self->measured && self->fit->clusters.count > 1)
        km_buffer_printf(out, " in the %zu columns that best separate the clusters", count);
    else if (count < dim)
        km_buffer_printf(out, " in the first %zu columns", count);
    km_buffer_append_string(out, ":");
    for (size_t first = 0, end; first < count; first = end) {
        size_t width = strlen("cluster") + layout_width(self, &layouts[first]);
        for (end = first + 1; end < count; end++) {
            width += layout_width(self, &layouts[end]);
            if (width > LINE_WIDTH)
                break;
        }
        km_buffer_append_string(out, "\n");
        write_means_block(out, self, layouts + first, end - first);
    }
    free(layouts);
    free(features);
}

/* `strengths` is room for one value per feature. */
static void add_traits(km_tabular *table, const portrait *self, size_t stored, double *strengths)
{
    const km_contrast *contrast = &self->contrast;
    km_contrast_strengths(contrast, stored, strengths);
    size_t top[TRAITS], count = km_largest(strengths, contrast->dim, TRAITS, top), width = 0;
    km_buffer text = {0};
    for (size_t i = 0; i < count && strengths[top[i]] >= least_trait; i++) {
        const char *name = self->model->pipeline.names[top[i]];
        width += KM_MIN(km_name_width(name), NAME_WIDTH) + strlen(" +0.0, ");
        if (i >= LEAST_TRAITS && width > LINE_WIDTH - 22)
            break;
        km_buffer_append_string(&text, i > 0 ? ", " : "");
        km_append_name(&text, name, NAME_WIDTH);
        km_buffer_printf(&text, " %+.1f", km_contrast_score(contrast, stored, top[i]));
    }
    km_tabular_text(table, text.size ? km_buffer_string(&text) : "nothing: close to the average");
    free(text.bytes);
}

static void write_sizes(km_buffer *out, const portrait *self)
{
    const km_fit *fit = self->fit;
    double *strengths = km_alloc(self->contrast.dim, sizeof *strengths);
    km_buffer_append_string(out, "\n");
    km_tabular *table = km_tabular_begin(out, KM_TABULAR_ALIGNED);
    km_tabular_text(table, "cluster");
    km_tabular_text(table, "rows");
    km_tabular_text(table, self->model->schema->weight_name ? "weight" : "share");
    if (fit->clusters.count > 1)
        km_tabular_text(table, "set apart by (standard deviations from the mean)");
    km_tabular_end_row(table);
    for (size_t number = 0; number < fit->clusters.count; number = next_shown(self, number)) {
        size_t stored = self->contrast.order[number];
        add_label(table, self, number);
        km_tabular_count(table, fit->clusters.sizes[stored]);
        km_tabular_figure(table, km_figure_share(fit->clusters.priors[stored]).text);
        if (fit->clusters.count > 1)
            add_traits(table, self, stored, strengths);
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
    free(strengths);
}

void km_report_cluster_table(km_buffer *out, const km_model *model, const km_fit *fit,
                             bool complete)
{
    size_t dim = model->geometry.dim;
    portrait self = {model, fit, km_contrast_of(fit, dim), km_fit_is_measured(fit), 0, 0};
    bool cut = !complete && fit->clusters.count > MOST_CLUSTERS;
    if (cut) {
        self.gap_start = FIRST_CLUSTERS;
        self.gap_end = fit->clusters.count - LAST_CLUSTERS;
    }
    if (self.measured)
        write_sizes(out, &self);
    write_means(out, &self, complete);
    if (cut || (!complete && dim > MOST_FEATURES))
        km_buffer_printf(out, "\nkm-show --all lists all %zu cluster%s and %zu column%s.\n",
                         fit->clusters.count, km_plural(fit->clusters.count), dim, km_plural(dim));
    km_contrast_release(&self.contrast);
}
