/* Guessing the delimiter: the one under which most of the text reads as numbers in even rows. */
#include "base/memory.h"
#include "rows/text/preview.h"

enum { TRIAL_RECORDS = 64, TRIAL_BYTES = 16 << 10 };

typedef struct {
    km_dialect dialect;
    size_t usual; /* cells in a record */
    double score; /* the share of its bytes that are numbers in such records */
    bool even, any_numbers, only_numbers, quoted, malformed, too_wide;
} trial;

static trial try_dialect(km_text text, const km_request *request, char delimiter, bool quotes)
{
    km_preview preview = {.text = text, .dialect = {delimiter, '.', quotes, false}};
    km_preview_read(&preview, request, TRIAL_RECORDS, TRIAL_BYTES);
    trial result = {preview.dialect,
                    km_preview_usual_count(&preview),
                    .even = preview.count > 1,
                    .only_numbers = true,
                    .too_wide = preview.stop == KM_SPLIT_TOO_WIDE,
                    .malformed = preview.stop == KM_SPLIT_BAD_QUOTE};
    size_t numeric = 0, total = 1;
    for (size_t i = 0; i < preview.count; i++) {
        const km_record *record = &preview.records[i];
        total += record->text.size;
        result.quoted |=
            i == 0 && km_text_starts(record->text, "\"") && !km_text_starts(record->cells[0], "\"");
        bool even = record->count == result.usual || delimiter == '\t';
        result.even &= record->count == result.usual;
        if (!even || record->numbers == 0)
            continue;
        result.any_numbers = true;
        result.only_numbers &= record->numbers == record->count;
        for (size_t j = 0; j < record->count; j++)
            if (record->kinds[j] == KM_CELL_VECTOR ||
                (km_cell_is_numeric(record->kinds[j]) && result.usual > 1))
                numeric += km_text_trim(record->cells[j]).size;
    }
    result.score = (double)numeric / (double)total;
    /* Blanks are common within text, and at the ends of lines. */
    if (delimiter == KM_BLANKS && !result.only_numbers)
        result.score /= 4;
    if (delimiter != KM_WHOLE_LINE && result.usual == 1)
        result.score /= 2;
    km_preview_release(&preview);
    return result;
}

/* Blanks and tabs often part text in which a quotation mark is just that. */
static trial try_delimiter(km_text text, const km_request *request, char delimiter)
{
    trial quoted = try_dialect(text, request, delimiter, true);
    if (delimiter == '\t' && quoted.malformed)
        return try_dialect(text, request, delimiter, false);
    if (delimiter != KM_BLANKS || quoted.only_numbers || quoted.quoted)
        return quoted;
    trial plain = try_dialect(text, request, delimiter, false);
    return plain.score >= quoted.score ? plain : quoted;
}

km_dialect km_guess_delimiter(km_text text, const km_request *request, char delimiter)
{
    const km_origin *origin = request->schema ? &request->schema->origin : NULL;
    if (origin && origin->dialect.delimiter &&
        (!delimiter || delimiter == origin->dialect.delimiter)) {
        trial known = try_dialect(text, request, origin->dialect.delimiter, origin->dialect.quotes);
        bool plausible = known.usual > 1 || known.any_numbers;
        if (known.usual == origin->fields && !known.malformed && plausible)
            return known.dialect;
    }
    if (delimiter)
        return try_delimiter(text, request, delimiter).dialect;

    static const char candidates[] = {',', '\t', ';', '|', KM_BLANKS, KM_WHOLE_LINE};
    size_t start = KM_MIN(text.size, KM_MAX(TRIAL_BYTES, 2 * km_line_size(text) + 2));
    trial best = {.dialect = {KM_WHOLE_LINE, '.', true, false}, .usual = 1};
    for (size_t i = 0; i < KM_LENGTH(candidates); i++) {
        char candidate = candidates[i];
        bool absent = i > 0 && i < 4 && !memchr(text.bytes, candidate, start);
        bool decimal = candidate == ',' && request->decimal == ',';
        if (absent || (decimal && !memchr(text.bytes, '"', start)))
            continue;
        trial next = try_delimiter(text, request, candidate);
        if (next.too_wide && best.score == 0)
            return next.dialect;
        bool wider = best.score == 0 && next.usual > best.usual && candidate != KM_BLANKS;
        bool settled = best.even && best.usual > 1 && best.score > 0;
        if (candidate == KM_BLANKS && settled && !(next.only_numbers && next.even))
            continue;
        if (i == 0 || next.score > best.score || wider)
            best = next;
    }
    return best.dialect;
}
