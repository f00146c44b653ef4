/* A regular file in memory. Pages are given back once used, so that few are resident at a time. */
#ifndef KM_TABLE_BYTES_MAPPING_H
#define KM_TABLE_BYTES_MAPPING_H

#include <stdint.h>

#include "base/stream.h"
#include "base/threads.h"

typedef struct km_mapping km_mapping;

/* NULL if the file is not worth mapping, or cannot be. A page on either side is readable. */
km_mapping *km_mapping_open(const km_stream *stream);

km_text km_mapping_text(const km_mapping *mapping);
const char *km_mapping_path(const km_mapping *mapping);

/* Counted references. The last drop also checks, as km_mapping_check does. */
km_mapping *km_mapping_hold(km_mapping *mapping);
void km_mapping_drop(km_mapping *mapping);

/* Fails if the file has been written to since it was opened. */
void km_mapping_check(const km_mapping *mapping);

/* For one sweep through the file: to be told of every byte once, in roughly rising order. */
void km_mapping_passed(km_mapping *mapping, km_text bytes);

/* Before another sweep. */
void km_mapping_rewind(km_mapping *mapping);

/* Maps their pages. A prefetch from a page that is not mapped does nothing, and does it slowly. */
void km_mapping_touch(km_text bytes);

/* Lets the first `size` bytes stay resident once read, and gives back any after them. */
void km_mapping_keep(km_mapping *mapping, size_t size);

/* Gives back all pages on all workers, which for many is quicker than the last drop. */
void km_mapping_evict(km_mapping *mapping, km_pool *pool);

/* Reads exactly `size` bytes of a file, or fails naming it. */
void km_read_at(int fd, const char *name, void *bytes, size_t size, uint64_t offset);

/* How many bytes of files may be mapped at once. */
size_t km_mapping_allowance(void);

#endif
