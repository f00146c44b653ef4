/*
 * Text into records and fields. The vector scan finds where each starts and ends. libcsv gives the
 * text of a field that holds doubled quotes.
 */
#ifndef KM_TABLE_TEXT_SPLIT_H
#define KM_TABLE_TEXT_SPLIT_H

#include <csv.h>

#include "kernel/parse.h"
#include "table/schema.h"

enum { KM_MAX_RECORD = 16 << 20, KM_MAX_FIELDS = 1 << 20, KM_MARK_WINDOW = 16 << 10 };
enum { KM_SWALLOWED_LINES = 16 }; /* so many rows show a quote to be stray, wherever it closes */

typedef enum {
    KM_SPLIT_RECORD,
    KM_SPLIT_END,
    KM_SPLIT_OPEN_QUOTE, /* the text ends within a quoted field */
    KM_SPLIT_BAD_QUOTE,
    KM_SPLIT_STRAY_QUOTE,
    KM_SPLIT_TOO_LONG,
    KM_SPLIT_TOO_WIDE,
} km_split;

/* Where the bytes of a set stand, found a window at a time. */
typedef struct {
    km_text text;
    char set[KM_MARK_KINDS];
    size_t base, scanned, stride; /* where the window starts and ends, and the next one's size */
    const uint16_t *next, *end;
    uint16_t window[KM_MARK_WINDOW + KM_TEXT_MARGIN];
} km_marks;

typedef struct {
    /* The latest record, or the one at fault. Its fields have margins and last until the next. */
    km_text record; /* without its line end */
    size_t line;    /* lines before it */
    km_text *fields;
    size_t count;

    /* The caller may set these, by which a stray quote is known. */
    size_t width; /* the table's number of fields, or 0 */
    bool final;   /* no text follows */

    size_t at, lines; /* bytes and lines consumed */
    km_dialect dialect;
    bool unescape; /* otherwise an escaped quote may stay so, which is quicker */
    size_t capacity;
    char quote;
    km_buffer unquoted;
    struct csv_parser parser;
    km_marks marks;
} km_splitter;

/* `text` has margins, and ends where a line does. */
km_splitter *km_splitter_new(km_text text, km_dialect dialect, bool unescape);
void km_splitter_free(km_splitter *splitter);

km_split km_splitter_next(km_splitter *splitter);

/*
 * The quick way through records that are one line of `width` fields with no quotes. Stores the
 * fields of up to `most` of them, and returns how many. 0 says only that the next needs the above.
 */
size_t km_splitter_plain(km_splitter *splitter, size_t width, km_text *fields, size_t most);

/* What is wrong, for each result past KM_SPLIT_END. */
extern const char *const km_split_faults[];

typedef struct {
    size_t close, end; /* the closing quote, and the delimiter or line end after it */
    size_t lines;      /* that end between the quotes */
    char escape;       /* what precedes a quote within: a quote or a backslash; 0 if none is */
    bool stray;        /* the opening quote is an ordinary byte, and the rest is unset */
} km_quoted;

/* Measures the field that the quote at `open` starts. Returns KM_SPLIT_RECORD if all is well. */
km_split km_quoted_measure(const km_splitter *splitter, size_t open, km_quoted *field);

/* What stands between a field's quotes, without `escape` if the splitter is to remove it. */
km_text km_quoted_text(km_splitter *splitter, km_text inner, char escape);

/* Splits at blanks, line ends and `also`. Stores at most `most` words; returns how many it saw. */
size_t km_split_words(km_text text, char also, km_text *words, size_t most);

/* A field as text: exactly what stood between its quotes, or else trimmed. */
km_text km_field_text(km_text field);

/* Whether there is nothing but blanks and separators of any kind. */
bool km_text_is_bare(km_text text);

bool km_text_has_digit(km_text text);

/* How many fields there are up to the last that is not bare. */
size_t km_fields_filled(const km_text *fields, size_t count);

/* Whether the first `width` fields are the record, once tabs used as padding are collapsed. */
bool km_fields_fit(km_text *fields, size_t count, size_t width, char delimiter);

/* Never 0. The same for a header's names in any letter case, and with a byte order mark. */
uint64_t km_names_checksum(const km_text *fields, size_t count);

/* Whether a line starts as comments do. It is one unless it fits the table. */
bool km_line_is_remark(km_text line);

/* The delimiter that Excel's line "sep=;" states, or 0 for any other line. */
char km_line_states_delimiter(km_text line);

/* The size of the first line, with its line end. */
size_t km_line_size(km_text text);

/* Removes the first line, and returns it without its line end. */
km_text km_line_take(km_text *text);

/* The size up to the last byte that is not bare. */
size_t km_solid_size(km_text text);

/* The size of all lines that are surely complete: a last CR may yet be half of a CRLF. */
size_t km_whole_lines_size(km_text text);

#endif
