/* Clusters as an analyst hands them on: in words, and in the input's units. */
#ifndef KM_REPORT_SEGMENTS_H
#define KM_REPORT_SEGMENTS_H

#include "report/contrast.h"
#include "report/format.h"
#include "report/tabular.h"

/* A center's value, or with `number` past the last cluster, the whole table's. */
km_figure km_segment_value(const km_contrast *contrast, size_t number, size_t feature);

/*
 * Ends a row with what most sets a cluster apart, such as "high income (91 vs 52)". Further traits
 * get rows of their own, which start with `blanks` empty cells.
 */
void km_segment_traits(km_tabular *table, const km_contrast *contrast, size_t number,
                       size_t blanks);

/* A line for each of the listed features, and a column for each of the first `clusters`. */
void km_segment_values(km_buffer *out, const km_contrast *contrast, const size_t *features,
                       size_t count, size_t clusters);

#endif
