/* Opening text: its encoding, the lines on top, and a look-ahead of a fixed size. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "rows/text/preview.h"
#include "rows/text/table.h"

enum {
    PREVIEW_RECORDS = 1000,
    PREVIEW_BYTES = 256 << 10, /* doubled while it holds few records */
    SOME_RECORDS = 24,
    SOME_RECORDS_BYTES = 2 << 20,
    FEWEST_RECORDS = 2,
    LINE_BYTES = 256,
};

static void skip_mark(km_input *input)
{
    km_text start = km_source_peek(input->source, 3);
    if (km_text_starts(start, "\xff\xfe") || km_text_starts(start, "\xfe\xff"))
        input->source = km_source_from_utf16(input->source);
    while (km_text_starts(km_source_peek(input->source, 3), "\ufeff"))
        km_source_skip(input->source, 3);
}

/* The line that starts `offset` bytes ahead. One past the limit on a record comes back cut. */
static km_text peek_line(km_source *source, size_t offset)
{
    for (size_t size = LINE_BYTES;; size *= 2) {
        size = KM_MIN(size, KM_MAX_RECORD + 3);
        km_text ahead = km_text_after(km_source_peek(source, offset + size), offset);
        size_t line = km_line_size(ahead);
        if (line < size || size > KM_MAX_RECORD)
            return (km_text){ahead.bytes, line};
    }
}

static bool skip_line(km_input *input, km_text line)
{
    km_source_skip(input->source, line.size);
    return ++input->place &&
           (line.size <= KM_MAX_RECORD + 2 ||
            km_input_fail(input, input->place, "%s", km_split_fault(KM_SPLIT_TOO_LONG)));
}

static uint64_t add_line(uint64_t checksum, km_text line)
{
    return km_mix(checksum) + km_checksum(line.bytes, line.size);
}

/* Shards of a table lack the lines that --skip left out of it, so they are known by content. */
static size_t lines_to_skip(km_input *input)
{
    const km_request *request = input->request;
    if (request->options.skip || !request->schema)
        return request->skip;
    const km_origin *origin = &request->schema->origin;
    uint64_t checksum = 0;
    for (size_t i = 0, offset = 0; i < origin->skip; i++) {
        km_text line = peek_line(input->source, offset);
        if (line.size == 0 || (offset += line.size) > KM_MAX_RECORD)
            return 0;
        checksum = add_line(checksum, line);
    }
    return checksum == origin->skip_checksum ? origin->skip : 0;
}

static bool is_comment(const km_input *input, km_text line)
{
    const km_schema *schema = input->request->schema;
    bool tokens =
        schema && !schema->named && schema->origin.id == 0 && !schema->origin.dialect.quotes;
    return !tokens && km_text_starts(line, "#") && line.size > 1 &&
           strchr(" #!\r\n", line.bytes[1]);
}

/* Excel's way to state the delimiter. */
static char stated_delimiter(km_text line)
{
    line = km_text_after(line, km_text_starts(line, "\""));
    if (line.size < 5 || !km_text_is((km_text){line.bytes, 4}, "sep=") ||
        strchr("\"\r\n", line.bytes[4]))
        return 0;
    km_text rest = km_text_after(line, 5);
    return km_text_is_bare(km_text_after(rest, km_text_starts(rest, "\""))) ? line.bytes[4] : 0;
}

static bool skip_top(km_input *input, char *delimiter)
{
    km_text line;
    for (size_t left = lines_to_skip(input); left > 0 && (line = peek_line(input->source, 0)).size;
         left--) {
        input->skip_checksum = add_line(input->skip_checksum, line);
        if (!skip_line(input, line))
            return false;
    }
    while ((line = peek_line(input->source, 0)).size > 0) {
        if (stated_delimiter(line))
            *delimiter = stated_delimiter(line);
        else if (!km_text_is_bare(line) && !is_comment(input, line) &&
                 line.size <= KM_MAX_RECORD + 2)
            break;
        if (!skip_line(input, line))
            return false;
    }
    return true;
}

