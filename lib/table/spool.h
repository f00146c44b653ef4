/* Bytes kept for later: in memory as far as a budget goes, and beyond it in an unlinked file. */
#ifndef KM_TABLE_SPOOL_H
#define KM_TABLE_SPOOL_H

#include "base/text.h"

#include <stdint.h>

typedef struct km_spool km_spool;

km_spool *km_spool_new(size_t budget);
void km_spool_free(km_spool *spool);

/* Gives up to `bytes` of its budget away, but never the last quarter. Returns how many. */
size_t km_spool_spare(km_spool *spool, size_t bytes);

/* Stores the parts one after another, and returns where. Any number of threads may call it. */
uint64_t km_spool_put(km_spool *spool, const km_text *parts, size_t count);

/* Where the bytes at `place` are, or NULL if they are in the file. For when all have been put. */
const char *km_spool_find(const km_spool *spool, uint64_t place);

/* As km_spool_find, but reads them into `store` if it must. */
const char *km_spool_get(const km_spool *spool, uint64_t place, size_t size, km_buffer *store);

/* Moves bytes to the file until at most `budget` are in memory. Returns how many are. */
size_t km_spool_shrink(km_spool *spool, size_t budget);

#endif
