/*
 * Terms wait in a list per worker and cluster until there are about as many as the sums have
 * entries, and then all get their entries at once. A band that has a third of the indexes takes all
 * of them, and so needs no search and no long list.
 */
#include "kernel/sparse_sums.h"

#include <math.h>
#include <stdlib.h>

#include "base/binned.h"
#include "base/memory.h"

__extension__ typedef __int128 signed_total;
__extension__ typedef unsigned __int128 total; /* wraps where a damaged file would overflow */

enum {
    BAND = 40,
    HIGHEST_LEVEL = 47, /* beyond the heaviest weight times the longest row's square */
    FEWEST_WAITING = 4096,
    MOST_QUEUED = 1 << 19, /* rows in all */
    FULL_SHARE = 3,
    AHEAD = 64,       /* terms, whose totals are fetched meanwhile */
    GROUP_SHIFT = 12, /* indexes are looked for only in the groups that have any */
};

/* A cluster has two vectors: that of its features, and one of these. */
enum { ROWS, WEIGHT, SQUARES, SCALARS };

typedef struct {
    size_t level, count;
    uint32_t *indexes;
    total *totals;
} band;

typedef struct __attribute__((packed)) {
    uint32_t index;
    double value;
} term;

typedef struct {
    pthread_mutex_t lock;   /* that of a cluster's first vector guards both */
    _Atomic size_t entries; /* of the bands that are not full */
    size_t band_count;
    band *bands; /* by rising level */
} vector;

typedef struct {
    km_sparse row;
    double scale, sign, weight;
    km_long_sum squares;
} change;

struct km_sparse_sums {
    size_t references, count, workers;
    km_buffer *lists;  /* worker by worker, one for each vector */
    km_buffer *queues; /* likewise of whole rows, for each cluster */
    vector vectors[];
};

km_sparse_sums *km_sparse_sums_new(size_t clusters, size_t workers)
{
    km_sparse_sums *sums = km_alloc(1, sizeof *sums + 2 * clusters * sizeof(vector));
    sums->references = 1;
    sums->count = 2 * clusters;
    sums->workers = workers;
    sums->lists = km_alloc(workers * 3 * clusters, sizeof *sums->lists);
    sums->queues = sums->lists + workers * sums->count;
    for (size_t i = 0; i < sums->count; i++)
        pthread_mutex_init(&sums->vectors[i].lock, NULL);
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
    for (vector *each = sums->vectors; each < sums->vectors + sums->count; each++) {
        for (size_t i = 0; i < each->band_count; i++) {
            free(each->bands[i].indexes);
            free(each->bands[i].totals);
        }
        free(each->bands);
    }
    for (size_t i = 0; i < sums->workers * sums->count / 2 * 3; i++)
        free(sums->lists[i].bytes);
    free(sums->lists);
    free(sums);
}

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Counted so that one band holds all from 2^-24 up to 2^16. */
static unsigned exponent_of(double value)
{
    unsigned biased = bits_of(value) >> 52 & 0x7ff;
    return KM_MAX(biased, 1) + 1;
}

/* 2^64 of the level's units, the first of which is too small for a double. */
static double high_unit(size_t level)
{
    return ldexp(1, (int)level * BAND - 1012);
}

/* Of a band whose lowest exponent is `shift` below the value's. */
static inline total in_units(double value, unsigned shift)
{
    uint64_t bits = bits_of(value), one = UINT64_C(1) << 52;
    int64_t digits = (int64_t)((bits & (one - 1)) | (bits << 1 >> 53 ? one : 0));
    return (total)((signed_total)digits *
                   ((int64_t)(UINT64_C(1) << shift) * ((int64_t)bits >> 63 | 1)));
}

static const band *end_of(const vector *self)
{
    return self->bands ? self->bands + self->band_count : NULL;
}

static band *band_at(vector *self, size_t level)
{
    size_t at = 0;
    while (at < self->band_count && self->bands[at].level < level)
        at++;
    if (at == self->band_count || self->bands[at].level > level) {
        self->bands = km_resize(self->bands, self->band_count + 1, sizeof(band));
        memmove(self->bands + at + 1, self->bands + at, (self->band_count++ - at) * sizeof(band));
        self->bands[at] = (band){.level = level};
    }
    return &self->bands[at];
}

