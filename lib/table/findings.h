/*
 * What a read learns beside its rows, by which the whole table is judged. Findings add up in any
 * order, as states do. A zeroed km_findings is empty.
 */
#ifndef KM_TABLE_FINDINGS_H
#define KM_TABLE_FINDINGS_H

#include "table/schema.h"

#define KM_SHARD_PREFIX "part-"

/* A shard's place in the set that km-pack wrote. */
typedef struct {
    uint64_t set;   /* a checksum of the whole set */
    uint64_t count; /* of its shards that have rows; 0 for no set */
    uint64_t index;
} km_shard;

/* A shard that was read. One of no set is known by a hash of its rows, in `shard.set`. */
typedef struct {
    km_shard shard;
    uint64_t times;
} km_shard_count;

/* Why a row is skipped: a feature's index, or the number of features plus one of these. */
enum { KM_SKIP_WEIGHT, KM_SKIP_ZEROS, KM_SKIP_OTHERS };

typedef struct {
    km_buffer skips;          /* skipped rows by cause, as uint64_t; empty if there are none */
    km_buffer shards;         /* of km_shard_count */
    size_t sorted;            /* how many of those are in order, each once */
    uint64_t declared_rows;   /* as the first lines of inputs state them */
    uint64_t undeclared_rows; /* in the inputs that state none */
    bool piped;               /* some input was a pipe */
} km_findings;

void km_findings_release(km_findings *findings);
void km_findings_merge(km_findings *into, const km_findings *from);
void km_findings_wire(km_wire *wire, km_findings *findings, size_t dim);

void km_findings_add_shard(km_findings *findings, km_shard shard);

/* The shards in order of set and place, each once. */
const km_shard_count *km_findings_shards(km_findings *findings, size_t *count);

/* The counts in `skips`, which start at 0 when first asked for. */
uint64_t *km_skips_of(km_buffer *skips, size_t dim);
void km_skips_add(km_buffer *into, const km_buffer *from);

/* Names the causes that cost most rows, for the end of a message. Empty if none is known. */
void km_skips_describe(const km_buffer *skips, const km_schema *schema, char *text, size_t size);

/* Formats that cannot hold a shard's place have it in an extended attribute, if there are any. */
void km_shard_mark(int fd, km_shard shard);
km_shard km_shard_marked(int fd);

static inline bool km_shard_is_valid(km_shard shard)
{
    return shard.index < shard.count;
}

#endif
