/* Opening text: its encoding, the lines on top, and a look-ahead of a fixed size. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/text/arff.h"
#include "table/text/preview.h"
#include "table/text/table.h"

enum {
    PREVIEW_RECORDS = 1000,
    PREVIEW_BYTES = 256 << 10, /* doubled while it holds few records */
    SOME_RECORDS = 24,
    SOME_RECORDS_BYTES = 2 << 20,
    FEWEST_RECORDS = 2,
    LINE_BYTES = 256,
    SHOWN_BYTES = 40,
};

typedef struct {
    km_source *source;
    uint64_t checksum; /* of the lines passed so far */
    char delimiter;    /* as the user or the file stated it */
    km_arff arff;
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
static bool pass_lines(opening *self, km_text lines)
{
    size_t size = lines.size;
    while (lines.size > 0) {
        km_text line = {lines.bytes, km_line_size(lines)};
        self->checksum = add_line(self->checksum, line);
        self->source->place++;
        if (line.size > KM_MAX_RECORD + 2)
            return (km_source_fail(self->source, self->source->place, "%s",
                                   km_split_fault(KM_SPLIT_TOO_LONG)),
                    false);
        lines = km_text_after(lines, line.size);
    }
    km_bytes_skip(self->source->bytes, size);
    return true;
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

static bool skip_top(opening *self)
{
    km_bytes *bytes = self->source->bytes;
    km_text line;
    size_t count = lines_to_skip(self->source);
    /* The model's count includes all such lines. */
    bool complete = count > 0 && !self->source->request->options.skip;
    for (; count > 0 && (line = peek_line(bytes, 0)).size > 0; count--)
        if (!pass_lines(self, line))
            return false;
    while (!complete && (line = peek_line(bytes, 0)).size > 0) {
        km_text rest = line;
        char stated = stated_delimiter(line);
        if (!stated && km_text_trim(km_line_take(&rest)).size > 0 && line.size <= KM_MAX_RECORD + 2)
            break;
        self->delimiter = self->delimiter ? self->delimiter : stated;
        if (!pass_lines(self, line))
            return false;
    }
    return true;
}

static bool read_declarations(opening *self)
{
    km_source *source = self->source;
    if (!km_arff_recognize(km_bytes_peek(source->bytes, PREVIEW_BYTES)))
        return true;
    for (bool more = true; more;) {
        km_text line = peek_line(source->bytes, 0);
        more = line.size > 0 && km_arff_declare(&self->arff, line);
        if (line.size == 0 || (!more && !self->arff.names.size))
            return (
                km_source_fail(source, source->place, "ARFF needs @attribute lines, then @data"),
                false);
        if (self->arff.nominal.size > KM_MAX_FIELDS)
            return (km_source_fail(source, source->place, "%s", km_split_fault(KM_SPLIT_TOO_WIDE)),
                    false);
        if (!pass_lines(self, line))
            return false;
    }
    return true;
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

/* Of the remarks on top, the last ones stay if they have the table's number of fields. */
static size_t comments_size(const km_preview *table, const km_request *request, km_text remarks)
{
    size_t width = km_preview_usual_count(table);
    for (bool fits = true; fits && remarks.size > 0;) {
        size_t start = km_whole_lines_size((km_text){remarks.bytes, km_solid_size(remarks)});
        km_preview line = {.text = km_text_after(remarks, start), .dialect = table->dialect};
        km_preview_read(&line, request, 1, SIZE_MAX);
        fits = line.count > 0 && line.records->count == width;
        remarks.size = fits ? start : remarks.size;
        km_preview_release(&line);
    }
    return remarks.size;
}

/* Guesses the dialect below any comments. Returns their size. */
static size_t read_preview(opening *self)
{
    km_preview *preview = &self->preview;
    const km_request *request = self->source->request;
    km_text remarks = {preview->text.bytes, 0};
    if (self->arff.names.size) {
        km_arff_join(&self->arff, preview);
    } else {
        remarks.size = remarks_size(preview->text);
        km_preview below = {.text = km_text_after(preview->text, remarks.size),
                            .whole = preview->whole};
        if (remarks.size > 0 && km_solid_size(below.text) > 0) {
            km_guess_dialect(&below, request, self->delimiter);
            km_preview_read(&below, request, SOME_RECORDS, SIZE_MAX);
            remarks.size = comments_size(&below, request, remarks);
            self->delimiter = below.dialect.delimiter;
            km_preview_release(&below);
        } else {
            remarks.size = 0;
        }
        preview->text = km_text_after(preview->text, remarks.size);
        km_guess_dialect(preview, request, self->delimiter);
    }
    km_preview_read(preview, request, PREVIEW_RECORDS, SIZE_MAX);
    /* A last line that may be a footer is no guide to the rows. */
    size_t footer = preview->whole ? km_footer_start(preview->text, preview->dialect) : SIZE_MAX;
    if (preview->count > 1) {
        const km_record *last = &preview->records[preview->count - 1];
        preview->count -= (size_t)(last->text.bytes - preview->text.bytes) >= footer &&
                          (last[-1].numbers > 0 || last->numbers == 0);
    }
    return remarks.size;
}

static bool look_ahead(opening *self)
{
    km_preview *preview = &self->preview;
    for (size_t size = PREVIEW_BYTES;; size *= 2) {
        size = KM_MIN(size, KM_MAX_RECORD + PREVIEW_BYTES);
        km_text text = km_bytes_peek(self->source->bytes, size);
        *preview = (km_preview){.whole = text.size < size};
        text.size = preview->whole ? text.size : km_whole_lines_size(text);
        preview->text = text;
        bool short_of_enough = !preview->whole && size < SOME_RECORDS_BYTES;
        if (short_of_enough && remarks_size(text) == text.size)
            continue;
        text.size = read_preview(self);
        if (preview->whole || preview->count >= (short_of_enough ? SOME_RECORDS : FEWEST_RECORDS) ||
            preview->stop > KM_SPLIT_OPEN_QUOTE || size > KM_MAX_RECORD)
            return pass_lines(self, text);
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
static bool check_stop(const km_preview *preview, km_source *source)
{
    for (size_t i = preview->body; i < preview->count; i++)
        if (preview->records[i].numbers > 0)
            return true;
    km_split stop = preview->stop;
    if (!preview->whole && stop <= KM_SPLIT_OPEN_QUOTE && preview->count < FEWEST_RECORDS &&
        (stop == KM_SPLIT_OPEN_QUOTE || preview->text.size < PREVIEW_BYTES + KM_MAX_RECORD / 2))
        stop = KM_SPLIT_TOO_LONG;
    if (stop > KM_SPLIT_OPEN_QUOTE || (stop == KM_SPLIT_OPEN_QUOTE && preview->whole))
        return (km_source_fail(source, source->place + preview->stop_line + 1, "%s",
                               km_split_fault(stop)),
                false);
    return true;
}

static void keep_lone_header(const km_preview *preview, km_source *source)
{
    const km_record *header = &preview->records[preview->header];
    for (size_t i = 0; i < header->filled; i++) {
        km_text name = km_text_trim(header->cells[i]);
        km_buffer_printf(&source->lone_header, "%.*s%c", (int)name.size, name.bytes, 0);
    }
}

static void describe_lines(km_buffer *out, const opening *self, size_t first, size_t end,
                           const char *what)
{
    const km_record *record = &self->preview.records[first];
    if (first < end && !km_line_is_remark(record->text))
        km_buffer_printf(out, "%s%zu line%s of %s (line %llu: %.*s)", out->size ? ", " : "",
                         end - first, km_plural(end - first), what,
                         (unsigned long long)self->source->place + record->line + 1,
                         (int)KM_MIN(record->text.size, SHOWN_BYTES), record->text.bytes);
}

static void report_left_out(const opening *self)
{
    const km_preview *preview = &self->preview;
    km_buffer report = {0};
    bool named = preview->header != KM_NO_RECORD;
    describe_lines(&report, self, 0, named ? preview->header : preview->body,
                   self->source->declared_rows ? "sizes" : "title");
    if (named)
        describe_lines(&report, self, preview->header + 1, preview->body, "units");
    if (report.size > 0)
        km_source_note(self->source, "left out %s", km_buffer_string(&report));
    free(report.bytes);
}

/* The offset of the line after a record. */
static size_t end_of(const km_preview *preview, size_t index)
{
    km_text last = preview->records[index].text;
    size_t end = (size_t)(last.bytes + last.size - preview->text.bytes);
    return end + km_line_size(km_text_after(preview->text, end));
}

/* Notes for the model what stands above the table and what its header is, and passes both. */
static void pass_top(opening *self)
{
    const km_preview *preview = &self->preview;
    km_layout *layout = &self->source->layout;
    bool named = preview->header != KM_NO_RECORD;
    size_t above = 0;
    if (named)
        above = (size_t)(preview->records[preview->header].text.bytes - preview->text.bytes);
    else if (preview->body > 0 && !self->source->declared_rows)
        above = end_of(preview, preview->body - 1);
    size_t top = preview->body > 0 ? end_of(preview, preview->body - 1) : 0;
    pass_lines(self, (km_text){preview->text.bytes, above});
    layout->skip = self->source->place;
    layout->skip_checksum = self->checksum;
    layout->header_checksum = named ? km_record_checksum(&preview->records[preview->header]) : 0;
    pass_lines(self, (km_text){preview->text.bytes + above, top - above});
}

/* What the file itself says of its columns overrides their looks. */
static void apply_declarations(const opening *self)
{
    km_layout *layout = &self->source->layout;
    const km_record *sizes = self->preview.records;
    uint64_t dim;
    for (size_t i = 0; i < self->arff.nominal.size; i++)
        if (self->arff.nominal.bytes[i])
            layout->fields[i].content = KM_WORDS;
    if (self->source->declared_rows && km_count_parse(sizes->cells[1], &dim) &&
        dim < layout->field_count) {
        layout->fields[0].content = KM_IDS;
        layout->fields[0].name = km_copy_string("id");
    }
}

static bool understand(opening *self)
{
    km_preview *preview = &self->preview;
    km_source *source = self->source;
    bool arff = self->arff.names.size > 0;
    if (!check_stop(preview, source))
        return false;
    if (preview->count == 0)
        return preview->whole ||
               (km_source_fail(source, 0, "no rows stand in the first 16 MiB"), false);
    km_guess_width(preview, source->request);
    if (!(arff ? km_arff_take_header(&self->arff, preview, source)
               : km_guess_header(preview, source)))
        return false;
    report_left_out(self);
    /* A header alone says nothing of what its columns hold. */
    const km_schema *schema = source->request->schema;
    bool rowless = preview->body == preview->count,
         ended = preview->whole && preview->stop == KM_SPLIT_END;
    if (rowless && preview->header == KM_NO_RECORD)
        return ended || (km_source_fail(source, 0, "the first %zu lines hold no row; give --skip",
                                        preview->count),
                         false);
    if (rowless && ended &&
        (!schema || schema->origin.fields != schema->origin.columns || !schema->named)) {
        keep_lone_header(preview, source);
        return true;
    }
    if (!km_guess_columns(preview, source))
        return false;
    apply_declarations(self);

    km_text_table *table = source->state = km_alloc(1, sizeof *table);
    table->at_start = true;
    table->arff = arff || preview->dialect.quotes == KM_QUOTES_SINGLE;
    if (preview->header != KM_NO_RECORD)
        keep_header(table, preview, &source->layout);
    for (size_t i = preview->body; i < preview->count; i++)
        table->multiline |= km_line_size(preview->records[i].text) < preview->records[i].text.size;
    size_t first = KM_MIN(preview->header, preview->body);
    table->double_spaced = preview->count > first + 1;
    for (size_t i = first + 1; i < preview->count; i++)
        table->double_spaced &= preview->records[i].line > preview->records[i - 1].line + 1;
    if (!arff)
        pass_top(self);
    return true;
}

void km_text_open(km_source *source)
{
    opening self = {.source = source, .delimiter = source->request->delimiter};
    source->type = KM_F64;
    skip_mark(source);
    bool good =
        skip_top(&self) && read_declarations(&self) && look_ahead(&self) && understand(&self);
    km_preview_release(&self.preview);
    free(self.arff.names.bytes);
    free(self.arff.nominal.bytes);
    free(self.arff.joined.bytes);
    (void)good;
}
