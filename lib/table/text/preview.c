#include "table/text/preview.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"

enum { FEWEST_RECORDS = 8, MANY_WORDS = 8 };

static void keep_record(km_preview *preview, const km_splitter *splitter, size_t filled)
{
    preview->records[preview->count++] = (km_record){.text = splitter->record,
                                                     .line = splitter->line,
                                                     .count = splitter->count,
                                                     .filled = filled};
    for (size_t i = 0; i < splitter->count; i++)
        km_cells_add(&preview->cell_store, splitter->fields[i]);
}

static void classify(km_record *record, const km_request *request)
{
    record->numbers = 0;
    for (size_t i = 0; i < record->count; i++) {
        record->kinds[i] = (unsigned char)km_cell_classify(request, record->cells[i]);
        record->numbers += km_cell_is_numeric(record->kinds[i]);
    }
}

static void settle_records(km_preview *preview, const km_request *request)
{
    static const char margin[KM_TEXT_MARGIN];
    km_buffer_append(&preview->cell_store.bytes, margin, sizeof margin);
    km_text *cells = (km_text *)km_cells_finish(&preview->cell_store);
    size_t total = preview->cell_store.items.size / sizeof *cells;
    unsigned char *kinds = km_store_reset(&preview->kind_store, total, 1);
    for (size_t i = 0, first = 0; i < preview->count; first += preview->records[i++].count) {
        preview->records[i].cells = cells + first;
        preview->records[i].kinds = kinds + first;
        classify(&preview->records[i], request);
    }
}

void km_preview_read(km_preview *preview, const km_request *request, size_t most, size_t enough)
{
    km_splitter *splitter = km_splitter_new(preview->text, preview->dialect, true);
    splitter->final = preview->whole;
    preview->records = km_resize(NULL, most, sizeof *preview->records);
    while (preview->count < most && (splitter->at < enough || preview->count < FEWEST_RECORDS) &&
           (preview->stop = km_splitter_next(splitter)) == KM_SPLIT_RECORD) {
        size_t filled = km_fields_filled(splitter->fields, splitter->count);
        /* Alone on its line, "" is how a missing value is written. */
        if (filled > 0 || (splitter->count == 1 && !km_text_is_bare(splitter->record)))
            keep_record(preview, splitter, filled);
        splitter->width = filled > 1 ? splitter->count : splitter->width;
    }
    preview->stop_line = splitter->line;
    km_splitter_free(splitter);
    settle_records(preview, request);
}

void km_preview_release(km_preview *preview)
{
    free(preview->records);
    free(preview->cell_store.bytes.bytes);
    free(preview->cell_store.items.bytes);
    free(preview->kind_store.bytes);
}

static const km_record *first_with_numbers(const km_preview *preview)
{
    for (size_t i = 0; i < preview->count; i++)
        if (preview->records[i].numbers > 0)
            return &preview->records[i];
    return NULL;
}

size_t km_preview_usual_count(const km_preview *preview)
{
    bool any = !first_with_numbers(preview);
    size_t usual = 0, most = 0;
    /* word2vec's two sizes have no vote. */
    bool sizes = preview->dialect.delimiter == KM_BLANKS && preview->count > 1 &&
                 preview->records->count == 2 && preview->records[1].count > 2;
    for (size_t i = sizes; i + most < preview->count && 2 * most <= preview->count; i++) {
        size_t count = preview->records[i].count, alike = 0;
        for (size_t j = i; j < preview->count; j++)
            alike += (any || preview->records[j].numbers) && preview->records[j].count == count;
        if (alike > most) {
            most = alike;
            usual = count;
        }
    }
    return usual;
}

static size_t count_solid(const km_record *record)
{
    size_t solid = 0;
    for (size_t i = 0; i < record->count; i++)
        solid += km_text_trim(record->cells[i]).size > 0;
    return solid;
}

