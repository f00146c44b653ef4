#include "kernel/sparse_search.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "kernel/sparse_products.h"

enum {
    FULL_SCALE = 32767,
    LISTED_SHARE = 16, /* a term that at most this share of the centers have gets a list */
    LEAST_RANGE = 2048,
    MOST_RANGES = 256,
    FEW_TERMS = 1 << 18,
    BATCH_ROWS = 16,
};

#define LISTED 0x80000000U

/* Slot 0 of the table is zeros. A list starts with its length, and then has a posting per center.
 */
typedef struct {
    uint32_t place; /* a slot, or LISTED and the start of a list */
    float unit;
} term;

typedef struct {
    uint32_t center;
    float value;
} posting;

/* Terms that one task indexes. */
typedef struct {
    size_t slots, postings; /* how many it needs; then its first of each */
} range;

typedef struct {
    _Alignas(KM_CACHE_LINE) km_buffer terms; /* for the arrays of a batch */
    float *dots;
    uint32_t *found;
    km_keyed *order;
} workspace;

struct km_sparse_search {
    const km_sparse_kernels *kernels;
    const km_sparse *centers;
    const double *prices;
    size_t count, stride, end, range_size, range_count, workers;
    bool direct;      /* each index is its own slot, whose row holds its unit: one fetch a value */
    uint32_t *bounds; /* for each center, where each range starts in it */
    km_long_sum *squares;
    double shrink; /* a factor that brings every center within length 1, for float32's sake */
    float *lower, *upper; /* bounds on each center's square plus its price, so shrunk */
    workspace *workspaces;
    range ranges[MOST_RANGES];
    km_buffer terms, table, postings;
};

/* Large arrays keep their huge pages from one iteration to the next. */
static void make_room(km_buffer *store, size_t count, size_t size)
{
    if (count * size <= store->capacity)
        return;
    free(store->bytes);
    store->capacity = (count + count / 4) * size;
    store->bytes = km_alloc_aligned(store->capacity, 1);
}

static void measure_center(void *context, size_t worker, size_t center)
{
    km_sparse_search *self = context;
    (void)worker;
    self->squares[center] = km_sparse_squares(&self->centers[center], 1);
    for (size_t i = 0; i <= self->range_count; i++)
        self->bounds[i * self->count + center] =
            (uint32_t)km_sparse_seek(&self->centers[center], i * self->range_size);
}

static bool is_listed(const km_sparse_search *self, size_t centers)
{
    return self->count > KM_SPARSE_GROUP && centers * LISTED_SHARE <= self->count;
}

/* Leaves in each term how many centers have it, and their largest magnitude. */
static void count_range(void *context, size_t worker, size_t index)
{
    km_sparse_search *self = context;
    size_t first = index * self->range_size, end = KM_MIN(first + self->range_size, self->end);
    term *terms = (term *)self->terms.bytes;
    double shrink = self->shrink;
    (void)worker;
    memset(terms + first, 0, (end - first) * sizeof *terms);
    for (const km_sparse *center = self->centers; center < self->centers + self->count; center++) {
        const double *values = center->values;
        const uint32_t *bound = self->bounds + index * self->count + (center - self->centers);
        for (size_t i = *bound, last = bound[self->count]; i < last; i++) {
            term *own = &terms[center->indexes[i]];
            float size = (float)(fabs(values[i]) * shrink);
            *own = (term){own->place + 1, KM_MAX(own->unit, size)};
        }
    }
    range needs = {0, 0};
    for (const term *own = terms + first; own < terms + end; own++) {
        bool listed = is_listed(self, own->place);
        needs.slots += self->direct || (own->place > 0 && !listed);
        needs.postings += own->place > 0 && listed ? own->place + 1 : 0;
    }
    self->ranges[index] = needs;
}

/* Rounded up to its upper 16 bits. */
static float short_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0xffff) & 0xffff0000U;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

static void fill_range(void *context, size_t worker, size_t index)
{
    km_sparse_search *self = context;
    size_t first = index * self->range_size, end = KM_MIN(first + self->range_size, self->end);
    size_t stride = self->stride;
    term *terms = (term *)self->terms.bytes;
    int16_t *table = (int16_t *)self->table.bytes;
    posting *postings = (posting *)self->postings.bytes;
    range start = self->ranges[index], next = start;
    (void)worker;
    for (term *own = terms + first; own < terms + end; own++) {
        size_t centers = own->place;
        if (centers == 0 && !self->direct)
            continue;
        own->unit = short_float(KM_MAX(own->unit / FULL_SCALE, 1e-30F) * (centers > 0));
        if (is_listed(self, centers)) {
            own->place = LISTED | (uint32_t)next.postings;
            postings[next.postings].center = 0;
            next.postings += centers + 1;
        } else {
            own->place = (uint32_t)next.slots++;
        }
    }
    memset(table + start.slots * stride, 0, (next.slots - start.slots) * stride * sizeof *table);
    for (size_t i = first; self->direct && i < end; i++)
        memcpy(&table[(i + 1) * stride - 2], &terms[i].unit, sizeof(float));
    for (uint32_t c = 0; c < self->count; c++) {
        const km_sparse *center = &self->centers[c];
        const double *values = center->values;
        const uint32_t *bound = self->bounds + index * self->count + (center - self->centers);
        for (size_t i = *bound, last = bound[self->count]; i < last; i++) {
            term own = terms[center->indexes[i]];
            float value = (float)(values[i] * self->shrink) / own.unit;
            if (own.place & LISTED) {
                posting *list = postings + (own.place ^ LISTED);
                list[++list->center] = (posting){c, value};
            } else {
                table[own.place * stride + km_sparse_half(c)] =
                    (int16_t)(value + copysignf(0.5F, value));
            }
        }
    }
}

