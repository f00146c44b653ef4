#include "table/text/preview.h"

#include <stdlib.h>

#include "base/memory.h"

enum { FEWEST_RECORDS = 8, MANY_WORDS = 8 };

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
        if (filled == 0 && (splitter->count != 1 || km_text_is_bare(splitter->record)))
            continue;
        preview->records[preview->count++] = (km_record){
            splitter->record, splitter->line, .count = splitter->count, .filled = filled};
        for (size_t i = 0; i < splitter->count; i++)
            km_cells_add(&preview->cell_store, splitter->fields[i]);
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
size_t km_guess_width(const km_preview *preview, const km_request *request)
{
    size_t known_width = request->schema ? request->schema->origin.fields : 0;
    if (preview->known)
        return known_width;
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

void km_preview_fit(km_preview *preview, const km_request *request, size_t width)
{
    preview->width = width;
    for (size_t i = 0; i < preview->count; i++) {
        km_record *record = &preview->records[i];
        record->fits =
            km_fields_fit(record->cells, record->count, width, preview->dialect.delimiter);
        if (record->fits && record->count > preview->width) {
            record->count = preview->width;
            record->filled = km_fields_filled(record->cells, record->count);
            classify(record, request);
        }
    }
}

/*
 * A column of numbers with a few words in it counts as numeric, so that the words are reported.
 * So does one whose only word, however frequent, may stand for a missing value.
 */
static km_content content_of(size_t numbers, size_t amounts, size_t words, size_t different)
{
    if (numbers == 0)
        return words + amounts > 0 ? KM_WORDS : KM_EMPTY;
    if (different == MANY_WORDS && 10 * words > numbers + amounts)
        return KM_WORDS;
    bool mostly = numbers + amounts >= words && 20 * numbers >= amounts;
    bool marker = different == 1 && amounts == 0 && (numbers > 1 || words > 1);
    return mostly || marker ? KM_NUMBERS : KM_WORDS;
}

km_profile km_preview_profile(const km_preview *preview, size_t field, size_t first)
{
    km_profile found = {0};
    km_text words[MANY_WORDS];
    size_t different = 0;
    for (size_t i = first; i < preview->count; i++) {
        const km_record *record = &preview->records[i];
        if (!record->fits || record->numbers == 0)
            continue;
        km_cell_kind kind = record->kinds[field];
        found.numbers += km_cell_is_numeric(kind);
        if (found.kinds[kind]++ == 0)
            found.examples[kind] = km_text_trim(record->cells[field]);
        bool is_new = kind == KM_CELL_WORD && different < MANY_WORDS;
        for (size_t j = 0; is_new && j < different; j++)
            is_new = !km_text_equal(words[j], record->cells[field]);
        if (is_new)
            words[different++] = record->cells[field];
    }
    found.content = content_of(found.numbers, found.kinds[KM_CELL_AMOUNT],
                               found.kinds[KM_CELL_WORD], different);
    return found;
}
