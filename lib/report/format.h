/* Names and numbers as people read them. */
#ifndef KM_REPORT_FORMAT_H
#define KM_REPORT_FORMAT_H

#include <stdint.h>

#include "base/text.h"

/* Consumes one character of `text`, which is not empty. A byte that is not UTF-8 gives U+FFFD. */
int32_t km_take_character(km_text *text);
void km_append_character(km_buffer *out, int32_t character);

/*
 * Appends `name` as valid UTF-8 with no control characters. If it is wider than `most` terminal
 * columns, its middle gives way to "..". Returns its width.
 */
size_t km_append_name(km_buffer *out, const char *name, size_t most);

/* The same as a string, which the caller frees. */
char *km_short_name(const char *name, size_t most);

/* The terminal columns that km_append_name needs for all of `name`. */
size_t km_name_width(const char *name);

typedef struct {
    char text[64];
} km_figure;

km_figure km_figure_format(const char *format, ...) KM_PRINTF(1);

/* To `digits` significant digits, but with all its whole digits where there are few. */
km_figure km_figure_of(double value, int digits);

/*
 * Rounded so that `scale` would show `digits` significant digits. Values that share a scale get
 * the same decimals, and differences of that size survive any offset.
 */
km_figure km_figure_at(double value, double scale, int digits);

/* With commas between thousands. */
km_figure km_figure_count(uint64_t count);

/* The same before a short noun, in its number: "1 row", "2,000 rows". */
km_figure km_figure_counted(uint64_t count, const char *noun);

/* A checksum in hexadecimal. */
km_figure km_figure_id(uint64_t id);

/* A fraction as a percentage, never rounded to 0% or 100%. */
km_figure km_figure_share(double fraction);

#endif
