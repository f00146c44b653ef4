/* Opening text: its encoding, the lines on top, and a look-ahead of a fixed size. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/text/preview.h"
#include "table/text/table.h"

enum {
    PREVIEW_BYTES = 256 << 10, /* doubled while it holds few records */
    SOME_RECORDS = 24,
    SOME_RECORDS_BYTES = 2 << 20,
    FEWEST_RECORDS = 2,
    LINE_BYTES = 256,
    PADDING_BYTES = 16,
    SHOWN_BYTES = 40,
};

typedef struct {
    km_source *source;
    uint64_t checksum; /* of the lines passed so far */
    char delimiter;    /* as the user or the file stated it */
    bool arff;
    km_preview preview;
} opening;

static void skip_mark(km_source *source)
{
    km_text start = km_bytes_peek(source->bytes, 3);
    if (km_text_starts(start, "\xff\xfe") || km_text_starts(start, "\xfe\xff"))
        source->bytes = km_bytes_from_utf16(source->bytes);
    while (km_text_starts(km_bytes_peek(source->bytes, 3), "\ufeff"))
        km_bytes_skip(source->bytes, 3);
}

/* The line that starts `offset` bytes ahead. One past the limit on a record comes back cut. */
static km_text peek_line(km_bytes *bytes, size_t offset)
{
    for (size_t size = LINE_BYTES;; size *= 2) {
        size = KM_MIN(size, KM_MAX_RECORD + 3);
        km_text ahead = km_text_after(km_bytes_peek(bytes, offset + size), offset);
        size_t line = km_line_size(ahead);
        if (line < size || size > KM_MAX_RECORD)
            return (km_text){ahead.bytes, line};
    }
}

static uint64_t add_line(uint64_t checksum, km_text line)
{
    return km_mix(checksum) + km_checksum(line.bytes, line.size);
}

/* Consumes whole lines, which must be the next. */
static void pass_lines(opening *self, km_text lines)
{
    size_t size = lines.size;
    while (lines.size > 0) {
        km_text line = {lines.bytes, km_line_size(lines)};
        self->checksum = add_line(self->checksum, line);
        self->source->place++;
        if (line.size > KM_MAX_RECORD + 2)
            km_source_fail(self->source, self->source->place, "%s",
                           km_split_faults[KM_SPLIT_TOO_LONG]);
        lines = km_text_after(lines, line.size);
    }
    km_bytes_skip(self->source->bytes, size);
}

/* Shards of a table lack the lines that stood above it, so they are known by content. */
static size_t lines_to_skip(km_source *source)
{
    const km_request *request = source->request;
    if (request->options.skip || !request->schema)
        return request->skip;
    const km_origin *origin = &request->schema->origin;
    uint64_t checksum = 0;
    for (size_t i = 0, offset = 0; i < origin->skip; i++) {
        km_text line = peek_line(source->bytes, offset);
        if (line.size == 0 || (offset += line.size) > KM_MAX_RECORD)
            return 0;
        checksum = add_line(checksum, line);
    }
    return checksum == origin->skip_checksum ? origin->skip : 0;
}

static void skip_top(opening *self)
{
    km_bytes *bytes = self->source->bytes;
    km_text line;
    size_t count = lines_to_skip(self->source);
    /* The model's count includes all such lines. */
    bool complete = count > 0 && !self->source->request->options.skip;
    for (; count > 0 && (line = peek_line(bytes, 0)).size > 0; count--)
        pass_lines(self, line);
    while (!complete && (line = peek_line(bytes, 0)).size > 0) {
        km_text rest = line;
        char stated = km_line_states_delimiter(line);
        if (!stated && km_text_trim(km_line_take(&rest)).size > 0 && line.size <= KM_MAX_RECORD + 2)
            break;
        self->delimiter = self->delimiter ? self->delimiter : stated;
        pass_lines(self, line);
    }
    self->arff = !complete && km_arff_recognize(km_bytes_peek(self->source->bytes, PREVIEW_BYTES));
}

static void read_declarations(opening *self)
{
    km_source *source = self->source;
    for (bool more = true; more;) {
        km_text line = peek_line(source->bytes, 0);
        more = line.size > 0 && km_arff_declare(&source->layout, line);
        if (line.size == 0 || (!more && source->layout.field_count == 0))
            km_source_fail(source, source->place, "ARFF needs @attribute lines, then @data");
        if (source->layout.field_count > KM_MAX_FIELDS)
            km_source_fail(source, source->place, "%s", km_split_faults[KM_SPLIT_TOO_WIDE]);
        pass_lines(self, line);
    }
}

static size_t remarks_size(km_text text)
{
    km_text rest = text;
    size_t size = 0;
    while (rest.size > 0) {
        km_text line = km_line_take(&rest);
        if (km_line_is_remark(line))
            size = text.size - rest.size;
        else if (!km_text_is_bare(line))
            break;
    }
    return size;
}

