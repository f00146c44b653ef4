#include "kernel/exact_vector.h"

#include <math.h>
#include <stdlib.h>

#include "base/binned.h"
#include "base/memory.h"

__extension__ typedef __int128 signed_total;
__extension__ typedef unsigned __int128 total; /* wraps where a damaged file would overflow */

enum {
    BAND = 40,
    HIGHEST_LEVEL = 47, /* beyond the heaviest weight times the longest row's square */
    FULL_SHARE = 3,
    AHEAD = 64,       /* terms, whose totals are fetched meanwhile */
    GROUP_SHIFT = 12, /* indexes are looked for only in the groups that have any */
};

typedef struct km_band {
    size_t level, count;
    uint32_t *indexes;
    total *totals;
} band;

void km_exact_vector_release(km_exact_vector *self)
{
    for (size_t i = 0; i < self->band_count; i++) {
        free(self->bands[i].indexes);
        free(self->bands[i].totals);
    }
    free(self->bands);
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

static const band *end_of(const km_exact_vector *self)
{
    return self->bands ? self->bands + self->band_count : NULL;
}

static band *band_at(km_exact_vector *self, size_t level)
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
static void place_terms(band *into, km_term *terms, size_t count, size_t end)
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
static size_t add_band(km_exact_vector *self, km_term *terms, size_t count)
{
    band *into = band_at(self, exponent_of(terms[count - 1].value) / BAND);
    unsigned lowest = (unsigned)into->level * BAND;
    size_t others = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        km_term each = terms[i];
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

void km_exact_vector_add(km_exact_vector *self, km_buffer *list)
{
    for (size_t count = list->size / sizeof(km_term); count > 0;)
        count = add_band(self, (km_term *)list->bytes, count);
    list->size = 0;
    size_t entries = 0;
    for (const band *each = self->bands; each != end_of(self); each++)
        entries += is_full(each) ? 0 : each->count;
    self->entries = entries;
}

size_t km_exact_vector_add_row(km_exact_vector *self, km_sparse row, double scale,
                               const km_sparse *next)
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

void km_exact_vector_drop_zeros(km_exact_vector *self, bool all)
{
    size_t bands = 0;
    for (size_t b = 0; b < self->band_count; b++) {
        band *each = &self->bands[b];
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
            *each = (band){0};
        }
    }
    self->band_count = bands;
}

void km_exact_vector_merge(km_exact_vector *into, const km_exact_vector *from)
{
    for (const band *added = from->bands; added != end_of(from); added++) {
        band *own = band_at(into, added->level);
        index_set set = {0};
        for (size_t i = 0; i < added->count; i++)
            include(&set, added->indexes[i]);
        widen(own, &set, join(&set, own));
        for (size_t i = 0; i < added->count && own->count > 0; i++) {
            size_t place = place_of(&set, added->indexes[i]);
            own->indexes[place] = added->indexes[i];
            own->totals[place] += added->totals[i];
        }
        free(set.words);
    }
}

static void wire_band(km_wire *wire, band *self, size_t highest)
{
    self->level = km_wire_count(wire, self->level, HIGHEST_LEVEL);
    self->count = km_wire_count(wire, self->count, highest + 1);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a written count is the one that was given */
    self->indexes = km_wire_array(wire, self->indexes, self->count, sizeof *self->indexes);
    self->totals = km_wire_array(wire, self->totals, self->count, sizeof *self->totals);
    for (size_t i = 0; km_wire_reading(wire) && !wire->bad && i < self->count; i++)
        wire->bad =
            self->indexes[i] > highest || (i > 0 && self->indexes[i - 1] >= self->indexes[i]);
}

void km_exact_vector_wire(km_wire *wire, km_exact_vector *self, size_t highest)
{
    km_exact_vector_drop_zeros(self, true);
    self->band_count = km_wire_count(wire, self->band_count, HIGHEST_LEVEL + 1);
    if (km_wire_reading(wire))
        self->bands = km_alloc(self->band_count, sizeof(band));
    for (size_t b = 0; b < self->band_count; b++) {
        wire_band(wire, &self->bands[b], highest);
        km_wire_require(wire, b == 0 || self->bands[b - 1].level < self->bands[b].level);
    }
}

static inline double rounded(total sum, double unit)
{
    int64_t low = (int64_t)(uint64_t)sum, high = (int64_t)(uint64_t)((sum - (total)low) >> 64);
    return ((double)high + (double)low * 0x1p-64) * unit;
}

km_sparse km_exact_vector_over(const km_exact_vector *self, double weight)
{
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

void km_exact_vector_add_product(int64_t *sum, double a, double b, const km_exact_vector *self,
                                 uint32_t index)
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
