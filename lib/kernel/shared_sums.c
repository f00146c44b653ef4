#include "kernel/shared_sums.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"

/* Workers get sums of their own while all fit in this; and always so many that few must wait. */
enum { COPY_BYTES = 4 << 20, LOCKS_PER_WORKER = 4, MOST_LOCKS = 4096 };

/* Scattered rows are fetched so many ahead. Wide ones go in shorter runs, to stay in the cache. */
enum { FETCHED_ROWS = 12, WIDE_RUN = 32 };

/* With more, a block has hardly two rows of a cluster. */
enum { MOST_SORTED_KEYS = 1 << 14 };

typedef struct {
    _Alignas(KM_CACHE_LINE) pthread_mutex_t mutex;
} lock;

typedef struct {
    km_exact_sums **clusters; /* each is made when it gets its first row */
    lock *locks;              /* NULL if one worker has these sums to itself */
} sums_copy;

struct km_shared_sums {
    size_t count, dim;
    const double *origins;
    bool counted;
    size_t workers, copy_count;
    sums_copy *copies; /* the first collects the others */
    atomic_bool *left; /* per cluster */
};

km_shared_sums *km_shared_sums_new(size_t count, size_t dim, const double *origins, bool counted,
                                   size_t workers)
{
    size_t bytes = count * km_sums_stride(dim) * 3 * sizeof(int64_t);
    size_t copies = KM_MAX(COPY_BYTES / bytes, (LOCKS_PER_WORKER * workers - 1) / count + 1);
    copies = KM_MIN(copies, workers);
    km_shared_sums sums = {count,
                           dim,
                           origins,
                           counted,
                           workers,
                           copies,
                           .copies = km_alloc(copies, sizeof(sums_copy)),
                           .left = km_alloc(count, sizeof(atomic_bool))};
    for (size_t i = 0; i < copies; i++) {
        sums_copy *copy = &sums.copies[i];
        copy->clusters = km_alloc(count, sizeof(km_exact_sums *));
        if (i + copies < workers)
            copy->locks = km_alloc_aligned(KM_MIN(count, MOST_LOCKS), sizeof(lock));
        for (size_t c = 0; copy->locks && c < KM_MIN(count, MOST_LOCKS); c++)
            pthread_mutex_init(&copy->locks[c].mutex, NULL);
    }
    return km_copy(&sums, 1, sizeof sums);
}

void km_shared_sums_free(km_shared_sums *sums)
{
    for (sums_copy *copy = sums->copies; copy < sums->copies + sums->copy_count; copy++) {
        for (size_t c = 0; c < sums->count; c++)
            km_exact_sums_free(copy->clusters[c]);
        free(copy->clusters);
        free(copy->locks);
    }
    free(sums->copies);
    free(sums->left);
    free(sums);
}

/* A counting sort of the list, or with no `rows` of every row. ends[key] is where a key ends. */
static inline void sort_by_key(const uint32_t *keys, const uint32_t *rows, size_t count,
                               size_t key_count, uint32_t *sorted, uint32_t *ends)
{
    size_t factor = rows ? 1 : 2;
    memset(ends, 0, (key_count + 1) * sizeof *ends);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        ends[keys[i] * factor + 1]++;
    for (size_t key = 0; key < key_count; key++)
        ends[key + 1] += ends[key];
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; i++)
        sorted[ends[keys[i] * factor]++] = rows ? rows[i] : i;
}

/* Has the start of each row come from memory, up to entry `end` of the list. */
static void fetch_rows(const km_rows *rows, const uint32_t *list, size_t *next, size_t end)
{
    size_t row_bytes = rows->dim * km_type_size(rows->type), size = KM_MIN(row_bytes, 512);
    for (; *next < end; ++*next) {
        const char *row = (const char *)rows->values + list[*next] * row_bytes;
        for (size_t at = 0; at < size; at += KM_CACHE_LINE)
            __builtin_prefetch(row + at);
        __builtin_prefetch(row + size - 1);
    }
}

