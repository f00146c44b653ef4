/*
 * Clusters are their sums, in a table of floats with a row for each common term. A term that has no
 * row counts as if no two documents shared it.
 */
#include "fit/seed/sparse_hartigan.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "kernel/sparse_products.h"

enum {
    TABLE_BYTES = 128 << 20,
    MOST_BREATHING = 1024, /* clusters: merging takes their square in memory */
    FEWEST_SWEEPS = 8,
    MOST_SWEEPS = 400,
    INHALE_SWEEPS = 2,
    EXHALE_SWEEPS = 3,
    PATIENCE = 6, /* breaths in a row that may gain nothing */
};

#define WORK 2e10 /* in products */

typedef struct {
    size_t start, count; /* of its terms that are in the table */
    double weight, square, tabled_square;
} document;

typedef struct {
    const km_sparse_kernels *kernels;
    bool cosine;
    size_t rows, terms, count, stride, sweeps;
    document *documents;
    uint32_t *slots, *labels, *sizes;
    float *values, *table, *dots;
    double *squares, *weights, *merits; /* of each cluster's sum */
    double *costs;                      /* what each row adds to its cluster's error */
    uint64_t seed;
} partition;

/* The objective is a constant less the sum of these. */
static inline double merit_of(const partition *self, double square, double weight)
{
    square = KM_MAX(square, 0);
    return self->cosine ? sqrt(square) : weight > 0 ? square / weight : 0;
}

static size_t holders_of(const km_sparse_pairs *pairs, size_t term)
{
    return pairs->starts[term + 1] - pairs->starts[term];
}

/* The commonest terms come first, and so share the cache. The caller frees the result. */
static km_keyed *choose_terms(partition *self, const km_sparse_pairs *pairs)
{
    km_buffer list = {0};
    for (size_t term = 0; term < pairs->end; term++)
        if (holders_of(pairs, term) > 1)
            km_buffer_append(&list, &(km_keyed){-(double)holders_of(pairs, term), term},
                             sizeof(km_keyed));
    km_keyed *terms = (km_keyed *)km_buffer_string(&list);
    km_sort_by_key(terms, list.size / sizeof *terms);
    self->terms = KM_MIN(list.size / sizeof *terms, TABLE_BYTES / sizeof(float) / self->stride);
    return terms;
}

/* A term that every row has may be a large offset, which floats could not carry. */
static double offset_of(const partition *self, const km_sparse_pairs *pairs, size_t term)
{
    return !self->cosine && holders_of(pairs, term) == self->rows
               ? pairs->values[pairs->starts[term]]
               : 0;
}

static void take_documents(partition *self, const km_sparse_points *points,
                           const km_sparse_pairs *pairs)
{
    km_keyed *terms = choose_terms(self, pairs);
    uint32_t *slots = km_alloc(pairs->end, sizeof *slots); /* from 1 */
    size_t size = 0;
    for (uint32_t slot = 0; slot < self->terms; slot++) {
        slots[terms[slot].index] = slot + 1;
        size += holders_of(pairs, terms[slot].index);
    }
    double longest = 1e-250, heaviest = 0;
    for (size_t i = 0; i < self->rows; i++) {
        longest = fmax(longest, pairs->squares[i]);
        heaviest = fmax(heaviest, points->weights[i]);
    }
    double scale = 1e15 / sqrt(longest); /* squares then use most of float32's range */
    self->slots = km_alloc_aligned(size, sizeof *self->slots);
    self->values = km_alloc_aligned(size, sizeof *self->values);
    for (size_t i = 0, next = 0; i < self->rows; i++) {
        const km_sparse *row = &points->rows[i];
        document own = {next, .weight = points->weights[i] / heaviest};
        for (size_t j = 0; j < row->count; j++) {
            uint32_t term = row->indexes[j];
            float value = (float)((km_sparse_value(row, j) - offset_of(self, pairs, term)) * scale);
            own.square += (double)value * value;
            if (!slots[term])
                continue;
            own.tabled_square += (double)value * value;
            self->slots[next] = slots[term] - 1;
            self->values[next++] = value;
        }
        own.count = next - own.start;
        self->documents[i] = own;
    }
    free(slots);
    free(terms);
}

