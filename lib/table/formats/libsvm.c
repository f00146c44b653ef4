/* libsvm, or SVMlight: on each line a label, an optional qid:N, and pairs INDEX:VALUE. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/foreign.h"
#include "table/formats/sparse.h"
#include "table/sparse/rows.h"

enum { CHUNK_BYTES = 1 << 20, LONGEST_LINE = 1 << 30, DETECTED_BYTES = 64 << 10, SHOWN = 60 };

#define BASE_NOTE "# Centers from index "
#define SHOW(word) (int)KM_MIN((word).size, SHOWN), (word).bytes

void km_take_lines(km_source *source, km_chunk *chunk)
{
    for (size_t size = CHUNK_BYTES; size <= LONGEST_LINE; size *= 4) {
        km_source_take(source, chunk, size);
        if (chunk->last)
            return;
        const char *end = memrchr(chunk->bytes.bytes, '\n', chunk->bytes.size);
        size_t kept = end ? (size_t)(end + 1 - chunk->bytes.bytes) : 0;
        km_bytes_untake(source->bytes, km_text_after(chunk->bytes, kept));
        if ((chunk->bytes.size = kept) > 0)
            return;
    }
    km_source_fail(source, 0, "a line is past the limit of 1 GiB");
}

bool km_sparse_number(const km_request *request, km_text word, double *value)
{
    if (km_number_parse(word, '.', value))
        return true;
    *value = km_word_is_among(word, "inf +inf -inf infinity +infinity -infinity") ? INFINITY : NAN;
    return isinf(*value) || (word.size > 0 && km_request_is_missing(request, word));
}

static km_text without_comment(km_text line)
{
    const char *mark = memchr(line.bytes, '#', line.size);
    return (km_text){line.bytes, mark ? (size_t)(mark - line.bytes) : line.size};
}

/* Leaves the value in `word`. An index of too many digits stays too high. */
static inline bool take_index(km_text *word, uint64_t *index)
{
    size_t first = word->bytes[0] == '+', at = first;
    *index = 0;
    for (unsigned digit; at < word->size && (digit = (unsigned char)word->bytes[at] - '0') <= 9;
         at++)
        *index = KM_MIN(*index * 10 + digit, (uint64_t)1 << 59);
    if (at == first || at == word->size || word->bytes[at] != ':')
        return false;
    *word = km_text_after(*word, at + 1);
    return true;
}

/* A row may lack its label, as one with several does when it has none. */
static void take_sides(km_text *line, km_text sides[KM_SIDES])
{
    for (size_t side = 0; side < KM_SIDES; side++) {
        km_text rest = *line, word = km_next_word(&rest);
        bool there =
            side == KM_LABEL ? !memchr(word.bytes, ':', word.size) : km_text_starts(word, "qid:");
        sides[side] = km_text_after(word, !there ? word.size : side == KM_QID ? strlen("qid:") : 0);
        *line = there ? rest : *line;
    }
}

static bool is_label(km_text word)
{
    for (km_text rest = word; rest.bytes;)
        if (!km_number_parse(km_list_next(&rest), '.', &(double){0}))
            return false;
    return true;
}

bool km_libsvm_detect(km_source *source)
{
    const km_schema *schema = source->request->schema;
    bool expected = schema && schema->indexing.as_written;
    km_text text = km_without_mark(km_bytes_peek(source->bytes, DETECTED_BYTES));
    while (text.size > 0) {
        km_text line = without_comment(km_next_line(&text)), sides[KM_SIDES];
        bool indented = line.size > 0 && line.bytes[0] == ' ';
        take_sides(&line, sides);
        km_text word = km_next_word(&line), label = sides[KM_LABEL];
        if (word.size > 0 || sides[KM_QID].size > 0) {
            bool pairs = expected || (label.size > 0 ? is_label(label) : indented);
            /* The last word of all may be cut short. */
            for (const char *first = word.bytes;
                 pairs && word.size > 0 && (line.size + text.size > 0 || word.bytes == first);
                 word = km_next_word(&line))
                pairs = take_index(&word, &(uint64_t){0}) &&
                        km_sparse_number(source->request, word, &(double){0});
            return pairs;
        }
        if (label.size > 0 && !km_number_parse(label, '.', &(double){0}))
            return false;
    }
    /* A shard may have nothing but empty rows. */
    return expected && km_indexing_width(&schema->indexing) > 1;
}

static void open_libsvm(km_source *source)
{
    km_indexing indexing = {KM_OPEN_BASE, .as_written = true};
    km_text start = km_bytes_peek(source->bytes, SHOWN), line = km_next_line(&start);
    uint64_t base, width;
    if (source->request->options.centers && km_text_starts(line, BASE_NOTE)) {
        line = km_text_after(line, strlen(BASE_NOTE));
        if (km_count_parse(km_next_word(&line), &base) && base <= 1)
            indexing.base = base;
        if (indexing.base != KM_OPEN_BASE && km_text_is(km_next_word(&line), "of") &&
            km_count_parse(km_next_word(&line), &width) && width - 1 < KM_MAX_SPARSE_FEATURES)
            indexing = (km_indexing){base, .stated = width};
    }
    km_sparse_lay_out(source, indexing, true);
}

