/* Delimited text as a format: where to cut it, and how to write it. text/ does the reading. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "table/text/split.h"
#include "table/text/table.h"

enum { CHUNK_BYTES = 256 << 10, TAIL_BYTES = 4 << 10 };

static bool has_odd_quotes(km_text text)
{
    uint16_t marks[KM_MARK_WINDOW + KM_TEXT_MARGIN];
    size_t count = 0;
    for (size_t at = 0; at < text.size; at += KM_MARK_WINDOW) {
        km_text window = {text.bytes + at, KM_MIN(text.size - at, KM_MARK_WINDOW)};
        count += km_text_kernels_pick()->find_marks(window, "\"\"\"\"", marks);
    }
    return count % 2;
}

/* Where fields hold line breaks, the cut goes by the count of quotes. A wrong one costs time only.
 */
static size_t cut_outside_quotes(km_text text)
{
    size_t size = text.size;
    for (bool inside = has_odd_quotes(text); inside && size > 0;) {
        size_t start = km_whole_lines_size((km_text){text.bytes, size - 1});
        inside ^= has_odd_quotes((km_text){text.bytes + start, size - start});
        size = start;
    }
    return size > 0 ? size : text.size;
}

/*
 * The size of the lines that make the chunk, or 0. A tail is left over, so that the last chunk has
 * the last line. So are empty lines, which count only if a row follows.
 */
static size_t choose_cut(const km_source *source, km_text text)
{
    size_t solid = km_solid_size(text);
    if (solid <= TAIL_BYTES)
        return text.size > KM_MAX_RECORD ? km_whole_lines_size(text) : 0;
    km_text lines = {text.bytes, km_whole_lines_size((km_text){text.bytes, solid - TAIL_BYTES})};
    if ((solid = km_solid_size(lines)) > 0)
        lines.size = solid + km_line_size(km_text_after(lines, solid));
    else if (text.size <= KM_MAX_RECORD)
        return 0;
    text = lines;
    const km_text_table *table = source->state;
    return table->multiline ? cut_outside_quotes(text) : text.size;
}

static void cut_text(km_source *source, km_chunk *chunk, size_t rows)
{
    (void)rows;
    km_text_table *table = source->state;
    chunk->first_record = table->started;
    table->started = true;
    for (size_t size = CHUNK_BYTES;; size *= 2) {
        km_source_take(source, chunk, size);
        if (chunk->last)
            return;
        size_t kept = choose_cut(source, chunk->bytes);
        if (kept == 0 && size > KM_MAX_RECORD)
            km_chunk_fail(chunk, 0, "%s", km_split_faults[KM_SPLIT_TOO_LONG]);
        km_bytes_untake(source->bytes, km_text_after(chunk->bytes, kept));
        chunk->bytes.size = kept;
        if (kept > 0)
            return;
        size = KM_MIN(size, KM_MAX_RECORD / 2 + TAIL_BYTES);
    }
}

static char delimiter_of(const km_write_options *options)
{
    char delimiter = options->encoding.delimiter;
    return delimiter && delimiter != KM_WHOLE_LINE ? delimiter : (char)',';
}

static void append_field(km_buffer *out, km_text text, char delimiter)
{
    size_t start = out->size;
    km_text_append_field(out, text, ',', false);
    bool unquoted = out->size > start && out->bytes[start] != '"';
    /* Bare, these would split the field, or make its line a comment. */
    if (unquoted && (memchr(text.bytes, delimiter, text.size) ||
                     memchr(text.bytes, '\t', text.size) || text.bytes[0] == '#')) {
        out->size = start;
        km_buffer_append(out, "\"", 1);
        km_buffer_append(out, text.bytes, text.size);
        km_buffer_append(out, "\"", 1);
    }
    km_buffer_append(out, &delimiter, 1);
}

static void begin_text(const km_write_options *options, uint64_t rows, km_buffer *out)
{
    (void)rows;
    char delimiter = delimiter_of(options);
    if (options->headless || options->schema->width == 0)
        return;
    if (options->id_name)
        append_field(out, km_text_of(options->id_name), delimiter);
    for (size_t j = 0; j < options->schema->width; j++)
        append_field(out, km_text_of(options->schema->names[j]), delimiter);
    if (options->weight_name)
        append_field(out, km_text_of(options->weight_name), delimiter);
    out->bytes[out->size - 1] = '\n';
}

/* A missing value is spelled out, since a line of empty fields would be no row at all. */
static void append_value(km_buffer *out, double value, char delimiter)
{
    if (isnan(value))
        km_buffer_append(out, "NaN", 3);
    else
        km_number_append(out, value);
    *km_buffer_reserve(out, 1) = delimiter;
    out->size++;
}

static void encode_text(const km_write_options *options, const km_rows *rows, const km_text *ids,
                        km_buffer *out)
{
    char delimiter = delimiter_of(options);
    for (size_t i = 0; i < rows->count; i++) {
        if (options->id_name)
            append_field(out, ids[i], delimiter);
        for (size_t j = 0; j < rows->dim; j++)
            append_value(out, km_rows_stored(rows, i, j), delimiter);
        if (options->weight_name)
            append_value(out, km_rows_weight(rows, i), delimiter);
        out->bytes[out->size - 1] = '\n';
    }
}

const km_row_format km_text_format = {
    .name = "csv",
    .aliases = "tsv txt text",
    .text = true,
    .holds_ids = true,
    .open = km_text_open,
    .cut = cut_text,
    .decode = km_text_decode,
    .settle = km_footer_settle,
    .close = free,
    .element = {'f', sizeof(double), false},
    .begin = begin_text,
    .encode = encode_text,
};
