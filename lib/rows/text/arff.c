#include "rows/text/arff.h"

#include "base/memory.h"
#include "rows/text/split.h"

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

km_dialect km_arff_dialect(km_text data)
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
