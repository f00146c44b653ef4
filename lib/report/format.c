#include "report/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

#include "base/memory.h"

enum { REPLACEMENT = 0xfffd, MOST_DECIMALS = 7, MOST_DIGITS = 17 };
static const double largest_plain = 1e12;

int32_t km_take_character(km_text *text)
{
    int32_t character = 0;
    utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)text->bytes, (utf8proc_ssize_t)text->size, &character);
    text->bytes += KM_MAX(size, 1);
    text->size -= (size_t)KM_MAX(size, 1);
    return size > 0 ? character : REPLACEMENT;
}

void km_append_character(km_buffer *out, int32_t character)
{
    out->size += (size_t)utf8proc_encode_char(character, (uint8_t *)km_buffer_reserve(out, 4));
}

/* Besides controls: what would reorder the rest of a line, and what XML forbids. */
static int32_t take_printable(km_text *text)
{
    int32_t character = km_take_character(text);
    bool unsafe = utf8proc_category(character) == UTF8PROC_CATEGORY_CC ||
                  (character >= 0x2028 && character <= 0x202e) ||
                  (character >= 0x2066 && character <= 0x2069) || character == 0xfffe ||
                  character == 0xffff;
    return unsafe ? '?' : character;
}

size_t km_name_width(const char *name)
{
    size_t width = 0;
    for (km_text rest = km_text_of(name); rest.size;)
        width += (size_t)utf8proc_charwidth(take_printable(&rest));
    return width;
}

size_t km_append_name(km_buffer *out, const char *name, size_t most)
{
    size_t whole = km_name_width(name), seen = 0, written = 0;
    size_t head = whole <= most ? whole : (most - 1) / 2;
    size_t tail = whole <= most ? 0 : most - 2 - head;
    bool cut = false;
    for (km_text rest = km_text_of(name); rest.size;) {
        int32_t character = take_printable(&rest);
        size_t width = (size_t)utf8proc_charwidth(character);
        if (seen + width <= head || (cut && seen >= whole - tail)) {
            km_append_character(out, character);
            written += width;
        } else if (!cut) {
            km_buffer_append_string(out, "..");
            written += 2;
            cut = true;
        }
        seen += width;
    }
    return written;
}

char *km_short_name(const char *name, size_t most)
{
    km_buffer cut = {0};
    km_append_name(&cut, name, most);
    return km_buffer_string(&cut);
}

km_figure km_figure_format(const char *format, ...)
{
    km_figure figure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

static int leading_place(double value)
{
    return (int)floor(log10(fabs(value)));
}

km_figure km_figure_at(double value, double scale, int digits)
{
    if (!isfinite(value))
        return (km_figure){"-"};
    if (scale == 0 || !isfinite(scale))
        scale = value == 0 ? pow(10, digits) : value;
    int last_place = leading_place(scale) - digits + 1;
    if (fabs(value) < pow(10, KM_MIN(last_place, 0)) / 2)
        value = 0; /* not "-0.00" */
    if (last_place >= -MOST_DECIMALS && fabs(value) < largest_plain)
        return km_figure_format("%.*f", KM_MAX(-last_place, 0), value);
    int shown = value == 0 ? 1 : leading_place(value) - last_place + 1;
    return km_figure_format("%.*g", KM_MIN(KM_MAX(shown, 1), MOST_DIGITS), value);
}

km_figure km_figure_of(double value, int digits)
{
    return km_figure_at(value, value, digits);
}

km_figure km_figure_count(uint64_t count)
{
    if (count < 1000)
        return km_figure_format("%" PRIu64, count);
    return km_figure_format("%s,%03" PRIu64, km_figure_count(count / 1000).text, count % 1000);
}

km_figure km_figure_counted(uint64_t count, const char *noun)
{
    return km_figure_format("%s %s%s", km_figure_count(count).text, noun, km_plural(count));
}

km_figure km_figure_id(uint64_t id)
{
    return km_figure_format("%016" PRIx64, id);
}

km_figure km_figure_share(double fraction)
{
    if (fraction > 0 && fraction < 0.0005)
        return (km_figure){"<0.1%"};
    if (fraction >= 0.9995 && fraction < 1)
        return (km_figure){">99.9%"};
    return km_figure_format("%.1f%%", 100 * fraction);
}
