#include "table/sparse/indexing.h"

#include "base/memory.h"
#include "kernel/sparse.h"

size_t km_indexing_width(const km_indexing *indexing)
{
    size_t base = km_indexing_base(indexing);
    return KM_MAX(indexing->stated, KM_MAX(indexing->end, base + 1) - base);
}

void km_indexing_settle(km_indexing *indexing)
{
    size_t most = indexing->stated ? indexing->stated : KM_MAX_SPARSE_FEATURES;
    indexing->base = km_indexing_base(indexing);
    if (km_indexing_width(indexing) > most)
        km_fail("index %zu is past the %s %zu features, which start at %zu", indexing->end - 1,
                indexing->stated ? "table's" : "limit of", most, indexing->base);
}

void km_indexing_meet(km_indexing *into, const km_indexing *from)
{
    into->end = KM_MAX(into->end, from->end);
    into->has_zero |= from->has_zero;
    into->values += from->values;
}

bool km_indexings_agree(const km_indexing *a, const km_indexing *b, km_error *error)
{
    if (a->base != b->base)
        return km_error_set(error,
                            "they may differ in their first index; give each survey the same "
                            "--index-base, and shards of one format");
    if (a->stated && b->stated && a->stated != b->stated)
        return km_error_set(error, "one has %zu features and another %zu%s",
                            KM_MIN(a->stated, b->stated), KM_MAX(a->stated, b->stated),
                            a->as_written ? "; give each the same --dim" : "");
    return true;
}

void km_indexing_wire(km_wire *wire, km_indexing *indexing)
{
    indexing->base = km_wire_count(wire, indexing->base, KM_OPEN_BASE);
    km_wire_bool(wire, &indexing->as_written);
    indexing->stated = km_wire_count(wire, indexing->stated, KM_MAX_SPARSE_FEATURES);
    indexing->end = km_wire_count(wire, indexing->end, KM_MAX_SPARSE_FEATURES + 1);
    km_wire_bool(wire, &indexing->has_zero);
    km_wire_u64(wire, &indexing->values);
}