static void index_terms(km_sparse_search *self, km_pool *pool)
{
    size_t ranges = self->range_count;
    make_room(&self->terms, self->end + 1, sizeof(term));
    ((term *)self->terms.bytes)[self->end] = (term){0, 0};
    km_pool_for(pool, ranges, count_range, self);
    range all = {!self->direct, 0};
    for (range *each = self->ranges; each < self->ranges + ranges; each++) {
        range needs = *each;
        *each = all;
        all = (range){all.slots + needs.slots, all.postings + needs.postings};
    }
    if (all.postings >= LISTED)
        km_fail_memory();
    make_room(&self->table, (all.slots + 1) * self->stride, sizeof(int16_t));
    make_room(&self->postings, all.postings, sizeof(posting));
    memset((int16_t *)self->table.bytes + self->direct * self->end * self->stride, 0,
           self->stride * sizeof(int16_t));
    km_pool_for(pool, ranges, fill_range, self);
}

static void bound_squares(km_sparse_search *self)
{
    double largest = 1e-250;
    for (size_t c = 0; c < self->count; c++)
        largest = fmax(largest, self->squares[c].high + (self->prices ? self->prices[c] : 0));
    self->shrink = 1 / sqrt(largest);
    for (size_t c = 0; c < self->stride; c++) {
        double base = c < self->count
                          ? (self->squares[c].high + (self->prices ? self->prices[c] : 0)) / largest
                          : INFINITY;
        self->lower[c] = (float)(base * (1 - 0x1p-21));
        self->upper[c] = (float)(base * (1 + 0x1p-21));
    }
}

km_sparse_search *km_sparse_search_new(km_sparse_search *previous, const km_sparse *centers,
                                       size_t count, const double *prices, km_pool *pool)
{
    size_t stride = KM_ROUND_UP(count, KM_SPARSE_GROUP), workers = km_pool_size(pool);
    km_sparse_search *self = km_alloc(1, sizeof *self);
    *self = (km_sparse_search){KM_ISA_PICK(km_sparse_kernels),
                               centers,
                               prices,
                               count,
                               stride,
                               .workers = workers,
                               .squares = km_alloc(count, sizeof(km_long_sum)),
                               .lower = km_alloc_aligned(stride, sizeof(float)),
                               .upper = km_alloc_aligned(stride, sizeof(float)),
                               .workspaces = km_alloc_aligned(workers, sizeof(workspace))};
    if (previous) {
        self->terms = previous->terms;
        self->table = previous->table;
        self->postings = previous->postings;
        previous->terms = previous->table = previous->postings = (km_buffer){0};
        km_sparse_search_free(previous);
    }
    for (size_t i = 0; i < workers; i++)
        self->workspaces[i] = (workspace){.dots = km_alloc_aligned(stride, sizeof(float)),
                                          .found = km_alloc_aligned(stride, sizeof(uint32_t)),
                                          .order = km_alloc_aligned(count, sizeof(km_keyed))};
    size_t values = 0;
    for (size_t c = 0; c < count; c++) {
        self->end = KM_MAX(self->end, km_sparse_end(&centers[c]));
        values += centers[c].count;
    }
    self->direct = count < KM_SPARSE_GROUP && self->end <= FEW_TERMS + values / 2;
    self->range_size = KM_MAX(LEAST_RANGE, self->end / MOST_RANGES + 1);
    self->range_count = (self->end + self->range_size - 1) / self->range_size;
    self->bounds = km_alloc((self->range_count + 1) * count, sizeof *self->bounds);
    km_pool_for(pool, count, measure_center, self);
    bound_squares(self);
    index_terms(self, pool);
    return self;
}

void km_sparse_search_free(km_sparse_search *search)
{
    if (!search)
        return;
    for (workspace *own = search->workspaces; own < search->workspaces + search->workers; own++) {
        free(own->terms.bytes);
        free(own->dots);
        free(own->found);
        free(own->order);
    }
    free(search->workspaces);
    free(search->squares);
    free(search->bounds);
    free(search->lower);
    free(search->upper);
    free(search->terms.bytes);
    free(search->table.bytes);
    free(search->postings.bytes);
    free(search);
}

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