/* A set of indexes that knows each one's place among them. */
typedef struct {
    uint64_t bits;
    uint32_t before;
} word;

typedef struct {
    uint16_t slots[(KM_MAX_SPARSE_FEATURES >> GROUP_SHIFT) + 1]; /* of each group's words, from 1 */
    size_t groups, used;
    word *words;
} index_set;

enum { GROUP_WORDS = (1 << GROUP_SHIFT) / 64 };

static inline unsigned count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
    return (unsigned)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56);
}

static inline word *word_of(const index_set *set, uint32_t index)
{
    return &set->words[(size_t)(set->slots[index >> GROUP_SHIFT] - 1) * GROUP_WORDS +
                       index / 64 % GROUP_WORDS];
}

static void add_group(index_set *set, size_t group)
{
    if ((set->used & (set->used - 1)) == 0)
        set->words = km_resize(set->words, (2 * set->used + 1) * GROUP_WORDS, sizeof(word));
    memset(set->words + set->used * GROUP_WORDS, 0, GROUP_WORDS * sizeof(word));
    set->slots[group] = (uint16_t)++set->used;
    set->groups = KM_MAX(set->groups, group + 1);
}

static inline void include(index_set *set, uint32_t index)
{
    if (!set->slots[index >> GROUP_SHIFT])
        add_group(set, index >> GROUP_SHIFT);
    word_of(set, index)->bits |= UINT64_C(1) << index % 64;
}

static inline size_t place_of(const index_set *set, uint32_t index)
{
    const word *found = word_of(set, index);
    return found->before + count_bits(found->bits & ((UINT64_C(1) << index % 64) - 1));
}

/* Gives the set the band's indexes too, and returns how many it has then. */
static size_t join(index_set *set, const band *self)
{
    for (size_t i = 0; i < self->count; i++)
        include(set, self->indexes[i]);
    size_t count = 0;
    for (uint32_t group = 0; group < set->groups; group++) {
        word *words = set->slots[group] ? word_of(set, group << GROUP_SHIFT) : NULL;
        for (size_t i = 0; words && i < GROUP_WORDS; i++) {
            words[i].before = (uint32_t)count;
            count += count_bits(words[i].bits);
        }
    }
    return count;
}

/* Spreads the entries out to their places in the set, or with none, to their indexes. */
static void widen(band *self, const index_set *set, size_t count)
{
    if (count == self->count)
        return;
    uint32_t *indexes = km_alloc_aligned(count, sizeof *indexes);
    total *totals = km_alloc_zeroed_aligned(count, sizeof *totals);
    for (uint32_t i = 0; !set && i < count; i++)
        indexes[i] = i;
    for (size_t first = 0; first < self->count; first += AHEAD) {
        uint32_t places[AHEAD];
        size_t some = KM_MIN(AHEAD, self->count - first);
        for (size_t i = 0; i < some; i++)
            places[i] =
                set ? (uint32_t)place_of(set, self->indexes[first + i]) : self->indexes[first + i];
        for (size_t i = 0; i < some; i++) {
            indexes[places[i]] = self->indexes[first + i];
            totals[places[i]] = self->totals[first + i];
        }
    }
    free(self->indexes);
    free(self->totals);
    *self = (band){self->level, count, indexes, totals};
}

static bool is_full(const band *self)
{
    return self->count > 0 && self->indexes[self->count - 1] == self->count - 1;
}

