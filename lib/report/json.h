/* A JSON writer. Start from `km_json json = {.out = buffer}`. */
#ifndef KM_REPORT_JSON_H
#define KM_REPORT_JSON_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* The caller may drain `out` between calls. A line ends after the outermost value. */
typedef struct {
    km_buffer *out;
    unsigned depth;
    uint64_t objects; /* a bit per open level, the innermost lowest: 1 for an object */
    bool has_items;   /* the innermost open object or array does */
    bool multiline;   /* and its latest began a line */
} km_json;

/* Everywhere, `key` is NULL for an item of an array and for the outermost value. */
void km_json_begin_object(km_json *json, const char *key);
void km_json_begin_array(km_json *json, const char *key);
void km_json_end(km_json *json);

/* NULL is null. Each byte that is not UTF-8 becomes U+FFFD. */
void km_json_string(km_json *json, const char *key, const char *value);

/* In shortest round-trip form; null unless finite. */
void km_json_number(km_json *json, const char *key, double value);
void km_json_numbers(km_json *json, const char *key, const double *values, size_t count);

void km_json_count(km_json *json, const char *key, uint64_t value);
void km_json_bool(km_json *json, const char *key, bool value);

#endif
