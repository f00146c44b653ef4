#include "kernel/label_sums.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Workers get sums of their own while all fit in this; and always so many that few must wait. */
enum { COPY_BYTES = 4 << 20, LOCKS_PER_WORKER = 4, MOST_LOCKS = 4096 };

/* In a cluster of fewer rows, one that leaves too often takes a sum's only large term with it. */
enum { FEWEST_KEPT_ROWS = 12 };

/* Scattered rows are fetched so many ahead. Wide ones go in shorter runs, to stay in the cache. */
enum { FETCHED_ROWS = 12, WIDE_RUN = 32 };

/* With more, a block has hardly two rows of a cluster. */
enum { MOST_SORTED_KEYS = 1 << 14 };

enum { VALUES_PER_TASK = 16384 };

typedef struct {
    _Alignas(KM_CACHE_LINE) pthread_mutex_t mutex;
} lock;

typedef struct {
    km_exact_sums **clusters; /* each is made when it gets its first row */
    lock *locks;              /* NULL if one worker has these sums to itself */
} sums_copy;

typedef struct {
    _Alignas(KM_CACHE_LINE) size_t room;

    /* Rows to add or take out. A key is twice the cluster, plus 1 for a row that leaves it. */
    uint32_t *rows, *keys, *sorted;
} workspace;

typedef struct {
    bool afresh; /* its sums were cleared, so all its rows must be added */
    bool small;
    atomic_bool left; /* by some row, in this pass */
} cluster_flags;

struct km_label_sums {
    size_t count, dim;
    km_pool *pool;
    const double *centers, *variances;
    double *origins; /* km_sums_half(dim) to a cluster */
    double *rounded;

    size_t copy_count;
    sums_copy *copies; /* the first collects the others */
    workspace *workspaces;

    km_row_notes previous; /* every row's label in the last pass, or none */
    cluster_flags *flags;
    size_t afresh_count;
    bool tracking;     /* this pass fills in `previous`, and makes sums that rows can leave */
    bool known, again; /* the last pass did; rows are being added a second time */
};

km_label_sums *km_label_sums_new(size_t count, size_t dim, km_pool *pool)
{
    size_t workers = km_pool_size(pool), bytes = count * km_sums_stride(dim) * 3 * sizeof(int64_t);
    size_t copies = KM_MAX(COPY_BYTES / bytes, (LOCKS_PER_WORKER * workers - 1) / count + 1);
    km_label_sums sums = {
        .count = count,
        .dim = dim,
        .pool = pool,
        .origins = km_alloc_aligned(count * km_sums_half(dim), sizeof(double)),
        .copy_count = KM_MIN(copies, workers),
        .workspaces = km_alloc_zeroed_aligned(workers, sizeof(workspace)),
        .flags = km_alloc(count, sizeof(cluster_flags)),
    };
    sums.copies = km_alloc(sums.copy_count, sizeof *sums.copies);
    for (size_t i = 0; i < sums.copy_count; i++) {
        sums_copy *copy = &sums.copies[i];
        copy->clusters = km_alloc(count, sizeof(km_exact_sums *));
        if (i + sums.copy_count < workers)
            copy->locks = km_alloc_aligned(KM_MIN(count, MOST_LOCKS), sizeof(lock));
        for (size_t c = 0; copy->locks && c < KM_MIN(count, MOST_LOCKS); c++)
            pthread_mutex_init(&copy->locks[c].mutex, NULL);
    }
    return km_copy(&sums, 1, sizeof sums);
}

static void free_clusters(km_label_sums *sums)
{
    for (sums_copy *copy = sums->copies; copy < sums->copies + sums->copy_count; copy++) {
        for (size_t c = 0; c < sums->count; c++) {
            km_exact_sums_free(copy->clusters[c]);
            copy->clusters[c] = NULL;
        }
    }
}

void km_label_sums_free(km_label_sums *sums)
{
    if (!sums)
        return;
    free_clusters(sums);
    for (size_t i = 0; i < sums->copy_count; i++) {
        free(sums->copies[i].clusters);
        free(sums->copies[i].locks);
    }
    for (size_t i = 0; i < km_pool_size(sums->pool); i++)
        free(sums->workspaces[i].rows);
    free(sums->copies);
    free(sums->workspaces);
    free(sums->origins);
    km_row_notes_release(&sums->previous);
    free(sums->flags);
    free(sums);
}

void km_label_sums_remember(km_label_sums *sums, km_allowance *allowance)
{
    /* With more clusters than that, finding a label dwarfs summing a row. */
    if (sums->count > UINT16_MAX || allowance->rows > INT32_MAX)
        return;
    sums->previous = km_row_notes_make(KM_LABEL_BYTES, allowance);
    if (sums->previous.rows == allowance->rows)
        return;
    allowance->budget += sums->previous.held * KM_LABEL_BYTES;
    km_row_notes_release(&sums->previous);
}

