#include "model/coded_sample.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"

/* A record is this, and then a code. */
typedef struct {
    uint64_t hash;
    double weight; /* of one copy, in the unit weight */
    uint64_t copies;
} entry;

/* Records are appended in any order, and compacted when they fill the room. */
struct km_coded_sample {
    size_t dim;
    bool floats;
    km_sampling sampling; /* its threshold falls as the capacity demands */
    size_t stride, room;
    char *records;
    _Atomic size_t size;
    pthread_rwlock_t lock; /* shared to append, exclusive to compact */
};

enum { OFFERED_AT_ONCE = 256, RECORDS_PER_TASK = 1 << 13, FETCH_AHEAD = 16 };

/* Weights are held within this factor of the unit, so that keys and errors stay finite. */
#define WEIGHT_RANGE 1e100

size_t km_coded_row_size(size_t dim, bool floats)
{
    return KM_ROUND_UP(sizeof(entry) + km_code_size(dim, floats), sizeof(uint64_t));
}

static size_t full_room(const km_coded_sample *sample)
{
    return sample->sampling.capacity + KM_MAX(sample->sampling.capacity / 8, OFFERED_AT_ONCE);
}

static void set_room(km_coded_sample *sample, size_t room)
{
    char *records = km_alloc_aligned(room * sample->stride + KM_CODE_SLACK, 1);
    if (sample->size > 0)
        memcpy(records, sample->records, sample->size * sample->stride);
    free(sample->records);
    sample->records = records;
    sample->room = room;
}

km_coded_sample *km_coded_sample_new(size_t dim, bool floats, km_sampling sampling)
{
    km_coded_sample *sample = km_alloc(1, sizeof *sample);
    *sample = (km_coded_sample){dim, floats, sampling, .stride = km_coded_row_size(dim, floats)};
    pthread_rwlock_init(&sample->lock, NULL);
    return sample;
}

void km_coded_sample_free(km_coded_sample *sample)
{
    if (!sample)
        return;
    pthread_rwlock_destroy(&sample->lock);
    free(sample->records);
    free(sample);
}

static entry *entry_at(const km_coded_sample *sample, size_t index)
{
    return (entry *)(sample->records + index * sample->stride);
}

static km_code *code_of(const entry *row)
{
    return (km_code *)(row + 1);
}

uint64_t km_code_copies(const km_code *code)
{
    return ((const entry *)code - 1)->copies;
}

static double key_of(const km_sampling *sampling, const entry *row)
{
    return km_draw(row->hash, sampling->seed) / row->weight;
}

static bool belongs(const km_coded_sample *sample, const entry *row)
{
    return row->copies > 0 && key_of(&sample->sampling, row) < sample->sampling.threshold;
}

/* Ranks are seeded hashes too, but apart from keys, which favor heavy rows. */
typedef struct {
    km_coded_sample *sample;
    size_t parts; /* of the range of ranks */
    uint64_t *ranks;
    uint32_t *part_of;
    km_groups records; /* by part */
    size_t *kept;      /* per part */
} sorting;

static void rank_records(void *context, size_t worker, size_t task)
{
    const sorting *job = context;
    size_t end = KM_MIN((task + 1) * RECORDS_PER_TASK, job->sample->size);
    uint64_t salt = km_salt(job->sample->sampling.seed, 0);
    (void)worker;
    for (size_t i = task * RECORDS_PER_TASK; i < end; i++) {
        __builtin_prefetch(entry_at(job->sample, KM_MIN(i + FETCH_AHEAD, end)));
        job->ranks[i] = km_mix(entry_at(job->sample, i)->hash ^ salt);
        job->part_of[i] = (uint32_t)((job->ranks[i] >> 32) * job->parts >> 32);
    }
}

