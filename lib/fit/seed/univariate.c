/*
 * Optimal clusters are runs of the sorted values, and the cost of a run obeys the quadrangle
 * inequality. So the least sum of squares is convex in k, and some penalty per cluster makes k
 * clusters the best of any number (Aggarwal, Schieber and Tokuyama; Grønlund et al.). Each trial of
 * a penalty takes O(n log n) time and O(n) memory, whatever k is.
 */
#include "fit/seed/univariate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { BLOCK = 16, GUESSES = 8 };

typedef struct {
    double weight, mean, squares; /* the last about the mean */
} run;

static inline run join(run a, run b)
{
    double weight = a.weight + b.weight, share = b.weight / weight, gap = b.mean - a.mean;
    return (run){weight, share < 0.5 ? a.mean + gap * share : b.mean - gap * (a.weight / weight),
                 a.squares + b.squares + gap * gap * (a.weight * share)};
}

/*
 * Differences of prefix sums would lose a tight group beside a distant value. Here any run is
 * joined from up to four stored ones, as in a disjoint sparse table over blocks of values.
 */
typedef struct {
    size_t count, blocks;
    run *values;        /* distinct, rising */
    run *heads, *tails; /* per value: its block up to it, and from it on */
    run *spans; /* per level and block: those between it and the middle of its 2 << level blocks */
} run_table;

static run *distinct_values(const km_rows *rows, size_t *distinct)
{
    km_keyed *order = km_alloc(rows->count, sizeof *order);
    for (size_t i = 0; i < rows->count; i++)
        order[i] = (km_keyed){km_rows_value(rows, i, 0), i};
    km_sort_by_key(order, rows->count);
    run *values = km_alloc(rows->count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        count += i == 0 || order[i].key != order[i - 1].key;
        values[count - 1].mean = order[i].key;
        values[count - 1].weight += km_rows_weight(rows, order[i].index);
    }
    free(order);
    *distinct = count;
    return values;
}

static run_table tabulate(const km_rows *rows)
{
    size_t count, levels = 0;
    run *values = distinct_values(rows, &count);
    size_t blocks = (count + BLOCK - 1) / BLOCK;
    while ((size_t)1 << levels < blocks)
        levels++;
    run *heads = km_copy(values, count, sizeof(run)), *tails = km_copy(values, count, sizeof(run));
    run *spans = km_alloc(levels * blocks, sizeof *spans);
    for (size_t i = 1, back = count - 1; i < count; i++, back--) {
        if (i % BLOCK)
            heads[i] = join(heads[i - 1], values[i]);
        if (back % BLOCK)
            tails[back - 1] = join(values[back - 1], tails[back]);
    }
    for (size_t half = 1, level = 0; level < levels; level++, half *= 2)
        for (size_t middle = half; middle < blocks; middle += 2 * half) {
            run *span = spans + level * blocks;
            for (size_t b = middle - 1; b > middle - half; b--)
                span[b - 1] = join(tails[b * BLOCK], span[b]);
            for (size_t b = middle + 1; b < KM_MIN(middle + half, blocks); b++)
                span[b] = join(span[b - 1], tails[(b - 1) * BLOCK]);
        }
    return (run_table){count, blocks, values, heads, tails, spans};
}

/* The values from `first` up to `end`. */
static run run_of(const run_table *table, size_t first, size_t end)
{
    size_t left = first / BLOCK, right = (end - 1) / BLOCK;
    if (left != right) {
        const run *span = table->spans + (63 - __builtin_clzll(left ^ right)) * table->blocks;
        return join(join(table->tails[first], span[left]),
                    join(span[right], table->heads[end - 1]));
    }
    run all = table->values[first];
    while (++first < end)
        all = join(all, table->values[first]);
    return all;
}

typedef struct {
    size_t count;   /* of clusters */
    size_t *starts; /* of each, and then the number of values */
    double squares;
} partition;

typedef struct {
    const run_table *table;
    double *least; /* per number of first values: their least sum of squares and penalties */
} program;

static double cost(const program *job, size_t start, size_t end)
{
    return job->least[start] + run_of(job->table, start, end).squares;
}

/* The first end after `lost` for which the last cluster had better start at `late` than `early`. */
static size_t takeover(const program *job, size_t early, size_t late, size_t lost)
{
    size_t won = job->table->count + 1;
    for (size_t step = 1; lost + 1 < won; step *= 2) {
        size_t end = lost + (step = KM_MIN(step, (won - lost) / 2));
        *(cost(job, late, end) <= cost(job, early, end) ? &won : &lost) = end;
    }
    return won;
}

