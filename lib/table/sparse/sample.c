#include "table/sparse/sample.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"

struct km_sparse_sample {
    size_t fewest, most, most_values;
    pthread_mutex_t lock;
    km_buffer rows;
    size_t values;
    km_sample_entry cut;      /* the first that was left out; none from there on may enter */
    _Atomic double threshold; /* its key */
};

km_sparse_sample *km_sparse_sample_new(size_t fewest, size_t most, size_t most_values)
{
    km_sparse_sample *sample = km_alloc(1, sizeof *sample);
    *sample = (km_sparse_sample){fewest,
                                 most,
                                 most_values,
                                 PTHREAD_MUTEX_INITIALIZER,
                                 .cut.key = INFINITY,
                                 .threshold = INFINITY};
    return sample;
}

static km_sampled_row *rows_of(const km_sparse_sample *sample, size_t *count)
{
    *count = sample->rows.size / sizeof(km_sampled_row);
    return (km_sampled_row *)sample->rows.bytes;
}

void km_sparse_sample_free(km_sparse_sample *sample)
{
    if (!sample)
        return;
    size_t count;
    km_sampled_row *rows = rows_of(sample, &count);
    for (size_t i = 0; i < count; i++)
        km_sparse_release(&rows[i].row);
    free(rows);
    free(sample);
}

double km_sparse_sample_threshold(const km_sparse_sample *sample)
{
    return sample->threshold;
}

/* Rows with the same key and 64 bits of hash count as copies. */
static int compare(const void *left, const void *right)
{
    const km_sample_entry *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->hash > b->hash) - (a->hash < b->hash);
}

static void prune(km_sparse_sample *sample)
{
    size_t count, kept = 0;
    km_sampled_row *rows = rows_of(sample, &count);
    if (count == 0)
        return;
    qsort(rows, count, sizeof *rows, compare);
    sample->values = 0;
    for (km_sampled_row *each = rows; each < rows + count; each++) {
        bool copy = kept > 0 && compare(&rows[kept - 1], each) == 0;
        bool fits =
            kept < sample->fewest ||
            (kept < sample->most && sample->values + each->row.count <= sample->most_values);
        if (copy)
            rows[kept - 1].entry.copies += each->entry.copies;
        else if (!fits && compare(each, &sample->cut) < 0)
            sample->cut = (km_sample_entry){each->entry.key, .hash = each->entry.hash};
        if (copy || compare(each, &sample->cut) >= 0) {
            km_sparse_release(&each->row);
            continue;
        }
        sample->values += each->row.count;
        rows[kept++] = *each;
    }
    if (sample->fewest == 0 && sample->cut.key < INFINITY) {
        while (kept > 0)
            km_sparse_release(&rows[--kept].row);
        sample->cut = (km_sample_entry){.key = -INFINITY};
    }
    sample->rows.size = kept * sizeof *rows;
    sample->threshold = sample->cut.key;
}

/* Offers gather until they are a quarter too many. */
static void add(km_sparse_sample *sample, km_sampled_row added)
{
    km_buffer_append(&sample->rows, &added, sizeof added);
    sample->values += added.row.count;
    size_t count = sample->rows.size / sizeof added;
    if (4 * count > 5 * sample->most + 64 ||
        (4 * count > 5 * sample->fewest && 4 * sample->values > 5 * sample->most_values))
        prune(sample);
}

uint64_t km_sparse_sample_hash(const km_rows *rows, size_t row, size_t base)
{
    uint64_t bits;
    memcpy(&bits, &(double){km_rows_weight(rows, row)}, sizeof bits);
    return km_salt(bits, km_sparse_hash(&rows->sparse[row], base));
}

void km_sparse_sample_offer(km_sparse_sample *sample, double key, uint64_t hash,
                            const km_rows *rows, size_t row)
{
    if (key > sample->threshold)
        return;
    km_sampled_row added = {{key, hash, km_rows_weight(rows, row), 1},
                            km_sparse_scaled(&rows->sparse[row], km_rows_scale(rows, row))};
    pthread_mutex_lock(&sample->lock);
    add(sample, added);
    pthread_mutex_unlock(&sample->lock);
}

void km_sparse_sample_merge(km_sparse_sample *into, km_sparse_sample *from)
{
    if (compare(&from->cut, &into->cut) < 0)
        into->cut = from->cut;
    km_buffer_append(&into->rows, from->rows.bytes, from->rows.size);
    from->rows.size = 0;
    prune(into);
}

const km_sampled_row *km_sparse_sample_rows(km_sparse_sample *sample, size_t *count)
{
    prune(sample);
    sample->threshold = sample->cut.key;
    return rows_of(sample, count);
}

km_sparse_sample *km_sparse_sample_wire(km_wire *wire, km_sparse_sample *sample)
{
    bool reading = km_wire_reading(wire);
    sample = reading ? km_sparse_sample_new(0, 0, 0) : sample;
    size_t count;
    const km_sampled_row *rows = km_sparse_sample_rows(sample, &count);
    sample->fewest = km_wire_count(wire, sample->fewest, UINT32_MAX);
    sample->most = km_wire_count(wire, sample->most, UINT32_MAX);
    sample->most_values = km_wire_count(wire, sample->most_values, UINT32_MAX);
    km_wire_f64(wire, &sample->cut.key);
    km_wire_u64(wire, &sample->cut.hash);
    count = km_wire_count(wire, count, UINT32_MAX);
    for (size_t i = 0; i < count && !wire->bad; i++) {
        km_sampled_row each = reading ? (km_sampled_row){0} : rows[i];
        km_wire_bytes(wire, &each.entry, sizeof each.entry);
        each.row = km_sparse_wire(wire, each.row);
        km_wire_require(wire, !isnan(each.entry.key) && each.entry.copies > 0 &&
                                  each.entry.weight > 0 && each.entry.weight <= KM_MAX_WEIGHT);
        if (reading)
            km_buffer_append(&sample->rows, &each, sizeof each);
    }
    return sample;
}