/* Of the remarks on top, the last ones stay if they have the fields of the table below them. */
static size_t comments_size(opening *self)
{
    const km_request *request = self->source->request;
    km_preview below = self->preview;
    km_text remarks = {below.text.bytes, remarks_size(below.text)};
    below.text = km_text_after(below.text, remarks.size);
    if (remarks.size == 0 || km_solid_size(below.text) == 0)
        return 0;
    km_guess_dialect(&below, request, self->delimiter);
    km_preview_read(&below, request, SOME_RECORDS, SIZE_MAX);
    self->delimiter = below.dialect.delimiter;
    size_t width = km_preview_usual_count(&below);
    km_preview_release(&below);
    for (bool fits = true; fits && remarks.size > 0;) {
        size_t start = km_whole_lines_size((km_text){remarks.bytes, km_solid_size(remarks)});
        km_splitter *line = km_splitter_new(km_text_after(remarks, start), below.dialect, false);
        fits = km_splitter_next(line) == KM_SPLIT_RECORD && line->count == width;
        remarks.size = fits ? start : remarks.size;
        km_splitter_free(line);
    }
    return remarks.size;
}

/* Guesses the dialect below any comments. Returns their size. */
static size_t read_preview(opening *self)
{
    km_preview *preview = &self->preview;
    const km_request *request = self->source->request;
    size_t comments = self->arff ? 0 : comments_size(self);
    preview->text = km_text_after(preview->text, comments);
    if (self->arff)
        preview->dialect = km_arff_dialect(preview->text);
    else
        km_guess_dialect(preview, request, self->delimiter);
    km_preview_read(preview, request, KM_PREVIEW_RECORDS, SIZE_MAX);
    /* A last line that may be a footer is no guide to the rows. */
    size_t footer = preview->whole ? km_footer_start(preview->text, preview->dialect) : SIZE_MAX;
    if (preview->count > 1) {
        const km_record *last = &preview->records[preview->count - 1];
        preview->count -= (size_t)(last->text.bytes - preview->text.bytes) >= footer &&
                          km_footer_is_named(last->text, preview->dialect) &&
                          (last[-1].numbers > 0 || last->numbers == 0);
    }
    return comments;
}

/* Returns the comments that stand above the preview. */
static km_text look_ahead(opening *self)
{
    km_preview *preview = &self->preview;
    for (size_t size = PREVIEW_BYTES;; size *= 2) {
        size = KM_MIN(size, KM_MAX_RECORD + PREVIEW_BYTES);
        km_text text = km_bytes_peek(self->source->bytes, size);
        *preview = (km_preview){.whole = text.size < size, .header = KM_NO_RECORD};
        text.size = preview->whole ? text.size : km_whole_lines_size(text);
        preview->text = text;
        bool short_of_enough = !preview->whole && size < SOME_RECORDS_BYTES;
        if (short_of_enough && remarks_size(text) == text.size)
            continue;
        text.size = read_preview(self);
        if (preview->whole || preview->count >= (short_of_enough ? SOME_RECORDS : FEWEST_RECORDS) ||
            preview->stop > KM_SPLIT_OPEN_QUOTE || size > KM_MAX_RECORD)
            return text;
        km_preview_release(preview);
    }
}

/* A fault among the first rows is reported by decoding them, unless it leaves none to go by. */
static void check_stop(const km_preview *preview, km_source *source)
{
    for (size_t i = 0; i < preview->count; i++)
        if (preview->records[i].numbers > 0)
            return;
    km_split stop = preview->stop;
    if (!preview->whole && stop <= KM_SPLIT_OPEN_QUOTE && preview->count < FEWEST_RECORDS &&
        (stop == KM_SPLIT_OPEN_QUOTE || preview->text.size < PREVIEW_BYTES + KM_MAX_RECORD / 2))
        stop = KM_SPLIT_TOO_LONG;
    if (stop > KM_SPLIT_OPEN_QUOTE || (stop == KM_SPLIT_OPEN_QUOTE && preview->whole))
        km_source_fail(source, source->place + preview->stop_line + 1, "%s", km_split_faults[stop]);
    if (preview->count == 0 && !preview->whole)
        km_source_fail(source, 0, "no rows stand in the first 16 MiB");
}

static void note_left_out(const opening *self, size_t first, size_t end, const char *what)
{
    const km_record *record = &self->preview.records[first];
    if (first < end && !km_line_is_remark(record->text))
        km_source_note(self->source, "left out %zu line%s of %s (line %llu: %.*s)", end - first,
                       km_plural(end - first), what,
                       (unsigned long long)self->source->place + record->line + 1,
                       (int)KM_MIN(record->text.size, SHOWN_BYTES), record->text.bytes);
}