/* Gives each term an entry, and puts the entry's place where the term's index was. */
static void place_terms(band *into, term *terms, size_t count, size_t end)
{
    if (is_full(into) && end <= into->count)
        return;
    index_set set = {0};
    for (size_t i = 0; i < count; i++)
        include(&set, terms[i].index);
    size_t entries = join(&set, into);
    end = KM_MAX(end, into->count ? into->indexes[into->count - 1] + 1 : 0);
    if (entries * FULL_SHARE >= end) {
        widen(into, NULL, KM_MIN(end + end / 64, KM_MAX_SPARSE_FEATURES + 1));
    } else {
        widen(into, &set, entries);
        for (size_t first = 0; first < count; first += AHEAD) {
            uint32_t places[AHEAD];
            size_t some = KM_MIN(AHEAD, count - first);
            for (size_t i = 0; i < some; i++)
                places[i] = (uint32_t)place_of(&set, terms[first + i].index);
            for (size_t i = 0; i < some; i++) {
                into->indexes[places[i]] = terms[first + i].index;
                terms[first + i].index = places[i];
            }
        }
    }
    free(set.words);
}

/* Adds the terms that lie in the last one's band, and returns how many others it leaves in front.
 */
static size_t add_band(vector *self, term *terms, size_t count)
{
    band *into = band_at(self, exponent_of(terms[count - 1].value) / BAND);
    unsigned lowest = (unsigned)into->level * BAND;
    size_t others = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        term each = terms[i];
        if (exponent_of(each.value) - lowest < BAND) {
            end = KM_MAX(end, (size_t)each.index + 1);
        } else {
            terms[i] = terms[others];
            terms[others++] = each;
        }
    }
    place_terms(into, terms + others, count - others, end);
    total *totals = into->totals;
    for (size_t i = others; i < count; i++) {
        __builtin_prefetch(&totals[terms[KM_MIN(i + AHEAD, count - 1)].index]);
        totals[terms[i].index] += in_units(terms[i].value, exponent_of(terms[i].value) - lowest);
    }
    return others;
}

static void add_list(vector *self, km_buffer *list)
{
    for (size_t count = list->size / sizeof(term); count > 0;)
        count = add_band(self, (term *)list->bytes, count);
    list->size = 0;
    size_t entries = 0;
    for (const band *each = self->bands; each != end_of(self); each++)
        entries += is_full(each) ? 0 : each->count;
    self->entries = entries;
}

