/* The dialect: the model's, or that under which most of the text reads as numbers in even rows. */
#include "base/memory.h"
#include "table/text/preview.h"

enum { TRIAL_RECORDS = 64, TRIAL_BYTES = 16 << 10 };

typedef struct {
    size_t usual; /* cells in a record */
    double score; /* the share of its bytes that are numbers in such records */
    bool even, only_numbers, too_wide;
} trial;

static trial try_dialect(const km_preview *whole, const km_request *request, km_dialect dialect)
{
    km_preview preview = {.text = whole->text, .whole = whole->whole, .dialect = dialect};
    km_preview_read(&preview, request, TRIAL_RECORDS, TRIAL_BYTES);
    trial result = {km_preview_usual_count(&preview), .even = preview.count > 1,
                    .only_numbers = true, .too_wide = preview.stop == KM_SPLIT_TOO_WIDE};
    size_t numeric = 0, total = 1;
    for (size_t i = 0; i < preview.count; i++) {
        const km_record *record = &preview.records[i];
        total += record->text.size;
        result.even &= record->count == result.usual;
        if ((record->count != result.usual && dialect.delimiter != '\t') || record->numbers == 0)
            continue;
        result.only_numbers &= record->numbers == record->count;
        for (size_t j = 0; j < record->count; j++)
            if (record->kinds[j] == KM_CELL_VECTOR ||
                (km_cell_is_numeric(record->kinds[j]) && result.usual > 1))
                numeric += km_text_trim(record->cells[j]).size;
    }
    result.score = (double)numeric / (double)total;
    /* Blanks are common within text, and at the ends of lines. */
    if (dialect.delimiter == KM_BLANKS && !result.only_numbers)
        result.score /= 4;
    if (dialect.delimiter != KM_WHOLE_LINE && result.usual == 1)
        result.score /= 2;
    km_preview_release(&preview);
    return result;
}

/* Whether, in the model's dialect, the text starts with the model's header or a row like its own.
 */
static bool starts_as_known(km_preview start, const km_request *request)
{
    const km_schema *schema = request->schema;
    const km_origin *origin = &schema->origin;
    km_preview_read(&start, request, 1, SIZE_MAX);
    km_record *first = start.records;
    bool fits = start.count > 0 &&
                km_fields_fit(first->cells, first->count, origin->fields, start.dialect.delimiter);
    if (fits)
        first->filled = km_fields_filled(first->cells, origin->fields);
    bool header = start.count > 0 &&
                  km_names_checksum(first->cells, first->filled) == origin->header_checksum;
    bool row = fits && !header;
    if (row && origin->columns != origin->fields)
        row = memchr(first->kinds, KM_CELL_VECTOR, first->count) ||
              (!schema->named && memchr(first->kinds, KM_CELL_MISSING, first->count));
    for (size_t i = 0; row && origin->columns == origin->fields && i < schema->width; i++)
        row = !km_cell_is_text(km_cell_classify(request, first->cells[origin->features[i]]));
    km_preview_release(&start);
    return header || row;
}

static km_dialect dialect_with(char delimiter, const km_preview *preview, const km_request *request)
{
    const km_dialect *known = request->schema ? &request->schema->origin.dialect : NULL;
    km_dialect dialect = {.delimiter = delimiter, .decimal = '.', .quotes = request->quotes};
    if (request->options.quote)
        return dialect;
    if (known && known->delimiter == delimiter && known->quotes != KM_QUOTES_SINGLE) {
        dialect.quotes = known->quotes;
    } else if (delimiter == KM_BLANKS && !km_text_starts(preview->text, "\"")) {
        /* Among the tokens of an embedding, a quotation mark is just that. */
        km_dialect plain = {.delimiter = delimiter, .decimal = '.', .quotes = KM_QUOTES_NONE};
        trial quoted = try_dialect(preview, request, dialect);
        if (!quoted.only_numbers && try_dialect(preview, request, plain).score >= quoted.score)
            return plain;
    }
    return dialect;
}

static km_dialect best_dialect(const km_preview *preview, const km_request *request, char known)
{
    const char candidates[] = {known, ',', '\t', ';', '|', KM_BLANKS, KM_WHOLE_LINE};
    km_text text = preview->text;
    size_t start = KM_MIN(text.size, KM_MAX(TRIAL_BYTES, 2 * km_line_size(text) + 2));
    km_dialect chosen = {0};
    trial best = {.usual = 1};
    for (size_t i = !known; i < KM_LENGTH(candidates); i++) {
        char candidate = candidates[i];
        bool absent = i > 1 && i < 5 && !memchr(text.bytes, candidate, start);
        if (absent ||
            (candidate == ',' && request->decimal == ',' && !memchr(text.bytes, '"', start)))
            continue;
        km_dialect dialect = dialect_with(candidate, preview, request);
        trial next = try_dialect(preview, request, dialect);
        if (next.too_wide && best.score == 0)
            return dialect;
        bool wider = best.score == 0 && next.usual > best.usual && candidate != KM_BLANKS;
        bool settled = best.even && best.usual > 1 && best.score > 0;
        if (candidate == KM_BLANKS && settled && !(next.only_numbers && next.even))
            continue;
        if ((i <= 1 && !chosen.delimiter) || next.score > best.score || wider) {
            best = next;
            chosen = dialect;
        }
    }
    return chosen.delimiter ? chosen : dialect_with(KM_WHOLE_LINE, preview, request);
}

void km_guess_dialect(km_preview *preview, const km_request *request, char delimiter)
{
    const km_origin *origin = request->schema ? &request->schema->origin : NULL;
    char known = origin && origin->features ? origin->dialect.delimiter : (char)0;
    if (known && (!delimiter || delimiter == known)) {
        km_quotes quotes = request->options.quote ? request->quotes : origin->dialect.quotes;
        preview->dialect = (km_dialect){.delimiter = known, .decimal = '.', .quotes = quotes};
        if ((preview->known = starts_as_known(*preview, request)))
            return;
    }
    preview->dialect = delimiter ? dialect_with(delimiter, preview, request)
                                 : best_dialect(preview, request, known);
}
