/* The sparse formats that are found within others, and what the two in text share. */
#ifndef KM_TABLE_FORMATS_SPARSE_H
#define KM_TABLE_FORMATS_SPARSE_H

#include "table/formats/bundle.h"

/* Whether unread text has pairs of an index and a value, before any line that is something else. */
bool km_libsvm_detect(km_source *source);

/* A first line for centers, which are too few rows to show their base. */
void km_libsvm_note_base(km_buffer *out, const km_indexing *indexing);

/* Each is for the outer format's `open`, and gives the source another format. */
bool km_scipy_open(km_source *source, km_bundle bundle); /* false if it is no SciPy matrix */
void km_wide_array_open(km_source *source, km_array array);
void km_sparse_kmv_open(km_source *source);

extern const km_row_format km_sparse_kmv_format;

/* Added to the `type` of a .kmv's parts where its rows are sparse. */
enum { KM_KMV_SPARSE = 16 };

/* Removes and returns the first word of a line, which has margins. Empty if there is none. */
static inline km_text km_next_word(km_text *line)
{
    const char *at = line->bytes, *end = at + line->size;
    while (at < end && (unsigned char)*at <= ' ')
        at++;
    const char *start = at;
    for (uint64_t bytes, blanks = 0; !blanks && at < end;) {
        memcpy(&bytes, at, sizeof bytes);
        blanks = (bytes - 0x2121212121212121U) & ~bytes & 0x8080808080808080U;
        at += blanks ? __builtin_ctzll(blanks) / 8 : 8;
    }
    at = at < end ? at : end;
    *line = (km_text){at, (size_t)(end - at)};
    return (km_text){start, (size_t)(at - start)};
}

/* Removes and returns the first line, less its line feed. */
static inline km_text km_next_line(km_text *text)
{
    const char *end = memchr(text->bytes, '\n', text->size);
    km_text line = {text->bytes, end ? (size_t)(end - text->bytes) : text->size};
    *text = km_text_after(*text, line.size + (end != NULL));
    return line;
}

/* Without a byte order mark. */
static inline km_text km_without_mark(km_text text)
{
    return km_text_after(text, km_text_starts(text, "\xef\xbb\xbf") ? 3 : 0);
}

/* Makes some whole lines the chunk's bytes, as km_source_take does. */
void km_take_lines(km_source *source, km_chunk *chunk);

/* A number, or NaN for a word that means missing. */
bool km_sparse_number(const km_request *request, km_text word, double *value);

#endif