/* Ranks are uniform, so the bits after those that chose the part all but sort it. */
static void sort_part(void *context, size_t worker, size_t part)
{
    const sorting *job = context;
    uint32_t *order = job->records.members + job->records.starts[part];
    size_t count = job->records.starts[part + 1] - job->records.starts[part], kept = 0;
    uint32_t *records = km_copy(order, count, sizeof *order);
    uint32_t *buckets = km_alloc_aligned(count, sizeof *buckets);
    uint64_t *ranks = km_alloc_aligned(2 * count, sizeof *ranks), *sorted = ranks + count;
    (void)worker;
    for (size_t i = 0; i < count; i++) {
        ranks[i] = job->ranks[records[i]];
        buckets[i] = (uint32_t)(((ranks[i] >> 32) * job->parts & UINT32_MAX) * 2 * count >> 32);
    }
    km_groups rough = km_group_by_label(buckets, count, 2 * count);
    for (const uint32_t *i = rough.members; i < rough.members + count; i++) {
        size_t at = kept;
        while (at > 0 && sorted[at - 1] > ranks[*i])
            at--;
        if (at > 0 && sorted[at - 1] == ranks[*i]) {
            entry_at(job->sample, order[at - 1])->copies +=
                entry_at(job->sample, records[*i])->copies;
            entry_at(job->sample, records[*i])->copies = 0;
            continue;
        }
        for (size_t from = kept++; from > at; from--) {
            order[from] = order[from - 1];
            sorted[from] = sorted[from - 1];
        }
        order[at] = records[*i];
        sorted[at] = ranks[*i];
    }
    job->kept[part] = kept;
    km_groups_release(&rough);
    free(ranks);
    free(buckets);
    free(records);
}

/*
 * Lists the records by rank; the caller frees the list. Copies are folded into one record, and the
 * others keep a count of 0.
 */
static uint32_t *sort_and_fold(km_coded_sample *sample, km_pool *pool, size_t *distinct)
{
    size_t size = sample->size, parts = size / RECORDS_PER_TASK + 1;
    sorting job = {sample, parts, km_alloc_aligned(size, sizeof *job.ranks),
                   km_alloc_aligned(size, sizeof *job.part_of),
                   .kept = km_alloc(parts, sizeof(size_t))};
    km_pool_for(pool, parts, rank_records, &job);
    job.records = km_group_by_label(job.part_of, size, parts);
    km_pool_for(pool, parts, sort_part, &job);
    uint32_t *order = job.records.members;
    *distinct = 0;
    for (size_t part = 0; part < parts; *distinct += job.kept[part++])
        memmove(order + *distinct, order + job.records.starts[part],
                job.kept[part] * sizeof *order);
    free(job.records.starts);
    free(job.kept);
    free(job.ranks);
    free(job.part_of);
    return order;
}

/* The key that has `rank` lower ones. Keys are positive, so their bits settle it from the top. */
static double select_key(double *keys, size_t count, size_t rank)
{
    uint64_t bits;
    for (int shift = 56; shift >= 0; shift -= 8) {
        size_t counts[256] = {0}, digit = 0, kept = 0;
        for (size_t i = 0; i < count; i++) {
            memcpy(&bits, keys + i, sizeof bits);
            counts[bits >> shift & 0xff]++;
        }
        while (rank >= counts[digit])
            rank -= counts[digit++];
        for (size_t i = 0; i < count; i++) {
            memcpy(&bits, keys + i, sizeof bits);
            keys[kept] = keys[i];
            kept += (bits >> shift & 0xff) == digit;
        }
        count = kept;
    }
    return keys[0];
}

static void fit_threshold(km_coded_sample *sample)
{
    km_sampling *sampling = &sample->sampling;
    double *keys = km_alloc_aligned(sample->size, sizeof *keys);
    size_t count = 0;
    for (size_t i = 0; i < sample->size; i++)
        if (belongs(sample, entry_at(sample, i)))
            keys[count++] = key_of(sampling, entry_at(sample, i));
    if (count > sampling->capacity)
        sampling->threshold = select_key(keys, count, sampling->capacity);
    free(keys);
}