/*
 * Where a cluster is summed from: a place that stays as the center drifts, yet within 64 standard
 * deviations of it, which costs its variance 12 bits at most. That is 0 for most tables. A variance
 * that is next to nothing may be mere rounding, and then only the center itself is safe.
 */
static double origin_for(double center, double variance)
{
    if (center * center <= 64 * 64 * variance)
        return 0;
    if (center * center * 0x1p-44 >= variance)
        return center;
    double step = ldexp(64, (ilogb(variance) >> 2) * 2);
    return rint(center / step) * step;
}

typedef void cluster_task(km_label_sums *sums, size_t cluster);

typedef struct {
    km_label_sums *sums;
    cluster_task *task;
    size_t share;
} cluster_job;

static void run_share(void *context, size_t worker, size_t index)
{
    const cluster_job *job = context;
    (void)worker;
    for (size_t c = index * job->share; c < KM_MIN((index + 1) * job->share, job->sums->count); c++)
        job->task(job->sums, c);
}

static void for_clusters(km_label_sums *sums, cluster_task *task)
{
    cluster_job job = {sums, task, VALUES_PER_TASK / sums->dim + 1};
    km_pool_for(sums->pool, (sums->count - 1) / job.share + 1, run_share, &job);
    sums->afresh_count = 0;
    for (size_t c = 0; c < sums->count; c++)
        sums->afresh_count += sums->flags[c].afresh;
}

static void begin_cluster(km_label_sums *sums, size_t c)
{
    size_t dim = sums->dim;
    double *origin = sums->origins + c * km_sums_half(dim);
    const double *center = sums->centers + c * dim, *variances = sums->variances + c * dim;
    bool afresh = !sums->known || sums->flags[c].small;
    for (size_t j = 0; j < km_sums_half(dim); j++) {
        double wanted = j < dim ? origin_for(center[j], variances[j]) : 0;
        afresh = afresh || wanted != origin[j];
        origin[j] = wanted;
    }
    sums->flags[c].afresh = afresh;
    if (afresh && sums->copies->clusters[c])
        km_exact_sums_clear(sums->copies->clusters[c]);
}

void km_label_sums_begin(km_label_sums *sums, const double *centers, const double *variances)
{
    sums->centers = centers;
    sums->variances = variances;
    /* The first variances will move every origin, so sums that precede them cannot be kept. */
    for (size_t i = 0; sums->previous.rows && !sums->tracking && i < sums->count * sums->dim; i++)
        if ((sums->tracking = variances[i] > 0))
            free_clusters(sums);
    for_clusters(sums, begin_cluster);
}

static workspace *workspace_for(km_label_sums *sums, size_t worker, size_t rows)
{
    workspace *work = &sums->workspaces[worker];
    if (work->room < rows) {
        size_t room = 2 * rows + 16;
        free(work->rows);
        uint32_t *all = km_alloc_aligned(3 * room, sizeof *all);
        *work = (workspace){rows, all, all + room, all + 2 * room};
    }
    return work;
}

static size_t list_moved(const uint32_t *labels, const uint16_t *previous, size_t count,
                         uint32_t *moved)
{
    size_t found = 0;
    for (uint32_t i = 0; i < count; i++)
        if (labels[i] != previous[i])
            moved[found++] = i;
    return found;
}

const km_label_kernels km_label_kernels_scalar = {list_moved};

