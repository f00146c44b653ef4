#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "report/format.h"
#include "report/plot/ellipse.h"
#include "report/plot/plot.h"
#include "report/plot/projection.h"
#include "report/summary.h"

enum {
    WIDTH = 800,
    HEIGHT = 560,
    LEGEND_WIDTH = 130,
    LEGEND_LINE = 20,
    MOST_IN_LEGEND = 20,
    MOST_NUMBERED = 100, /* more centers than this are plain dots */
    MOST_CENTERS = 2000,
    CENTER_WIDTH = 20,
};

/* Paul Tol's "muted" scheme, which stays distinct under the common kinds of color blindness. */
static const char *const colors[] = {"#332288", "#cc6677", "#44aa99", "#999933", "#88ccee",
                                     "#882255", "#117733", "#ddcc77", "#aa4499"};

/* Of about equal area. They tell apart the clusters that share a color. */
static const char *const shapes[] = {"circle r=\"1\"", "path d=\"M0-1.3 1.3 1H-1.3z\"",
                                     "path d=\"M-.9-.9H.9V.9H-.9z\""};

enum { COLORS = KM_LENGTH(colors), STYLES = COLORS * KM_LENGTH(shapes) };

typedef struct {
    const km_plotted_rows *plotted;
    uint32_t *order;
    size_t center_count, count; /* drawn: centers, and those with the rows */
    km_projection projection;
    km_spot *points, *centers; /* the centers are by number */
    unsigned *styles;          /* by number: the shape × COLORS + the color */
    size_t ellipses;           /* how many components get one */
    km_axes axes;
} scatter;

static km_ellipse ellipse_of(const scatter *self, size_t number)
{
    return km_ellipse_of(&self->plotted->fit->clusters, self->order[number],
                         self->projection.loadings);
}

static void draw_axes(km_buffer *out, scatter *self)
{
    km_axis x = self->projection.axes[0], y = self->projection.axes[1];
    for (size_t i = 0; i < self->count; i++) {
        km_axis_include(&x, self->points[i][0]);
        km_axis_include(&y, self->points[i][1]);
    }
    for (size_t i = 0; i < 2 * self->ellipses; i++) {
        km_ellipse ellipse = ellipse_of(self, i / 2);
        km_axis_include(&x, self->centers[i / 2][0] + (i % 2 ? 1 : -1) * ellipse.reach[0]);
        km_axis_include(&y, self->centers[i / 2][1] + (i % 2 ? 1 : -1) * ellipse.reach[1]);
    }
    km_box box = {KM_SVG_MARGIN, KM_SVG_HEADING, WIDTH - LEGEND_WIDTH - 2 * KM_SVG_MARGIN,
                  HEIGHT - KM_SVG_HEADING};
    km_axes axes = self->axes = km_axes_draw(out, box, x, y);
    for (size_t i = 0; i < self->count; i++) {
        self->points[i][0] = km_axes_x(&axes, self->points[i][0]);
        self->points[i][1] = km_axes_y(&axes, self->points[i][1]);
    }
}

/* Each cluster takes the color whose nearest use so far is farthest away on the page. */
static void choose_styles(scatter *self)
{
    unsigned uses[COLORS] = {0};
    for (size_t number = 0; number < self->center_count; number++) {
        const double *own = self->centers[number];
        double closeness[COLORS] = {0};
        for (size_t other = 0; other < number; other++) {
            const double *at = self->centers[other];
            double *value = &closeness[self->styles[other] % COLORS];
            *value = fmax(*value, 1 / (1 + hypot(at[0] - own[0], at[1] - own[1])));
        }
        /* While styles last, no two clusters share one. */
        unsigned best = COLORS;
        for (unsigned color = 0; color < COLORS; color++)
            if ((number >= STYLES || uses[color] < KM_LENGTH(shapes)) &&
                (best == COLORS || closeness[color] < closeness[best]))
                best = color;
        self->styles[number] = (uses[best % COLORS]++ * COLORS + best) % STYLES;
    }
}

