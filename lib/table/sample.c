#include "table/sample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { MOST_ROWS = 1 << 24 };

typedef struct {
    km_sample_entry entry;
    uint32_t next; /* in its bucket: a slot number plus one, or 0 */
} slot;

typedef struct {
    double key; /* the slot's, kept here so that sifting stays in one array */
    uint32_t slot;
} node;

struct km_sample {
    size_t dim, capacity, size, allocated;
    slot *slots;
    double *values; /* a row per slot */
    node *heap;     /* the highest key on top. Falling order is such a heap too */
    uint32_t *buckets;
    size_t bucket_mask;
    double *offered; /* the row on offer, in canonical form */
};

km_sample *km_sample_new(size_t dim, size_t capacity)
{
    km_sample *sample = km_alloc(1, sizeof *sample);
    sample->dim = dim;
    sample->capacity = capacity;
    return sample;
}

void km_sample_free(km_sample *sample)
{
    if (!sample)
        return;
    free(sample->slots);
    free(sample->values);
    free(sample->heap);
    free(sample->buckets);
    free(sample->offered);
    free(sample);
}

size_t km_sample_size(const km_sample *sample)
{
    return sample->size;
}

size_t km_sample_capacity(const km_sample *sample)
{
    return sample->capacity;
}

double km_sample_threshold(const km_sample *sample)
{
    if (sample->size < sample->capacity)
        return INFINITY;
    return sample->size ? sample->heap[0].key : -INFINITY;
}

static double *row_in(const km_sample *sample, uint32_t index)
{
    return sample->values + index * sample->dim;
}

/* A total order, so that equal keys cannot make the outcome depend on arrival. */
static int compare(const km_sample *sample, const km_sample_entry *entry, const double *values,
                   uint32_t index)
{
    const km_sample_entry *other = &sample->slots[index].entry;
    if (entry->key != other->key)
        return entry->key < other->key ? -1 : 1;
    if (entry->hash != other->hash)
        return entry->hash < other->hash ? -1 : 1;
    if (entry->weight != other->weight)
        return entry->weight < other->weight ? -1 : 1;
    return memcmp(values, row_in(sample, index), sample->dim * sizeof *values);
}

static bool is_above(const km_sample *sample, node a, node b)
{
    if (a.key != b.key)
        return a.key > b.key;
    return compare(sample, &sample->slots[a.slot].entry, row_in(sample, a.slot), b.slot) > 0;
}

static void sift_up(km_sample *sample, size_t at, node added)
{
    for (; at > 0 && is_above(sample, added, sample->heap[(at - 1) / 2]); at = (at - 1) / 2)
        sample->heap[at] = sample->heap[(at - 1) / 2];
    sample->heap[at] = added;
}

/* Sinks the hole to a leaf first: most newcomers belong near the bottom. */
static void replace_top(km_sample *sample, size_t size, node added)
{
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        /* Which child is above is a toss-up, so it is best not guessed. */
        const node *left = sample->heap + child, *right = left + (child + 1 < size);
        __builtin_prefetch(sample->heap + KM_MIN(4 * child + 3, size - 1));
        __builtin_prefetch(sample->heap + KM_MIN(4 * child + 10, size - 1));
        child += __builtin_expect(right->key == left->key, 0) ? is_above(sample, *right, *left)
                                                              : right->key > left->key;
        sample->heap[at] = sample->heap[child];
    }
    sift_up(sample, at, added);
}

static uint32_t *bucket_of(const km_sample *sample, uint64_t hash)
{
    return &sample->buckets[hash & sample->bucket_mask];
}

static void link_slot(km_sample *sample, uint32_t index)
{
    uint32_t *bucket = bucket_of(sample, sample->slots[index].entry.hash);
    sample->slots[index].next = *bucket;
    *bucket = index + 1;
}

static void unlink_slot(km_sample *sample, uint32_t index)
{
    uint32_t *link = bucket_of(sample, sample->slots[index].entry.hash);
    while (*link != index + 1)
        link = &sample->slots[*link - 1].next;
    *link = sample->slots[index].next;
}

