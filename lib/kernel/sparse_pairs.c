#include "kernel/sparse_pairs.h"

#include <stdlib.h>

#include "base/memory.h"

km_sparse_pairs km_sparse_pairs_make(const km_sparse *vectors, size_t count)
{
    km_sparse_pairs pairs = {vectors, count, .squares = km_alloc(count, sizeof(double))};
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        pairs.end = KM_MAX(pairs.end, km_sparse_end(&vectors[i]));
        pairs.squares[i] = km_sparse_squares(&vectors[i], 1).high;
        size += vectors[i].count;
    }
    if (size > UINT32_MAX)
        km_fail_memory();
    uint32_t *starts = pairs.starts = km_alloc(pairs.end + 2, sizeof *starts);
    pairs.holders = km_alloc_aligned(size, sizeof *pairs.holders);
    pairs.values = km_alloc_aligned(size, sizeof *pairs.values);
    for (const km_sparse *each = vectors; each < vectors + count; each++)
        for (size_t j = 0; j < each->count; j++)
            starts[each->indexes[j] + 2]++;
    for (size_t term = 1; term <= pairs.end; term++)
        starts[term + 1] += starts[term];
    for (uint32_t i = 0; i < count; i++) {
        for (size_t j = 0; j < vectors[i].count; j++) {
            uint32_t place = starts[vectors[i].indexes[j] + 1]++;
            pairs.holders[place] = i;
            pairs.values[place] = km_sparse_value(&vectors[i], j);
        }
    }
    return pairs;
}

void km_sparse_pairs_release(km_sparse_pairs *pairs)
{
    free(pairs->squares);
    free(pairs->starts);
    free(pairs->holders);
    free(pairs->values);
}

void km_sparse_pairs_from(const km_sparse_pairs *pairs, size_t from, double *distances)
{
    const km_sparse *own = &pairs->vectors[from];
    memset(distances, 0, pairs->count * sizeof *distances);
    for (size_t j = 0; j < own->count; j++) {
        double value = km_sparse_value(own, j);
        const uint32_t *bounds = pairs->starts + own->indexes[j];
        for (size_t place = bounds[0], end = bounds[1]; place < end; place++)
            distances[pairs->holders[place]] += value * pairs->values[place];
    }
    for (size_t i = 0; i < pairs->count; i++) {
        double squares = pairs->squares[from] + pairs->squares[i];
        distances[i] = squares - 2 * distances[i];
        if (distances[i] < 1e-5 * squares)
            distances[i] = km_sparse_gap(own, &pairs->vectors[i]);
    }
}
