/* The heat map: a line per feature, a column per cluster. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "report/contrast.h"
#include "report/format.h"
#include "report/plot/plot.h"
#include "report/plot/svg.h"
#include "report/segments.h"

enum {
    MOST_FEATURES = 30,
    MOST_CLUSTERS = 50,
    LEAST_WIDTH = 640,
    WIDEST_MAP = 1100, /* with values in the cells */
    PLAIN_CELL = 22,   /* the width of a cell without one */
    CELL_HEIGHT = 24,
    MAP_TOP = KM_SVG_HEADING + 40,
    KEY_STEPS = 9,
    KEY_CELL = 30,
};

/* The offset, in standard deviations, at which color is at its deepest. */
static const double full_score = 2;

typedef struct {
    const km_model *model;
    const km_fit *fit;
    km_contrast contrast;
    size_t features[MOST_FEATURES], feature_count, cluster_count;
    double left, cell_width;
    bool has_values, has_shares;
} heat_map;

/* Blue, through near white, to orange. */
static km_figure color_of(double score)
{
    static const double low[] = {33, 102, 172}, middle[] = {245, 245, 245}, high[] = {179, 88, 6};
    const double *end = score < 0 ? low : high;
    double depth = fmin(fabs(score) / full_score, 1);
    long color = 0;
    for (size_t i = 0; i < 3; i++)
        color = color << 8 | lround(middle[i] + depth * (end[i] - middle[i]));
    return km_figure_format("#%06lx", color);
}

/*
 * Where not all features fit, each cluster names its most telling ones. The best separators overall
 * tend to repeat each other, and to say nothing of small clusters.
 */
static void choose_features(heat_map *self)
{
    const km_contrast *contrast = &self->contrast;
    if (contrast->dim <= MOST_FEATURES) {
        self->feature_count = km_contrast_features(contrast, MOST_FEATURES, self->features);
        return;
    }
    size_t voters = KM_MIN(self->cluster_count, MOST_FEATURES), votes = MOST_FEATURES / voters;
    double *strengths = km_alloc(contrast->dim, sizeof *strengths);
    for (size_t number = 0; number < voters; number++) {
        for (size_t j = 0; j < contrast->dim; j++)
            strengths[j] = 1 + fabs(contrast->scores[number * contrast->dim + j]);
        for (size_t i = 0; i < self->feature_count; i++)
            strengths[self->features[i]] = 0;
        self->feature_count +=
            km_largest(strengths, contrast->dim, votes, self->features + self->feature_count);
    }
    free(strengths);
}

static void lay_out(heat_map *self)
{
    size_t name_width = strlen("cluster"), value_width = strlen("100.0%");
    for (size_t i = 0; i < self->feature_count; i++) {
        size_t width = km_name_width(self->model->pipeline.features[self->features[i]].name);
        name_width = KM_MAX(name_width, KM_MIN(width, KM_SVG_NAME_WIDTH));
        for (size_t number = 0; number < self->cluster_count; number++) {
            km_figure value = km_segment_value(&self->contrast, number, self->features[i]);
            value_width = KM_MAX(value_width, strlen(value.text));
        }
    }
    double count = (double)self->cluster_count;
    self->left = KM_SVG_MARGIN + ((double)name_width + 2) * KM_SVG_LETTER;
    self->cell_width = ((double)value_width + 1) * KM_SVG_LETTER;
    self->has_values = count * self->cell_width <= WIDEST_MAP;
    self->has_shares = self->has_values && self->contrast.measured;
    if (!self->has_values)
        self->cell_width = PLAIN_CELL;
    double filling = (LEAST_WIDTH - KM_SVG_MARGIN - self->left) / count;
    self->cell_width = floor(fmax(self->cell_width, filling));
}