/* The partition with the least sum of squares plus `penalty` per cluster (Hirschberg, Larmore). */
static partition solve(const run_table *table, double penalty)
{
    size_t n = table->count, front = 0, size = 1;
    program job = {table, km_alloc(n + 1, sizeof(double))};
    size_t *last_starts = km_alloc(n + 1, sizeof *last_starts);
    /* Starts of the last cluster, each the best from some end on until the next takes over. */
    struct candidate {
        size_t start, from;
    } *queue = km_alloc(n + 1, sizeof *queue);
    for (size_t end = 1; end <= n; end++) {
        while (front + 1 < size && queue[front + 1].from <= end)
            front++;
        last_starts[end] = queue[front].start;
        job.least[end] = cost(&job, queue[front].start, end) + penalty;
        size_t from = n + 1;
        for (; end < n && size > front; size--) {
            size_t own = KM_MAX(queue[size - 1].from, end + 1);
            if ((from = takeover(&job, queue[size - 1].start, end, own - 1)) > own)
                break;
        }
        if (from <= n)
            queue[size++] = (struct candidate){end, from};
    }
    partition found = {0};
    for (size_t end = n; end > 0; end = last_starts[end])
        found.count++;
    found.starts = km_alloc(found.count + 1, sizeof *found.starts);
    for (size_t end = n, c = found.count; end > 0; end = last_starts[end]) {
        found.starts[c--] = end;
        found.squares += run_of(table, last_starts[end], end).squares;
    }
    free(job.least);
    free(last_starts);
    free(queue);
    return found;
}

/*
 * Narrows two optimal partitions, of at most and at least k clusters, until one has k or both are
 * best under one penalty.
 */
static void narrow(const run_table *table, partition *few, partition *many, size_t k)
{
    double penalty = 2 * few->squares, count = 1;
    for (size_t trial = 0; few->count < k && k < many->count; trial++) {
        /* Sums of squares mostly fall as 1 / k². Failing that, try where the two cost the same. */
        double ratio = count / (double)k;
        penalty *= ratio * ratio * ratio;
        if (trial >= GUESSES)
            penalty = (few->squares - many->squares) / (double)(many->count - few->count);
        partition found = solve(table, penalty), *replaced = found.count <= k ? few : many;
        bool between = few->count < found.count && found.count < many->count;
        count = (double)found.count;
        free(between ? replaced->starts : found.starts);
        if (between)
            *replaced = found;
        else if (trial >= GUESSES)
            break;
    }
}

void km_univariate_kmeans(km_seeder *seeder, km_clusters *clusters, size_t k)
{
    run_table table = tabulate(&seeder->rows);
    size_t n = table.count;
    k = KM_MIN(k, n);
    partition few = {1, km_copy((size_t[]){0, n}, 2, sizeof n), run_of(&table, 0, n).squares};
    partition many = {n, km_alloc(n + 1, sizeof n), 0};
    for (size_t i = 0; i <= n; i++)
        many.starts[i] = i;
    narrow(&table, &few, &many, k);

    /*
     * Where a cluster of `many` lies within one of `few`, the two can swap tails at no cost. Some
     * such place gives k clusters: the first ones of `few`, and the last of `many`.
     */
    size_t surplus = many.count - k, shared = few.count == k ? k : 0;
    while (shared < k && many.starts[shared + surplus + 1] > few.starts[shared + 1])
        shared++;
    double *centers = km_alloc(k, sizeof *centers);
    for (size_t c = 0; c < k; c++)
        centers[c] = run_of(&table, c <= shared ? few.starts[c] : many.starts[c + surplus],
                            c < shared ? few.starts[c + 1] : many.starts[c + surplus + 1])
                         .mean;
    km_clusters_set(clusters, centers, k);
    km_seeder_lloyd(seeder, clusters, 1, 0);
    free(centers);
    free(few.starts);
    free(many.starts);
    free(table.values);
    free(table.heads);
    free(table.tails);
    free(table.spans);
}

bool km_univariate_levels(km_seeder *seeder, km_clusters *clusters)
{
    size_t count = SIZE_MAX;
    if (seeder->rows.dim == 1)
        free(distinct_values(&seeder->rows, &count));
    if (count > seeder->rows.count / 2)
        return false;
    km_univariate_kmeans(seeder, clusters, count);
    return true;
}
