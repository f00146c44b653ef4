/*
 * Rows that can be scanned again and again. Blocks whose values lie in a file just as they are
 * are read there, and a file that changes meanwhile is an error. All else is read once and kept:
 * in memory as far as the budget goes, and beyond it in an unlinked file in $TMPDIR.
 */
#ifndef KM_TABLE_CACHE_H
#define KM_TABLE_CACHE_H

#include "table/scan.h"

typedef struct km_cache km_cache;

/*
 * `source` is scanned once. `budget` is in bytes; `spare` is more
 * that only keeps files mapped, once the first scan has freed its buffers.
 */
km_cache *km_cache_new(km_table source, size_t budget, size_t spare);
void km_cache_free(km_cache *cache);

/* Every scan must have the same `block_rows`, which is not 0, and a pool that outlives the cache.
 */
km_table km_cache_table(km_cache *cache);

/*
 * A file can change and keep its size and time, so later scans hash what they read in place. While
 * the table is trusted they save that time.
 */
void km_cache_trust(km_cache *cache, bool trusted);

/* Hashes the rows that are read in place, unless the latest scan did. */
void km_cache_verify(km_cache *cache);

/*
 * After the first scan: takes up to `bytes` out of the budget for the caller's own caches, and
 * returns how many it got. The table keeps rows resident with whatever is left.
 */
size_t km_cache_lend(km_cache *cache, size_t bytes);

#endif