static void grow(km_sample *sample)
{
    size_t buckets = sample->buckets ? 4 * (sample->bucket_mask + 1) : 8;
    sample->allocated = KM_MIN(buckets / 2, sample->capacity);
    sample->slots = km_resize(sample->slots, sample->allocated, sizeof *sample->slots);
    sample->heap = km_resize(sample->heap, sample->allocated, sizeof *sample->heap);
    sample->values = km_resize(sample->values, sample->allocated * sample->dim, sizeof(double));
    sample->offered = km_resize(sample->offered, sample->dim, sizeof(double));
    free(sample->buckets);
    sample->buckets = km_alloc(buckets, sizeof *sample->buckets);
    sample->bucket_mask = buckets - 1;
    for (uint32_t index = 0; index < sample->size; index++)
        link_slot(sample, index);
}

void km_sample_offer(km_sample *sample, km_sample_entry entry, const double *values)
{
    if (sample->capacity == 0 || entry.key > km_sample_threshold(sample))
        return;
    if (sample->size == sample->allocated && sample->size < sample->capacity)
        grow(sample);
    double *row = sample->offered;
    for (size_t j = 0; j < sample->dim; j++)
        row[j] = isnan(values[j]) ? NAN : values[j] + 0.0; /* one NaN, and one zero */

    for (uint32_t link = *bucket_of(sample, entry.hash); link; link = sample->slots[link - 1].next)
        if (compare(sample, &entry, row, link - 1) == 0) {
            sample->slots[link - 1].entry.copies += entry.copies;
            return;
        }

    bool full = sample->size == sample->capacity;
    uint32_t index = full ? sample->heap[0].slot : (uint32_t)sample->size;
    if (full && compare(sample, &entry, row, index) > 0)
        return;
    if (full)
        unlink_slot(sample, index);
    sample->slots[index].entry = entry;
    memcpy(row_in(sample, index), row, sample->dim * sizeof *row);
    link_slot(sample, index);
    if (full)
        replace_top(sample, sample->size, (node){entry.key, index});
    else
        sift_up(sample, sample->size++, (node){entry.key, index});
}

void km_sample_merge(km_sample *into, const km_sample *from)
{
    for (uint32_t index = 0; index < from->size; index++)
        km_sample_offer(into, from->slots[index].entry, row_in(from, index));
}

void km_sample_sort(km_sample *sample)
{
    node *heap = sample->heap;
    for (size_t size = sample->size; size > 1; size--) {
        node top = heap[0];
        replace_top(sample, size - 1, heap[size - 1]);
        heap[size - 1] = top;
    }
    for (size_t i = 0; i < sample->size / 2; i++) {
        node low = heap[i];
        heap[i] = heap[sample->size - 1 - i];
        heap[sample->size - 1 - i] = low;
    }
}

const km_sample_entry *km_sample_entry_at(const km_sample *sample, size_t rank)
{
    return &sample->slots[sample->heap[sample->size - 1 - rank].slot].entry;
}

const double *km_sample_row_at(const km_sample *sample, size_t rank)
{
    return row_in(sample, sample->heap[sample->size - 1 - rank].slot);
}

km_sample *km_sample_wire(km_wire *wire, km_sample *sample, size_t dim)
{
    bool reading = km_wire_reading(wire);
    size_t capacity = km_wire_count(wire, reading ? 0 : sample->capacity, MOST_ROWS);
    size_t size = km_wire_count(wire, reading ? 0 : sample->size, capacity);
    if (reading)
        sample = km_sample_new(dim, capacity);
    else
        km_sample_sort(sample);
    for (size_t rank = 0; rank < size && !wire->bad; rank++) {
        km_sample_entry entry = reading ? (km_sample_entry){0} : *km_sample_entry_at(sample, rank);
        km_wire_f64(wire, &entry.key);
        km_wire_u64(wire, &entry.hash);
        km_wire_f64(wire, &entry.weight);
        km_wire_u64(wire, &entry.copies);
        double *row = reading ? NULL : (double *)km_sample_row_at(sample, rank);
        row = km_wire_array(wire, row, dim, sizeof *row);
        if (!reading)
            continue;
        if (km_wire_require(wire, !isnan(entry.key) && entry.weight > 0 && entry.copies > 0))
            km_sample_offer(sample, entry, row);
        free(row);
    }
    return sample;
}
