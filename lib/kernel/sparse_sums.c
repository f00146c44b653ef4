/*
 * Terms wait in a list per worker and cluster until there are about as many as the sums have
 * entries, and then all get their entries at once. Rows that last wait as they are.
 */
#include "kernel/sparse_sums.h"

#include <math.h>
#include <stdlib.h>

#include "base/binned.h"
#include "base/memory.h"
#include "kernel/exact_vector.h"

enum { FEWEST_WAITING = 4096, MOST_QUEUED = 1 << 19 /* rows in all */ };

/* A cluster has two vectors: that of its features, and one of these. */
enum { ROWS, WEIGHT, SQUARES, SCALARS };

typedef struct {
    km_sparse row;
    double scale, sign, weight;
    km_long_sum squares;
} change;

struct km_sparse_sums {
    size_t references, count, workers;
    km_buffer *lists;       /* worker by worker, one for each km_exact_vector */
    km_buffer *queues;      /* likewise of whole rows, for each cluster */
    pthread_mutex_t *locks; /* of each cluster */
    km_exact_vector vectors[];
};

km_sparse_sums *km_sparse_sums_new(size_t clusters, size_t workers)
{
    km_sparse_sums *sums = km_alloc(1, sizeof *sums + 2 * clusters * sizeof(km_exact_vector));
    sums->references = 1;
    sums->count = 2 * clusters;
    sums->workers = workers;
    sums->lists = km_alloc(workers * 3 * clusters, sizeof *sums->lists);
    sums->queues = sums->lists + workers * sums->count;
    sums->locks = km_alloc(clusters, sizeof(pthread_mutex_t));
    for (size_t c = 0; c < clusters; c++)
        pthread_mutex_init(&sums->locks[c], NULL);
    return sums;
}

km_sparse_sums *km_sparse_sums_hold(km_sparse_sums *sums)
{
    sums->references++;
    return sums;
}

void km_sparse_sums_drop(km_sparse_sums *sums)
{
    if (!sums || --sums->references > 0)
        return;
    for (km_exact_vector *each = sums->vectors; each < sums->vectors + sums->count; each++)
        km_exact_vector_release(each);
    for (size_t i = 0; i < sums->workers * sums->count / 2 * 3; i++)
        free(sums->lists[i].bytes);
    free(sums->lists);
    free(sums->locks);
    free(sums);
}

/* Lists each value times `scale`, as rounded, and then exactly times `factor`. */
static void list_terms(km_buffer *list, km_sparse row, double scale, double factor)
{
    km_term *next = (km_term *)km_buffer_reserve(list, 2 * sizeof(km_term) * row.count);
    for (size_t i = 0; i < row.count; i++) {
        double product = km_sparse_value(&row, i) * scale * factor;
        if (product != 0)
            *next++ = (km_term){row.indexes[i], product};
    }
    for (size_t i = 0; fabs(factor) != 1 && i < row.count; i++) {
        double value = km_sparse_value(&row, i) * scale,
               rest = fma(value, factor, -(value * factor));
        if (rest != 0)
            *next++ = (km_term){row.indexes[i], rest};
    }
    list->size = (size_t)((char *)next - list->bytes);
}

static void list_scalars(km_buffer *list, const change *made)
{
    static const uint32_t indexes[] = {ROWS, WEIGHT, SQUARES, SQUARES};
    km_long_sum squares = made->squares;
    double weight = made->weight, high = weight * squares.high;
    double values[] = {made->sign, weight, high,
                       fma(weight, squares.high, -high) + weight * squares.low};
    list_terms(list, (km_sparse){indexes, values, KM_LENGTH(values), true}, 1, 1);
}

/* How many times over a list has the length at which it is added. */
static size_t overdue(const km_sparse_sums *sums, const km_exact_vector *self,
                      const km_buffer *list)
{
    return list->size / sizeof(km_term) / (3 * self->entries / sums->workers + FEWEST_WAITING);
}

static void add_due(const km_sparse_sums *sums, km_exact_vector own[2], km_buffer lists[2])
{
    for (size_t i = 0; i < 2; i++)
        if (overdue(sums, own + i, lists + i))
            km_exact_vector_add(own + i, lists + i);
}

/* Many rows of one cluster in a row find its sums in the cache. */
static void add_queue(km_sparse_sums *sums, size_t worker, size_t cluster, km_buffer *queue)
{
    km_exact_vector *own = &sums->vectors[2 * cluster];
    km_buffer *lists = &sums->lists[worker * sums->count + 2 * cluster];
    const change *changes = (const change *)queue->bytes;
    for (size_t i = 0, count = queue->size / sizeof *changes; i < count; i++) {
        change made = changes[i];
        km_sparse_prefetch(&changes[KM_MIN(i + 4, count - 1)].row);
        size_t done = fabs(made.weight) == 1
                          ? km_exact_vector_add_row(own, made.row, made.scale * made.weight,
                                                    &changes[KM_MIN(i + 1, count - 1)].row)
                          : 0;
        if (done < made.row.count)
            list_terms(
                lists,
                (km_sparse){made.row.indexes + done,
                            (const char *)made.row.values + done * km_sparse_value_size(&made.row),
                            made.row.count - (uint32_t)done, made.row.wide},
                made.scale, made.weight);
        list_scalars(lists + 1, &made);
        add_due(sums, own, lists);
    }
    queue->size = 0;
}

