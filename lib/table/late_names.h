/* A header that stands in another file than the rows, as split(1) leaves it. */
#ifndef KM_TABLE_LATE_NAMES_H
#define KM_TABLE_LATE_NAMES_H

#include "table/source.h"

/* An input's header as names that each end in a line feed, or NULL. The caller frees it. */
char *km_header_of(const km_source *source);

/* The header for a table whose first rows have none, from the regular files from `next` on. */
char *km_header_find(const km_inputs *inputs, size_t next, const km_source *first);

/* Gives the names to text that has none, and fails if they do not fit. */
void km_header_lend(const char *header, km_layout *layout);

/*
 * For a header that came down a pipe after rows were read without it: fails if it calls for other
 * features than those rows gave.
 */
void km_header_check_late(const km_source *source);

#endif
