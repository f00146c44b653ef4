/* Weka's ARFF: declarations that stand for a header, then comma-separated rows. */
#include "base/memory.h"
#include "table/text/preview.h"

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

bool km_arff_declare(km_layout *layout, km_text line)
{
    line = km_line_take(&line);
    km_text keyword = take_word(&line), name = take_word(&line), type = take_word(&line);
    if (!km_text_is(keyword, "@attribute"))
        return !km_text_is(keyword, "@data");
    size_t count = layout->field_count++;
    if ((count & (count + 1)) == 0)
        layout->fields = km_resize(layout->fields, 2 * count + 1, sizeof *layout->fields);
    /* The values of any other type are labels, even if they are digits. */
    bool numeric =
        km_text_is(type, "numeric") || km_text_is(type, "real") || km_text_is(type, "integer");
    layout->fields[count] =
        (km_field){km_name_copy(name), .content = numeric ? KM_NUMBERS : KM_WORDS};
    layout->named = true;
    return true;
}

km_dialect km_arff_dialect(km_text rows)
{
    km_dialect dialect = {.delimiter = ',', .decimal = '.', .quotes = KM_QUOTES_SINGLE};
    for (size_t count = 0; rows.size > 0;) {
        km_text line = km_text_trim(km_line_take(&rows));
        if (line.size == 0 || line.bytes[0] == '%')
            continue;
        if (count++ == 0 && !memchr(line.bytes, ',', line.size) &&
            memchr(line.bytes, '\t', line.size))
            dialect.delimiter = '\t';
        /* The first quote shows which of the two kinds the file uses. */
        for (size_t i = 0; i < line.size; i++)
            if (line.bytes[i] == '"' || line.bytes[i] == '\'') {
                dialect.quotes = line.bytes[i] == '"' ? KM_QUOTES_BACKSLASH : KM_QUOTES_SINGLE;
                return dialect;
            }
    }
    return dialect;
}
