/* The pictures made of small line charts: scores against k, and history. */
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "report/plot/axes.h"
#include "report/plot/plot.h"
#include "report/summary.h"

enum { PANEL_WIDTH = 400, PANEL_HEIGHT = 260, PANEL_TITLE = 18, MOST_DOTS = 60 };

#define CURVE_COLOR "#332288"
#define MARK_COLOR "#cc3311"

typedef struct {
    const char *title, *x_label, *y_label;
    size_t count;
    const double *xs, *ys; /* where y is not finite the line has a gap */
    size_t best;           /* the x to mark, or 0 */
} curve;

static void begin_panels(km_buffer *out, size_t count, const char *title, const char *caption)
{
    size_t lines = (count + 1) / 2;
    km_svg_begin(out, 2 * PANEL_WIDTH + KM_SVG_MARGIN,
                 KM_SVG_HEADING + (double)lines * PANEL_HEIGHT, title, caption);
}

static void mark_best(km_buffer *out, const km_axes *axes, size_t best)
{
    double x = km_axes_x(axes, (double)best), top = axes->area.top;
    km_svg_line(out, x, top, x, top + axes->area.height,
                " stroke=\"" MARK_COLOR "\" stroke-dasharray=\"4 3\"");
}

static void draw_line(km_buffer *out, const km_axes *axes, const curve *line)
{
    km_buffer_append_string(out, "<path fill=\"none\" stroke=\"" CURVE_COLOR
                                 "\" stroke-width=\"2\" d=\"");
    for (size_t i = 0; i < line->count; i++)
        if (isfinite(line->ys[i]))
            km_buffer_printf(out, "%c%.1f %.1f", i > 0 && isfinite(line->ys[i - 1]) ? 'L' : 'M',
                             km_axes_x(axes, line->xs[i]), km_axes_y(axes, line->ys[i]));
    km_buffer_append_string(out, "\"/>\n");
    for (size_t i = 0; i < line->count; i++) {
        bool best = line->xs[i] == (double)line->best;
        if (isfinite(line->ys[i]) && (best || line->count <= MOST_DOTS))
            km_buffer_printf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\" fill=\"%s\"/>\n",
                             km_axes_x(axes, line->xs[i]), km_axes_y(axes, line->ys[i]),
                             best ? 5 : 3, best ? MARK_COLOR : CURVE_COLOR);
    }
}

static void draw_panel(km_buffer *out, size_t index, const curve *line)
{
    size_t across = index % 2, down = index / 2;
    km_box box = {KM_SVG_MARGIN + (double)across * PANEL_WIDTH,
                  KM_SVG_HEADING + PANEL_TITLE + (double)down * PANEL_HEIGHT,
                  PANEL_WIDTH - 1.5 * KM_SVG_MARGIN, PANEL_HEIGHT - PANEL_TITLE - 4};
    km_axis x = {.label = line->x_label, .whole = true}, y = {.label = line->y_label};
    for (size_t i = 0; i < line->count; i++) {
        km_axis_include(&x, line->xs[i]);
        km_axis_include(&y, line->ys[i]);
    }
    km_axes axes = km_axes_draw(out, box, x, y);
    km_svg_text(out, axes.area.left, box.top - 12, " font-weight=\"bold\"", line->title);
    if (line->best)
        mark_best(out, &axes, line->best);
    draw_line(out, &axes, line);
}

typedef struct {
    const char *title, *label; /* a NULL label is the objective's name */
    size_t offset;             /* in km_score */
} score_panel;

enum { SCORE_PANELS = 4 };

static const score_panel partition_panels[SCORE_PANELS] = {
    {"Objective: look for the bend", NULL, offsetof(km_score, objective)},
    {"Silhouette: higher is better", "silhouette", offsetof(km_score, silhouette)},
    {"Calinski-Harabasz: higher is better", "index", offsetof(km_score, calinski_harabasz)},
    {"Davies-Bouldin: lower is better", "index", offsetof(km_score, davies_bouldin)},
};

static const score_panel mixture_panels[SCORE_PANELS] = {
    {"BIC: lower is better", "BIC", offsetof(km_score, bic)},
    {"AIC: lower is better", "AIC", offsetof(km_score, aic)},
    {"Objective: look for the bend", NULL, offsetof(km_score, objective)},
    {"Silhouette: higher is better", "silhouette", offsetof(km_score, silhouette)},
};

void km_plot_scores(km_buffer *out, const km_model *model, const km_scores *scores)
{
    const score_panel *panels = scores->mixture ? mixture_panels : partition_panels;
    char *title = model->best_k ? km_format("Scores by k: the best is %zu (dashed)", model->best_k)
                                : km_copy_string("Scores by k: there is no clear best");
    begin_panels(out, SCORE_PANELS, title, model->best_rule ? model->best_rule : "");
    double *xs = km_alloc(2 * scores->count, sizeof *xs), *ys = xs + scores->count;
    for (size_t p = 0; p < SCORE_PANELS; p++) {
        for (size_t i = 0; i < scores->count; i++) {
            xs[i] = (double)scores->fits[i].k;
            memcpy(&ys[i], (const char *)&scores->fits[i] + panels[p].offset, sizeof *ys);
        }
        const char *label =
            panels[p].label ? panels[p].label : model->geometry.metric->objective_name;
        draw_panel(out, p,
                   &(curve){panels[p].title, "k", label, scores->count, xs, ys, model->best_k});
    }
    km_svg_end(out);
    free(xs);
    free(title);
}

void km_plot_history(km_buffer *out, const km_model *model, const km_fit *fit)
{
    size_t count = fit->iterations;
    if (count == 0)
        km_fail("the model has no history: it has made no iterations");
    double *xs = km_alloc(3 * count, sizeof *xs), *objectives = xs + count;
    double *variances = objectives + count;
    for (size_t i = 0; i < count; i++) {
        xs[i] = (double)i + 1;
        objectives[i] = fit->history[i].objective;
        variances[i] = fit->history[i].mean_variance;
    }
    char *title = km_format("History of k = %zu", fit->k);
    km_buffer caption = {0};
    km_report_outcome(&caption, fit);
    begin_panels(out, 2, title, km_buffer_string(&caption));
    const char *name = model->geometry.metric->objective_name;
    draw_panel(out, 0, &(curve){"Objective", "iteration", name, count, xs, objectives, 0});
    draw_panel(out, 1,
               &(curve){"Mean variance within clusters", "iteration", "variance", count, xs,
                        variances, 0});
    km_svg_end(out);
    free(caption.bytes);
    free(title);
    free(xs);
}