static void draw_headings(km_buffer *out, const heat_map *self)
{
    double y = MAP_TOP - (self->has_shares ? 30 : 12), end = self->left - KM_SVG_LETTER;
    km_svg_text(out, end, y, KM_SVG_END KM_SVG_BOLD, "cluster");
    if (self->has_shares)
        km_svg_text(out, end, MAP_TOP - 12, KM_SVG_END KM_SVG_FAINT, "share");
    for (size_t number = 0; number < self->cluster_count; number++) {
        double x = self->left + ((double)number + 0.5) * self->cell_width;
        double share = self->fit->clusters.priors[self->contrast.order[number]];
        km_svg_text(out, x, y, KM_SVG_MIDDLE KM_SVG_BOLD, km_figure_count(number).text);
        if (self->has_shares)
            km_svg_text(out, x, MAP_TOP - 12, KM_SVG_MIDDLE KM_SVG_FAINT,
                        km_figure_share(share).text);
    }
}

static void draw_feature(km_buffer *out, const heat_map *self, size_t feature, double top)
{
    char *name = km_short_name(self->model->pipeline.features[feature].name, KM_SVG_NAME_WIDTH);
    double middle = top + CELL_HEIGHT / 2.0;
    km_svg_text(out, self->left - KM_SVG_LETTER, middle, KM_SVG_END, name);
    free(name);
    for (size_t number = 0; number < self->cluster_count; number++) {
        double score = self->contrast.scores[number * self->contrast.dim + feature];
        km_box cell = {self->left + (double)number * self->cell_width, top, self->cell_width - 1,
                       CELL_HEIGHT - 1};
        km_svg_rect(out, cell, color_of(score).text);
        bool dark = fabs(score) > 0.8 * full_score;
        if (self->has_values)
            km_svg_text(out, cell.left + cell.width / 2, middle,
                        dark ? KM_SVG_MIDDLE " fill=\"#fff\"" : KM_SVG_MIDDLE,
                        km_segment_value(&self->contrast, number, feature).text);
    }
}

static void draw_key(km_buffer *out, double top)
{
    for (int step = 0; step < KEY_STEPS; step++) {
        double score = full_score * (2.0 * step / (KEY_STEPS - 1) - 1);
        km_box cell = {KM_SVG_MARGIN + step * KEY_CELL, top, KEY_CELL, 12};
        km_svg_rect(out, cell, color_of(score).text);
        if (step % 2 == 0)
            km_svg_text(out, cell.left + KEY_CELL / 2.0, top + 23, KM_SVG_MIDDLE,
                        km_figure_at(score, 1, 1).text);
    }
    km_svg_text(out, KM_SVG_MARGIN + KEY_STEPS * KEY_CELL + 10, top + 6, KM_SVG_START,
                "standard deviations from the column's mean");
}

static void write_caption(km_buffer *caption, const heat_map *self)
{
    km_buffer_append_string(caption, "centers");
    if (self->cluster_count < self->contrast.count)
        km_buffer_printf(caption, " of the first %zu of %s clusters", self->cluster_count,
                         km_figure_count(self->contrast.count).text);
    if (self->feature_count < self->contrast.dim)
        km_buffer_printf(caption, " in the %zu of %s columns that most set one apart",
                         self->feature_count, km_figure_count(self->contrast.dim).text);
    else
        km_buffer_append_string(caption, " in each column");
}

void km_plot_profile(km_buffer *out, const km_model *model, const km_fit *fit)
{
    heat_map self = {model, fit, .contrast = km_contrast_of(model, fit)};
    self.cluster_count = KM_MIN(fit->clusters.count, MOST_CLUSTERS);
    choose_features(&self);
    lay_out(&self);
    double right = self.left + (double)self.cluster_count * self.cell_width;
    double bottom = MAP_TOP + (double)self.feature_count * CELL_HEIGHT;
    km_buffer caption = {0};
    write_caption(&caption, &self);
    km_svg_begin(out, right + KM_SVG_MARGIN, bottom + 64, "What sets each cluster apart",
                 km_buffer_string(&caption));
    draw_headings(out, &self);
    for (size_t i = 0; i < self.feature_count; i++)
        draw_feature(out, &self, self.features[i], MAP_TOP + (double)i * CELL_HEIGHT);
    draw_key(out, bottom + 18);
    km_svg_end(out);
    free(caption.bytes);
    km_contrast_release(&self.contrast);
}