static void add_run(km_shared_sums *sums, size_t worker, size_t key, km_run run)
{
    const sums_copy *copy = &sums->copies[worker % sums->copy_count];
    size_t c = key / 2;
    run.origin = sums->origins + c * km_sums_half(sums->dim);
    run.leaving = key % 2;
    if (run.leaving && !sums->left[c])
        sums->left[c] = true;
    if (copy->locks)
        pthread_mutex_lock(&copy->locks[c % MOST_LOCKS].mutex);
    if (!copy->clusters[c])
        __atomic_store_n(&copy->clusters[c], km_exact_sums_new(sums->dim, sums->counted),
                         __ATOMIC_RELAXED);
    km_exact_sums_add(copy->clusters[c], &run);
    if (copy->locks)
        pthread_mutex_unlock(&copy->locks[c % MOST_LOCKS].mutex);
}

/* The sums of very many clusters outgrow the caches. */
static void fetch_cluster(const km_shared_sums *sums, size_t worker, size_t c)
{
    const km_exact_sums *own =
        __atomic_load_n(&sums->copies[worker % sums->copy_count].clusters[c], __ATOMIC_RELAXED);
    if (own)
        km_exact_sums_fetch(own, sums->dim, sums->origins + c * km_sums_half(sums->dim));
}

/* Adds the sorted rows of the keys from `key` to `end_key`. */
static void add_sorted(km_shared_sums *sums, size_t worker, const km_rows *rows,
                       const uint32_t *sorted, const uint32_t *ends, size_t key, size_t end_key)
{
    size_t count = ends[2 * sums->count - 1], first = key ? ends[key - 1] : 0;
    size_t longest = sums->dim < KM_LONGEST_RUN ? KM_LONGEST_RUN : WIDE_RUN;
    /* Where most rows are summed, labeling has just had them in the cache. */
    size_t fetched = 2 * count < rows->count ? first : count;
    for (; key < end_key; key++) {
        for (size_t length; first < ends[key]; first += length) {
            length = KM_MIN(ends[key] - first, longest);
            fetch_rows(rows, sorted, &fetched, KM_MIN(first + length + FETCHED_ROWS, count));
            add_run(sums, worker, key, (km_run){rows, sorted + first, .count = length});
        }
    }
}

static size_t key_at(km_changes changes, size_t i)
{
    return changes.rows ? changes.keys[i] : 2 * (size_t)changes.keys[i];
}

void km_shared_sums_add(km_shared_sums *sums, size_t worker, const km_rows *rows,
                        km_changes changes)
{
    size_t key_count = 2 * sums->count;
    if (key_count > MOST_SORTED_KEYS) {
        for (uint32_t i = 0; i < changes.count; i++) {
            if (i + 1 < changes.count)
                fetch_cluster(sums, worker, key_at(changes, i + 1) / 2);
            add_run(sums, worker, key_at(changes, i),
                    (km_run){rows, changes.rows ? changes.rows + i : &i, .count = 1});
        }
        return;
    }
    uint32_t ends[MOST_SORTED_KEYS + 1];
    if (changes.rows)
        sort_by_key(changes.keys, changes.rows, changes.count, key_count, changes.sorted, ends);
    else
        sort_by_key(changes.keys, NULL, changes.count, key_count, changes.sorted, ends);
    /* Workers that share sums start at different clusters. */
    size_t start = key_count * worker / sums->workers;
    add_sorted(sums, worker, rows, changes.sorted, ends, start, key_count);
    add_sorted(sums, worker, rows, changes.sorted, ends, 0, start);
}

km_exact_sums **km_shared_sums_collect(km_shared_sums *sums, size_t cluster, bool *left)
{
    km_exact_sums **total = &sums->copies->clusters[cluster];
    for (size_t i = 1; i < sums->copy_count; i++) {
        km_exact_sums **part = &sums->copies[i].clusters[cluster];
        if (*part && *total) {
            km_exact_sums_merge(*total, *part);
            km_exact_sums_clear(*part);
        } else if (*part) {
            *total = *part;
            *part = NULL;
        }
    }
    *left = atomic_exchange(&sums->left[cluster], false);
    return total;
}
