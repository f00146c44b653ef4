/* How a sparse table numbers its features. What the rows show adds up over shards, in any order. */
#ifndef KM_TABLE_SPARSE_INDEXING_H
#define KM_TABLE_SPARSE_INDEXING_H

#include "base/wire.h"

/* libsvm does not say. Its indexes are kept as written until the whole table has been seen. */
enum { KM_OPEN_BASE = 2 };

typedef struct {
    size_t base;     /* the first feature's index: 0, 1 or KM_OPEN_BASE */
    bool as_written; /* in libsvm, so that more libsvm has the same base */
    size_t stated;   /* features, as a file or --dim gives them; or 0 */
    size_t end;      /* one past the highest index met */
    bool has_zero;   /* index 0 was met */
    uint64_t values; /* met, and not 0 */
} km_indexing;

/* Whether the table is sparse, or was made dense. */
static inline bool km_indexing_is_used(const km_indexing *indexing)
{
    return indexing->stated || indexing->as_written;
}

/* The base if these rows are all: 1 unless an index is 0, as in scikit-learn. */
static inline size_t km_indexing_base(const km_indexing *indexing)
{
    return indexing->base == KM_OPEN_BASE ? !indexing->has_zero : indexing->base;
}

/* The number of features, likewise. At least 1. */
size_t km_indexing_width(const km_indexing *indexing);

/* For the whole table. Fails if it has more features than were stated. */
void km_indexing_settle(km_indexing *indexing);

/* Adds what `from` has met. */
void km_indexing_meet(km_indexing *into, const km_indexing *from);

/* Whether two shards number alike. */
bool km_indexings_agree(const km_indexing *a, const km_indexing *b, km_error *error);

void km_indexing_wire(km_wire *wire, km_indexing *indexing);

#endif
