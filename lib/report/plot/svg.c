#include "report/plot/svg.h"

#include <stdint.h>
#include <stdlib.h>

#include "report/format.h"

/* From the middle of a line of 12-pixel text to its baseline. */
static const double baseline = 4;

static void append_escaped(km_buffer *out, const char *text)
{
    char *clean = km_short_name(text, SIZE_MAX);
    for (const char *at = clean; *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&')
            km_buffer_printf(out, "&#%d;", *at);
        else
            km_buffer_append(out, at, 1);
    }
    free(clean);
}

void km_svg_begin(km_buffer *out, double width, double height, const char *title,
                  const char *caption)
{
    km_buffer_printf(out,
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
                     "viewBox=\"0 0 %.0f %.0f\" font-family=\"Helvetica, Arial, sans-serif\" "
                     "font-size=\"12\" fill=\"" KM_SVG_INK "\">\n<title>",
                     width, height, width, height);
    append_escaped(out, title);
    km_buffer_append_string(out, "</title>\n");
    km_svg_rect(out, (km_box){0, 0, width, height}, "#fff");
    km_svg_text(out, KM_SVG_MARGIN, 24, " font-size=\"16\"" KM_SVG_BOLD, title);
    km_svg_text(out, KM_SVG_MARGIN, 44, KM_SVG_FAINT, caption);
}

void km_svg_end(km_buffer *out)
{
    km_buffer_append_string(out, "</svg>\n");
}

void km_svg_text(km_buffer *out, double x, double y, const char *attributes, const char *text)
{
    km_buffer_printf(out, "<text x=\"%.1f\" y=\"%.1f\"%s>", x, y + baseline, attributes);
    append_escaped(out, text);
    km_buffer_append_string(out, "</text>\n");
}

void km_svg_line(km_buffer *out, double x1, double y1, double x2, double y2, const char *attributes)
{
    km_buffer_printf(out, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"%s/>\n", x1, y1, x2,
                     y2, attributes);
}

void km_svg_rect(km_buffer *out, km_box box, const char *fill)
{
    km_buffer_printf(out,
                     "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n",
                     box.left, box.top, box.width, box.height, fill);
}