/* As sort_and_fold, and afterwards no more records belong than the capacity allows. */
static uint32_t *settle(km_coded_sample *sample, km_pool *pool, size_t *distinct)
{
    uint32_t *order = sort_and_fold(sample, pool, distinct);
    if (*distinct > sample->sampling.capacity)
        fit_threshold(sample);
    return order;
}

/* Pages of the room that no record reaches cost nothing, so `wanted` may be generous. */
static void make_room(km_coded_sample *sample, size_t wanted)
{
    if (sample->room < full_room(sample)) {
        set_room(sample, KM_MIN(wanted, full_room(sample)));
        return;
    }
    size_t distinct, kept = 0;
    free(settle(sample, NULL, &distinct));
    for (size_t i = 0; i < sample->size; i++)
        if (belongs(sample, entry_at(sample, i)))
            memmove(entry_at(sample, kept++), entry_at(sample, i), sample->stride);
    sample->size = kept;
}

/* Returns the first of `count` new records, with the lock shared. */
static size_t reserve(km_coded_sample *sample, size_t count)
{
    for (;;) {
        pthread_rwlock_rdlock(&sample->lock);
        for (size_t size = sample->size; size + count <= sample->room;)
            if (atomic_compare_exchange_weak(&sample->size, &size, size + count))
                return size;
        pthread_rwlock_unlock(&sample->lock);
        pthread_rwlock_wrlock(&sample->lock);
        if (sample->size + count > sample->room)
            make_room(sample, SIZE_MAX);
        pthread_rwlock_unlock(&sample->lock);
    }
}

void km_coded_sample_offer(km_coded_sample *sample, const km_coding *coding, const km_rows *rows,
                           const uint64_t *hashes)
{
    float *vector = km_alloc_aligned(coding->width, sizeof *vector);
    for (size_t next = 0; next < rows->count;) {
        entry entries[OFFERED_AT_ONCE];
        size_t chosen[OFFERED_AT_ONCE] = {0}, count = 0;
        pthread_rwlock_rdlock(&sample->lock);
        km_sampling sampling = sample->sampling;
        pthread_rwlock_unlock(&sample->lock);
        for (; next < rows->count && count < OFFERED_AT_ONCE; next++) {
            double weight = km_rows_weight(rows, next) / sampling.unit;
            entries[count] =
                (entry){hashes[next], KM_MIN(KM_MAX(weight, 1 / WEIGHT_RANGE), WEIGHT_RANGE), 1};
            chosen[count] = next;
            count += key_of(&sampling, &entries[count]) < sampling.threshold;
        }
        size_t first = reserve(sample, count);
        for (size_t i = 0; i < count; i++) {
            entry *row = entry_at(sample, first + i);
            *row = entries[i];
            km_code_row(coding, rows, chosen[i], KM_ROW_LEVELS, vector, code_of(row));
        }
        pthread_rwlock_unlock(&sample->lock);
    }
    free(vector);
}

bool km_coded_sample_follows(const km_coded_sample *sample, bool floats, km_sampling sampling)
{
    return sample && sample->floats == floats && sample->sampling.capacity == sampling.capacity &&
           sample->sampling.unit == sampling.unit && sample->sampling.seed == sampling.seed;
}

bool km_coded_samples_match(const km_coded_sample *a, const km_coded_sample *b)
{
    return b ? km_coded_sample_follows(a, b->floats, b->sampling) : !a;
}

void km_coded_sample_merge(km_coded_sample *into, const km_coded_sample *from)
{
    into->sampling.threshold = fmin(into->sampling.threshold, from->sampling.threshold);
    for (size_t i = 0; i < from->size; i++) {
        if (!belongs(into, entry_at(from, i)))
            continue;
        if (into->size == into->room)
            make_room(into, 16 * (into->size + from->size));
        memcpy(entry_at(into, into->size++), entry_at(from, i), into->stride);
    }
}