static void define_marks(km_buffer *out, size_t points)
{
    double radius = fmin(3.5, fmax(1.7, 100 / sqrt((double)points)));
    km_buffer_append_string(out, "<defs>\n");
    for (unsigned style = 0; style < STYLES; style++)
        km_buffer_printf(out, "<%s id=\"m%u\" fill=\"%s\" transform=\"scale(%.1f)\"/>\n",
                         shapes[style / COLORS], style, colors[style % COLORS], radius);
    km_buffer_append_string(out, "</defs>\n");
}

/* Backwards, since the rows of small clusters come early and belong on top. */
static void draw_points(km_buffer *out, const scatter *self)
{
    const km_plotted_rows *plotted = self->plotted;
    define_marks(out, plotted->points.count);
    km_buffer_append_string(out, "<g id=\"rows\" fill-opacity=\"0.7\">\n");
    for (size_t i = plotted->points.count; i-- > 0;) {
        unsigned number = plotted->fit->numbers[plotted->labels[i]];
        if (!isnan(self->points[i][0] + self->points[i][1]))
            km_buffer_printf(out, "<use href=\"#m%u\" x=\"%.1f\" y=\"%.1f\"/>\n",
                             number < self->center_count ? self->styles[number] : number % STYLES,
                             self->points[i][0], self->points[i][1]);
    }
    km_buffer_append_string(out, "</g>\n");
}

static void draw_center(km_buffer *out, const scatter *self, const double at[2], const char *color,
                        const char *label)
{
    bool numbered = self->center_count <= MOST_NUMBERED;
    km_buffer_printf(out,
                     "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\" fill=\"#fff\" stroke=\"%s\" "
                     "stroke-width=\"%d\"/>\n",
                     at[0], at[1], numbered ? 9 : 2, numbered ? color : KM_SVG_INK,
                     numbered ? 2 : 1);
    if (numbered)
        km_svg_text(out, at[0], at[1], KM_SVG_MIDDLE " font-size=\"11\"" KM_SVG_BOLD, label);
}

/* Moves a center's mark out along a spiral, until it hides none of the `count` before it. */
static void find_room(const km_box *area, km_spot *marks, size_t count)
{
    km_spot home = {marks[count][0], marks[count][1]};
    for (size_t step = 1, other = 0; other < count && step < 1000; step++) {
        double *at = marks[count];
        bool inside = at[0] >= area->left && at[0] <= area->left + area->width &&
                      at[1] >= area->top && at[1] <= area->top + area->height;
        for (other = 0; inside && other < count; other++)
            if (hypot(marks[other][0] - at[0], marks[other][1] - at[1]) < CENTER_WIDTH)
                break;
        double radius = 12 + 6 * sqrt((double)step), angle = 2.4 * (double)step;
        if (other < count) {
            at[0] = home[0] + radius * cos(angle);
            at[1] = home[1] + radius * sin(angle);
        }
    }
}

static void draw_centers(km_buffer *out, const scatter *self)
{
    km_spot *marks = km_copy(self->centers, self->center_count, sizeof *marks);
    for (size_t number = 0; number < self->center_count && self->center_count <= MOST_NUMBERED;
         number++) {
        const double *home = self->centers[number];
        find_room(&self->axes.area, marks, number);
        if (hypot(marks[number][0] - home[0], marks[number][1] - home[1]) > 0)
            km_svg_line(out, home[0], home[1], marks[number][0], marks[number][1],
                        " stroke=\"" KM_SVG_INK "\"");
    }
    km_buffer_append_string(out, "<g id=\"centers\">\n");
    for (size_t number = self->center_count; number-- > 0;)
        if (!isnan(marks[number][0] + marks[number][1]))
            draw_center(out, self, marks[number], colors[self->styles[number] % COLORS],
                        km_figure_count(number).text);
    km_buffer_append_string(out, "</g>\n");
    free(marks);
}

