#include "table/sparse/vocabulary.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "table/formats/sparse.h"

enum { MOST_BYTES = 1 << 30 };

char *km_vocabulary_read(const char *path)
{
    km_stream *stream = km_stream_open(path);
    km_text text = km_stream_peek(stream, MOST_BYTES);
    if (text.size == 0 || text.size == MOST_BYTES || memchr(text.bytes, '\0', text.size))
        km_fail("--names: %s is not text of a name on each line, within 1 GiB", path);
    km_buffer names = {0};
    size_t solid = 0; /* blank lines at the end are no names */
    for (text = km_without_mark(text); text.size > 0;) {
        km_text line = km_next_line(&text);
        line.size -= line.size > 0 && line.bytes[line.size - 1] == '\r';
        line = km_text_trim(line);
        km_buffer_append(&names, line.bytes, line.size);
        km_buffer_append(&names, "\n", 1);
        solid = line.size ? names.size : solid;
    }
    names.size = solid;
    km_stream_close(stream);
    return km_buffer_string(&names);
}

km_terms km_terms_of(const km_schema *schema)
{
    km_terms terms = {.store = km_copy_string(schema->vocabulary)};
    km_buffer names = {0};
    for (char *rest = terms.store; rest && *rest; terms.count++)
        km_buffer_append(&names, &(char *){strsep(&rest, "\n")}, sizeof(char *));
    terms.names = (char **)names.bytes;
    return terms;
}

void km_terms_release(km_terms *terms)
{
    free(terms->store);
    free(terms->names);
}

const char *km_terms_name(km_terms *terms, size_t feature)
{
    if (feature < terms->count)
        return terms->names[feature];
    snprintf(terms->made_up, sizeof terms->made_up, "column%zu", feature + 1);
    return terms->made_up;
}

void km_vocabulary_give(km_schema *schema, const char *vocabulary)
{
    km_indexing *indexing = &schema->indexing;
    km_terms terms = km_terms_of(&(km_schema){.vocabulary = (char *)vocabulary});
    size_t width = schema->sparse ? km_indexing_width(indexing) : schema->width;
    /* The last features of libsvm may be in none of its rows. */
    bool open = indexing->as_written && !(schema->sparse && indexing->stated);
    if (terms.count < width || (terms.count > width && !open) ||
        terms.count > KM_MAX_SPARSE_FEATURES)
        km_fail("--names: %zu name%s, but %zu features", terms.count, km_plural(terms.count),
                width);
    for (size_t j = 0; !schema->sparse && j < width; j++) {
        free(schema->names[j]);
        schema->names[j] = km_copy_string(terms.names[j]);
    }
    if (schema->sparse) {
        free(schema->vocabulary);
        schema->vocabulary = km_copy_string(vocabulary);
        indexing->end = km_indexing_base(indexing) + terms.count;
    }
    km_terms_release(&terms);
}