typedef struct {
    const km_coded_sample *sample;
    uint32_t *order;
    km_coded_rows rows;
} listing;

/* A record that does not belong weighs 0. */
static void list_records(void *context, size_t worker, size_t task)
{
    const listing *job = context;
    const km_coded_sample *sample = job->sample;
    size_t end = KM_MIN((task + 1) * RECORDS_PER_TASK, job->rows.count);
    double least = 1 / sample->sampling.threshold;
    (void)worker;
    for (size_t i = task * RECORDS_PER_TASK; i < end; i++) {
        km_prefetch_all(entry_at(sample, job->order[KM_MIN(i + FETCH_AHEAD, end - 1)]),
                        sizeof(entry));
        const entry *row = entry_at(sample, job->order[i]);
        job->rows.codes[i] = code_of(row);
        job->rows.weights[i] =
            belongs(sample, row) ? (double)row->copies * KM_MAX(row->weight, least) : 0;
    }
}

km_coded_rows km_coded_sample_rows(km_coded_sample *sample, km_pool *pool)
{
    size_t distinct;
    uint32_t *order = settle(sample, pool, &distinct);
    km_coded_rows rows = {distinct, km_alloc_aligned(distinct, sizeof(km_code *)),
                          km_alloc_aligned(distinct, sizeof *rows.weights),
                          isinf(sample->sampling.threshold)};
    km_pool_for(pool, distinct / RECORDS_PER_TASK + 1, list_records,
                &(listing){sample, order, rows});
    rows.count = 0;
    for (size_t i = 0; i < distinct; i++) {
        rows.codes[rows.count] = rows.codes[i];
        rows.weights[rows.count] = rows.weights[i];
        rows.count += rows.weights[i] > 0;
    }
    free(order);
    return rows;
}

void km_coded_rows_release(km_coded_rows *rows)
{
    free(rows->codes);
    free(rows->weights);
}

void km_sampling_wire(km_wire *wire, km_sampling *sampling)
{
    sampling->capacity = km_wire_count(wire, sampling->capacity, KM_MAX_CODED_ROWS);
    km_wire_f64(wire, &sampling->threshold);
    km_wire_f64(wire, &sampling->unit);
    km_wire_u64(wire, &sampling->seed);
    km_wire_require(wire, sampling->threshold > 1 / WEIGHT_RANGE / WEIGHT_RANGE &&
                              sampling->unit > 0 && isfinite(sampling->unit));
}

km_coded_sample *km_coded_sample_wire(km_wire *wire, km_coded_sample *sample, size_t dim)
{
    bool reading = km_wire_reading(wire);
    km_coded_rows rows = reading ? (km_coded_rows){0} : km_coded_sample_rows(sample, NULL);
    bool floats = !reading && sample->floats;
    km_sampling sampling = reading ? (km_sampling){0} : sample->sampling;
    km_wire_bool(wire, &floats);
    km_sampling_wire(wire, &sampling);
    size_t size = sizeof(entry) + km_code_size(dim, floats);
    size_t count = km_wire_count(wire, rows.count, KM_MIN(sampling.capacity, wire->in.size / size));
    for (size_t i = 0; i < rows.count; i++)
        km_wire_bytes(wire, (entry *)rows.codes[i] - 1, size);
    km_coded_rows_release(&rows);
    if (!reading)
        return sample;
    sample = km_coded_sample_new(dim, floats, sampling);
    set_room(sample, count);
    while (sample->size < count && !wire->bad) {
        entry *row = entry_at(sample, sample->size++);
        km_wire_bytes(wire, row, size);
        km_wire_require(wire, row->weight >= 1 / WEIGHT_RANGE && row->weight <= WEIGHT_RANGE &&
                                  belongs(sample, row) &&
                                  km_code_is_sound(code_of(row), dim, floats));
    }
    return sample;
}
