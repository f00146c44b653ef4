#include "report/plot/axes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "prepare/log.h"
#include "report/format.h"

enum { MOST_TICKS = 16, TICK_SPACING = 45, LABEL_ROOM = 24, TICK_GAP = 6, DETAIL_ROOM = 16 };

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

static void add_tick(ticks *all, double value, km_figure label)
{
    all->widest = KM_MAX(all->widest, km_name_width(label.text));
    all->labels[all->count] = label;
    all->values[all->count++] = value;
}

/* Zero and the powers of ten, then 3, 2 and 5 times those, wherever there is room. */
static ticks logarithmic_ticks(const km_axis *axis, double least)
{
    static const double multiples[] = {0, 1, -1, 3, -3, 2, -2, 5, -5};
    double highest = log10(1 + fabs(km_signed_exp(fmax(-axis->low, axis->high))));
    ticks all = {0};
    for (size_t m = 0; m < KM_LENGTH(multiples) && (m < 3 || all.count < 5); m++)
        for (int power = 0; power <= highest && all.count < MOST_TICKS; power++) {
            double value = multiples[m] * pow(10, power), at = km_signed_log(value);
            bool fits = at >= axis->low && at <= axis->high;
            for (size_t i = 0; i < all.count; i++)
                fits &= fabs(at - all.values[i]) >= least;
            if (fits)
                add_tick(&all, at, label_of(&(km_axis){.high = value}, value, fabs(value)));
        }
    return all;
}

/* Multiples of 1, 2 or 5 times a power of ten, at least `spacing` pixels apart. */
static ticks even_ticks(const km_axis *axis, double length, double spacing)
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
        add_tick(&result, value,
                 label_of(axis, axis->aspect > 0 && value > 180 ? value - 360 : value, step));
    }
    return result;
}

static ticks ticks_of(const km_axis *axis, double length, double spacing, bool across)
{
    ticks all = {0};
    size_t letters = across ? (size_t)(length / KM_SVG_LETTER) / KM_MAX(axis->levels.count, 1) : 16;
    for (size_t i = 0; i < KM_MIN(axis->levels.count, MOST_TICKS); i++) {
        char *name = km_short_name(axis->levels.items[i].name, KM_MIN(KM_MAX(letters, 4), 24));
        add_tick(&all, (double)i + 1,
                 km_figure_format("%s", strlen(name) < sizeof(km_figure) ? name : "..."));
        free(name);
    }
    if (all.count > 0 || !axis->logarithmic)
        return all.count > 0 ? all : even_ticks(axis, length, spacing);
    all = logarithmic_ticks(axis, (axis->high - axis->low) * spacing / length);
    if (all.count >= 3)
        return all;
    km_axis plain = {axis->label, .low = km_signed_exp(axis->low),
                     .high = km_signed_exp(axis->high)};
    all = even_ticks(&plain, length, 2 * spacing);
    for (size_t i = 0; i < all.count; i++)
        all.values[i] = km_signed_log(all.values[i]);
    return all;
}

/* Widens one axis, so that a map is not stretched. */
static void keep_aspect(km_axes *axes)
{
    double across = (axes->x.high - axes->x.low) * axes->x.aspect / axes->area.width;
    double up = (axes->y.high - axes->y.low) / axes->area.height;
    km_axis *short_one = across < up ? &axes->x : &axes->y;
    double more = (short_one->high - short_one->low) * (fmax(across / up, up / across) - 1) / 2;
    short_one->low -= more;
    short_one->high += more;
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

static void draw_label(km_buffer *out, const km_axis *axis, double x, double y, const char *turn)
{
    char *label = km_format("%s%s", axis->label, axis->logarithmic ? " (log scale)" : "");
    km_svg_text(out, x, y, km_figure_format(KM_SVG_MIDDLE "%s", turn).text, label);
    if (axis->detail)
        km_svg_text(out, x, y + DETAIL_ROOM,
                    km_figure_format(KM_SVG_MIDDLE KM_SVG_FAINT "%s", turn).text, axis->detail);
    free(label);
}

km_axes km_axes_draw(km_buffer *out, km_box box, km_axis x, km_axis y)
{
    km_axes axes = {padded(x), padded(y), box};
    km_box *area = &axes.area;
    area->height -= 2 * LABEL_ROOM + (x.detail ? DETAIL_ROOM : 0);
    km_axes trial = axes;
    if (x.aspect > 0)
        keep_aspect(&trial);
    ticks up = ticks_of(&trial.y, area->height, 0.7 * TICK_SPACING, false);
    area->left +=
        LABEL_ROOM + (y.detail ? DETAIL_ROOM : 0) + (double)up.widest * KM_SVG_LETTER + TICK_GAP;
    area->width -= area->left - box.left;
    if (x.aspect > 0) {
        keep_aspect(&axes);
        up = ticks_of(&axes.y, area->height, 0.7 * TICK_SPACING, false);
    }
    double right = area->left + area->width, bottom = area->top + area->height;

    /* How far apart labels must stand depends on how long they turn out. */
    ticks across = ticks_of(&axes.x, area->width, TICK_SPACING / 2.0, true);
    across = ticks_of(&axes.x, area->width, ((double)across.widest + 3) * KM_SVG_LETTER, true);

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
    draw_label(out, &x, area->left + area->width / 2, bottom + 1.4 * LABEL_ROOM, "");
    if (y.label) {
        km_svg_line(out, area->left, area->top, area->left, bottom, AXIS_LINE);
        draw_label(out, &y, -(area->top + area->height / 2), box.left + TICK_GAP,
                   " transform=\"rotate(-90)\"");
    }
    return axes;
}
