#include "kernel/label_sums.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernel/shared_sums.h"

/* In a cluster of fewer rows, one that leaves too often takes a sum's only large term with it. */
enum { FEWEST_KEPT_ROWS = 12 };

enum { VALUES_PER_TASK = 16384 };

typedef struct {
    _Alignas(KM_CACHE_LINE) size_t room;
    uint32_t *rows, *keys, *sorted; /* for km_changes */
} workspace;

typedef struct {
    bool afresh; /* its sums were cleared, so all its rows must be added */
    bool small;
} cluster_flags;

struct km_label_sums {
    size_t count, dim;
    km_pool *pool;
    const double *centers, *variances;
    double *origins; /* km_sums_half(dim) to a cluster */
    double *rounded;
    km_exact_sums **taken;

    km_shared_sums *shared;
    workspace *workspaces;

    km_row_notes previous; /* every row's label in the last pass, or none */
    cluster_flags *flags;
    size_t afresh_count;
    bool tracking;     /* this pass fills in `previous`, and makes sums that rows can leave */
    bool known, again; /* the last pass did; rows are being added a second time */
};

static km_shared_sums *shared_for(const km_label_sums *sums)
{
    return km_shared_sums_new(sums->count, sums->dim, sums->origins, sums->tracking,
                              km_pool_size(sums->pool));
}

km_label_sums *km_label_sums_new(size_t count, size_t dim, km_pool *pool)
{
    km_label_sums sums = {
        .count = count,
        .dim = dim,
        .pool = pool,
        .origins = km_alloc_aligned(count * km_sums_half(dim), sizeof(double)),
        .workspaces = km_alloc_zeroed_aligned(km_pool_size(pool), sizeof(workspace)),
        .flags = km_alloc(count, sizeof(cluster_flags)),
    };
    sums.shared = shared_for(&sums);
    return km_copy(&sums, 1, sizeof sums);
}

void km_label_sums_free(km_label_sums *sums)
{
    if (!sums)
        return;
    km_shared_sums_free(sums->shared);
    for (size_t i = 0; i < km_pool_size(sums->pool); i++)
        free(sums->workspaces[i].rows);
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
    km_exact_sums *total = *km_shared_sums_collect(sums->shared, c, &(bool){false});
    if (afresh && total)
        km_exact_sums_clear(total);
}

void km_label_sums_begin(km_label_sums *sums, const double *centers, const double *variances)
{
    sums->centers = centers;
    sums->variances = variances;
    /* The first variances will move every origin, so sums that precede them cannot be kept. */
    for (size_t i = 0; sums->previous.rows && !sums->tracking && i < sums->count * sums->dim; i++) {
        sums->tracking = variances[i] > 0;
        if (sums->tracking) {
            km_shared_sums_free(sums->shared);
            sums->shared = shared_for(sums);
        }
    }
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
    km_shared_sums_add(
        sums->shared, worker, rows,
        (km_changes){count, all ? NULL : work->rows, all ? labels : work->keys, work->sorted});
}

/* As km_shared_sums_collect, and tells the sums where the center is. */
static km_exact_sums **collect(km_label_sums *sums, size_t c, bool *left)
{
    km_exact_sums **total = km_shared_sums_collect(sums->shared, c, left);
    const double *center = sums->centers + c * sums->dim;
    const double *origin = sums->origins + c * km_sums_half(sums->dim);
    double *shift = *total ? (*total)->shift : NULL;
    for (size_t j = 0, dim = sums->dim; shift && j < dim; j++)
        shift[j] = center[j] - origin[j];
    return total;
}

static void end_cluster(km_label_sums *sums, size_t c)
{
    cluster_flags *flags = &sums->flags[c];
    if (sums->again && !flags->afresh)
        return;
    bool left;
    km_exact_sums *total = *collect(sums, c, &left);
    flags->afresh = left && !km_exact_sums_settle(total);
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

static void take_cluster(km_label_sums *sums, size_t c)
{
    km_exact_sums **total = collect(sums, c, &(bool){false});
    sums->taken[c] = *total;
    *total = NULL;
}

km_exact_sums **km_label_sums_take(km_label_sums *sums)
{
    sums->taken = km_alloc(sums->count, sizeof(km_exact_sums *));
    for_clusters(sums, take_cluster);
    return sums->taken;
}
