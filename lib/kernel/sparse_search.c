#include "kernel/sparse_search.h"

#include <math.h>

#include "base/memory.h"
#include "kernel/sparse_index.h"

/* The values of some rows, end to end. Row i has those from starts[i] on, and lists likewise. */
typedef struct {
    uint32_t *slots, *lists;
    float *factors, *list_factors, units[BATCH_ROWS];
    size_t starts[BATCH_ROWS + 1], list_starts[BATCH_ROWS + 1];
} batch;

/* Each step is a loop of its own, as a store to an address that waits for memory stalls loads. */
static void look_up(const km_sparse_search *self, workspace *own, const km_rows *rows, batch *out)
{
    size_t count = 0, room = KM_SPARSE_AHEAD;
    for (size_t row = 0; row < rows->count; row++)
        room += rows->sparse[row].count;
    term *found = (term *)km_buffer_reserve(&own->terms, 3 * room * sizeof(term));
    uint32_t *slots = out->slots = (uint32_t *)(found + room), *lists = out->lists = slots + room;
    float *factors = out->factors = (float *)(lists + room),
          *others = out->list_factors = factors + room;
    out->starts[0] = out->list_starts[0] = 0;
    for (size_t row = 0; row < rows->count; row++) {
        self->kernels->narrow(&rows->sparse[row], (uint32_t)self->end,
                              2 * km_rows_scale(rows, row) * self->shrink, slots + count,
                              factors + count);
        out->starts[row + 1] = count += rows->sparse[row].count;
    }
    memset(slots + count, 0, KM_SPARSE_AHEAD * sizeof *slots);
    if (self->direct)
        return;
    const term *terms = (const term *)self->terms.bytes;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&terms[slots[i + KM_SPARSE_AHEAD]]);
        found[i] = terms[slots[i]];
    }
    size_t tabled = 0, listed = 0;
    for (size_t row = 0, i = 0; row < rows->count; row++) {
        float units = 0;
        for (size_t end = out->starts[row + 1]; i < end; i++) {
            float factor = factors[i] * found[i].unit;
            uint32_t place = found[i].place;
            slots[tabled] = lists[listed] = place & ~LISTED;
            factors[tabled] = others[listed] = factor;
            listed += place / LISTED;
            tabled += place - 1 < LISTED - 1;
            units += fabsf(factor);
        }
        out->units[row] = units;
        out->starts[row + 1] = tabled;
        out->list_starts[row + 1] = listed;
    }
    memset(slots + tabled, 0, KM_SPARSE_AHEAD * sizeof *slots);
}

/*
 * Sets `dots` to twice the row's product with each center, shrunk, and returns a bound on their
 * error. In a term's units a center's value is off by at most 1/2, and float32 rounds each of the n
 * additions, and a few other steps, by 2^-24 of at most FULL_SCALE. km_sparse_distance itself
 * rounds by 2^-53 a term, of a sum that the row's square may dominate.
 */
static double estimate(const km_sparse_search *self, float *dots, const batch *terms,
                       const km_rows *rows, size_t row)
{
    const int16_t *table = (const int16_t *)self->table.bytes;
    const posting *postings = (const posting *)self->postings.bytes;
    size_t at = row % BATCH_ROWS, first = terms->starts[at], count = terms->starts[at + 1] - first;
    float units;
    if (self->direct) {
        units = self->kernels->multiply_direct(table, terms->slots + first, terms->factors + first,
                                               count, dots);
    } else {
        for (size_t i = terms->list_starts[at]; i < terms->list_starts[at + 1]; i++)
            __builtin_prefetch(postings + terms->lists[i]);
        self->kernels->multiply(table, self->stride, terms->slots + first, terms->factors + first,
                                count, dots);
        for (size_t i = terms->list_starts[at]; i < terms->list_starts[at + 1]; i++) {
            const posting *list = postings + terms->lists[i];
            float factor = terms->list_factors[i];
            for (const posting *each = list + 1, *last = list + list->center; each <= last; each++)
                dots[each->center] += factor * each->value;
        }
        units = terms->units[at];
    }
    double length = km_rows_value(rows, row, 0) * self->shrink,
           steps = (double)rows->sparse[row].count + 12;
    return units * (1 + steps * 0x1p-22) * (0.5 + steps * 0x1p-9) +
           steps * (length * length * 0x1p-51 + 1e-30);
}

/* Keeps the `depth` lowest keys in order, ties to the earlier. */
static void rank(km_keyed *order, size_t *count, size_t depth, km_keyed added)
{
    if (*count == depth && !(added.key < order[depth - 1].key))
        return;
    size_t at = *count < depth ? (*count)++ : depth - 1;
    for (; at > 0 && added.key < order[at - 1].key; at--)
        order[at] = order[at - 1];
    order[at] = added;
}

static size_t find_candidates(const km_sparse_search *self, workspace *own, size_t depth,
                              double error)
{
    if (!(error < 1e25)) {
        for (uint32_t c = 0; c < self->count; c++)
            own->found[c] = c;
        return self->count;
    }
    for (size_t c = 0, count = 0; depth > 1 && c < self->count; c++)
        rank(own->order, &count, depth, (km_keyed){self->upper[c] - own->dots[c], c});
    double limit = depth > 1 ? own->order[depth - 1].key
                             : self->kernels->least(self->upper, own->dots, self->stride);
    limit += 2 * error + fabs(limit) * 0x1p-22;
    return self->kernels->within(self->lower, own->dots, self->stride, (float)limit, own->found);
}

double km_sparse_search_distance(const km_sparse_search *search, const km_rows *rows, size_t row,
                                 size_t center)
{
    return km_sparse_distance(&rows->sparse[row], km_rows_scale(rows, row),
                              &search->centers[center], search->squares[center]);
}

void km_sparse_search_find(const km_sparse_search *search, size_t worker, const km_rows *rows,
                           size_t depth, uint32_t *ranked, double *distances)
{
    workspace *own = &search->workspaces[worker];
    const double *prices = search->prices;
    batch terms = {0};
    for (size_t row = 0; row < rows->count; row++) {
        if (row % BATCH_ROWS == 0) {
            km_rows some = km_rows_slice(rows, row, KM_MIN(BATCH_ROWS, rows->count - row));
            look_up(search, own, &some, &terms);
        }
        if (row + BATCH_ROWS < rows->count)
            km_sparse_prefetch(&rows->sparse[row + BATCH_ROWS]);
        double error = estimate(search, own->dots, &terms, rows, row);
        size_t candidates = find_candidates(search, own, depth, error);
        if (candidates == 1 && !distances) {
            ranked[row] = own->found[0];
            continue;
        }
        for (size_t i = 0, count = 0; i < candidates; i++) {
            size_t c = own->found[i];
            double distance = km_sparse_search_distance(search, rows, row, c);
            rank(own->order, &count, depth, (km_keyed){distance + (prices ? prices[c] : 0), c});
        }
        for (size_t i = 0; i < depth; i++) {
            km_keyed found = own->order[i];
            ranked[row * depth + i] = (uint32_t)found.index;
            if (distances)
                distances[row * depth + i] =
                    prices ? km_sparse_search_distance(search, rows, row, found.index) : found.key;
        }
    }
}
