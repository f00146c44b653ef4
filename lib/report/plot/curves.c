/* The pictures made of small line charts: scores against k, and history. */
#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/memory.h"
#include "report/format.h"
#include "report/plot/axes.h"
#include "report/plot/plot.h"
#include "report/summary.h"

enum { PANEL_WIDTH = 400, PANEL_HEIGHT = 260, PANEL_TITLE = 18, MOST_DOTS = 60 };
enum { WIDTH = 2 * PANEL_WIDTH + KM_SVG_MARGIN };

#define CURVE_COLOR "#332288"
#define MARK_COLOR "#cc3311"

/* A chart of one member of every record of a series. */
typedef struct {
    const char *title, *label; /* a NULL label is the objective's name */
    size_t offset;             /* of a double; where that is not finite the line has a gap */
} panel;

typedef struct {
    const char *x_label;
    const void *records;
    size_t count, size;
    const km_score *scores; /* which give each its k, or NULL */
    size_t best;            /* the x to mark, or 0 */
} series;

static double x_of(const series *all, size_t i)
{
    return (double)(all->scores ? all->scores[i].k : i + 1);
}

static double y_of(const series *all, const panel *own, size_t i)
{
    return *(const double *)((const char *)all->records + i * all->size + own->offset);
}

static void draw_line(km_buffer *out, const km_axes *axes, const series *all, const panel *own)
{
    km_buffer dots = {0};
    km_buffer_append_string(out, "<path fill=\"none\" stroke=\"" CURVE_COLOR
                                 "\" stroke-width=\"2\" d=\"");
    for (size_t i = 0; i < all->count; i++) {
        double x = km_axes_x(axes, x_of(all, i)), y = km_axes_y(axes, y_of(all, own, i));
        if (!isfinite(y))
            continue;
        bool joined = i > 0 && isfinite(y_of(all, own, i - 1)),
             best = x_of(all, i) == (double)all->best;
        km_buffer_printf(out, "%c%.1f %.1f", joined ? 'L' : 'M', x, y);
        if (best || all->count <= MOST_DOTS)
            km_buffer_printf(&dots, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\" fill=\"%s\"/>\n", x,
                             y, best ? 5 : 3, best ? MARK_COLOR : CURVE_COLOR);
    }
    km_buffer_printf(out, "\"/>\n%s", km_buffer_string(&dots));
    free(dots.bytes);
}

/* Two to a line. */
static void draw_panels(km_buffer *out, const km_model *model, const series *all,
                        const panel *panels, size_t count)
{
    for (size_t p = 0; p < count; p++) {
        size_t across = p % 2, down = p / 2;
        km_box box = {KM_SVG_MARGIN + (double)across * PANEL_WIDTH,
                      KM_SVG_HEADING + PANEL_TITLE + (double)down * PANEL_HEIGHT,
                      PANEL_WIDTH - 1.5 * KM_SVG_MARGIN, PANEL_HEIGHT - PANEL_TITLE - 4};
        km_axis x = {.label = all->x_label, .whole = true};
        km_axis y = {.label = panels[p].label ? panels[p].label
                                              : model->geometry.metric->objective_name};
        for (size_t i = 0; i < all->count; i++) {
            km_axis_include(&x, x_of(all, i));
            km_axis_include(&y, y_of(all, &panels[p], i));
        }
        km_axes axes = km_axes_draw(out, box, x, y);
        km_svg_text(out, axes.area.left, box.top - 12, KM_SVG_BOLD, panels[p].title);
        double mark = km_axes_x(&axes, (double)all->best);
        if (all->best)
            km_svg_line(out, mark, box.top, mark, box.top + axes.area.height,
                        " stroke=\"" MARK_COLOR "\" stroke-dasharray=\"4 3\"");
        draw_line(out, &axes, all, &panels[p]);
    }
    km_svg_end(out);
}

void km_plot_scores(km_buffer *out, const km_model *model, const km_scores *scores)
{
    /* A mixture gets the first four, and others the last four. */
    static const panel panels[] = {
        {"Adjusted BIC: lower is better", "adjusted BIC", offsetof(km_score, adjusted_bic)},
        {"BIC, with no allowance for rounding", "BIC", offsetof(km_score, bic)},
        {"Objective: look for the bend", NULL, offsetof(km_score, objective)},
        {"Silhouette: higher is better", "silhouette", offsetof(km_score, silhouette)},
        {"Calinski-Harabasz: higher is better", "index", offsetof(km_score, calinski_harabasz)},
        {"Davies-Bouldin: lower is better", "index", offsetof(km_score, davies_bouldin)},
    };
    km_figure title = km_figure_format("Scores by k: the best is %zu (dashed)", model->best_k);
    km_svg_begin(out, WIDTH, KM_SVG_HEADING + 2 * PANEL_HEIGHT,
                 model->best_k ? title.text : "Scores by k: there is no clear best",
                 model->best_rule ? model->best_rule : "");
    series all = {"k", scores->fits, scores->count, sizeof(km_score), scores->fits, model->best_k};
    draw_panels(out, model, &all, scores->mixture ? panels : panels + 2, 4);
}

void km_plot_history(km_buffer *out, const km_model *model, const km_fit *fit)
{
    static const panel panels[] = {
        {"Objective", NULL, offsetof(km_iteration, objective)},
        {"Mean variance within clusters", "variance", offsetof(km_iteration, mean_variance)},
    };
    if (fit->iterations == 0)
        km_fail("the model has no history: it has made no iterations");
    km_buffer caption = {0};
    km_report_outcome(&caption, fit);
    km_svg_begin(out, WIDTH, KM_SVG_HEADING + PANEL_HEIGHT,
                 km_figure_format("History of k = %zu", fit->k).text, km_buffer_string(&caption));
    free(caption.bytes);
    series all = {"iteration", fit->history, fit->iterations, sizeof(km_iteration), NULL, 0};
    draw_panels(out, model, &all, panels, KM_LENGTH(panels));
}