static void draw_legend(km_buffer *out, const scatter *self)
{
    const km_plotted_rows *plotted = self->plotted;
    double left = WIDTH - LEGEND_WIDTH, right = WIDTH - KM_SVG_MARGIN, y = KM_SVG_HEADING + 6;
    size_t count = plotted->fit->clusters.count, shown = KM_MIN(count, MOST_IN_LEGEND);
    km_buffer_append_string(out, "<g id=\"legend\">\n");
    km_svg_text(out, left, y, KM_SVG_BOLD, "cluster");
    km_svg_text(out, right, y, KM_SVG_END KM_SVG_BOLD, "rows");
    for (size_t number = 0; number < shown; number++) {
        unsigned style = self->styles[number];
        y += LEGEND_LINE;
        km_buffer_printf(out, "<%s fill=\"%s\" transform=\"translate(%.0f %.0f) scale(5)\"/>\n",
                         shapes[style / COLORS], colors[style % COLORS], left + 6, y);
        km_svg_text(out, left + 18, y, KM_SVG_START, km_figure_count(number).text);
        km_svg_text(out, right, y, KM_SVG_END,
                    km_figure_count(plotted->sizes[self->order[number]]).text);
    }
    if (shown < count) {
        y += LEGEND_LINE;
        km_svg_text(out, left, y, KM_SVG_START,
                    km_figure_format("and %s more", km_figure_count(count - shown).text).text);
    }
    y += 1.4 * LEGEND_LINE;
    draw_center(out, self, (double[]){left + 6, y}, KM_SVG_INK, "");
    km_svg_text(out, left + 22, y, KM_SVG_START, "center");
    km_buffer_append_string(out, "</g>\n");
}

static void begin(km_buffer *out, const scatter *self)
{
    const km_plotted_rows *plotted = self->plotted;
    size_t count = plotted->fit->clusters.count;
    km_figure title = km_figure_format("%s in %s", km_figure_counted(count, "cluster").text,
                                       km_figure_counted(plotted->rows, "row").text);
    km_buffer caption = {0};
    km_report_method(&caption, plotted->model);
    if (!plotted->complete)
        km_buffer_printf(&caption, "; a sample of %s rows is drawn",
                         km_figure_count(plotted->points.count).text);
    if (self->center_count < count)
        km_buffer_printf(&caption, "; only the first %s centers are marked",
                         km_figure_count(self->center_count).text);
    km_svg_begin(out, WIDTH, HEIGHT, title.text, km_buffer_string(&caption));
    free(caption.bytes);
}

void km_plot_clusters(km_buffer *out, const km_plotted_rows *plotted)
{
    scatter self = {.plotted = plotted, .order = km_fit_order(plotted->fit)};
    self.center_count = KM_MIN(plotted->fit->clusters.count, MOST_CENTERS);
    self.count = plotted->points.count + self.center_count;
    self.projection = km_projection_of(plotted, self.center_count);
    self.points = self.projection.spots;
    self.centers = self.points + plotted->points.count;
    self.styles = km_alloc(self.center_count, sizeof *self.styles);
    if (km_fit_is_mixture(plotted->fit) && self.projection.loadings)
        self.ellipses = KM_MIN(self.center_count, MOST_NUMBERED);

    begin(out, &self);
    draw_axes(out, &self);
    choose_styles(&self);
    draw_points(out, &self);
    for (size_t number = 0; number < self.ellipses; number++)
        km_ellipse_draw(out, &self.axes, ellipse_of(&self, number), self.centers[number],
                        colors[self.styles[number] % COLORS]);
    draw_centers(out, &self);
    draw_legend(out, &self);
    km_svg_end(out);
    km_projection_release(&self.projection);
    free(self.styles);
    free(self.order);
}
