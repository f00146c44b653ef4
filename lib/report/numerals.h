/* Numbers of rows and clusters from ready-made digits, since printf would outweigh labeling. */
#ifndef KM_REPORT_NUMERALS_H
#define KM_REPORT_NUMERALS_H

#include <stdint.h>

#include "base/buffer.h"

/* A short text that is copied whole, padding and all, so that the copy has a fixed size. */
typedef struct {
    char bytes[15];
    uint8_t size;
} km_snippet;

typedef struct {
    km_snippet *clusters; /* by stored index: the delimiter and the cluster's number */
    char units[1000][4];  /* "000" to "999" */
} km_numerals;

void km_numerals_init(km_numerals *numerals, const uint32_t *numbers, size_t count, char delimiter);
void km_numerals_release(km_numerals *numerals);

/* Those of the last row number, which the next is likely to share. Starts zeroed. */
typedef struct {
    uint64_t value;
    km_snippet text;
} km_thousands;

void km_append_row_number(const km_numerals *numerals, km_thousands *thousands, km_buffer *text,
                          uint64_t number);

/* With the delimiter before it. */
void km_append_cluster(const km_numerals *numerals, km_buffer *text, uint32_t label);

/* Lines of only a row number, from `number` on, and a cluster. */
void km_append_plain_lines(const km_numerals *numerals, km_buffer *text, uint64_t number,
                           const uint32_t *labels, size_t count);

#endif