static void add_to_table(partition *self, const document *own, size_t cluster, double sign)
{
    float weight = (float)(sign * own->weight);
    for (size_t j = own->start; j < own->start + own->count; j++)
        self->table[self->slots[j] * self->stride + cluster] += weight * self->values[j];
    self->weights[cluster] += sign * own->weight;
    self->sizes[cluster] += sign > 0 ? 1 : UINT32_MAX;
}

/* Makes the sums from the labels, free of the rounding of moves. Returns the total merit. */
static double rebuild(partition *self)
{
    memset(self->table, 0, self->terms * self->stride * sizeof *self->table);
    for (size_t c = 0; c < self->stride; c++)
        self->squares[c] = self->weights[c] = self->sizes[c] = 0;
    for (size_t i = 0; i < self->rows; i++) {
        const document *own = &self->documents[i];
        if (self->labels[i] == KM_NO_LABEL)
            continue;
        add_to_table(self, own, self->labels[i], 1);
        self->squares[self->labels[i]] +=
            own->weight * own->weight * (own->square - own->tabled_square);
    }
    for (const float *row = self->table; row < self->table + self->terms * self->stride;
         row += self->stride)
        for (size_t c = 0; c < self->count; c++)
            self->squares[c] += (double)row[c] * row[c];
    double total = 0;
    for (size_t c = 0; c < self->count; c++)
        total += self->merits[c] = merit_of(self, self->squares[c], self->weights[c]);
    return total;
}

static void multiply(partition *self, const document *own)
{
    self->kernels->multiply_floats(self->table, self->stride, self->slots + own->start,
                                   self->values + own->start, own->count, self->dots);
}

/* Moves a row to where it gains most. Returns whether that is another cluster. */
static bool visit(partition *self, size_t row)
{
    const document *own = &self->documents[row];
    size_t from = self->labels[row], to = from;
    double weight = own->weight, alone = weight * weight * own->square, best = -INFINITY, left = 0;
    self->costs[row] = 0;
    if (from != KM_NO_LABEL && self->sizes[from] == 1)
        return false;
    multiply(self, own);
    if (from != KM_NO_LABEL) {
        left = self->squares[from] - 2 * weight * (self->dots[from] - weight * own->tabled_square) -
               alone;
        best = self->merits[from] - merit_of(self, left, self->weights[from] - weight);
        best += 1e-6 * merit_of(self, alone, weight); /* any less may be rounding */
    }
    for (size_t c = 0; c < self->count; c++) {
        double gain = merit_of(self, self->squares[c] + 2 * weight * self->dots[c] + alone,
                               self->weights[c] + weight) -
                      self->merits[c];
        if ((gain > best || to == KM_NO_LABEL) && c != from) {
            best = gain;
            to = c;
        }
    }
    self->costs[row] = fmax(merit_of(self, alone, weight) - best, 0);
    if (to == from)
        return false;
    if (from != KM_NO_LABEL) {
        add_to_table(self, own, from, -1);
        self->merits[from] = merit_of(self, self->squares[from] = left, self->weights[from]);
    }
    add_to_table(self, own, to, 1);
    self->squares[to] += 2 * weight * self->dots[to] + alone;
    self->merits[to] = merit_of(self, self->squares[to], self->weights[to]);
    self->labels[row] = (uint32_t)to;
    return true;
}

static void sweep(partition *self, size_t most)
{
    for (size_t moved = self->rows; most > 0 && moved * 1000 > self->rows; most--, self->sweeps++) {
        moved = 0;
        for (size_t row = 0; row < self->rows; row++)
            moved += visit(self, row);
    }
}

/* Gives rows clusters of their own, drawn by their cost. */
static void inhale(partition *self, size_t count)
{
    for (size_t added = 0; added < count; added++) {
        size_t drawn = SIZE_MAX;
        double lowest = INFINITY;
        uint64_t salt = km_salt(self->seed, self->sweeps * self->stride + added);
        for (size_t row = 0; row < self->rows; row++) {
            double key = km_draw(row, salt) / self->costs[row];
            if (key < lowest && self->sizes[self->labels[row]] > 1) {
                lowest = key;
                drawn = row;
            }
        }
        if (drawn == SIZE_MAX)
            break;
        self->sizes[self->labels[drawn]]--;
        self->sizes[self->labels[drawn] = (uint32_t)self->count++] = 1;
    }
    rebuild(self);
}