static void look_ahead(km_preview *preview, km_input *input, char delimiter)
{
    for (size_t size = PREVIEW_BYTES;; size *= 2) {
        size = KM_MIN(size, KM_MAX_RECORD + PREVIEW_BYTES);
        km_text text = km_source_peek(input->source, size);
        *preview = (km_preview){.whole = text.size < size};
        if (!preview->whole)
            text.size = km_whole_lines_size(text);
        preview->dialect = km_guess_delimiter(text, input->request, delimiter);
        size_t footer = preview->whole ? km_footer_start(text, preview->dialect) : 0;
        text.size = footer > 0 ? footer : text.size;
        preview->text = text;
        km_preview_read(preview, input->request, PREVIEW_RECORDS, SIZE_MAX);
        size_t wanted = size < SOME_RECORDS_BYTES ? SOME_RECORDS : FEWEST_RECORDS;
        if (preview->whole || preview->count >= wanted || preview->stop > KM_SPLIT_OPEN_QUOTE ||
            size > KM_MAX_RECORD)
            return;
        km_preview_release(preview);
    }
}

static void keep_header(km_text_table *table, const km_preview *preview, const km_layout *layout)
{
    const km_record *header = &preview->records[preview->header];
    for (size_t i = 0; i < header->filled; i++)
        km_cells_add(&table->header_store, km_text_trim(header->cells[i]));
    table->header = km_cells_finish(&table->header_store);
    table->header_count = header->filled;
    /* A header of numbers is known again only where no row could be spelled like it. */
    for (size_t i = 0; header->fits && header->numbers > 0 && i < header->count; i++)
        table->header_reads_as_row |=
            !layout->fields[i].integers || km_text_trim(header->cells[i]).size == 0;
}

/* A fault among the first rows is reported by decoding them, unless it leaves none to go by. */
static bool check_stop(const km_preview *preview, km_input *input)
{
    for (size_t i = preview->body; i < preview->count; i++)
        if (preview->records[i].numbers > 0)
            return true;
    km_split stop = preview->stop;
    if (!preview->whole && stop <= KM_SPLIT_OPEN_QUOTE && preview->count < FEWEST_RECORDS &&
        (stop == KM_SPLIT_OPEN_QUOTE || preview->text.size < PREVIEW_BYTES + KM_MAX_RECORD / 2))
        stop = KM_SPLIT_TOO_LONG;
    if (*input->source->error.text || stop > KM_SPLIT_OPEN_QUOTE ||
        (stop == KM_SPLIT_OPEN_QUOTE && preview->whole))
        return km_input_fail(input, input->place + preview->stop_line + 1, "%s",
                             km_split_fault(stop));
    return true;
}

static void keep_lone_header(const km_preview *preview, km_input *input)
{
    const km_record *header = &preview->records[preview->header];
    for (size_t i = 0; i < header->filled; i++) {
        km_text name = km_text_trim(header->cells[i]);
        km_buffer_printf(&input->lone_header, "%.*s%c", (int)name.size, name.bytes, 0);
    }
}

static bool understand(km_preview *preview, km_input *input)
{
    if (!check_stop(preview, input))
        return false;
    if (preview->count == 0)
        return preview->whole || km_input_fail(input, 0, "no rows stand in the first 16 MiB");
    km_guess_width(preview, input->request);
    if (!km_guess_header(preview, input))
        return false;
    /* A header alone says nothing of what its columns hold. */
    const km_schema *schema = input->request->schema;
    if (preview->body == preview->count && preview->whole && preview->stop == KM_SPLIT_END &&
        (!schema || schema->origin.fields != schema->origin.columns || !schema->named)) {
        if (preview->header != KM_NO_RECORD)
            keep_lone_header(preview, input);
        return true;
    }
    if (!km_guess_columns(preview, input))
        return false;

    km_text_table *table = input->state = km_alloc(1, sizeof *table);
    table->at_start = true;
    if (preview->header != KM_NO_RECORD)
        keep_header(table, preview, &input->layout);
    for (size_t i = preview->body; i < preview->count; i++)
        table->multiline |= km_line_size(preview->records[i].text) < preview->records[i].text.size;
    if (preview->body > 0) {
        km_text last = preview->records[preview->body - 1].text;
        km_text top = {preview->text.bytes, (size_t)(last.bytes + last.size - preview->text.bytes)};
        top.size += km_line_size(km_text_after(preview->text, top.size));
        km_source_skip(input->source, top.size);
        for (; top.size > 0; input->place++)
            top = km_text_after(top, km_line_size(top));
    }
    return true;
}

bool km_text_open(km_input *input)
{
    char stated = 0;
    input->type = KM_F64;
    skip_mark(input);
    if (!skip_top(input, &stated))
        return false;
    km_preview preview;
    look_ahead(&preview, input, input->request->delimiter ? input->request->delimiter : stated);
    bool good = understand(&preview, input);
    km_preview_release(&preview);
    return good;
}