/* Lists what the sums need to be right for the new labels, and remembers those. */
static size_t list_changes(const km_label_sums *sums, workspace *work, const uint32_t *labels,
                           uint16_t *previous, size_t count)
{
    const cluster_flags *flags = sums->flags;
    uint32_t *rows = work->rows, *keys = work->keys, *moved = work->sorted;
    size_t found = 0;
    for (uint32_t i = 0, end = sums->afresh_count ? (uint32_t)count : 0; i < end; i++) {
        uint32_t label = labels ? labels[i] : previous[i];
        rows[found] = i;
        keys[found] = 2 * label;
        found += flags[label].afresh;
    }
    if (!labels)
        return found;
    size_t moved_count = KM_ISA_PICK(km_label_kernels)->list_moved(labels, previous, count, moved);
    for (const uint32_t *row = moved; row < moved + moved_count; row++) {
        rows[found] = *row;
        keys[found] = 2 * labels[*row];
        found += !flags[labels[*row]].afresh;
        rows[found] = *row;
        keys[found] = 2U * previous[*row] + 1;
        found += !flags[previous[*row]].afresh;
        previous[*row] = (uint16_t)labels[*row];
    }
    return found;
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

static void add_run(km_label_sums *sums, size_t worker, size_t key, km_run run)
{
    const sums_copy *copy = &sums->copies[worker % sums->copy_count];
    size_t c = key / 2;
    run.origin = sums->origins + c * km_sums_half(sums->dim);
    run.leaving = key % 2;
    if (run.leaving && !sums->flags[c].left)
        sums->flags[c].left = true;
    if (copy->locks)
        pthread_mutex_lock(&copy->locks[c % MOST_LOCKS].mutex);
    if (!copy->clusters[c])
        __atomic_store_n(&copy->clusters[c], km_exact_sums_new(sums->dim, sums->tracking),
                         __ATOMIC_RELAXED);
    km_exact_sums_add(copy->clusters[c], &run);
    if (copy->locks)
        pthread_mutex_unlock(&copy->locks[c % MOST_LOCKS].mutex);
}

/* The sums of very many clusters outgrow the caches. */
static void fetch_cluster(const km_label_sums *sums, size_t worker, size_t c)
{
    const km_exact_sums *own =
        __atomic_load_n(&sums->copies[worker % sums->copy_count].clusters[c], __ATOMIC_RELAXED);
    if (own)
        km_exact_sums_fetch(own, sums->dim, sums->origins + c * km_sums_half(sums->dim));
}

/* Adds the sorted rows of the keys from `key` to `end_key`. */
static void add_sorted(km_label_sums *sums, size_t worker, const km_rows *rows,
                       const uint32_t *ends, size_t key, size_t end_key)
{
    const uint32_t *sorted = sums->workspaces[worker].sorted;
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

void km_label_sums_add(km_label_sums *sums, size_t worker, const km_rows *rows, uint64_t first_row,
                       const uint32_t *labels)
{
    workspace *work = workspace_for(sums, worker, rows->count);
    uint16_t *previous =
        sums->tracking ? km_row_notes_open(&sums->previous, first_row, rows->count) : NULL;
    bool all = !previous || (labels && sums->afresh_count == sums->count);
    size_t count = all ? rows->count : list_changes(sums, work, labels, previous, rows->count);
    for (size_t i = 0; all && previous && i < count; i++)
        previous[i] = (uint16_t)labels[i];
    if (previous)
        km_row_notes_close(&sums->previous, first_row, rows->count, previous);
    size_t key_count = 2 * sums->count;
    if (key_count > MOST_SORTED_KEYS) {
        for (uint32_t i = 0; i < count; i++) {
            if (i + 1 < count)
                fetch_cluster(sums, worker, all ? labels[i + 1] : work->keys[i + 1] / 2);
            add_run(sums, worker, all ? 2 * labels[i] : work->keys[i],
                    (km_run){rows, all ? &i : work->rows + i, .count = 1});
        }
        return;
    }
    uint32_t ends[MOST_SORTED_KEYS + 1];
    if (all)
        sort_by_key(labels, NULL, count, key_count, work->sorted, ends);
    else
        sort_by_key(work->keys, work->rows, count, key_count, work->sorted, ends);
    /* Workers that share sums start at different clusters. */
    size_t start = key_count * worker / km_pool_size(sums->pool);
    add_sorted(sums, worker, rows, ends, start, key_count);
    add_sorted(sums, worker, rows, ends, 0, start);
}

/* Brings a cluster's sums together in the first copy. */
static void collect_cluster(km_label_sums *sums, size_t c)
{
    km_exact_sums **total = &sums->copies->clusters[c];
    for (size_t i = 1; i < sums->copy_count; i++) {
        km_exact_sums **part = &sums->copies[i].clusters[c];
        if (*part && *total) {
            km_exact_sums_merge(*total, *part);
            km_exact_sums_clear(*part);
        } else if (*part) {
            *total = *part;
            *part = NULL;
        }
    }
    const double *center = sums->centers + c * sums->dim;
    const double *origin = sums->origins + c * km_sums_half(sums->dim);
    double *shift = *total ? (*total)->shift : NULL;
    for (size_t j = 0, dim = sums->dim; shift && j < dim; j++)
        shift[j] = center[j] - origin[j];
}

static void end_cluster(km_label_sums *sums, size_t c)
{
    cluster_flags *flags = &sums->flags[c];
    if (sums->again && !flags->afresh)
        return;
    collect_cluster(sums, c);
    km_exact_sums *total = sums->copies->clusters[c];
    flags->afresh = flags->left && !km_exact_sums_settle(total);
    flags->left = false;
    size_t stride = km_sums_stride(sums->dim);
    if (flags->afresh)
        km_exact_sums_clear(total);
    if (total)
        km_exact_sums_round(total, sums->rounded + c * stride);
    else
        memset(sums->rounded + c * stride, 0, stride * sizeof *sums->rounded);
    flags->small = km_sums_of(sums->rounded, sums->dim, c).rows < FEWEST_KEPT_ROWS;
}

bool km_label_sums_end(km_label_sums *sums, double *rounded)
{
    sums->rounded = rounded;
    for_clusters(sums, end_cluster);
    sums->known = sums->tracking;
    sums->again = sums->afresh_count > 0;
    return !sums->again;
}

km_exact_sums **km_label_sums_take(km_label_sums *sums)
{
    for_clusters(sums, collect_cluster);
    km_exact_sums **taken = sums->copies->clusters;
    sums->copies->clusters = km_alloc(sums->count, sizeof(km_exact_sums *));
    return taken;
}