/* Lists the fields, with what the lines above the rows say of them. */
static void read_top(opening *self)
{
    km_preview *preview = &self->preview;
    km_source *source = self->source;
    km_layout *layout = &source->layout;
    km_preview_fit(preview, source->request, km_guess_width(preview, source->request));
    km_layout_init(layout, preview->width);
    km_guess_header(preview, source);
    note_left_out(self, 0, KM_MIN(preview->header, preview->body),
                  source->declared_rows ? "sizes" : "title");
    if (!(layout->named = preview->header != KM_NO_RECORD))
        return;
    note_left_out(self, preview->header + 1, preview->body, "units");
    const km_record *header = &preview->records[preview->header];
    for (size_t i = 0; i < header->count; i++)
        layout->fields[i + !header->fits].name = km_name_copy(km_text_trim(header->cells[i]));
    layout->header_checksum = km_names_checksum(header->cells, header->filled);
}

static void fit_declarations(km_preview *preview, km_source *source)
{
    km_preview_fit(preview, source->request, source->layout.field_count);
    for (km_record *record = preview->records; record < preview->records + preview->count;
         record++) {
        record->fits &= !km_text_starts(record->text, "%");
        if (km_text_starts(record->text, "{"))
            km_source_fail(source, source->place + record->line + 1,
                           "this is sparse ARFF, which km does not read; write every value");
    }
}

/* The offset of the line after a record. */
static size_t end_of(const km_preview *preview, size_t index)
{
    km_text last = preview->records[index].text;
    size_t end = (size_t)(last.bytes + last.size - preview->text.bytes);
    return end + km_line_size(km_text_after(preview->text, end));
}

/* Notes for the model what stands above the table, and passes that and the header. */
static void pass_top(opening *self)
{
    const km_preview *preview = &self->preview;
    km_layout *layout = &self->source->layout;
    size_t above = 0;
    if (preview->header != KM_NO_RECORD)
        above = (size_t)(preview->records[preview->header].text.bytes - preview->text.bytes);
    else if (preview->body > 0 && !self->source->declared_rows)
        above = end_of(preview, preview->body - 1);
    size_t top = preview->body > 0 ? end_of(preview, preview->body - 1) : 0;
    pass_lines(self, (km_text){preview->text.bytes, above});
    layout->skip = self->source->place;
    layout->skip_checksum = self->checksum;

    pass_lines(self, (km_text){preview->text.bytes + above, top - above});
}

static km_text_table *describe_table(const opening *self)
{
    const km_preview *preview = &self->preview;
    const km_record *records = preview->records;
    km_text_table *table = km_alloc(1, sizeof *table);
    table->arff = self->arff || preview->dialect.quotes == KM_QUOTES_SINGLE;
    for (size_t i = preview->body; i < preview->count; i++)
        table->multiline |= km_line_size(records[i].text) < records[i].text.size;
    size_t first = KM_MIN(preview->header, preview->body);
    table->double_spaced = preview->count > first + 1;
    for (size_t i = first + 1; i < preview->count; i++)
        table->double_spaced &= records[i].line > records[i - 1].line + 1;
    if (preview->header == KM_NO_RECORD)
        return table;
    /* A header of numbers is known again only where no row could be spelled like it. */
    const km_record *header = &records[preview->header];
    for (size_t i = 0; header->fits && header->numbers > 0 && i < header->count; i++)
        table->header_reads_as_row |=
            !self->source->layout.fields[i].integers || !km_cell_is_numeric(header->kinds[i]);
    if (header->filled > 0 && (header->numbers == 0 || table->header_reads_as_row)) {
        table->last_size = header->cells[header->filled - 1].size + PADDING_BYTES;
        table->last_name = km_names_checksum(header->cells + header->filled - 1, 1);
    }
    return table;
}

static void understand(opening *self)
{
    km_preview *preview = &self->preview;
    km_source *source = self->source;
    const km_schema *schema = source->request->schema;
    check_stop(preview, source);
    if (self->arff)
        fit_declarations(preview, source);
    else if (preview->count > 0)
        read_top(self);
    bool rowless = preview->body == preview->count, named = source->layout.named;
    bool ended = preview->whole && preview->stop == KM_SPLIT_END;
    if (rowless && !named && !ended)
        km_source_fail(source, 0, "the first %zu lines hold no row; give --skip", preview->count);
    /* A header alone says nothing of what its columns hold. */
    bool plain = schema && schema->named && schema->origin.fields == schema->origin.columns;
    if (preview->count == 0 || (rowless && ended && !(named && plain))) {
        km_layout_append_header(&source->layout, &source->lone_header);
        km_layout_release(&source->layout);
        return;
    }
    km_guess_columns(preview, source);
    source->state = describe_table(self);
    if (!self->arff)
        pass_top(self);
}

void km_text_open(km_source *source)
{
    opening self = {.source = source, .delimiter = source->request->delimiter};
    source->type = KM_F64;
    skip_mark(source);
    skip_top(&self);
    if (self.arff)
        read_declarations(&self);
    pass_lines(&self, look_ahead(&self));
    understand(&self);
    km_preview_release(&self.preview);
}