void km_libsvm_note_base(km_buffer *out, const km_indexing *indexing)
{
    if (indexing->as_written)
        km_buffer_printf(out, BASE_NOTE "%zu\n", km_indexing_base(indexing));
    else
        km_buffer_printf(out, BASE_NOTE "1 of %zu features\n", km_indexing_width(indexing));
}

static void cut_libsvm(km_source *source, km_chunk *chunk, size_t rows)
{
    (void)rows;
    km_take_lines(source, chunk);
}

/* So that +1, 1 and 1.0 are one class. Plain digits stay, as they may be a long id. */
static void add_side(km_cells *cells, km_text text)
{
    size_t digits = 0, start = cells->bytes.size;
    while (digits < text.size && isdigit((unsigned char)text.bytes[digits]))
        digits++;
    double value;
    if (digits < text.size && km_number_parse(text, '.', &value) && fabs(value) < 0x1p53)
        km_number_append(&cells->bytes, value + 0.0);
    else
        km_buffer_append(&cells->bytes, text.bytes, text.size);
    km_cells_end(cells, start);
}

/* Lists the values' words in the chunk's scratch, and returns their number. */
static uint32_t take_pairs(km_chunk *chunk, km_text line)
{
    chunk->scratch.size = 0;
    uint32_t count = 0;
    uint64_t index = 0, before = 0;
    for (km_text word; (word = km_next_word(&line)).size > 0; count++, before = index) {
        if (!take_index(&word, &index))
            km_chunk_fail(chunk, chunk->places, "\"%.*s\" is not a pair INDEX:VALUE", SHOW(word));
        if (index > KM_MAX_SPARSE_FEATURES)
            km_chunk_fail(chunk, chunk->places, "an index is past the limit of %d features",
                          KM_MAX_SPARSE_FEATURES);
        if (count > 0 && index <= before)
            km_chunk_fail(chunk, chunk->places,
                          "index %u is %s; libsvm's indexes must be sorted and unique",
                          (unsigned)index, index == before ? "repeated" : "out of order");
        km_buffer_append(&chunk->sparse.indexes, &(uint32_t){(uint32_t)index}, sizeof(uint32_t));
        km_buffer_append(&chunk->scratch, &word, sizeof word);
    }
    return count;
}

static void decode_libsvm(const km_source *source, km_chunk *chunk)
{
    km_sparse_chunk *out = &chunk->sparse;
    const km_text_kernels *kernels = km_text_kernels_pick();
    for (km_text text = chunk->bytes; text.size > 0; chunk->places++) {
        km_text line = without_comment(km_without_mark(km_next_line(&text))), sides[KM_SIDES];
        take_sides(&line, sides);
        uint32_t count = take_pairs(chunk, line);
        if (count + sides[KM_LABEL].size + sides[KM_QID].size == 0)
            continue;
        const km_text *words = (const km_text *)chunk->scratch.bytes;
        double *values = (double *)km_buffer_reserve(&out->values, count * sizeof *values);
        bool plain = count == 0 || kernels->read_numbers(words, count, '.', values);
        for (size_t i = 0; !plain && i < count; i++)
            if (!km_sparse_number(source->request, words[i], &values[i]))
                km_chunk_fail(chunk, chunk->places, "the value \"%.*s\" is not a number",
                              SHOW(words[i]));
        out->values.size += count * sizeof *values;
        km_buffer_append(&out->counts, &count, sizeof count);
        km_buffer_append(&chunk->row_lines, &(uint32_t){(uint32_t)chunk->places}, sizeof(uint32_t));
        for (size_t side = 0; side < KM_SIDES; side++)
            add_side(&out->sides, sides[side]);
    }
    km_sparse_pack_own(chunk, true);
}

/* Indexes start at 1, unless they are kept as written. */
static void encode_libsvm(const km_write_options *options, const km_rows *rows,
                          const km_text *sides, km_buffer *out)
{
    const km_indexing *indexing = &options->schema->indexing;
    double *values = km_alloc(rows->dim, sizeof *values);
    for (size_t i = 0; i < rows->count; i++) {
        const km_text *own = options->sides ? sides + i * KM_SIDES : NULL;
        km_text label = own && own[KM_LABEL].size ? own[KM_LABEL] : km_text_of("0");
        km_buffer_append(out, label.bytes, label.size);
        if (own && own[KM_QID].size)
            km_buffer_printf(out, " qid:%.*s", (int)own[KM_QID].size, own[KM_QID].bytes);
        km_rows_get(rows, i, values);
        km_sparse made = rows->sparse ? (km_sparse){0} : km_sparse_of_dense(values, rows->dim, 0);
        km_sparse_append(out, rows->sparse ? &rows->sparse[i] : &made,
                         !rows->sparse || !indexing->as_written);
        km_buffer_append(out, "\n", 1);
        km_sparse_release(&made);
    }
    free(values);
}

const km_row_format km_libsvm_format = {
    .name = "libsvm",
    .aliases = "svm svmlight",
    .sparse = true,
    .lined = true,
    .element = {'f', sizeof(double), false},
    .open = open_libsvm,
    .cut = cut_libsvm,
    .decode = decode_libsvm,
    .encode = encode_libsvm,
};
