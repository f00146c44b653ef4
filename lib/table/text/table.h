/* What opening a text table leaves for cutting and decoding it. */
#ifndef KM_TABLE_TEXT_TABLE_H
#define KM_TABLE_TEXT_TABLE_H

#include "table/source.h"

typedef struct {
    size_t last_size; /* the most bytes that the header's last cell takes; 0 if it is not sought */
    uint64_t last_name; /* that cell's checksum. Both spare most rows a closer look */
    bool header_reads_as_row;
    bool multiline;     /* quoted fields hold line breaks */
    bool double_spaced; /* an empty line follows every other, and so means nothing */
    bool arff;
    /* The rest changes while workers read the above. */
    km_column_sums sums; /* of the chunks that are in order so far */
    bool started;        /* a chunk has been cut */
    bool ends_in_row;    /* the last line looked like a footer, but is none */
} km_text_table;

void km_text_open(km_source *source);
void km_text_decode(const km_source *source, km_chunk *chunk);

/* Where a last line starts that may be totals, psql's count of rows or a fence; else the size. */
size_t km_footer_start(km_text text, km_dialect dialect);

/* Whether such a line says that it is one, as "Total" does. Any other needs every total. */
bool km_footer_is_named(km_text line, km_dialect dialect);

/* Sets the sums of a decoded chunk. */
void km_footer_add_up(km_chunk *chunk);

/* Decides on such a line, which decoding held back, as a format's `settle`. */
bool km_footer_settle(km_source *source, km_chunk *chunk);

#endif
