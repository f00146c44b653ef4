/* The reader's inputs, one after another, as a sequence of chunks. */
#ifndef KM_TABLE_FEED_H
#define KM_TABLE_FEED_H

#include "table/source.h"

/*
 * Cuts the next chunk, of `rows` rows where the format leaves a choice. Returns false at the end.
 * A chunk that is `last` takes its input with it; one that failed is the end of all.
 */
bool km_feed_cut(km_reader *reader, km_chunk *chunk, size_t rows);

/* Both belong to whoever is cutting. The fraction is negative if the size is unknown. */
double km_feed_fraction(const km_reader *reader);
bool km_feed_is_tiny(const km_reader *reader);

#endif