/* If tabs are padding, every row has as many values, and the rows differ in their empty cells. */
static size_t padded_width(const km_preview *preview, const km_record *first, size_t known_width)
{
    size_t solid = count_solid(first);
    bool uneven = solid == known_width;
    for (const km_record *each = first - (first > preview->records);
         each < preview->records + preview->count; each++) {
        if (count_solid(each) != solid && (each >= first || each->filled > 1))
            return 0;
        uneven |= each->filled != first->filled && count_solid(each) == solid;
    }
    return uneven ? solid : 0;
}

/* Separators at the ends of lines make no columns, unless a header or the model has them. */
static size_t choose_width(const km_preview *preview, size_t known_width)
{
    const km_record *first = first_with_numbers(preview);
    size_t usual = km_preview_usual_count(preview), width = 1;
    for (size_t i = 0; i < preview->count; i++) {
        const km_record *record = &preview->records[i];
        bool above = first && record < first && record->filled <= usual;
        if (above || record->count == usual)
            width = KM_MAX(width, record->filled);
    }
    bool headless = first == preview->records || !first;
    if (headless && known_width >= width && known_width <= usual)
        return known_width;
    size_t padded = 0;
    if (first && preview->dialect.delimiter == '\t')
        padded = padded_width(preview, first, headless ? known_width : 0);
    return padded ? padded : width;
}

void km_guess_width(km_preview *preview, const km_request *request)
{
    const km_origin *origin = request->schema ? &request->schema->origin : NULL;
    size_t known_width = origin && origin->features ? origin->fields : 0;
    preview->width = preview->known ? known_width : choose_width(preview, known_width);
    for (size_t i = 0; i < preview->count; i++) {
        km_record *record = &preview->records[i];
        record->fits =
            km_fields_fit(record->cells, record->count, preview->width, preview->dialect.delimiter);
        if (record->fits && record->count > preview->width) {
            record->count = preview->width;
            record->filled = km_fields_filled(record->cells, record->count);
            classify(record, request);
        }
    }
}

static size_t note_word(km_text word, km_text *seen, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (km_text_equal(seen[i], word))
            return count;
    seen[count] = word;
    return count + 1;
}

/*
 * A column of numbers with a few words in it counts as numeric, so that the words are reported.
 * So does one whose only word, however frequent, may stand for a missing value.
 */
km_content km_preview_content(const km_preview *preview, size_t field, size_t first, size_t *kinds)
{
    km_text seen[MANY_WORDS];
    size_t different = 0, numbers = 0;
    memset(kinds, 0, KM_CELL_KINDS * sizeof *kinds);
    for (size_t i = first; i < preview->count; i++) {
        const km_record *record = &preview->records[i];
        if (!record->fits || record->numbers == 0)
            continue;
        kinds[record->kinds[field]]++;
        numbers += km_cell_is_numeric(record->kinds[field]);
        if (record->kinds[field] == KM_CELL_WORD && different < MANY_WORDS)
            different = note_word(record->cells[field], seen, different);
    }
    size_t words = kinds[KM_CELL_WORD], amounts = kinds[KM_CELL_AMOUNT];
    if (numbers == 0)
        return words + amounts > 0 ? KM_WORDS : KM_EMPTY;
    if (different == MANY_WORDS && 10 * words > numbers + amounts)
        return KM_WORDS;
    bool mostly = numbers + amounts >= words && 20 * numbers >= amounts;
    bool marker = different == 1 && amounts == 0 && (numbers > 1 || words > 1);
    return mostly || marker ? KM_NUMBERS : KM_WORDS;
}

uint64_t km_record_checksum(const km_record *record)
{
    uint64_t checksum = 0;
    for (size_t i = 0; i < record->filled; i++) {
        km_text cell = km_text_trim(record->cells[i]);
        checksum = km_mix(checksum) + km_checksum(cell.bytes, cell.size);
    }
    return checksum | 1;
}

bool km_line_is_remark(km_text line)
{
    return km_text_starts(line, "#") && (line.size == 1 || strchr(" \t#!\r\n", line.bytes[1]));
}
