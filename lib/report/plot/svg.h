/* The SVG that every picture shares. Lengths are in pixels, and y runs down. */
#ifndef KM_REPORT_PLOT_SVG_H
#define KM_REPORT_PLOT_SVG_H

#include "base/buffer.h"

#define KM_SVG_INK "#222"

enum {
    KM_SVG_MARGIN = 20,
    KM_SVG_HEADING = 66,    /* the height that the title and the caption take */
    KM_SVG_LETTER = 8,      /* a generous width for one terminal column of ordinary text */
    KM_SVG_NAME_WIDTH = 40, /* in terminal columns */
};

typedef struct {
    double left, top, width, height;
} km_box;

/* Attributes for km_svg_text. */
#define KM_SVG_START ""
#define KM_SVG_MIDDLE " text-anchor=\"middle\""
#define KM_SVG_END " text-anchor=\"end\""
#define KM_SVG_BOLD " font-weight=\"bold\""
#define KM_SVG_FAINT " fill=\"#666\""

void km_svg_begin(km_buffer *out, double width, double height, const char *title,
                  const char *caption);
void km_svg_end(km_buffer *out);

/* `text` may be the user's. `y` is the middle of the line. */
void km_svg_text(km_buffer *out, double x, double y, const char *attributes, const char *text);

void km_svg_line(km_buffer *out, double x1, double y1, double x2, double y2,
                 const char *attributes);
void km_svg_rect(km_buffer *out, km_box box, const char *fill);

#endif
