#include "kernel/sparse_index.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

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
