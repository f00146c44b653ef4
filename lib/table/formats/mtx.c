/* Matrix Market: a banner, comments, the sizes, and then an entry a line, in any order. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "table/foreign.h"
#include "table/formats/sparse.h"
#include "table/sparse/entries.h"
#include "table/sparse/rows.h"

typedef struct {
    bool array, pattern;
    double mirror; /* what an entry is multiplied by across the diagonal; 0 if it stands alone */
    uint64_t rows, columns, declared, found, line;
    uint64_t row, column; /* of an array's next value */
    km_chunk text;
    km_text rest;
    km_entries *entries;
} matrix;

static bool recognize_mtx(km_text start)
{
    return km_text_is((km_text){start.bytes, KM_MIN(start.size, 14)}, "%%MatrixMarket");
}

/* The next line that is not blank, or with `comments` one of those either. Empty at the end. */
static km_text next_line(km_source *source, bool comments)
{
    matrix *self = source->state;
    while (self->rest.size > 0 || !self->text.last) {
        if (self->rest.size == 0) {
            km_chunk_drop_bytes(&self->text);
            km_take_lines(source, &self->text);
            self->rest = self->text.bytes;
            continue;
        }
        km_text line = km_next_line(&self->rest), rest = line;
        while (rest.size > 0 && (unsigned char)rest.bytes[0] <= ' ')
            rest = km_text_after(rest, 1);
        self->line++;
        if (rest.size > 0 && (comments || rest.bytes[0] != '%'))
            return line;
    }
    return self->rest;
}

static void read_banner(km_source *source, matrix *self)
{
    km_text line = next_line(source, true), words[5];
    for (size_t i = 0; i < KM_LENGTH(words); i++)
        words[i] = km_next_word(&line);
    if (km_text_is(words[3], "complex"))
        km_source_fail(source, 1, "its values are complex, which km does not read");
    self->array = km_text_is(words[2], "array");
    self->pattern = km_text_is(words[3], "pattern");
    self->mirror =
        km_word_is_among(words[4], "symmetric hermitian") - km_text_is(words[4], "skew-symmetric");
    if (!recognize_mtx(words[0]) || !km_text_is(words[1], "matrix") ||
        !(self->array ? !self->pattern : km_text_is(words[2], "coordinate")) ||
        !km_word_is_among(words[3], "real double integer unsigned-integer pattern") ||
        !(self->mirror || km_text_is(words[4], "general")))
        km_source_fail(source, 1,
                       "this is not the banner of a matrix, such as "
                       "%%%%MatrixMarket matrix coordinate real general");
}

static void open_mtx(km_source *source)
{
    matrix *self = source->state = km_alloc(1, sizeof *self);
    read_banner(source, self);
    km_text line = next_line(source, false);
    if (!km_count_parse(km_next_word(&line), &self->rows) ||
        !km_count_parse(km_next_word(&line), &self->columns) ||
        !(self->array || km_count_parse(km_next_word(&line), &self->declared)) ||
        km_next_word(&line).size > 0)
        km_source_fail(source, self->line, "expected the numbers of rows%s",
                       self->array ? " and columns" : ", columns and entries");
    if (self->mirror && self->rows != self->columns)
        km_source_fail(source, self->line, "a symmetric matrix must be square");
    km_sparse_lay_out_matrix(source, self->rows, self->columns);
    self->row = self->mirror < 0;
    if (self->array)
        self->declared = !self->mirror ? self->rows * self->columns
                                       : self->rows * (self->rows + 1 - 2 * self->row) / 2;
}

static void read_entry(km_source *source, matrix *self, km_text line)
{
    uint64_t row = self->row + 1, column = self->column + 1;
    double value = 1;
    if (!(self->array || (km_count_parse(km_next_word(&line), &row) &&
                          km_count_parse(km_next_word(&line), &column))) ||
        !(self->pattern || km_sparse_number(source->request, km_next_word(&line), &value)) ||
        km_next_word(&line).size > 0)
        km_source_fail(source, self->line, "expected %s",
                       self->array     ? "one number"
                       : self->pattern ? "a row and a column"
                                       : "a row, a column and a number");
    if (row - 1 >= self->rows || column - 1 >= self->columns)
        km_source_fail(source, self->line,
                       "row %" PRIu64 ", column %" PRIu64 " is outside the matrix; both start at 1",
                       row, column);
    km_entries_add(self->entries, row - 1, column - 1, value);
    if (self->mirror && row != column)
        km_entries_add(self->entries, column - 1, row - 1, self->mirror * value);
    /* An array runs down its columns; a symmetric one from the diagonal, a skew one from below it.
     */
    if (self->array && ++self->row == self->rows) {
        self->column++;
        self->row = self->mirror ? self->column + (self->mirror < 0) : 0;
    }
}

static void cut_mtx(km_source *source, km_chunk *chunk, size_t rows)
{
    matrix *self = source->state;
    (void)rows;
    if (!self->entries) {
        self->entries = km_entries_new(self->rows);
        for (km_text line; (line = next_line(source, false)).size > 0;
             read_entry(source, self, line))
            if (self->found++ == self->declared)
                km_source_fail(source, self->line,
                               "more follow the %" PRIu64 " entries that it declares",
                               self->declared);
    }
    if (self->found < self->declared)
        km_source_fail(source, 0,
                       "cut short: it has %" PRIu64 " of the %" PRIu64 " entries that it declares",
                       self->found, self->declared);
    km_entries_cut(self->entries, chunk);
}

static void close_mtx(void *state)
{
    matrix *self = state;
    km_chunk_drop_bytes(&self->text);
    km_chunk_release(&self->text);
    km_entries_free(self->entries);
    free(self);
}

const km_row_format km_mtx_format = {.name = "mtx",
                                     .recognize = recognize_mtx,
                                     .sparse = true,
                                     .open = open_mtx,
                                     .cut = cut_mtx,
                                     .close = close_mtx};
