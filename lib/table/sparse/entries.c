#include "table/sparse/entries.h"

#include <stdlib.h>

#include "base/memory.h"
#include "table/sparse/rows.h"
#include "table/spool.h"

enum { RUN_ENTRIES = 1 << 20, READ_ENTRIES = 1 << 10, DIGIT_BITS = 11, SPOOL_BYTES = 32 << 20 };

typedef struct {
    uint32_t row, column;
    double value;
} entry;

typedef struct {
    uint64_t place;
    size_t unread;
    const entry *next, *end;
    km_buffer store;
} run;

struct km_entries {
    uint64_t rows, rows_cut;
    uint64_t next_row; /* no run has an earlier one */
    km_buffer added, spare, runs;
    bool unsorted;
    km_spool *spool;
};

km_entries *km_entries_new(uint64_t rows)
{
    km_entries self = {rows, .spool = km_spool_new(SPOOL_BYTES)};
    return km_copy(&self, 1, sizeof self);
}

void km_entries_free(km_entries *entries)
{
    if (!entries)
        return;
    for (size_t i = 0; i < entries->runs.size / sizeof(run); i++)
        free(((run *)entries->runs.bytes)[i].store.bytes);
    km_spool_free(entries->spool);
    free(entries->runs.bytes);
    free(entries->added.bytes);
    free(entries->spare.bytes);
    free(entries);
}

/* A radix sort by row, which keeps each row's entries in their order. */
static void end_run(km_entries *self)
{
    enum { DIGITS = 1 << DIGIT_BITS };
    size_t count = self->added.size / sizeof(entry);
    for (unsigned shift = 0; self->unsorted && self->rows >> shift; shift += DIGIT_BITS) {
        const entry *from = (const entry *)self->added.bytes;
        entry *to = km_store_reset(&self->spare, count, sizeof *to);
        uint32_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].row >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i].row >> shift) % DIGITS]++] = from[i];
        km_buffer sorted = self->spare;
        self->spare = self->added;
        self->added = sorted;
    }
    run ended = {km_spool_put(self->spool, &(km_text){self->added.bytes, self->added.size}, 1),
                 .unread = count};
    km_buffer_append(&self->runs, &ended, sizeof ended);
    self->added.size = 0;
    self->unsorted = false;
}

void km_entries_add(km_entries *entries, uint64_t row, uint64_t column, double value)
{
    if (value == 0)
        return;
    entry *added = (entry *)km_buffer_reserve(&entries->added, sizeof *added);
    *added = (entry){(uint32_t)row, (uint32_t)column, value};
    entries->unsorted |= entries->added.size > 0 && added[-1].row > row;
    if ((entries->added.size += sizeof *added) == RUN_ENTRIES * sizeof *added)
        end_run(entries);
}

/* The row of the run's next entry. */
static uint64_t peek(const km_entries *self, run *from)
{
    if (from->next == from->end && from->unread > 0) {
        size_t count = KM_MIN(from->unread, READ_ENTRIES);
        from->next = (const entry *)km_spool_get(self->spool, from->place, count * sizeof(entry),
                                                 &from->store);
        from->end = from->next + count;
        from->place += count * sizeof(entry);
        from->unread -= count;
    }
    return from->next == from->end ? UINT64_MAX : from->next->row;
}

/* Returns the number of its values. */
static size_t take_row(km_entries *self, km_sparse_chunk *out)
{
    size_t count = 0;
    self->next_row = UINT64_MAX;
    for (size_t i = 0; i < self->runs.size / sizeof(run); i++) {
        run *from = (run *)self->runs.bytes + i;
        for (; peek(self, from) == self->rows_cut; from->next++, count++) {
            km_buffer_append(&out->indexes, &from->next->column, sizeof(uint32_t));
            km_buffer_append(&out->values, &from->next->value, sizeof(double));
        }
        self->next_row = KM_MIN(self->next_row, peek(self, from));
    }
    return count;
}

void km_entries_cut(km_entries *entries, km_chunk *chunk)
{
    if (entries->added.size > 0)
        end_run(entries);
    km_sparse_chunk *out = &chunk->sparse;
    size_t rows = 0;
    for (size_t values = 0; entries->rows_cut < entries->rows && rows < KM_SPARSE_CHUNK_ROWS &&
                            values < KM_SPARSE_CHUNK_VALUES;
         rows++, entries->rows_cut++) {
        size_t count = entries->rows_cut < entries->next_row ? 0 : take_row(entries, out);
        if (count > UINT32_MAX)
            km_chunk_fail(chunk, rows, "its entries are past the limit of 2^32");
        km_buffer_append(&out->counts, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
        values += count;
    }
    km_sparse_pack_own(chunk, true);
    chunk->places = chunk->records = rows;
    chunk->last = entries->rows_cut == entries->rows;
}
