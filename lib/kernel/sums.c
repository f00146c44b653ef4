#include "kernel/sums.h"

#include "base/memory.h"

/* Rows this wide are worth sorting by cluster, as many at a time as stay in the cache. */
enum { SORTED_DIM = 32, SORTED_VALUES = 1 << 16, BUCKETS = 4096 };

static void add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
                     const uint32_t *order, size_t count, double *sums)
{
    size_t dim = space->dim;
    for (size_t i = 0; i < count; i++) {
        size_t row = order ? order[i] : i;
        const double *center = space->centers + labels[row] * dim;
        double *offsets = sums + labels[row] * km_sums_stride(dim);
        double *squares = offsets + km_sums_half(dim);
        double weight = km_rows_weight(rows, row);
        for (size_t j = 0; j < dim; j++) {
            double offset = km_rows_value(rows, row, j) - center[j];
            offsets[j] += weight * offset;
            squares[j] += weight * offset * offset;
        }
        offsets[dim] += weight;
        squares[dim] += 1;
    }
}

static void fold(double *total, double *part, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        total[i] += part[i];
        part[i] = 0;
    }
}

const km_sum_kernels km_sum_kernels_scalar = {add_rows, fold};

/* Lists the rows so that neighboring clusters' come together, each cluster's still in order. */
static void sort_rows(const uint32_t *labels, size_t count, size_t clusters, uint32_t *order)
{
    size_t buckets = KM_MIN(clusters, BUCKETS);
    uint64_t scale = (((uint64_t)buckets << 32) + clusters - 1) / clusters;
    uint32_t next[BUCKETS + 1];
    memset(next, 0, (buckets + 1) * sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[KM_MIN(labels[i] * scale >> 32, buckets - 1) + 1]++;
    for (size_t bucket = 0; bucket < buckets; bucket++)
        next[bucket + 1] += next[bucket];
    for (uint32_t i = 0; i < count; i++)
        order[next[KM_MIN(labels[i] * scale >> 32, buckets - 1)]++] = i;
}

void km_sums_add_rows(const km_space *space, const km_rows *rows, const uint32_t *labels,
                      const uint32_t *order, size_t count, double *sums)
{
    const km_sum_kernels *kernels = KM_ISA_PICK(km_sum_kernels);
    size_t piece = KM_MAX(SORTED_VALUES / space->dim, 64);
    if (order || space->dim < SORTED_DIM || km_sums_are_few(space->count, space->dim) ||
        space->count > KM_MIN(piece, count)) {
        kernels->add_rows(space, rows, labels, order, count, sums);
        return;
    }
    uint32_t sorted[SORTED_VALUES / SORTED_DIM];
    for (size_t first = 0; first < count; first += piece) {
        km_rows some = km_rows_slice(rows, first, KM_MIN(piece, count - first));
        sort_rows(labels + first, some.count, space->count, sorted);
        kernels->add_rows(space, &some, labels + first, sorted, some.count, sums);
    }
}

void km_sums_fold(double *total, double *part, size_t count)
{
    KM_ISA_PICK(km_sum_kernels)->fold(total, part, count);
}
