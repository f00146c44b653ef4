/* A listing as Parquet: the input's columns keep their types, and clusters are int32. */
#ifndef KM_REPORT_TYPED_LISTING_H
#define KM_REPORT_TYPED_LISTING_H

#include "report/assignments.h"

typedef struct km_typed_listing km_typed_listing;

/* Also makes the style one of plain CSV. The reader has KM_WANT_TYPES, and must outlive this. */
km_typed_listing *km_typed_listing_new(km_assignment_style *style, const km_reader *reader,
                                       size_t clusters);
void km_typed_listing_free(km_typed_listing *listing);

/* Converts lines in that style, and discards their scratch file. */
void km_typed_listing_write(const km_typed_listing *listing, km_output *lines, km_output *output);

#endif
