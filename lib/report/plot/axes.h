/* A pair of labeled axes, and where values fall between them. */
#ifndef KM_REPORT_PLOT_AXES_H
#define KM_REPORT_PLOT_AXES_H

#include "prepare/levels.h"
#include "report/plot/svg.h"

typedef struct {
    const char *label;  /* NULL for an axis that means nothing, and is not drawn */
    const char *detail; /* a second line, or NULL */
    km_levels levels;   /* if there are any, they are the ticks, at 1, 2 and so on */
    double aspect;      /* for a map's x: the length of its unit over that of y; else 0 */
    bool logarithmic;   /* its values are signed logs, and its ticks are not */
    bool whole;         /* ticks fall on integers only */
    bool seen;          /* whether `low` and `high` are set */
    double low, high;
} km_axis;

/* Widens the axis to hold `value`, if that is finite. */
void km_axis_include(km_axis *axis, double value);

typedef struct {
    km_axis x, y;
    km_box area; /* inside the axes */
} km_axes;

/* Draws grid lines, ticks and labels, all within `box`. */
km_axes km_axes_draw(km_buffer *out, km_box box, km_axis x, km_axis y);

double km_axes_x(const km_axes *axes, double value);
double km_axes_y(const km_axes *axes, double value);

#endif
