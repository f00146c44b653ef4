#include "report/plot/axes.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "report/format.h"

enum { MOST_TICKS = 16, TICK_SPACING = 45, LABEL_ROOM = 24, TICK_GAP = 6 };

#define GRID_LINE " stroke=\"#e6e6e6\""
#define AXIS_LINE " stroke=\"#999\""

typedef struct {
    size_t count, widest; /* in letters */
    double values[MOST_TICKS];
    km_figure labels[MOST_TICKS];
} ticks;

void km_axis_include(km_axis *axis, double value)
{
    if (!isfinite(value))
        return;
    axis->low = axis->seen ? fmin(axis->low, value) : value;
    axis->high = axis->seen ? fmax(axis->high, value) : value;
    axis->seen = true;
}

/* Keeps marks off the edges, and gives a single value some room. */
static km_axis padded(km_axis axis)
{
    double size = fmax(fabs(axis.low), fabs(axis.high)), span = axis.high - axis.low;
    double padding = fmax(0.04 * span, 1e-14 * size);
    if (span < 1e-300)
        padding = axis.whole || size < 1e-300 ? 1 : size / 10;
    axis.low -= padding;
    axis.high += padding;
    return axis;
}

/* Long whole numbers are shortened, as in 200k and 1.25M, where that saves letters. */
static km_figure label_of(const km_axis *axis, double value, double step)
{
    step *= 1.01; /* one that rounded to just under a power of ten must not gain a digit */
    double size = fmax(fabs(axis->low), fabs(axis->high));
    if (size < 1e5 || size >= 1e15 || step < 1e3 || value == 0)
        return km_figure_at(value, step, 1);
    int thousands = (int)(log10(size) / 3);
    double unit = pow(1e3, thousands);
    return km_figure_format("%s%c", km_figure_at(value / unit, step / unit, 1).text,
                            "kMGT"[thousands - 1]);
}

/* Multiples of 1, 2 or 5 times a power of ten, at least `spacing` pixels apart. */
static ticks ticks_of(const km_axis *axis, double length, double spacing)
{
    double least = (axis->high - axis->low) / fmin(length / spacing, MOST_TICKS - 1);
    double power = pow(10, floor(log10(least))), ratio = least / power;
    double step = power * (ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    if (axis->whole)
        step = fmax(step, 1);
    ticks result = {0};
    while (axis->label && result.count < MOST_TICKS) {
        double value = (ceil(axis->low / step) + (double)result.count) * step;
        if (value > axis->high)
            break;
        km_figure label = label_of(axis, value, step);
        result.widest = KM_MAX(result.widest, strlen(label.text));
        result.labels[result.count] = label;
        result.values[result.count++] = value;
    }
    return result;
}

double km_axes_x(const km_axes *axes, double value)
{
    double along = (value - axes->x.low) / (axes->x.high - axes->x.low);
    return axes->area.left + along * axes->area.width;
}

double km_axes_y(const km_axes *axes, double value)
{
    double along = (axes->y.high - value) / (axes->y.high - axes->y.low);
    return axes->area.top + along * axes->area.height;
}

km_axes km_axes_draw(km_buffer *out, km_box box, km_axis x, km_axis y)
{
    km_axes axes = {padded(x), padded(y), box};
    km_box *area = &axes.area;
    area->height -= 2 * LABEL_ROOM;
    ticks up = ticks_of(&axes.y, area->height, 0.7 * TICK_SPACING);
    area->left += LABEL_ROOM + (double)up.widest * KM_SVG_LETTER + TICK_GAP;
    area->width -= area->left - box.left;
    double right = area->left + area->width, bottom = area->top + area->height;

    /* How far apart labels must stand depends on how long they turn out. */
    ticks across = ticks_of(&axes.x, area->width, TICK_SPACING / 2.0);
    across = ticks_of(&axes.x, area->width, ((double)across.widest + 3) * KM_SVG_LETTER);

    for (size_t i = 0; i < up.count; i++) {
        double at = km_axes_y(&axes, up.values[i]);
        km_svg_line(out, area->left, at, right, at, GRID_LINE);
        km_svg_text(out, area->left - TICK_GAP, at, KM_SVG_END KM_SVG_FAINT, up.labels[i].text);
    }
    for (size_t i = 0; i < across.count; i++) {
        double at = km_axes_x(&axes, across.values[i]);
        km_svg_line(out, at, area->top, at, bottom, GRID_LINE);
        km_svg_text(out, at, bottom + 2 * TICK_GAP, KM_SVG_MIDDLE KM_SVG_FAINT,
                    across.labels[i].text);
    }
    km_svg_line(out, area->left, bottom, right, bottom, AXIS_LINE);
    km_svg_text(out, area->left + area->width / 2, bottom + 1.4 * LABEL_ROOM, KM_SVG_MIDDLE,
                x.label);
    if (y.label) {
        km_svg_line(out, area->left, area->top, area->left, bottom, AXIS_LINE);
        km_svg_text(out, -(area->top + area->height / 2), box.left + TICK_GAP,
                    KM_SVG_MIDDLE " transform=\"rotate(-90)\"", y.label);
    }
    return axes;
}