/* Lists each value times `scale`, as rounded, and then exactly times `factor`. */
static void list_terms(km_buffer *list, km_sparse row, double scale, double factor)
{
    term *next = (term *)km_buffer_reserve(list, 2 * sizeof(term) * row.count);
    for (size_t i = 0; i < row.count; i++) {
        double product = km_sparse_value(&row, i) * scale * factor;
        if (product != 0)
            *next++ = (term){row.indexes[i], product};
    }
    for (size_t i = 0; fabs(factor) != 1 && i < row.count; i++) {
        double value = km_sparse_value(&row, i) * scale,
               rest = fma(value, factor, -(value * factor));
        if (rest != 0)
            *next++ = (term){row.indexes[i], rest};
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
static size_t overdue(const km_sparse_sums *sums, const vector *self, const km_buffer *list)
{
    return list->size / sizeof(term) / (3 * self->entries / sums->workers + FEWEST_WAITING);
}

static void add_due(const km_sparse_sums *sums, vector own[2], km_buffer lists[2])
{
    for (size_t i = 0; i < 2; i++)
        if (overdue(sums, own + i, lists + i))
            add_list(own + i, lists + i);
}

/* Adds the first values of a row straight to a full band, as far as they belong there. */
static size_t add_directly(vector *self, km_sparse row, double scale, const km_sparse *next)
{
    for (const band *into = self->bands; into != end_of(self) && row.count > 0; into++) {
        unsigned lowest = (unsigned)into->level * BAND, shift;
        if (exponent_of(km_sparse_value(&row, 0) * scale) - lowest >= BAND || !is_full(into) ||
            km_sparse_end(&row) > into->count)
            continue;
        total *totals = into->totals;
        for (size_t i = 0; i < next->count && next->indexes[i] < into->count; i++)
            __builtin_prefetch(&totals[next->indexes[i]]);
        size_t i = 0;
        for (double value;
             i < row.count &&
             (shift = exponent_of(value = km_sparse_value(&row, i) * scale) - lowest) < BAND;
             i++)
            totals[row.indexes[i]] += in_units(value, shift);
        return i;
    }
    return 0;
}

/* Many rows of one cluster in a row find its sums in the cache. */
static void add_queue(km_sparse_sums *sums, size_t worker, size_t cluster, km_buffer *queue)
{
    vector *own = &sums->vectors[2 * cluster];
    km_buffer *lists = &sums->lists[worker * sums->count + 2 * cluster];
    const change *changes = (const change *)queue->bytes;
    for (size_t i = 0, count = queue->size / sizeof *changes; i < count; i++) {
        change made = changes[i];
        km_sparse_prefetch(&changes[KM_MIN(i + 4, count - 1)].row);
        size_t done = fabs(made.weight) == 1 ? add_directly(own, made.row, made.scale * made.weight,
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
    vector *own = &sums->vectors[2 * cluster];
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
    if (due == 0 || (due > 3 ? pthread_mutex_lock : pthread_mutex_trylock)(&own->lock) != 0)
        return;
    add_queue(sums, worker, cluster, queue);
    add_due(sums, own, lists);
    pthread_mutex_unlock(&own->lock);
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

/* Full bands keep theirs, unless `all`. */
static void drop_zeros(vector *self, bool all)
{
    size_t bands = 0;
    for (band *each = self->bands; each != end_of(self); each++) {
        size_t kept = is_full(each) && !all ? each->count : 0;
        for (size_t i = kept; i < each->count; i++) {
            total sum = each->totals[i];
            each->indexes[kept] = each->indexes[i];
            each->totals[kept] = sum;
            kept += sum != 0;
        }
        each->count = kept;
        if (kept > 0) {
            self->bands[bands++] = *each;
        } else {
            free(each->indexes);
            free(each->totals);
        }
    }
    self->band_count = bands;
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
    add_list(&sums->vectors[index], all);
    drop_zeros(&sums->vectors[index], false);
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

void km_sparse_sums_merge(km_sparse_sums *into, const km_sparse_sums *from)
{
    for (size_t v = 0; v < into->count; v++) {
        for (size_t b = 0; b < from->vectors[v].band_count; b++) {
            const band *added = &from->vectors[v].bands[b];
            band *own = band_at(&into->vectors[v], added->level);
            index_set set = {0};
            for (size_t i = 0; i < added->count; i++)
                include(&set, added->indexes[i]);
            widen(own, &set, join(&set, own));
            for (size_t i = 0; i < added->count; i++) {
                size_t place = place_of(&set, added->indexes[i]);
                own->indexes[place] = added->indexes[i];
                own->totals[place] += added->totals[i];
            }
            free(set.words);
        }
    }
}

static void wire_band(km_wire *wire, band *self, size_t highest)
{
    self->level = km_wire_count(wire, self->level, HIGHEST_LEVEL);
    self->count = km_wire_count(wire, self->count, highest + 1);
    self->indexes = km_wire_array(wire, self->indexes, self->count, sizeof *self->indexes);
    self->totals = km_wire_array(wire, self->totals, self->count, sizeof *self->totals);
    for (size_t i = 0; km_wire_reading(wire) && !wire->bad && i < self->count; i++)
        wire->bad =
            self->indexes[i] > highest || (i > 0 && self->indexes[i - 1] >= self->indexes[i]);
}

km_sparse_sums *km_sparse_sums_wire(km_wire *wire, km_sparse_sums *sums, size_t clusters)
{
    if (km_wire_reading(wire))
        sums = km_wire_require(wire, clusters <= wire->in.size / 16)
                   ? km_sparse_sums_new(clusters, 1)
                   : NULL;
    for (size_t v = 0; sums && v < sums->count; v++) {
        vector *self = &sums->vectors[v];
        drop_zeros(self, true);
        self->band_count = km_wire_count(wire, self->band_count, HIGHEST_LEVEL + 1);
        if (km_wire_reading(wire))
            self->bands = km_alloc(self->band_count, sizeof(band));
        for (size_t b = 0; b < self->band_count; b++) {
            wire_band(wire, &self->bands[b], v % 2 ? SCALARS - 1 : KM_MAX_SPARSE_FEATURES);
            km_wire_require(wire, b == 0 || self->bands[b - 1].level < self->bands[b].level);
        }
    }
    return sums;
}

static inline double rounded(total sum, double unit)
{
    int64_t low = (int64_t)(uint64_t)sum, high = (int64_t)(uint64_t)((sum - (total)low) >> 64);
    return ((double)high + (double)low * 0x1p-64) * unit;
}

km_sparse_totals km_sparse_sums_totals(const km_sparse_sums *sums, size_t cluster)
{
    const vector *self = &sums->vectors[2 * cluster + 1];
    double values[SCALARS] = {0};
    for (const band *each = self->bands; each != end_of(self); each++)
        for (size_t i = 0; i < each->count; i++)
            values[each->indexes[i]] += rounded(each->totals[i], high_unit(each->level));
    return (km_sparse_totals){values[ROWS], values[WEIGHT], values[SQUARES]};
}

km_sparse km_sparse_sums_mean(const km_sparse_sums *sums, size_t cluster)
{
    const vector *self = &sums->vectors[2 * cluster];
    double weight = km_sparse_sums_totals(sums, cluster).weight;
    km_sparse mean = {.wide = true};
    for (size_t b = 0; weight > 0 && b < self->band_count; b++) {
        const band *each = &self->bands[b];
        uint32_t *indexes;
        double *values, unit = high_unit(each->level);
        km_sparse lower = mean;
        mean = km_sparse_make(lower.count + each->count, &indexes, &values);
        size_t count = 0, i = 0;
        for (; lower.count == 0 && i < each->count; i++) {
            total sum = each->totals[i];
            indexes[count] = each->indexes[i];
            values[count] = rounded(sum, unit) / weight;
            count += sum != 0;
        }
        for (size_t j = 0; i < each->count || j < lower.count;) {
            uint32_t ours = i < each->count ? each->indexes[i] : UINT32_MAX;
            uint32_t theirs = j < lower.count ? lower.indexes[j] : UINT32_MAX;
            indexes[count] = KM_MIN(ours, theirs);
            values[count] = ours <= theirs ? rounded(each->totals[i++], unit) / weight : 0;
            if (theirs <= ours)
                values[count] += km_sparse_value(&lower, j++);
            count += theirs <= ours || each->totals[i - 1] != 0;
        }
        mean.count = (uint32_t)count;
        km_sparse_release(&lower);
    }
    return mean;
}

/* Adds a × b × one of the vector's sums, to a binned sum. */
static void add_product(int64_t *sum, double a, double b, const vector *self, uint32_t index)
{
    for (const band *each = self->bands; each != end_of(self); each++) {
        size_t at = km_sparse_seek(&(km_sparse){each->indexes, .count = each->count}, index);
        total rest = at < each->count && each->indexes[at] == index ? each->totals[at] : 0;
        for (int shift = 0; rest != 0 && shift < 128; shift += 32) {
            int32_t digit = (int32_t)(uint32_t)rest;
            rest = (total)((signed_total)(rest - (total)digit) >> 32);
            km_binned_add_product(sum, KM_WIDE_BINS,
                                  ldexp(digit, shift - 64) * high_unit(each->level), a, b);
        }
    }
}

double km_sparse_sums_error(const km_sparse_sums *sums, size_t cluster, const km_sparse *point)
{
    const vector *own = &sums->vectors[2 * cluster];
    int64_t sum[KM_WIDE_BINS + 1] = {0};
    add_product(sum, 1, 1, own + 1, SQUARES);
    for (size_t i = 0; i < point->count; i++) {
        double value = km_sparse_value(point, i);
        add_product(sum, value, -2, own, point->indexes[i]);
        add_product(sum, value, value, own + 1, WEIGHT);
    }
    /* Any less is the rounding of the rows' squares, or of the point. */
    double error = km_binned_value(sum, KM_WIDE_BINS);
    return error > km_sparse_sums_totals(sums, cluster).squares * 0x1p-98 ? error : 0;
}
