#include "table/text/arff.h"

#include <stdlib.h>

#include "base/memory.h"

/* Removes and returns the first word, which may be in either kind of quotes. */
static km_text take_word(km_text *line)
{
    km_text text = km_text_trim(*line);
    bool quoted = km_text_starts(text, "'") || km_text_starts(text, "\"");
    size_t end = quoted;
    while (end < text.size &&
           (quoted ? text.bytes[end] != text.bytes[0] || text.bytes[end - 1] == '\\'
                   : !strchr(" \t{", text.bytes[end])))
        end++;
    *line = km_text_after(text, KM_MIN(end + quoted, text.size));
    return (km_text){text.bytes + quoted, end - quoted};
}

bool km_arff_recognize(km_text start)
{
    while (start.size > 0) {
        km_text line = km_text_trim(km_line_take(&start));
        if (line.size > 0 && line.bytes[0] != '%')
            return km_text_is(take_word(&line), "@relation");
    }
    return false;
}

bool km_arff_declare(km_arff *arff, km_text line)
{
    line = km_line_take(&line);
    km_text keyword = take_word(&line);
    if (km_text_is(keyword, "@attribute")) {
        km_text name = take_word(&line), type = take_word(&line);
        bool nominal = !km_text_is(type, "numeric") && !km_text_is(type, "real") &&
                       !km_text_is(type, "integer");
        km_buffer_printf(&arff->names, "%.*s%c", (int)name.size, name.bytes, 0);
        km_buffer_append(&arff->nominal, &nominal, sizeof nominal);
    }
    return !km_text_is(keyword, "@data");
}

static km_dialect dialect_of(km_text data)
{
    km_dialect dialect = {.delimiter = 0, .decimal = '.', .quotes = KM_QUOTES_SINGLE};
    while (data.size > 0) {
        km_text line = km_text_trim(km_line_take(&data));
        if (line.size == 0 || line.bytes[0] == '%')
            continue;
        if (!dialect.delimiter) {
            bool tabs = !memchr(line.bytes, ',', line.size) && memchr(line.bytes, '\t', line.size);
            dialect.delimiter = tabs ? '\t' : ',';
        }
        /* The first quote shows which of the two kinds the file uses. */
        for (size_t i = 0; i < line.size; i++)
            if (line.bytes[i] == '"' || line.bytes[i] == '\'') {
                dialect.quotes = line.bytes[i] == '"' ? KM_QUOTES_BACKSLASH : KM_QUOTES_SINGLE;
                return dialect;
            }
    }
    dialect.delimiter = dialect.delimiter ? dialect.delimiter : (char)',';
    return dialect;
}

void km_arff_join(km_arff *arff, km_preview *preview)
{
    km_buffer header = {0};
    preview->dialect = dialect_of(preview->text);
    char quote = preview->dialect.quotes == KM_QUOTES_SINGLE ? '\'' : '"';
    for (size_t at = 0; at < arff->names.size; at += strlen(arff->names.bytes + at) + 1)
        km_buffer_printf(&header, "%c%s%c%c", quote, arff->names.bytes + at, quote,
                         preview->dialect.delimiter);
    header.size--;
    km_buffer_append(&header, "\n", 1);
    preview->text =
        km_text_join(&arff->joined, (km_text){header.bytes, header.size}, preview->text);
    free(header.bytes);
}

bool km_arff_take_header(const km_arff *arff, km_preview *preview, km_source *source)
{
    preview->header = 0;
    preview->body = 1;
    preview->width = arff->nominal.size;
    for (size_t i = 0; i < preview->count; i++) {
        km_record *record = &preview->records[i];
        if (km_text_starts(record->text, "{"))
            return (
                km_source_fail(source, source->place + record->line,
                               "this is sparse ARFF, which km does not read; write every value"),
                false);
        record->fits = record->count == preview->width && !km_text_starts(record->text, "%");
    }
    return preview->records->fits ||
           (km_source_fail(source, 0, "an attribute's name is malformed"), false);
}
