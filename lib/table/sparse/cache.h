/* As table/cache.h, for sparse rows. Later scans give no hashes or texts. */
#ifndef KM_TABLE_SPARSE_CACHE_H
#define KM_TABLE_SPARSE_CACHE_H

#include "table/scan.h"

/* `source` is scanned once. Its rows stay in memory up to `budget` bytes, and beyond in a file. */
km_table km_sparse_cache_new(km_table source, size_t budget);

/* Also takes a zeroed table. */
void km_sparse_cache_free(km_table table);

#endif