static void submit(km_sparse_sums *sums, size_t worker, size_t cluster, bool lasting,
                   const change *made)
{
    size_t clusters = sums->count / 2, due;
    km_exact_vector *own = &sums->vectors[2 * cluster];
    km_buffer *queue = &sums->queues[worker * clusters + cluster];
    km_buffer *lists = &sums->lists[worker * sums->count + 2 * cluster];
    if (lasting) {
        km_buffer_append(queue, made, sizeof *made);
        due = queue->size / sizeof *made * sums->workers * clusters / MOST_QUEUED;
    } else {
        list_terms(lists, made->row, made->scale, made->weight);
        list_scalars(lists + 1, made);
        due = KM_MAX(overdue(sums, own, lists), overdue(sums, own + 1, lists + 1));
    }
    /* Another worker that is at this cluster is not waited for at once. */
    if (due == 0 ||
        (due > 3 ? pthread_mutex_lock : pthread_mutex_trylock)(&sums->locks[cluster]) != 0)
        return;
    add_queue(sums, worker, cluster, queue);
    add_due(sums, own, lists);
    pthread_mutex_unlock(&sums->locks[cluster]);
}

void km_sparse_sums_move(km_sparse_sums *sums, size_t worker, size_t from, size_t to, bool lasting,
                         const km_rows *rows, size_t row)
{
    if (from == to)
        return;
    double scale = km_rows_scale(rows, row);
    change made = {rows->sparse[row], scale, 1, km_rows_weight(rows, row),
                   km_sparse_squares(&rows->sparse[row], scale)};
    submit(sums, worker, to, lasting, &made);
    made.sign = -1;
    made.weight = -made.weight;
    if (from != SIZE_MAX)
        submit(sums, worker, from, lasting, &made);
}

void km_sparse_sums_add_group(km_sparse_sums *sums, size_t cluster, const km_sparse *mean,
                              double weight, double squares)
{
    submit(sums, 0, cluster, false, &(change){*mean, 1, 0, weight, km_sparse_squares(mean, 1)});
    list_terms(&sums->lists[2 * cluster + 1], (km_sparse){&(uint32_t){SQUARES}, &squares, 1, true},
               1, 1);
}

static void settle_vector(km_sparse_sums *sums, size_t index)
{
    km_buffer *all = &sums->lists[index];
    for (size_t worker = 1; worker < sums->workers; worker++) {
        km_buffer *list = all + worker * sums->count;
        km_buffer_append(all, list->bytes, list->size);
        free(list->bytes);
        *list = (km_buffer){0};
    }
    km_exact_vector_add(&sums->vectors[index], all);
    km_exact_vector_drop_zeros(&sums->vectors[index], false);
    free(all->bytes);
    *all = (km_buffer){0};
}

static void settle_cluster(void *context, size_t worker, size_t cluster)
{
    km_sparse_sums *sums = context;
    for (worker = 0; worker < sums->workers; worker++)
        add_queue(sums, 0, cluster, &sums->queues[worker * sums->count / 2 + cluster]);
    settle_vector(sums, 2 * cluster);
    settle_vector(sums, 2 * cluster + 1);
}

void km_sparse_sums_settle(km_sparse_sums *sums, km_pool *pool)
{
    km_pool_for(pool, sums->count / 2, settle_cluster, sums);
}

km_sparse_sums *km_sparse_sums_wire(km_wire *wire, km_sparse_sums *sums, size_t clusters)
{
    if (km_wire_reading(wire))
        sums = km_wire_require(wire, clusters <= wire->in.size / 16)
                   ? km_sparse_sums_new(clusters, 1)
                   : NULL;
    for (size_t v = 0; sums && v < sums->count; v++)
        km_exact_vector_wire(wire, &sums->vectors[v], v % 2 ? SCALARS - 1 : KM_MAX_SPARSE_FEATURES);
    return sums;
}

km_sparse_totals km_sparse_sums_totals(const km_sparse_sums *sums, size_t cluster)
{
    km_sparse scalars = km_exact_vector_over(&sums->vectors[2 * cluster + 1], 1);
    double values[SCALARS];
    km_sparse_spread(&scalars, SCALARS, 0, values);
    km_sparse_release(&scalars);
    return (km_sparse_totals){values[ROWS], values[WEIGHT], values[SQUARES]};
}

km_sparse km_sparse_sums_mean(const km_sparse_sums *sums, size_t cluster)
{
    return km_exact_vector_over(&sums->vectors[2 * cluster],
                                km_sparse_sums_totals(sums, cluster).weight);
}

void km_sparse_sums_merge(km_sparse_sums *into, const km_sparse_sums *from)
{
    for (size_t v = 0; v < into->count; v++)
        km_exact_vector_merge(&into->vectors[v], &from->vectors[v]);
}

double km_sparse_sums_error(const km_sparse_sums *sums, size_t cluster, const km_sparse *point)
{
    const km_exact_vector *own = &sums->vectors[2 * cluster];
    int64_t sum[KM_WIDE_BINS + 1] = {0};
    km_exact_vector_add_product(sum, 1, 1, own + 1, SQUARES);
    for (size_t i = 0; i < point->count; i++) {
        double value = km_sparse_value(point, i);
        km_exact_vector_add_product(sum, value, -2, own, point->indexes[i]);
        km_exact_vector_add_product(sum, value, value, own + 1, WEIGHT);
    }
    /* Any less is the rounding of the rows' squares, or of the point. */
    double error = km_binned_value(sum, KM_WIDE_BINS);
    return error > km_sparse_sums_totals(sums, cluster).squares * 0x1p-98 ? error : 0;
}