/* Joins the pair that loses least, until `k` are left. The last cluster takes the freed number. */
static void exhale(partition *self, size_t k)
{
    size_t all = self->count;
    double *products = km_alloc(all * all, sizeof *products), *weights = self->weights;
    for (size_t row = 0; row < self->rows; row++) {
        multiply(self, &self->documents[row]);
        for (size_t c = 0; c < all; c++)
            products[self->labels[row] * all + c] += self->documents[row].weight * self->dots[c];
    }
    for (self->sweeps++; self->count > k; self->count--) {
        size_t kept = 0, gone = 1, last = self->count - 1;
        double least = INFINITY;
        for (size_t a = 0; a < last; a++) {
            for (size_t b = a + 1; b <= last; b++) {
                double loss =
                    self->merits[a] + self->merits[b] -
                    merit_of(self, self->squares[a] + self->squares[b] + 2 * products[a * all + b],
                             weights[a] + weights[b]);
                if (loss < least)
                    least = loss, kept = a, gone = b;
            }
        }
        self->squares[kept] += self->squares[gone] + 2 * products[kept * all + gone];
        weights[kept] += weights[gone];
        self->merits[kept] = merit_of(self, self->squares[kept], weights[kept]);
        for (size_t c = 0; c <= last; c++)
            products[c * all + kept] = products[kept * all + c] += products[gone * all + c];
        for (size_t c = 0; c < last; c++)
            products[c * all + gone] = products[gone * all + c] = products[last * all + c];
        self->squares[gone] = self->squares[last];
        weights[gone] = weights[last];
        self->merits[gone] = self->merits[last];
        for (uint32_t *label = self->labels; label < self->labels + self->rows; label++)
            *label = (uint32_t)(*label == gone ? kept : *label == last ? gone : *label);
    }
    free(products);
    rebuild(self);
}

static void breathe(partition *self, size_t breath, size_t most_sweeps)
{
    size_t k = self->count, bytes = self->rows * sizeof *self->labels;
    uint32_t *best = km_copy(self->labels, bytes, 1);
    double highest = rebuild(self);
    for (size_t failures = 0; failures < PATIENCE && self->sweeps + FEWEST_SWEEPS <= most_sweeps;) {
        inhale(self, breath);
        sweep(self, INHALE_SWEEPS);
        exhale(self, k);
        sweep(self, EXHALE_SWEEPS);
        double merit = rebuild(self);
        failures = merit > highest * (1 + 1e-5) ? 0 : failures + 1;
        if (merit > highest) {
            highest = merit;
            memcpy(best, self->labels, bytes);
        } else {
            memcpy(self->labels, best, bytes);
            rebuild(self);
        }
    }
    free(best);
}

void km_sparse_hartigan(const km_sparse_points *points, const km_sparse_pairs *pairs, size_t k,
                        bool cosine, double effort, uint64_t seed, uint32_t *labels)
{
    size_t breath = k > MOST_BREATHING ? 0 : KM_MAX(k / 4, 4), rows = points->count;
    size_t stride = KM_ROUND_UP(k + breath, KM_SPARSE_GROUP);
    partition self = {KM_ISA_PICK(km_sparse_kernels),
                      cosine,
                      rows,
                      .count = k,
                      .stride = stride,
                      .documents = km_alloc(rows, sizeof(document)),
                      .labels = labels,
                      .sizes = km_alloc(stride, sizeof(uint32_t)),
                      .dots = km_alloc_aligned(stride, sizeof(float)),
                      .squares = km_alloc(3 * stride + rows, sizeof(double)),
                      .seed = seed};
    self.weights = self.squares + stride;
    self.merits = self.weights + stride;
    self.costs = self.merits + stride;
    take_documents(&self, points, pairs);
    self.table = km_alloc_aligned(self.terms * stride, sizeof *self.table);
    double work = ((double)pairs->starts[pairs->end] + 32 * (double)rows) * (double)(stride + 64);
    size_t sweeps = (size_t)(effort * fmin(fmax(WORK / work, FEWEST_SWEEPS), MOST_SWEEPS));
    rebuild(&self);
    sweep(&self, KM_MIN(sweeps, FEWEST_SWEEPS));
    if (breath > 0)
        breathe(&self, breath, sweeps);
    sweep(&self, sweeps - KM_MIN(self.sweeps, sweeps));
    free(self.documents);
    free(self.slots);
    free(self.values);
    free(self.table);
    free(self.dots);
    free(self.sizes);
    free(self.squares);
}
